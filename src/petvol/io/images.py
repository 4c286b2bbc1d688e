"""Reading a scan, in whatever format."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from petvol.core import Image, PetvolError, Unit
from petvol.core.read_options import ReadOptions
from petvol.io.files import StrPath
from petvol.io.formats import choose_frame, volume_format
from petvol.io.guard import make_finite, reading
from petvol.io.suv.body import kind_of
from petvol.io.suv.facts import Facts
from petvol.io.suv.given import Given
from petvol.io.suv.scaling import scale

if TYPE_CHECKING:
    from petvol.io.dicom.series import SeriesSummary


def read(path: StrPath, **options: Unpack[ReadOptions]) -> Image:
    """Read a DICOM folder or file, or a NIfTI, NRRD or MHA file, in SUV if it can be.

    If it cannot, the image keeps its stored unit and `image.source.no_suv_reason` says why.
    The options, listed in `ReadOptions`, supply or correct what the file says.
    """
    return _read(Path(path), Given.parse(options), "PT")


def read_ct(path: StrPath, image: Image, *, series: str | None = None) -> Image:
    """Read the CT that goes with `image`, in Hounsfield units."""
    ct = _read(Path(path), Given(series=series), "CT")
    if (ours := image.source.dicom) and (theirs := ct.source.dicom):
        found, wanted = theirs.frame_of_reference_uid, ours.frame_of_reference_uid
        if not found or found != wanted:
            raise PetvolError(
                f"The CT in {path} is in another frame of reference ({found or 'none'}) than the "
                f"PET ({wanted or 'none'}). Give the CT of the same examination."
            )
    return replace(ct, unit=Unit.HU)


def list_series(path: StrPath) -> "list[SeriesSummary]":
    """The image series in a DICOM folder or file. Other formats have none."""
    if volume_format(path):
        return []
    from petvol.io.dicom.series import find_series

    with reading(Path(path)):
        return [series.summary for series in find_series(Path(path))]


def _read(path: Path, given: Given, modality: str) -> Image:
    with reading(path):
        if volume_format(path):
            return _read_volume(path, given)
        from petvol.io.dicom.image import read_series

        return read_series(path, given, modality)


def _read_volume(path: Path, given: Given) -> Image:
    from petvol.io.volumes import VolumeFile

    if given.series is not None:
        raise PetvolError(f"{path} is not DICOM, so it has no series. Leave --series out.")
    file = VolumeFile(path)
    array = file.read(choose_frame(path, file.frames, given.frame), np.float32)
    unit, kind = file.noted_unit(array) or (Unit.UNKNOWN, None)
    assumptions = make_finite(path, array)
    if not file.oriented:
        assumptions += ("The file gives no orientation, so left and right may be swapped.",)
    facts = Facts(
        unit=unit,
        suv_kind=kind or kind_of(unit),
        unit_problem=f"The file's unit is {unit}. State what its values are with --unit.",
    )
    (factor,), unit, source = scale([facts], given)
    if factor != 1:
        array *= factor
    source = replace(source, path=path, assumptions=source.assumptions + assumptions)
    return Image(array, file.grid, unit, source)
