"""How a phantom was filled, as a physicist records it. Importing this loads nothing heavy."""

from typing import TypedDict


class Filling(TypedDict, total=False):
    """The NEMA phantom's filling: a ratio, concentrations, or the syringes that gave them."""

    ratio: float | None
    """The true sphere-to-background ratio, such as 9.75."""
    sphere_kbq_ml: float | None
    """The concentration in the hot spheres at the start of the scan."""
    background_kbq_ml: float | None
    """The concentration in the background at that time."""
    sphere_mbq: float | None
    """The activity in the syringe for the spheres' stock solution."""
    sphere_time: str | None
    """When that was measured: HH:MM[:SS] or YYYY-MM-DD HH:MM[:SS], on the scanner's clock."""
    sphere_residual_mbq: float | None
    """What stayed in that syringe; 0 by default."""
    sphere_residual_time: str | None
    """When that was measured; at the same time by default."""
    sphere_ml: float | None
    """The volume of the stock solution that the spheres were filled from."""
    background_mbq: float | None
    """The activity in the syringe for the background."""
    background_time: str | None
    """When that was measured."""
    background_residual_mbq: float | None
    """What stayed in that syringe; 0 by default."""
    background_residual_time: str | None
    """When that was measured; at the same time by default."""
    background_ml: float | None
    """The volume of the background compartment."""
    scan_start: str | None
    """The start of the scan, where no DICOM header gives it, or gives it wrongly."""
    nuclide_half_life_s: float | None
    """The header's by default, or else F-18's."""


class CylinderFilling(TypedDict, total=False):
    """A uniform cylinder's filling: its concentration, or the syringe that gave it."""

    cylinder_kbq_ml: float | None
    """The concentration at the start of the scan."""
    cylinder_mbq: float | None
    """The activity in the syringe."""
    cylinder_time: str | None
    """When that was measured: HH:MM[:SS] or YYYY-MM-DD HH:MM[:SS], on the scanner's clock."""
    cylinder_residual_mbq: float | None
    """What stayed in the syringe; 0 by default."""
    cylinder_residual_time: str | None
    """When that was measured; at the same time by default."""
    cylinder_ml: float | None
    """The volume of water in the cylinder."""
    scan_start: str | None
    """The start of the scan, where no DICOM header gives it, or gives it wrongly."""
    nuclide_half_life_s: float | None
    """The header's by default, or else F-18's."""
