"""The quantities that SUV is computed from: a file's values, with the user's overrides applied."""

from collections.abc import Sequence
from functools import cached_property

from petvol.core import NoSuvError, Unit
from petvol.suv.acquisition import Acquisition, Times
from petvol.suv.body_size import LEAN, BodySize, missing_value
from petvol.suv.decay import decay_times_s
from petvol.suv.decay_reference import DecayReference, first_acquisition, references
from petvol.suv.derivation import Derivation
from petvol.suv.overrides import Overrides

HEAVIEST_KG = 350
"""More than any scanner's table bears."""


class Quantities:
    """A scan's weight, dose and times. With `by_date`, an ambiguous injection date is trusted."""

    def __init__(
        self, slices: Sequence[Acquisition], overrides: Overrides, by_date: bool = False
    ) -> None:
        self.overrides, self.by_date, self.derivation = overrides, by_date, Derivation()
        restated = {acq: self.with_user_unit(acq) for acq in dict.fromkeys(slices)}
        self.slices = [restated[acq] for acq in slices]
        self.first = self.slices[0]

    def with_user_unit(self, acq: Acquisition) -> Acquisition:
        """Apply the user's unit if the file has none. It also confirms attenuation correction."""
        user, stated = self.overrides.unit, acq.stated_unit
        if user and (not stated or (acq.suv_kind_lost and user.unit.is_suv)):
            acq = acq._replace(unit=user.unit, unit_scale=user.scale, suv_kind=user.kind)
            stated = ""
        if acq.unit == Unit.SUV_LBM and not acq.suv_kind:  # either option may name its formula
            named = (k for k in (user and user.kind, self.overrides.suv) if k and k in LEAN)
            acq = acq._replace(suv_kind=next(named, None))
        if user and (user.unit, user.scale) == (acq.unit, acq.unit_scale):
            acq = acq._replace(attenuation_corrected=acq.attenuation_corrected is not False)
        elif user:
            self.derivation.assume(f"The file states its unit, {stated}, so yours was not used.")
        words = f"{acq.unit_scale:g} " * (acq.unit_scale != 1) + acq.unit
        self.derivation.record("Stored unit", words, by_user=user and not stated)
        return acq

    def body(self, acq: Acquisition) -> BodySize:
        weight, height = self.overrides.weight_kg, self.overrides.height_cm
        if not weight and (weight := acq.weight) and weight >= 1000:
            self.derivation.assume(f"The weight of {weight:g} was taken to be in grams.")
            weight /= 1000
        elif not self.overrides.weight_kg and weight and weight > HEAVIEST_KG:
            weight = None
        if not height and (height := acq.height):
            if height > 3:
                self.derivation.assume(f"The height of {height:g} was taken to be in centimetres.")
            else:
                height = round(100 * height, 6)
        return BodySize(weight, height, self.overrides.sex or acq.sex)

    def known_dose_mbq(self, acq: Acquisition) -> float | None:
        dose = acq.dose and (acq.dose if acq.dose < 10_000 else acq.dose / 1e6)
        return self.overrides.dose_mbq or acq.dose_mbq or dose

    def dose_mbq(self, acq: Acquisition) -> float:
        if not (dose_mbq := self.known_dose_mbq(acq)):
            raise missing_value("dose", "RadionuclideTotalDose, 0018,1074", "dose_mbq")
        if dose_mbq == acq.dose and not self.overrides.dose_mbq:
            self.derivation.assume(f"The dose of {dose_mbq:g} was taken to be in MBq.")
        return dose_mbq

    def half_life_s(self, acq: Acquisition) -> float:
        if half_life_s := self.overrides.half_life_s or acq.half_life_s:
            return half_life_s
        raise missing_value("half-life", "RadionuclideHalfLife, 0018,1075", "half_life_s")

    @cached_property
    def corrected_to_injection(self) -> bool:
        return all(acq.times.decay_correction == "ADMIN" for acq in self.slices)

    @cached_property
    def references(self) -> dict[Times, DecayReference]:
        slices = list(dict.fromkeys(acq.times for acq in self.slices))
        found = references(slices, self.half_life_s(self.first), self.overrides)
        return dict(zip(slices, found, strict=True))

    @cached_property
    def uptake_min(self) -> float | None:
        """The minutes from the injection to the start of the earliest slice."""
        times = self.first.times
        try:
            start = first_acquisition([acq.times for acq in self.slices])
            start = start or self.references[times].time
            readings = decay_times_s(start, times, self.half_life_s(self.first), self.overrides)
        except NoSuvError:
            return None
        return readings[-1 if self.by_date else 0] / 60
