"""Reading a scan, in whatever format."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np

from petvol.core import Floats, Image, PetvolError
from petvol.core.errors import NoPetError, advice
from petvol.core.location import Location, parse_location
from petvol.core.read_options import ReadOptions
from petvol.io.file_errors import reading
from petvol.io.formats import NIFTI, choose_frame, volume_format
from petvol.io.limits import directions
from petvol.io.nan_voxels import zero_nan_padding
from petvol.io.profiles import with_profile_read
from petvol.io.volumes.bids import Sidecar, sidecars
from petvol.io.volumes.files import VolumeFile, noted_harmonisation, open_volume, parse_note
from petvol.storage.files import StrPath
from petvol.suv.harmonisation import apply_profile, with_harmonisation, with_resolution
from petvol.suv.overrides import Overrides, cannot_take_effect
from petvol.suv.scaling import scale

if TYPE_CHECKING:
    from petvol.io.dicom.series.selection import SeriesSummary


def read(path: StrPath, **options: Unpack[ReadOptions]) -> Image:
    """Read a PET scan, in SUV if it can be.

    Parameters
    ----------
    path
        A DICOM folder, zip or file; a series' DICOMweb address, which is retrieved into memory; or
        a NIfTI, NRRD or MHA file.
    **options
        They choose a series or frame, and supply or correct what the file says, as `ReadOptions`
        lists them. With a `scanner` profile the image is harmonised.

    Returns
    -------
    Image
        In SUVbw, unless `suv` asks for another kind. If SUV cannot be derived, the image keeps its
        stored unit, and `source.no_suv_reason` says why.

    Raises
    ------
    PetvolError
        If the scan is missing, damaged or too large, if it is unclear which series or frame is
        meant, or if an option cannot take effect. A DICOM CT or MR is refused unless `series`
        names it.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan", weight_kg=71)
    >>> print(image.unit, image.array.dtype)
    SUVbw float32
    """
    overrides = Overrides.parse(with_profile_read(options))
    if overrides.force_scanner and not overrides.scanner:
        raise PetvolError(
            cannot_take_effect(["force_scanner"]), advice("Give the profile with $scanner.")
        )
    image = read_modality(location := parse_location(path), overrides, "PT")
    image = with_resolution(image, overrides.resolution_mm)
    if not overrides.scanner:
        return image
    with reading(location):
        return apply_profile(image, overrides.scanner, force=overrides.force_scanner)


def read_any(path: StrPath, **options: Unpack[ReadOptions]) -> Image:
    """Like `read`, but also accept a lone CT or MR series. For uses that measure no uptake."""
    try:
        return read(path, **options)
    except NoPetError:
        only, *others = list_series(path)
        if others or only.modality == "NM":
            raise
    options["series"] = only.uid or only.number
    return read(path, **options)


def list_series(path: StrPath) -> "list[SeriesSummary]":
    """List the image series of a scan, without reading their voxels.

    Parameters
    ----------
    path
        A DICOM folder, zip or file. Other formats have no series.

    Returns
    -------
    list of SeriesSummary
        The read option `series` takes the number, description or UID of one.

    Raises
    ------
    PetvolError
        If `path` cannot be read.

    Examples
    --------
    >>> from petvol import io
    >>> [series.modality for series in io.list_series("scan")]
    ['PT']
    """
    if volume_format(path):
        return []
    from petvol.io.dicom.series.selection import find_series

    with reading(location := parse_location(path)):
        return [series.summary for series in find_series(location)]


def read_modality(path: Location, overrides: Overrides, modality: str) -> Image:
    with reading(path):
        if volume_format(path):
            if overrides.series is not None:
                raise PetvolError(
                    f"{path} is not DICOM, so it has no series.", advice("Leave $series out.")
                )
            image = read_volume(Path(path), open_volume(path), overrides)
        else:
            from petvol.io.dicom.series.reader import read_series

            image = read_series(path, overrides, modality)
    assumptions = image.source.assumptions
    if partial := image.source.partial:
        assumptions += (f"Only {partial[0]} of the series' {partial[1]} slices are present.",)
    return replace(image, source=replace(image.source, path=path, assumptions=assumptions))


def read_volume(path: Path, file: VolumeFile, overrides: Overrides) -> Image:
    """The image in a volume file, in SUV if its note, its sidecars or the overrides allow."""
    directions(file.grid)  # refuses shear
    frame = choose_frame(path, file.frames, overrides.frame)
    unscaled = [file.read(frame, np.float32)]
    note = parse_note(file.note, unscaled[0])
    sidecar = Sidecar(sidecars(path) if volume_format(path) == NIFTI and not note else [])

    def load(factors: list[float]) -> tuple[Floats, tuple[str, ...]]:
        array = unscaled.pop() if unscaled else file.read(frame, np.float32)
        notes = zero_nan_padding(path, array)
        if factors != [1]:
            array *= factors[0]
        return array, notes

    acquisition = note.acquisition if note else sidecar.acquisition(frame, overrides)
    image = scale([acquisition], overrides, file.grid, load)
    source = replace(
        image.source,
        assumptions=(*image.source.assumptions, *filter(None, [file.remark])),
        partial=note.partial if note else None,
        head_removed=bool(note and note.head_removed),
        scanner=sidecar.scanner,
    )
    if harmonisation := noted_harmonisation(file.note):
        changed = "Another program has changed this image. It is assumed to be still harmonised."
        source = replace(source, assumptions=source.assumptions + (changed,) * (not note))
        source = with_harmonisation(harmonisation, source)
    return replace(image, source=source)
