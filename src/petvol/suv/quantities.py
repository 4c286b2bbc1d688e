"""What SUV is worked out from: a scan's facts, as the user's options supply and correct them."""

from collections.abc import Sequence
from functools import cached_property

from petvol.core import NoSuvError, Unit
from petvol.suv import plausibility
from petvol.suv.acquisition import Acquisition, Times
from petvol.suv.body_size import LEAN, BodySize, missing
from petvol.suv.decay import decay_times_s
from petvol.suv.decay_reference import DecayReference, first_acquisition, references
from petvol.suv.derivation import Account
from petvol.suv.overrides import Overrides


class Quantities:
    """One reading of a scan's facts. `by_date` trusts an injection date that is in doubt."""

    def __init__(
        self, slices: Sequence[Acquisition], given: Overrides, by_date: bool = False
    ) -> None:
        self.given, self.by_date, self.account = given, by_date, Account()
        restated = {facts: self.restate(facts) for facts in dict.fromkeys(slices)}
        self.slices = [restated[facts] for facts in slices]
        self.facts = self.slices[0]

    def restate(self, facts: Acquisition) -> Acquisition:
        """The user's unit serves where the file states none, and vouches for its corrections."""
        given, stated = self.given.unit, facts.stated_unit
        if given and (not stated or (facts.suv_kind_lost and given.unit.is_suv)):
            facts = facts._replace(unit=given.unit, unit_scale=given.scale, suv_kind=given.kind)
            stated = ""
        if facts.unit == Unit.SUV_LBM and not facts.suv_kind:  # either option may name its formula
            named = (kind for kind in (given and given.kind, self.given.suv) if kind)
            facts = facts._replace(suv_kind=next((k for k in named if k in LEAN), None))
        if given and (given.unit, given.scale) == (facts.unit, facts.unit_scale):
            facts = facts._replace(attenuation_corrected=facts.attenuation_corrected is not False)
        elif given:
            self.account.assume(f"The file states its unit, {stated}, so yours was not used.")
        words = f"{facts.unit_scale:g} " * (facts.unit_scale != 1) + facts.unit
        self.account.record("Stored unit", words, given=given and not stated)
        return facts

    def body(self, facts: Acquisition) -> BodySize:
        weight, height = self.given.weight_kg, self.given.height_cm
        if not weight and (weight := facts.weight) and weight >= 1000:
            self.account.assume(f"The weight of {weight:g} was taken to be in grams.")
            weight /= 1000
        elif not self.given.weight_kg and weight and weight > plausibility.HEAVIEST_KG:
            weight = None
        if not height and (height := facts.height):
            if height > 3:
                self.account.assume(f"The height of {height:g} was taken to be in centimetres.")
            else:
                height = round(100 * height, 6)
        return BodySize(weight, height, self.given.sex or facts.sex)

    def known_dose_mbq(self, facts: Acquisition) -> float | None:
        dose = facts.dose and (facts.dose if facts.dose < 10_000 else facts.dose / 1e6)
        return self.given.dose_mbq or facts.dose_mbq or dose

    def dose_mbq(self, facts: Acquisition) -> float:
        if not (dose_mbq := self.known_dose_mbq(facts)):
            raise missing("dose", "RadionuclideTotalDose, 0018,1074", "dose_mbq")
        if dose_mbq == facts.dose and not self.given.dose_mbq:
            self.account.assume(f"The dose of {dose_mbq:g} was taken to be in MBq.")
        return dose_mbq

    def half_life_s(self, facts: Acquisition) -> float:
        if half_life_s := self.given.half_life_s or facts.half_life_s:
            return half_life_s
        raise missing("half-life", "RadionuclideHalfLife, 0018,1075", "half_life_s")

    @cached_property
    def corrected_to_injection(self) -> bool:
        return all(facts.times.decay_correction == "ADMIN" for facts in self.slices)

    @cached_property
    def references(self) -> dict[Times, DecayReference]:
        slices = list(dict.fromkeys(facts.times for facts in self.slices))
        found = references(slices, self.half_life_s(self.facts), self.given)
        return dict(zip(slices, found, strict=True))

    @cached_property
    def uptake_min(self) -> float | None:
        """From the injection to the start of the earliest slice."""
        times = self.facts.times
        try:
            start = first_acquisition([facts.times for facts in self.slices])
            start = start or self.references[times].time
            readings = decay_times_s(start, times, self.half_life_s(self.facts), self.given)
        except NoSuvError:
            return None
        return readings[-1 if self.by_date else 0] / 60
