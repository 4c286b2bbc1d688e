"""An image in SUV if its facts allow that, or else in its stored unit, with the reason."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from petvol.core import Floats, Grid, Image, NoSuvError, PetvolError, Source, Unit
from petvol.core.errors import advice
from petvol.core.identity import SAME_PATIENT_NOTE
from petvol.core.tracer import Tracer
from petvol.suv.acquisition import Acquisition
from petvol.suv.body_size import NORMS
from petvol.suv.conversion import BODY_OPTIONS, DOSE_OPTIONS, Conversion
from petvol.suv.overrides import Overrides, in_vain

Load = Callable[[list[float]], tuple[Floats, tuple[str, ...]]]
"""Gives the voxels, with each slice multiplied by its factor, and what was assumed of them."""


class _ImpossibleError(NoSuvError):
    """The SUV that the facts give cannot be right."""


def scale(slices: Sequence[Acquisition], given: Overrides, grid: Grid, load: Load) -> Image:
    image = _scaled(slices, given, grid, load)
    return replace(image, source=_with_patient_and_tracer(image.source, slices, given))


def _with_patient_and_tracer(
    source: Source, slices: Sequence[Acquisition], given: Overrides
) -> Source:
    """A sex that the user gives disowns the header's, which is then compared with no other."""
    facts = slices[0]
    if any(map(facts.identity.differences, {each.identity for each in slices})):
        raise PetvolError("The slices of this series are of two patients. Export it again.")
    sex = "" if given.sex else facts.identity.sex
    return replace(
        source,
        identity=replace(facts.identity, sex=sex, same_patient=given.same_patient),
        tracer=Tracer(given.tracer or facts.tracer, given.half_life_s or facts.half_life_s),
        assumptions=source.assumptions + (SAME_PATIENT_NOTE,) * given.same_patient,
    )


def _scaled(slices: Sequence[Acquisition], given: Overrides, grid: Grid, load: Load) -> Image:
    try:
        return _in_suv(slices, given, grid, load)
    except NoSuvError as error:
        stored = Conversion(slices, given)
        unit = stored.facts.unit
        sound = stored.facts.attenuation_corrected and not isinstance(error, _ImpossibleError)
        false_suv = unit.is_suv and not sound
        idle_unit = false_suv and not slices[0].stated_unit
        asked = given.among(*DOSE_OPTIONS, *BODY_OPTIONS, *["unit"] * idle_unit)
        if asked := asked + ["suv"] * (given.suv != "bw"):
            raise NoSuvError(in_vain(asked), error.message) from error
        if len({facts.unit for facts in stored.slices}) > 1:
            raise PetvolError(
                "The slices differ in unit, and some give no SUV.", error.message
            ) from error
        reason = error.message
    array, notes = load([facts.unit_scale for facts in stored.slices])
    source = stored.describe(notes, reason)
    if false_suv:
        unit, source = Unit.UNKNOWN, replace(source, suv_kind=None)
    return Image(array, grid, unit, source)


def _in_suv(slices: Sequence[Acquisition], given: Overrides, grid: Grid, load: Load) -> Image:
    """Of the readings that the facts leave open, the only one that physics allows."""
    images, faults = [], []
    for by_date in (False, True):
        conversion = Conversion(slices, given, by_date)
        array, notes = load(conversion.factors())
        if fault := conversion.fault(array, grid):
            faults.append(fault)
        else:
            images.append(Image(array, grid, NORMS[given.suv].unit, conversion.describe(notes)))
        if not conversion.date_in_doubt:
            break
    if not images:
        raise _ImpossibleError(faults[0])
    if len(images) > 1:
        by_clock, dated = ((image.source.uptake_min or 0) / 60 for image in images)
        raise NoSuvError(
            f"The uptake time is {dated:.1f} h by the injection's date, or {by_clock:.1f} h if "
            "that was altered (RadiopharmaceuticalStartDateTime, 0018,1078).",
            advice("Give $injection_time as YYYY-MM-DD HH:MM."),
        )
    return images[0]
