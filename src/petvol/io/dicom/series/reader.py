"""Reading a DICOM series as an image."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from petvol.core import Floats, Image
from petvol.core.location import Location
from petvol.core.source import DicomSeries
from petvol.core.uneven_grid import UnevenGrid
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.files.pixels import is_lossy, stored_values
from petvol.io.dicom.files.planes import Plane
from petvol.io.dicom.series import pet_attributes
from petvol.io.dicom.series.missing_slices import is_head_removed
from petvol.io.dicom.series.real_world_values import real_values
from petvol.io.dicom.series.selection import choose_series
from petvol.io.dicom.series.stack import positions, stack
from petvol.io.nan_voxels import zero_nan_padding
from petvol.io.volumes.files import noted_harmonisation
from petvol.suv.harmonisation import with_harmonisation
from petvol.suv.overrides import Overrides
from petvol.suv.scaling import scale


def read_series(path: Location, overrides: Overrides, modality: str) -> Image:
    planes, grid = stack(
        path, choose_series(path, overrides.series, modality).planes, overrides.frame
    )

    def load(factors: list[float]) -> tuple[Floats, tuple[str, ...]]:
        array = np.empty((len(planes), *grid.shape[1:]), np.float32)
        notes = zero_nan_padding(path, _fill(array, planes, factors))
        return grid.interpolate(array) if isinstance(grid, UnevenGrid) else array, notes

    image = scale(
        [pet_attributes.acquisition_of(plane.header) for plane in planes], overrides, grid, load
    )
    header, source = planes[0].header, image.source
    declared = int(header.number("NumberOfSlices") or 0)
    lossy = any(is_lossy(plane.header) for plane in planes)
    source = replace(
        source,
        dicom=_references(planes),
        derivation=(("Time frame", str(overrides.frame)),) * bool(overrides.frame)
        + source.derivation,
        assumptions=source.assumptions
        + ("The pixels have been through lossy compression.",) * lossy,
        partial=(len(planes), declared) if declared > len(planes) else None,
        head_removed=is_head_removed(planes, grid, declared),
        scanner=pet_attributes.scanner(header),
        reconstruction=pet_attributes.reconstruction(header),
    )
    if harmonisation := noted_harmonisation(header.text("DerivationDescription")):
        source = with_harmonisation(harmonisation, source)
    return replace(image, source=source)


def _fill(array: Floats, planes: list[Plane], factors: list[float]) -> Iterator[Floats]:
    """Scale each plane into `array`, and yield it for checking while it is in the CPU's cache."""
    for plane, factor, stored, out in zip(
        planes, factors, stored_values(planes), array, strict=True
    ):
        real_values(plane, stored, factor, out)
        yield out


def _references(planes: list[Plane]) -> DicomSeries:
    header = planes[0].instance.header
    retrieved = {p.instance.path: p.instance for p in planes if isinstance(p.instance.path, str)}
    return DicomSeries(
        series_uid=header.text("SeriesInstanceUID"),
        frame_of_reference_uid=header.text("FrameOfReferenceUID") or None,
        files=tuple(plane.instance.absolute_path for plane in planes),
        instance_uids=tuple(plane.instance.header.text("SOPInstanceUID") for plane in planes),
        sop_class_uid=header.text("SOPClassUID"),
        frame_numbers=tuple(plane.frame_number for plane in planes),
        positions=tuple((x, y, z) for x, y, z in positions(planes).tolist()),
        headers={url: _header_bytes(instance) for url, instance in retrieved.items()},
    )


def _header_bytes(instance: Instance) -> bytes:
    """The file up to its pixels, or the whole file if they are compressed."""
    with instance.open() as file:
        return file.read(instance.pixels[0] if instance.pixels else -1)
