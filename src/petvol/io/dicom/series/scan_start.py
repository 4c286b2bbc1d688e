"""Reading the time that a scan's activity concentrations refer to from its DICOM headers."""

from contextlib import suppress
from datetime import datetime

from petvol.core import Image, NoSuvError
from petvol.io.dicom.files.instances import reread_headers
from petvol.io.dicom.files.planes import planes_of
from petvol.io.dicom.series import pet_attributes
from petvol.io.file_errors import reading
from petvol.suv.decay_reference import first_acquisition, references
from petvol.suv.overrides import Overrides

F18_HALF_LIFE_S = 6586.2


def start_and_half_life(image: Image) -> tuple[datetime | None, float | None]:
    """The time of `source.bq_ml_per_unit`, and the half-life in s, if DICOM headers give them."""
    path, dicom = image.source.path, image.source.dicom
    if not (path and dicom):
        return None, None
    own = set(zip(dicom.instance_uids, dicom.frame_numbers, strict=True))
    with reading(path):
        slices = [
            pet_attributes.acquisition_of(plane.header)
            for instance in reread_headers(dicom)
            for plane in planes_of(instance)
            if (plane.instance.header.text("SOPInstanceUID"), plane.frame_number) in own
        ]
    times, half_life_s = [acquisition.times for acquisition in slices], slices[0].half_life_s
    start = first_acquisition(times) if image.unit.is_suv else None
    with suppress(NoSuvError):
        start = start or references(times, half_life_s or F18_HALF_LIFE_S, Overrides())[0].time
    return start, half_life_s
