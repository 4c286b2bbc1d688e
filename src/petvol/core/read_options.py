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
    """Which series to read if there are several: its number, description, UID or manifest code."""
    frame: int | None
    """Which time frame or gate of a dynamic or gated scan to read, counted from 1."""
    suv: SuvKind | None
    """What SUV is normalised by: body weight (`bw`, the default), lean body mass (`lbm` is
    Janmahasatian's formula), ideal body weight (`ibw`) or body surface area (`bsa`).
    """
    unit: str | None
    """The unit of a file that does not state one, such as `SUVbw`, `Bq/mL` or `kBq/mL`."""
    weight_kg: float | None
    """The patient's weight, if the header lacks it or is wrong."""
    height_cm: float | None
    """The patient's height, which lean body mass and body surface area need."""
    sex: str | None
    """The patient's sex: `M`, `F` or `O`. With `O`, the male and female formulas are averaged."""
    dose_mbq: float | None
    """The injected activity, at the time of injection."""
    injection_time: str | None
    """The time of injection, as `HH:MM[:SS]` or `YYYY-MM-DD HH:MM[:SS]`."""
    scan_time: str | None
    """The time that the image is decay-corrected to, which is usually the start of the scan."""
    half_life_s: float | None
    """The radionuclide's half-life, such as 6586.2 for F-18 or 4062.6 for Ga-68."""
    tracer: str | None
    """The radiopharmaceutical, such as `FDG` or `PSMA-11`, if the header lacks it or is wrong."""
    same_patient: bool | None
    """State that the scan, its CT and its contours are of one patient, although their IDs differ.
    """
    scanner: ProfileOption | None
    """A scanner profile from `phantom harmonise` or `study calibrate`. The image is smoothed by the
    profile's filter, and `tsbr` uses its calibration.
    """
    force_scanner: bool | None
    """Apply the profile even if it was made for another model, reconstruction or voxel size."""
    resolution_mm: float | None
    """The scan's resolution (FWHM). With it, each mean is also corrected for partial volume."""
