"""Building an image in SUV if possible, and otherwise in its stored unit with the reason."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from petvol.core import Floats, Grid, Image, NoSuvError, PetvolError, Unit
from petvol.core.errors import advice
from petvol.core.identity import SAME_PATIENT_NOTE
from petvol.core.tracer import Tracer
from petvol.suv.acquisition import Acquisition
from petvol.suv.body_size import NORMS
from petvol.suv.conversion import BODY_OPTIONS, DOSE_OPTIONS, Conversion
from petvol.suv.overrides import Overrides, cannot_take_effect

Load = Callable[[list[float]], tuple[Floats, tuple[str, ...]]]
"""Gives the voxels, with each slice multiplied by its factor, and what was assumed of them."""


class _ImplausibleSuvError(NoSuvError):
    """The headers give an SUV, but it fails a plausibility check."""


def scale(slices: Sequence[Acquisition], overrides: Overrides, grid: Grid, load: Load) -> Image:
    """The image with its patient and tracer. A sex from the user is not compared with others."""
    image, acq = _scaled(slices, overrides, grid, load), slices[0]
    if any(map(acq.identity.differences, {each.identity for each in slices})):
        raise PetvolError("The slices of this series are from different patients. Export it again.")
    sex = "" if overrides.sex else acq.identity.sex
    source = replace(
        image.source,
        identity=replace(acq.identity, sex=sex, same_patient=overrides.same_patient),
        tracer=Tracer(overrides.tracer or acq.tracer, overrides.half_life_s or acq.half_life_s),
        assumptions=image.source.assumptions + (SAME_PATIENT_NOTE,) * overrides.same_patient,
    )
    return replace(image, source=source)


def _scaled(slices: Sequence[Acquisition], overrides: Overrides, grid: Grid, load: Load) -> Image:
    try:
        return _in_suv(slices, overrides, grid, load)
    except NoSuvError as error:
        stored = Conversion(slices, overrides)
        unit = stored.first.unit
        trustworthy = stored.first.attenuation_corrected and not isinstance(
            error, _ImplausibleSuvError
        )
        false_suv = unit.is_suv and not trustworthy
        unusable_unit = false_suv and not slices[0].stated_unit
        asked = overrides.given_among(*DOSE_OPTIONS, *BODY_OPTIONS, *["unit"] * unusable_unit)
        if asked := asked + ["suv"] * (overrides.suv != "bw"):
            raise NoSuvError(cannot_take_effect(asked), error.message) from error
        if len({acq.unit for acq in stored.slices}) > 1:
            raise PetvolError(
                "The slices differ in unit, and some cannot be converted to SUV.", error.message
            ) from error
        reason = error.message
    array, notes = load([acq.unit_scale for acq in stored.slices])
    source = stored.describe(notes, reason)
    if false_suv:
        unit, source = Unit.UNKNOWN, replace(source, suv_kind=None)
    return Image(array, grid, unit, source)


def _in_suv(slices: Sequence[Acquisition], overrides: Overrides, grid: Grid, load: Load) -> Image:
    """The image in SUV. If the injection date is ambiguous, just one reading must be plausible."""
    images, faults = [], []
    for by_date in (False, True):
        conversion = Conversion(slices, overrides, by_date)
        array, notes = load(conversion.factors())
        if fault := conversion.fault(array, grid):
            faults.append(fault)
        else:
            images.append(Image(array, grid, NORMS[overrides.suv].unit, conversion.describe(notes)))
        if not conversion.date_in_doubt:
            break
    if not images:
        raise _ImplausibleSuvError(faults[0])
    if len(images) > 1:
        by_clock, dated = ((image.source.uptake_min or 0) / 60 for image in images)
        raise NoSuvError(
            f"The uptake time is {dated:.1f} h by the injection's date, or {by_clock:.1f} h if "
            "that date was altered, as in anonymisation (RadiopharmaceuticalStartDateTime, "
            "0018,1078).",
            advice("Give $injection_time as YYYY-MM-DD HH:MM."),
        )
    return images[0]
