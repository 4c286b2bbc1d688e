"""The options for reading a scan, shared by the library, the commands and manifests."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

# The command line reads these types as it runs, and gives a path. Python callers may give a value.
if TYPE_CHECKING:
    from petvol.core.profile import ScannerProfile

    ProfileOption = str | Path | ScannerProfile
else:
    ProfileOption = Path

SuvKind = Literal["bw", "lbm", "james", "james128", "ibw", "bsa"]
"""Body weight; lean mass by Janmahasatian, James or James with 128; ideal weight; surface area."""


class ReadOptions(TypedDict, total=False):
    """How to read a scan. `None` counts as absent. An option that cannot take effect is refused."""

    series: str | None
    """The series to read where a folder holds several: its number, description or UID."""
    frame: int | None
    """The time frame or gate of a dynamic or gated scan, counted from 1."""
    suv: SuvKind | None
    """What SUV is normalised by. Body weight by default."""
    unit: str | None
    """The unit of a file that states none: SUVbw (or SUV), SUVjames, Bq/mL, kBq/mL and others."""
    weight_kg: float | None
    """The patient's weight."""
    height_cm: float | None
    """The patient's height, for lean mass and surface area."""
    sex: str | None
    """M, F or O, which takes the mean of both formulas."""
    dose_mbq: float | None
    """The activity at the time of injection."""
    injection_time: str | None
    """HH:MM[:SS], or YYYY-MM-DD HH:MM[:SS]."""
    scan_time: str | None
    """The time that the values are decay-corrected to, usually the start of the scan."""
    half_life_s: float | None
    """The radionuclide's half-life: 6586.2 for F-18, 4062.6 for Ga-68."""
    tracer: str | None
    """The radiopharmaceutical, such as FDG or PSMA-11, where the header lacks it or is wrong."""
    same_patient: bool | None
    """States that the files used with the scan are its patient's, though their IDs were recoded."""
    scanner: ProfileOption | None
    """A scanner profile's file. Its filter harmonises the image, and tsbr takes its calibration."""
    force_scanner: bool | None
    """Apply that profile even to a scan of another model, reconstruction or voxel size."""
    resolution_mm: float | None
    """The scan's resolution as a FWHM, with which each mean is corrected for partial volume."""
