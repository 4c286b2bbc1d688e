"""From a DICOM folder to an image."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from petvol.core import Floats, Image
from petvol.core.source import DicomSeries
from petvol.core.uneven_grid import UnevenGrid
from petvol.io.dicom import pet
from petvol.io.dicom.mapping import real_values
from petvol.io.dicom.pixels import is_lossy, stored_values
from petvol.io.dicom.planes import Plane
from petvol.io.dicom.series import choose_series
from petvol.io.dicom.stack import positions, stack
from petvol.io.dicom.truncation import lacks_only_the_head
from petvol.io.finite import make_finite
from petvol.io.volumes.files import noted_harmonisation
from petvol.suv.harmonisation import harmonised_by
from petvol.suv.overrides import Overrides
from petvol.suv.scaling import scale


def read_series(path: Path, given: Overrides, modality: str) -> Image:
    planes, grid = stack(path, choose_series(path, given.series, modality).planes, given.frame)

    def load(factors: list[float]) -> tuple[Floats, tuple[str, ...]]:
        array = np.empty((len(planes), *grid.shape[1:]), np.float32)
        notes = make_finite(path, _fill(array, planes, factors))
        return grid.interpolate(array) if isinstance(grid, UnevenGrid) else array, notes

    image = scale([pet.facts_of(plane.header) for plane in planes], given, grid, load)
    header, source = planes[0].header, image.source
    declared = int(header.number("NumberOfSlices") or 0)
    lossy = any(is_lossy(plane.header) for plane in planes)
    source = replace(
        source,
        dicom=_references(planes),
        derivation=(("Time frame", str(given.frame)),) * bool(given.frame) + source.derivation,
        assumptions=source.assumptions
        + ("The pixels have been through lossy compression.",) * lossy,
        partial=(len(planes), declared) if declared > len(planes) else None,
        head_removed=lacks_only_the_head(planes, grid, declared),
        scanner=pet.scanner(header),
        reconstruction=pet.reconstruction(header),
    )
    if harmonisation := noted_harmonisation(header.text("DerivationDescription")):
        source = harmonised_by(harmonisation, source)
    return replace(image, source=source)


def _fill(array: Floats, planes: list[Plane], factors: list[float]) -> Iterator[Floats]:
    """Scale each plane into its place, and hand it on while it is still in the cache."""
    for plane, factor, stored, out in zip(
        planes, factors, stored_values(planes), array, strict=True
    ):
        real_values(plane, stored, factor, out)
        yield out


def _references(planes: list[Plane]) -> DicomSeries:
    header = planes[0].instance.header
    return DicomSeries(
        series_uid=header.text("SeriesInstanceUID"),
        frame_of_reference_uid=header.text("FrameOfReferenceUID") or None,
        files=tuple(plane.instance.path.absolute() for plane in planes),
        instance_uids=tuple(plane.instance.header.text("SOPInstanceUID") for plane in planes),
        sop_class_uid=header.text("SOPClassUID"),
        frame_numbers=tuple(plane.frame_number for plane in planes),
        positions=tuple((x, y, z) for x, y, z in positions(planes).tolist()),
    )
