"""The CT that contours are put on."""

from dataclasses import replace
from pathlib import Path
from typing import Unpack

from petvol.core import Image, PetvolError, Unit
from petvol.core.planning import Planning
from petvol.io.files import StrPath
from petvol.io.images import read_modality
from petvol.io.suv.given import Given


def read_ct(
    path: StrPath, image: Image, *, series: str | None = None, **planning: Unpack[Planning]
) -> Image:
    """Read the CT that goes with `image`, in Hounsfield units."""
    ct = read_modality(Path(path), Given(series=series), "CT")
    if (ours := image.source.dicom) and (theirs := ct.source.dicom):
        found, wanted = theirs.frame_of_reference_uid, ours.frame_of_reference_uid
        if not found or found != wanted:
            raise PetvolError(
                f"The CT in {path} is in another frame of reference ({found or 'none'}) than the "
                f"PET ({wanted or 'none'}). Give the CT of the same examination."
            )
    return replace(ct, unit=Unit.HU)
