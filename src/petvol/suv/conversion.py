"""Each slice's factor to SUV, with the account of how it was found."""

from petvol.core import Floats, Grid, NoSuvError, PetvolError, Source, Unit
from petvol.core.errors import Message, advice
from petvol.suv import plausibility
from petvol.suv.acquisition import Acquisition
from petvol.suv.body_size import NORMS, BodySize
from petvol.suv.decay import decay_times_s
from petvol.suv.overrides import in_vain
from petvol.suv.quantities import Quantities

_TIMING_OPTIONS = ("injection_time", "scan_time", "half_life_s")
DOSE_OPTIONS = ("dose_mbq", *_TIMING_OPTIONS)
BODY_OPTIONS = ("weight_kg", "height_cm", "sex")

_MOST_MCI = 100
_SHORT_LIVED_S = 900  # O-15, N-13 and Rb-82 are scanned from the injection on


class Conversion(Quantities):
    date_in_doubt = dose_used = False
    """What `factors` found."""

    def factors(self) -> list[float]:
        factors = {facts: self.factor(facts) for facts in dict.fromkeys(self.slices)}
        return [factors[facts] for facts in self.slices]

    def fault(self, array: Floats, grid: Grid) -> str | None:
        """Why the SUV that the factors gave cannot be right, if it cannot."""
        facts, given = self.facts, self.given
        body, uptake_min = self.body(facts), self.uptake_min
        if not (self.dose_used or facts.dose or facts.dose_mbq):
            return None
        try:
            seen = plausibility.in_view(array, grid, body.ratio("bw", given.suv))
        except NoSuvError:  # ready-made SUV of another kind, with no body to convert it by
            return None
        if not self.dose_used:
            return plausibility.scanner_fault(seen, uptake_min)
        weight_kg, dose_mbq = body.size("bw"), self.dose_mbq(facts)
        fault = plausibility.weight_fault(seen, weight_kg)
        fault = fault or plausibility.dose_fault(
            seen, weight_kg, dose_mbq, given=bool(given.dose_mbq)
        )
        if not given.dose_mbq and (facts.dose_mbq or facts.dose or 0) < _MOST_MCI:
            fault = fault or plausibility.millicurie_fault(seen, dose_mbq)
        half_life_s = given.half_life_s or facts.half_life_s or 0
        if not given.injection_time and half_life_s > _SHORT_LIVED_S:
            static = bool(facts.static) if given.frame else facts.static
            fault = fault or plausibility.uptake_fault(seen, weight_kg, uptake_min, static)
        fault = fault or plausibility.faint_fault(seen, dose_mbq, uptake_min)
        return fault or plausibility.implausible_dose(weight_kg, dose_mbq)

    def describe(self, notes: tuple[str, ...], no_suv_reason: str | None = None) -> Source:
        facts, body, uptake_min = self.facts, self.body(self.facts), self.uptake_min
        bq_ml = None
        if no_suv_reason:
            if facts.unit == Unit.BQ_ML and facts.times.decay_correction in ("START", ""):
                bq_ml = 1.0
        elif uptake_min is not None and body.weight_kg and (dose_mbq := self.known_dose_mbq(facts)):
            left = 2 ** (-60 * uptake_min / self.half_life_s(facts))
            stays_as_stored = facts.suv_kind == self.given.suv != "bw"
            if not (stays_as_stored or plausibility.implausible_dose(body.weight_kg, dose_mbq)):
                bq_ml = 1000 * dose_mbq * left / body.size(self.given.suv)
        return Source(
            derivation=self.account.rows,
            assumptions=self.account.assumptions + notes,
            no_suv_reason=no_suv_reason,
            suv_kind=facts.suv_kind if no_suv_reason else self.given.suv,
            weight_kg=body.weight_kg,
            height_cm=body.height_cm,
            sex=body.sex,
            uptake_min=uptake_min,
            bq_ml_per_unit=bq_ml,
        )

    def factor(self, facts: Acquisition) -> float:
        given, record, body = self.given, self.account.record, self.body(facts)
        factor = facts.unit_scale * self.to_suv(facts, body)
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

    def to_suv(self, facts: Acquisition, body: BodySize) -> float:
        if not (facts.suv_kind or facts.unit in (Unit.BQ_ML, Unit.COUNTS)):
            raise NoSuvError(_unit_problem(facts))
        if not facts.attenuation_corrected:
            unstated = facts.attenuation_corrected is None
            vouch = f", or vouch for this one by setting $unit to {facts.unit}" * unstated
            raise NoSuvError(
                "The image is not marked as corrected for attenuation (no ATTN in CorrectedImage, "
                "0028,0051, or a sidecar that calls it uncorrected).",
                advice(f"Choose the corrected series with $series{vouch}."),
            )
        if facts.suv_kind:
            self.refuse_corrections(facts, body)
            return body.ratio(self.given.suv, facts.suv_kind)
        if facts.unit == Unit.BQ_ML:
            return self.from_activity(facts, body)
        return self.from_counts(facts, body)

    def from_counts(self, facts: Acquisition, body: BodySize) -> float:
        if to_bq_ml := facts.counts_to_bq_ml:
            try:
                factor = to_bq_ml * self.from_activity(facts, body)
            except NoSuvError:
                if not facts.counts_to_suv or self.given.among(*DOSE_OPTIONS):
                    raise
            else:
                self.account.record("Counts to Bq/mL", "(Philips 7053,1009)", to_bq_ml)
                return factor
        if not facts.counts_to_suv:
            raise NoSuvError(
                "The values are counts (Units, 0054,1001) with no Philips factor (7053,1000 or "
                "7053,1009). Export the scan in Bq/mL."
            )
        self.refuse_corrections(facts, body)
        self.account.record("Counts to SUV", "(Philips 7053,1000)", facts.counts_to_suv)
        return facts.counts_to_suv * body.ratio(self.given.suv, "bw")

    def refuse_corrections(self, facts: Acquisition, body: BodySize) -> None:
        """Ready-made SUV cannot be corrected. A weight that it lacks can still serve for SUL."""
        idle = self.given.among(*DOSE_OPTIONS)
        if weight := self.given.weight_kg:
            if facts.weight:
                serves = any(abs(facts.weight / (weight * n) - 1) < 0.01 for n in (1, 1000))
            else:
                serves = bool(body.height_cm) or (facts.suv_kind or "bw") != self.given.suv
            idle += ["weight_kg"] * (not serves)
        if idle:
            raise PetvolError(
                in_vain(idle),
                "The scan gives SUV ready-made. Leave that out, or export the scan in Bq/mL.",
            )

    def from_activity(self, facts: Acquisition, body: BodySize) -> float:
        size_kg = body.size(self.given.suv)
        try:
            dose_mbq, left = self.dose_mbq(facts), self.share_left(facts)
        except NoSuvError as error:
            if not facts.rival_tracers:
                raise
            raise NoSuvError(
                "The file lists several radiopharmaceuticals (0054,0016), and does not say which "
                "was imaged.",
                error.message,
            ) from error
        self.dose_used = True
        self.account.record("Weight", "kg", body.weight_kg, given=self.given.weight_kg)
        self.account.record("Injected dose", "MBq", dose_mbq, given=self.given.dose_mbq)
        return size_kg / (1000 * dose_mbq * left)

    def share_left(self, facts: Acquisition) -> float:
        """How much of the dose is left at the time that the values refer to."""
        given, account = self.given, self.account
        if self.corrected_to_injection and given.scan_time is None:
            if idle := given.among(*_TIMING_OPTIONS):
                raise PetvolError(
                    in_vain(idle),
                    "The scanner corrected the values to the injection.",
                    advice("Give the time that it used with $scan_time."),
                )
            account.record("Decay reference", "the injection")
            return 1.0
        half_life_s = self.half_life_s(facts)
        reference, rule, unverified = self.references[facts.times]
        readings = decay_times_s(reference, facts.times, half_life_s, given)
        seconds = readings[-1 if self.by_date else 0]
        if len(readings) > 1:
            self.date_in_doubt = True
            found = "right" if self.by_date else "altered"
            account.record("Injection date", f"{found}, going by the activity in the image")
        if unverified:
            account.assume("The decay reference follows a rule that is unverified for this maker.")
        account.record("Decay reference", rule)
        account.record("Decay time", "min", round(seconds / 60, 1), given=given.injection_time)
        account.record("Half-life", "s", half_life_s, given=given.half_life_s)
        return float(2 ** (-seconds / half_life_s))


def _unit_problem(facts: Acquisition) -> Message:
    if facts.unit == Unit.SUV_LBM:
        return advice(
            "The lean mass that the values are normalised by has no formula. Set $unit to "
            "SUVjanma, SUVjames or SUVjames128, or keep the values by setting $suv to lbm."
        )
    if facts.suv_kind_lost:
        return advice(
            "The values are SUV, but dcm2niix does not record whether by body weight, lean mass or "
            "ideal weight (SUVType, 0054,1006). Read the DICOM files, or set $unit to SUVbw, "
            "SUVjanma, SUVjames, SUVjames128 or SUVibw."
        )
    if facts.stated_unit:
        return Message(
            f"The file states its unit, {facts.stated_unit}, which gives no SUV",
            advice("and which $unit does not override. Give a PET in Bq/mL or SUV."),
        )
    return advice(
        "The file states no unit (in DICOM, Units, 0054,1001). If you know what the values are, "
        "state it with $unit."
    )
