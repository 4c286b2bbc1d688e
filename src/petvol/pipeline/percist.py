"""What PERCIST needs of one scan: the way from its SUV to SUL, and a reference region."""

from dataclasses import dataclass

import numpy as np

from petvol import io, measurement
from petvol.core import Image, NoSuvError, PetvolError, Unit
from petvol.measurement import LiverReference
from petvol.measurement.morphology import voxel_window
from petvol.pipeline.lesion_set import LesionSet

_LIVER_MARGIN_MM = 20.0


@dataclass(frozen=True)
class Percist:
    factor: float | None = None
    formula: str | None = None
    liver: LiverReference | None = None
    no_sul_reason: str | None = None
    no_liver_reason: str | None = None


def percist_of(lesions: LesionSet) -> Percist:
    """Without SUL, or without a liver, the lesions still stand."""
    image = lesions.image
    try:
        factor, formula = io.suv_factor(image, lesions.lean_mass)
    except NoSuvError as error:
        return Percist(no_sul_reason=error.message)
    if not lesions.liver:
        return Percist(factor, formula)
    try:
        near = image.grid.pad(voxel_window(image.grid.voxel_at(lesions.liver)), _LIVER_MARGIN_MM)
        sul = Image(image.array[near] * np.float32(factor), image.grid.crop(near), Unit.SUV_LBM)
        return Percist(factor, formula, measurement.liver_reference(sul, lesions.liver))
    except PetvolError as error:
        return Percist(factor, formula, no_liver_reason=error.message)
