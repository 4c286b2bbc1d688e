"""Checking a series from its headers alone, by the rules that reading it would apply."""

import math
from dataclasses import replace
from pathlib import Path

from petvol.core import PetvolError
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.series import pet_attributes
from petvol.io.dicom.series.missing_slices import is_head_removed
from petvol.io.dicom.series.selection import Series
from petvol.io.dicom.series.stack import stack
from petvol.io.file_errors import damaged, reading
from petvol.io.listing import Geometry, ListedSeries, listed_series

_OF_A_BED = (
    *("AcquisitionTime", "FrameAcquisitionDateTime", "FrameReferenceTime", "DecayFactor"),
    *("Units", "PatientWeight"),
)
"""Slices that agree in these are taken to agree in all that SUV depends on."""


def inspect(series: Series, scan: Path) -> ListedSeries:
    """Describe a series that lies in the folder or zip `scan`."""
    header = series.header
    listed = listed_series(
        series.code,
        scan,
        header.values,
        modality=series.modality,
        scanner=pet_attributes.scanner(header),
        reconstruction=pet_attributes.reconstruction(header),
        corrected=pet_attributes.attenuation_corrected(header),
        instances=len(series.instances),
    )
    if listed.other_kind or listed.is_uncorrected or listed.modality not in ("PT", "CT"):
        return listed
    if not series.is_volume or _turns(series):
        return replace(listed, other_kind="a projection")
    try:
        with reading(scan):
            return _stacked(series, listed)
    except PetvolError as error:
        names = {str(each.path): _name(each) for each in (*series.unreadable, *series.instances)}
        fault = error.message.calling({str(scan): "the series"} | names)
        return replace(listed, fault=fault[0].upper() + fault[1:])


def _turns(series: Series) -> bool:
    """Whether most images face their own way, as those of a rotating MIP do."""
    directions = {each.header.values("ImageOrientationPatient") for each in series.instances}
    return len(directions) > max(2, len(series.instances) / 2) and (
        len({tuple(round(float(n), 2) for n in each) for each in directions}) > 2
    )


def _name(instance: Instance) -> str:
    number = instance.header.number("InstanceNumber")
    return "a file in its folder" if number is None else f"image {number:g}"


def _stacked(series: Series, listed: ListedSeries) -> ListedSeries:
    is_pet = listed.modality == "PT"
    planes, grid = stack(listed.scan, series.planes, frame=1)
    for instance in series.instances:
        if instance.pixels and sum(instance.pixels) > instance.size:
            raise damaged(instance.path, "it ends before its last pixel")
    heights, (slice_mm, row_mm, column_mm) = grid.corners[:, 2], grid.spacing_mm.tolist()
    geometry = Geometry(
        slices=len(planes),
        frames=math.ceil(len(series.planes) / len(planes)),
        axial=grid.patient_order[0] == 0,
        spacing_mm=(slice_mm, row_mm, column_mm),
        z_mm=(float(heights.min()), float(heights.max())),
    )
    declared = int(planes[0].header.number("NumberOfSlices") or 0)
    is_partial = declared > len(planes) and not is_head_removed(planes, grid, declared)
    beds = {tuple(map(plane.header.values, _OF_A_BED)): plane for plane in planes if is_pet}
    acquisitions = (pet_attributes.acquisition_of(plane.header) for plane in beds.values())
    return replace(
        listed,
        geometry=geometry,
        partial=(len(planes), declared) if is_partial else None,
        acquisitions=tuple(dict.fromkeys(acquisitions)),
        other_kind="a single image" if len(planes) == 1 and not is_partial else None,
    )
