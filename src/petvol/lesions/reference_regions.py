"""What PERCIST needs from one scan: the factor from SUV to SUL, and a reference region."""

from dataclasses import dataclass

from petvol import anatomy, measurement
from petvol.anatomy.reference import check_place
from petvol.core import Image, Mask, NoSuvError, PetvolError, Point
from petvol.lesions.lesion_set import LesionSet
from petvol.measurement.uptake import Organ, values_in
from petvol.suv.body_size import suv_factor

NOT_FOR_PSMA = "PERCIST and the Deauville score are defined for FDG, and do not apply to PSMA."


@dataclass(frozen=True)
class ReferenceRegion:
    """SUL in the liver's sphere, or in the aorta's cylinder."""

    organ: Organ
    at: Point
    region: Mask
    mean: float
    sd: float
    threshold: float
    """The lowest SULpeak at which a lesion is measurable."""


@dataclass(frozen=True)
class PercistReferences:
    factor: float | None = None
    formula: str | None = None
    liver: ReferenceRegion | None = None
    aorta: ReferenceRegion | None = None
    no_sul_reason: str | None = None
    no_liver_reason: str | None = None
    not_applicable: str | None = None
    """Why PERCIST's threshold does not apply to this tracer."""

    @property
    def reference(self) -> ReferenceRegion | None:
        """The liver if it is usable, and otherwise the aorta. PSMA has neither."""
        return None if self.not_applicable else self.liver or self.aorta


def percist_references(lesions: LesionSet) -> PercistReferences:
    """Measure a scan's references. If SUL or the liver is unavailable, the result says why."""
    if not lesions.lean_mass:
        return PercistReferences()
    not_applicable = NOT_FOR_PSMA if lesions.is_psma else None
    try:
        factor, formula = suv_factor(lesions.image, lesions.lean_mass)
    except NoSuvError as error:
        return PercistReferences(no_sul_reason=error.message, not_applicable=not_applicable)
    absent = "No liver sphere is placed." if lesions.liver_in_view else "No liver is in view."
    reason = placement_problem(lesions, "liver", lesions.liver) if lesions.liver else absent
    liver, aorta = None, None
    if lesions.liver and not reason:
        liver = _reference(lesions.image, factor, "liver", lesions.liver)
    if lesions.aorta and not placement_problem(lesions, "aorta", lesions.aorta):
        aorta = _reference(lesions.image, factor, "aorta", lesions.aorta)
    return PercistReferences(factor, formula, liver, aorta, None, reason, not_applicable)


def placement_problem(lesions: LesionSet, organ: Organ, at: Point) -> str | None:
    """Why a reference region cannot be centred at a point, or None if it can.

    It may overlap an unreviewed candidate, because that may be the liver itself. The network is
    asked only when a region is placed, so that new weights do not change saved or signed work.
    """
    try:
        check_place(lesions.image, at, organ)
    except PetvolError as error:
        return error.message
    for each in lesions.overlapping(anatomy.reference_region(lesions.image.grid, at, organ)):
        if not each.removed and (lesions.reviewed or not each.preselected):
            return f"The {organ} reference touches {lesions.name_of(each)}. Move it further away."
    return None


def _reference(image: Image, factor: float, organ: Organ, at: Point) -> ReferenceRegion:
    region = anatomy.reference_region(image.grid, at, organ)
    uptake = measurement.reference_uptake(values_in(image, region) * factor, organ)
    return ReferenceRegion(organ, at, region, uptake.mean, uptake.sd, uptake.threshold)
