"""The CT and radiotherapy options. Importing this module loads nothing heavy."""

from pathlib import Path
from typing import TypedDict


class Planning(TypedDict, total=False):
    """CT and radiotherapy options. Each is optional, and `None` counts as absent."""

    ct_aligned: bool | None
    """States that the PET and its own CT are aligned, though their frames of reference differ."""
    ctv_mm: float | None
    """The margin from each GTV to its CTV, in rtstruct.dcm."""
    ptv_mm: float | None
    """The margin from each CTV, or else from each GTV, to its PTV."""
    add_to: Path | None
    """The planner's RTSTRUCT. rtstruct.dcm is then a copy of it, with the new contours added."""
    transform: Path | None
    """A DICOM spatial registration, or an ITK transform for which the CT was the fixed image."""
    pet_ct: Path | None
    """The PET's own CT. It is registered rigidly to the planning CT, or checks a transform."""
    pet_ct_series: str | None
    """That CT's number, description or UID, if its folder holds several."""
    ct_phase: int | None
    """The phase of the CT, counted from 1, if its series holds several."""
    pet_ct_phase: int | None
    """The same for the PET's own CT."""
