"""The CT and radiotherapy options. Importing this module loads nothing heavy."""

from pathlib import Path
from typing import TypedDict


class Planning(TypedDict, total=False):
    """CT and radiotherapy options. Each is optional, and `None` counts as absent."""

    ct_aligned: bool | None
    """State that the PET and its own CT are aligned, although their frames of reference differ."""
    ctv_mm: float | None
    """Add a CTV to `rtstruct.dcm`, with this margin round each GTV."""
    ptv_mm: float | None
    """Add a PTV, with this margin round each CTV, or round each GTV if there is no CTV."""
    add_to: Path | None
    """An existing RTSTRUCT. `rtstruct.dcm` is then a copy of it with the new contours added."""
    transform: Path | None
    """The registration of the PET to the planning CT: a DICOM spatial registration, or an ITK
    transform for which the CT was the fixed image.
    """
    pet_ct: Path | None
    """The PET's own CT. petvol registers it rigidly to the planning CT or, if a transform is given,
    uses it to check that.
    """
    pet_ct_series: str | None
    """The series number, description or UID of the PET's own CT, if its folder holds several."""
    ct_phase: int | None
    """Which phase of the CT to use, counted from 1, if its series holds several."""
    pet_ct_phase: int | None
    """Which phase of the PET's own CT to use."""
