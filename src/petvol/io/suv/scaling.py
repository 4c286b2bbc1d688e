"""Each slice's factor to SUV, worked out from that slice's own facts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from petvol.core import NoSuvError, PetvolError, Source, Unit
from petvol.io.suv.account import Account
from petvol.io.suv.body import NORMS, Body, kind_of, missing
from petvol.io.suv.decay import confirmed_start, reference_time, uptake_s
from petvol.io.suv.facts import Facts
from petvol.io.suv.given import Given

_TIMING_OPTIONS = ("injection_time", "scan_time", "half_life_s")
_DOSE_OPTIONS = ("dose_mbq", *_TIMING_OPTIONS)
_BODY_OPTIONS = ("weight_kg", "height_cm", "sex")


class Scaling(NamedTuple):
    factors: list[float]
    unit: Unit
    source: Source


def scale(slices: Sequence[Facts], given: Given) -> Scaling:
    """Factors to SUV if every slice allows it. If not, the stored unit, and the reason."""
    converter = _Converter(slices, given)
    try:
        factors = {facts: converter.factor(facts) for facts in dict.fromkeys(slices)}
    except NoSuvError as error:
        unit = given.unit or slices[0].unit
        uncorrected_suv = unit.is_suv and not converter.restate(slices[0]).attenuation_corrected
        asked = given.among(*_DOSE_OPTIONS, *_BODY_OPTIONS, *["unit"] * uncorrected_suv)
        if asked := asked + ["--suv"] * (given.suv != "bw"):
            raise NoSuvError(f"{', '.join(asked)} cannot take effect. {error}") from error
        if len({facts.unit for facts in slices}) > 1 and not given.unit:
            raise PetvolError(
                f"The slices differ in unit, and some give no SUV. {error}"
            ) from error
        source = _Converter(slices, given).describe(no_suv_reason=str(error))
        if uncorrected_suv:
            unit, source = Unit.UNKNOWN, replace(source, suv_kind=None)
        return Scaling([given.unit_scale] * len(slices), unit, source)
    return Scaling([factors[f] for f in slices], NORMS[given.suv].unit, converter.describe())


class _Converter:
    def __init__(self, slices: Sequence[Facts], given: Given) -> None:
        self.slices, self.given, self.account = slices, given, Account()
        self.series_start = next(filter(None, (confirmed_start(f.times) for f in slices)), None)

    def describe(self, no_suv_reason: str | None = None) -> Source:
        facts = self.restate(self.slices[0])
        body, uptake = self.body(facts), self.uptake_s()
        bq_ml = None
        if no_suv_reason:
            if facts.unit == Unit.BQ_ML and facts.times.decay_correction in ("START", ""):
                bq_ml = 1.0
        elif uptake is not None and body.weight_kg and (facts.dose or self.given.dose_mbq):
            left = 2 ** (-uptake / self.half_life_s(facts))
            stays_as_stored = facts.suv_kind == self.given.suv != "bw"
            if not stays_as_stored:
                bq_ml = 1000 * self.dose_mbq(facts, Account()) * left / body.size(self.given.suv)
        return Source(
            derivation=self.account.rows,
            assumptions=self.account.assumptions,
            no_suv_reason=no_suv_reason,
            suv_kind=facts.suv_kind if no_suv_reason else self.given.suv,
            weight_kg=body.weight_kg,
            height_cm=body.height_cm,
            sex=body.sex,
            uptake_min=None if uptake is None else uptake / 60,
            bq_ml_per_unit=bq_ml,
        )

    def restate(self, facts: Facts) -> Facts:
        """The facts with the user's unit, which also vouches for corrections left unstated."""
        unit, multiple = self.given.unit, self.given.unit_scale
        words = f"{multiple:g} " * (multiple != 1) + (unit or facts.unit)
        self.account.record("Stored unit", words, given=unit)
        if not unit:
            return facts
        if unit == Unit.SUV_LBM and facts.unit != unit:
            self.account.assume("The stored lean mass was taken to be Janmahasatian's.")
        return facts._replace(
            unit=unit,
            suv_kind=facts.suv_kind if facts.unit == unit else kind_of(unit),
            unit_problem=f"Values in {unit} cannot be turned into SUV. Check --unit.",
            attenuation_corrected=facts.attenuation_corrected is not False,
        )

    def body(self, facts: Facts) -> Body:
        weight, height = self.given.weight_kg, self.given.height_cm
        if not weight and (weight := facts.weight) and weight >= 1000:
            self.account.assume(f"The weight of {weight:g} was taken to be in grams.")
            weight /= 1000
        if not height and (height := facts.height):
            if height > 3:
                self.account.assume(f"The height of {height:g} was taken to be in centimetres.")
            else:
                height = round(100 * height, 6)
        return Body(weight, height, self.given.sex or facts.sex)

    def dose_mbq(self, facts: Facts, account: Account) -> float:
        if self.given.dose_mbq:
            return self.given.dose_mbq
        if not facts.dose:
            raise missing("dose", "RadionuclideTotalDose, 0018,1074", "--dose-mbq")
        if facts.dose < 10_000:
            account.assume(f"The dose of {facts.dose:g} was taken to be in MBq.")
            return facts.dose
        return facts.dose / 1e6

    def half_life_s(self, facts: Facts) -> float:
        if half_life_s := self.given.half_life_s or facts.half_life_s:
            return half_life_s
        raise missing("half-life", "RadionuclideHalfLife, 0018,1075", "--half-life-s")

    def factor(self, facts: Facts) -> float:
        facts, given, record = self.restate(facts), self.given, self.account.record
        body = self.body(facts)
        factor = given.unit_scale * self.to_suv(facts, body)
        stored = facts.suv_kind or "bw"
        if stored != given.suv:
            record("Weight", "kg", body.weight_kg, given=given.weight_kg)
            record("Height", "cm", body.height_cm, given=given.height_cm)
            record("Sex", body.sex or "not needed", given=given.sex)
            if facts.suv_kind:
                record("Stored SUV by", NORMS[stored].name)
        record("SUV by", NORMS[given.suv].name)
        record("Factor to SUV", "", float(f"{factor:.4g}"))
        return factor

    def to_suv(self, facts: Facts, body: Body) -> float:
        if not (facts.suv_kind or facts.unit in (Unit.BQ_ML, Unit.COUNTS)):
            raise NoSuvError(facts.unit_problem)
        if not facts.attenuation_corrected:
            vouch = ", or vouch for this one with --unit" * (facts.attenuation_corrected is None)
            raise NoSuvError(
                "The image is not marked as corrected for attenuation (no ATTN in CorrectedImage, "
                f"0028,0051). Choose the corrected series with --series{vouch}."
            )
        if facts.suv_kind:
            self.refuse_corrections(facts, body)
            return body.ratio(self.given.suv, facts.suv_kind)
        if facts.unit == Unit.BQ_ML:
            return self.from_activity(facts, body)
        return self.from_counts(facts, body)

    def from_counts(self, facts: Facts, body: Body) -> float:
        if to_bq_ml := facts.counts_to_bq_ml:
            try:
                factor = to_bq_ml * self.from_activity(facts, body)
            except NoSuvError:
                if not facts.counts_to_suv or self.given.among(*_DOSE_OPTIONS):
                    raise
            else:
                self.account.record("Counts to Bq/mL", "(Philips 7053,1009)", to_bq_ml)
                return factor
        if not facts.counts_to_suv:
            raise NoSuvError(
                "The values are counts (Units, 0054,1001) with no Philips factor (7053,1000 or "
                "7053,1009). Export the scan in Bq/mL, or correct the unit with --unit."
            )
        self.refuse_corrections(facts, body)
        self.account.record("Counts to SUV", "(Philips 7053,1000)", facts.counts_to_suv)
        return facts.counts_to_suv * body.ratio(self.given.suv, "bw")

    def refuse_corrections(self, facts: Facts, body: Body) -> None:
        """Ready-made SUV cannot be corrected. A weight that it lacks can still serve for SUL."""
        idle = self.given.among(*_DOSE_OPTIONS)
        if weight := self.given.weight_kg:
            if facts.weight:
                serves = any(abs(facts.weight / (weight * n) - 1) < 0.01 for n in (1, 1000))
            else:
                serves = bool(body.height_cm) or (facts.suv_kind or "bw") != self.given.suv
            idle += ["--weight-kg"] * (not serves)
        if idle:
            raise PetvolError(
                f"{', '.join(idle)} cannot take effect, since the scan gives SUV ready-made. "
                "Leave that out, or export the scan in Bq/mL."
            )

    def from_activity(self, facts: Facts, body: Body) -> float:
        size_kg, dose_mbq = body.size(self.given.suv), self.dose_mbq(facts, self.account)
        left = self.share_left(facts)
        self.account.record("Weight", "kg", body.weight_kg, given=self.given.weight_kg)
        self.account.record("Injected dose", "MBq", dose_mbq, given=self.given.dose_mbq)
        return size_kg / (1000 * dose_mbq * left)

    def share_left(self, facts: Facts) -> float:
        """How much of the dose is left at the time that the values refer to."""
        given, account = self.given, self.account
        if facts.times.decay_correction == "ADMIN" and given.scan_time is None:
            if idle := given.among(*_TIMING_OPTIONS):
                raise PetvolError(
                    f"{', '.join(idle)} cannot take effect, since the scanner corrected the values "
                    "to the injection. Give the time that it used with --scan-time."
                )
            account.record("Decay reference", "the injection")
            return 1.0
        half_life_s = self.half_life_s(facts)
        reference, rule = reference_time(facts.times, half_life_s, given, self.series_start)
        seconds, assumed = uptake_s(reference, facts.times, half_life_s, given)
        account.assume(assumed)
        if facts.times.unverified_maker and "frame reference" in rule:
            account.assume("The decay reference follows a rule that is unverified for this maker.")
        account.record("Decay reference", rule)
        account.record("Decay time", "min", round(seconds / 60, 1), given=given.injection_time)
        account.record("Half-life", "s", half_life_s, given=given.half_life_s)
        return float(2 ** (-seconds / half_life_s))

    def uptake_s(self) -> float | None:
        """From the injection to the start of the earliest slice."""
        facts, given = self.slices[0], self.given
        start = min(filter(None, (f.times.acquisition for f in self.slices)), default=None)
        try:
            half_life_s = self.half_life_s(facts)
            start = start or reference_time(facts.times, half_life_s, given, None)[0]
            return uptake_s(start, facts.times, half_life_s, given)[0]
        except NoSuvError:
            return None
