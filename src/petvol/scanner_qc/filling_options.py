"""How a phantom was filled, as a physicist records it. Importing this loads nothing heavy."""

from typing import TypedDict


class Filling(TypedDict, total=False):
    """The NEMA phantom's filling: a ratio, concentrations, or the syringes that gave them."""

    ratio: float | None
    """The true ratio of the spheres' concentration to the background's, such as 9.75."""
    sphere_kbq_ml: float | None
    """The concentration in the hot spheres at the start of the scan."""
    background_kbq_ml: float | None
    """The concentration in the background at the start of the scan."""
    sphere_mbq: float | None
    """The activity in the syringe for the spheres' stock solution."""
    sphere_time: str | None
    """When that activity was measured, as `HH:MM[:SS]` or `YYYY-MM-DD HH:MM[:SS]` by the scanner's
    clock.
    """
    sphere_residual_mbq: float | None
    """The activity left in the spheres' syringe. The default is 0."""
    sphere_residual_time: str | None
    """When that residue was measured. The default is the time of the full syringe."""
    sphere_ml: float | None
    """The volume of the stock solution that the spheres were filled from."""
    background_mbq: float | None
    """The activity in the syringe for the background."""
    background_time: str | None
    """When that activity was measured."""
    background_residual_mbq: float | None
    """The activity left in the background's syringe. The default is 0."""
    background_residual_time: str | None
    """When that residue was measured. The default is the time of the full syringe."""
    background_ml: float | None
    """The volume of the background compartment."""
    scan_start: str | None
    """The start of the scan, if the DICOM header lacks it or is wrong."""
    nuclide_half_life_s: float | None
    """The radionuclide's half-life. The default is the header's, or else that of F-18."""


class CylinderFilling(TypedDict, total=False):
    """A uniform cylinder's filling: its concentration, or the syringe that gave it."""

    cylinder_kbq_ml: float | None
    """The concentration at the start of the scan."""
    cylinder_mbq: float | None
    """The activity in the syringe."""
    cylinder_time: str | None
    """When that activity was measured, as `HH:MM[:SS]` or `YYYY-MM-DD HH:MM[:SS]` by the scanner's
    clock.
    """
    cylinder_residual_mbq: float | None
    """The activity left in the syringe. The default is 0."""
    cylinder_residual_time: str | None
    """When that residue was measured. The default is the time of the full syringe."""
    cylinder_ml: float | None
    """The volume of water in the cylinder."""
    scan_start: str | None
    """The start of the scan, if the DICOM header lacks it or is wrong."""
    nuclide_half_life_s: float | None
    """The radionuclide's half-life. The default is the header's, or else that of F-18."""
