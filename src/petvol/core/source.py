"""What is known of an image beyond its voxels."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DicomSeries:
    """The instances that an image was read from: what DICOM output must refer to."""

    series_uid: str
    frame_of_reference_uid: str | None
    files: tuple[Path, ...]
    """The file of each slice, in the array's order."""
    instance_uids: tuple[str, ...]
    """The SOP instance of each slice."""


@dataclass(frozen=True)
class Source:
    """Where an image came from. Only `path` and `dicom` can identify a patient."""

    path: Path | None = None
    dicom: DicomSeries | None = None
    derivation: tuple[tuple[str, str], ...] = ()
    """How the unit was reached, as (quantity, value) rows for a person to read."""
    assumptions: tuple[str, ...] = ()
    """Each reading that the headers left open, such as a dose taken to be in MBq."""
    no_suv_reason: str | None = None
    """Why the image is not in SUV, with the remedy."""
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    scanner: str | None = None
    reconstruction: str | None = None
    uptake_min: float | None = None
