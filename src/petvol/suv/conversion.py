"""Computing each slice's factor to SUV, and recording how it was derived."""

from petvol.core import Floats, Grid, NoSuvError, PetvolError, Source, Unit
from petvol.core.errors import Message, advice
from petvol.suv import plausibility
from petvol.suv.acquisition import Acquisition
from petvol.suv.body_size import NORMS, BodySize
from petvol.suv.decay import decay_times_s
from petvol.suv.overrides import cannot_take_effect
from petvol.suv.quantities import Quantities

_TIMING_OPTIONS = ("injection_time", "scan_time", "half_life_s")
DOSE_OPTIONS = ("dose_mbq", *_TIMING_OPTIONS)
BODY_OPTIONS = ("weight_kg", "height_cm", "sex")


class Conversion(Quantities):
    date_in_doubt = dose_used = False
    """Set by `factors`: whether the injection date is ambiguous, and whether the dose was used."""

    def factors(self) -> list[float]:
        factors = {acq: self.factor(acq) for acq in dict.fromkeys(self.slices)}
        return [factors[acq] for acq in self.slices]

    def fault(self, array: Floats, grid: Grid) -> str | None:
        """Why the resulting SUV image is implausible, or `None` if it is plausible."""
        acq, body = self.first, self.body(self.first)
        if not (self.dose_used or acq.dose or acq.dose_mbq):
            return None
        try:
            view = plausibility.activity_in_view(array, grid, body.ratio("bw", self.overrides.suv))
        except NoSuvError:  # ready-made SUV of another kind, with no body to convert it by
            return None
        if self.dose_used:
            return next(plausibility.faults(self, view), None)
        return plausibility.stored_suv_fault(view, self.uptake_min)

    def describe(self, notes: tuple[str, ...], no_suv_reason: str | None = None) -> Source:
        acq, body, uptake_min = self.first, self.body(self.first), self.uptake_min
        bq_ml = None
        if no_suv_reason:
            if acq.unit == Unit.BQ_ML and acq.times.decay_correction in ("START", ""):
                bq_ml = 1.0
        elif uptake_min is not None and body.weight_kg and (dose_mbq := self.known_dose_mbq(acq)):
            remaining = 2 ** (-60 * uptake_min / self.half_life_s(acq))
            stays_as_stored = acq.suv_kind == self.overrides.suv != "bw"
            if not (stays_as_stored or plausibility.implausible_dose(body.weight_kg, dose_mbq)):
                bq_ml = 1000 * dose_mbq * remaining / body.size(self.overrides.suv)
        return Source(
            derivation=self.derivation.rows,
            assumptions=self.derivation.assumptions + notes,
            no_suv_reason=no_suv_reason,
            suv_kind=acq.suv_kind if no_suv_reason else self.overrides.suv,
            weight_kg=body.weight_kg,
            height_cm=body.height_cm,
            sex=body.sex,
            uptake_min=uptake_min,
            dose_mbq=self.known_dose_mbq(acq),
            bq_ml_per_unit=bq_ml,
        )

    def factor(self, acq: Acquisition) -> float:
        overrides, record, body = self.overrides, self.derivation.record, self.body(acq)
        factor = acq.unit_scale * self.to_suv(acq, body)
        stored = acq.suv_kind or "bw"
        if stored != overrides.suv:
            record("Weight", "kg", body.weight_kg, by_user=overrides.weight_kg)
            record("Height", "cm", body.height_cm, by_user=overrides.height_cm)
            record("Sex", body.sex or "not needed", by_user=overrides.sex)
            if acq.suv_kind:
                record("Stored SUV by", NORMS[stored].name)
        record("SUV by", NORMS[overrides.suv].name)
        record("Factor to SUV", "", float(f"{factor:.4g}"))
        return factor

    def to_suv(self, acq: Acquisition, body: BodySize) -> float:
        if not (acq.suv_kind or acq.unit in (Unit.BQ_ML, Unit.COUNTS)):
            raise NoSuvError(_unit_problem(acq))
        if not acq.attenuation_corrected:
            unstated = acq.attenuation_corrected is None
            vouch = f", or mark this one as corrected by setting $unit to {acq.unit}" * unstated
            raise NoSuvError(
                "The image is not marked as corrected for attenuation (no ATTN in CorrectedImage, "
                "0028,0051, or a sidecar that calls it uncorrected).",
                advice(f"Choose the corrected series with $series{vouch}."),
            )
        if acq.suv_kind:
            self.refuse_corrections(acq, body)
            return body.ratio(self.overrides.suv, acq.suv_kind)
        if acq.unit == Unit.BQ_ML:
            return self.from_activity(acq, body)
        return self.from_counts(acq, body)

    def from_counts(self, acq: Acquisition, body: BodySize) -> float:
        if to_bq_ml := acq.counts_to_bq_ml:
            try:
                factor = to_bq_ml * self.from_activity(acq, body)
            except NoSuvError:
                if not acq.counts_to_suv or self.overrides.given_among(*DOSE_OPTIONS):
                    raise
            else:
                self.derivation.record("Counts to Bq/mL", "(Philips 7053,1009)", to_bq_ml)
                return factor
        if not acq.counts_to_suv:
            raise NoSuvError(
                "The values are counts (Units, 0054,1001) with no Philips factor (7053,1000 or "
                "7053,1009). Export the scan in Bq/mL."
            )
        self.refuse_corrections(acq, body)
        self.derivation.record("Counts to SUV", "(Philips 7053,1000)", acq.counts_to_suv)
        return acq.counts_to_suv * body.ratio(self.overrides.suv, "bw")

    def refuse_corrections(self, acq: Acquisition, body: BodySize) -> None:
        """Refuse options that cannot change stored SUV. A missing weight may be given, for SUL."""
        unusable = self.overrides.given_among(*DOSE_OPTIONS)
        if weight := self.overrides.weight_kg:
            if acq.weight:
                serves = any(abs(acq.weight / (weight * n) - 1) < 0.01 for n in (1, 1000))
            else:
                serves = bool(body.height_cm) or (acq.suv_kind or "bw") != self.overrides.suv
            unusable += ["weight_kg"] * (not serves)
        if unusable:
            raise PetvolError(
                cannot_take_effect(unusable),
                "The scan is stored as SUV. Leave the correction out, or export the scan in Bq/mL.",
            )

    def from_activity(self, acq: Acquisition, body: BodySize) -> float:
        size_kg = body.size(self.overrides.suv)
        try:
            dose_mbq, remaining = self.dose_mbq(acq), self.decay_factor(acq)
        except NoSuvError as error:
            if not acq.ambiguous_tracer:
                raise
            raise NoSuvError(
                "The file lists several radiopharmaceuticals (0054,0016), and does not say which "
                "was imaged.",
                error.message,
            ) from error
        self.dose_used = True
        self.derivation.record("Weight", "kg", body.weight_kg, by_user=self.overrides.weight_kg)
        self.derivation.record("Injected dose", "MBq", dose_mbq, by_user=self.overrides.dose_mbq)
        return size_kg / (1000 * dose_mbq * remaining)

    def decay_factor(self, acq: Acquisition) -> float:
        """The fraction of the dose that remains at the decay reference time."""
        overrides, derivation = self.overrides, self.derivation
        if self.corrected_to_injection and overrides.scan_time is None:
            if unusable := overrides.given_among(*_TIMING_OPTIONS):
                raise PetvolError(
                    cannot_take_effect(unusable),
                    "The scanner decay-corrected the values to the injection time.",
                    advice("Give the time that it used with $scan_time."),
                )
            derivation.record("Decay reference", "the injection")
            return 1.0
        half_life_s = self.half_life_s(acq)
        reference, rule, unverified = self.references[acq.times]
        readings = decay_times_s(reference, acq.times, half_life_s, overrides)
        seconds = readings[-1 if self.by_date else 0]
        if len(readings) > 1:
            self.date_in_doubt = True
            found = "right" if self.by_date else "altered"
            derivation.record("Injection date", f"{found}, judging by the activity in the image")
        if unverified:
            derivation.assume(
                "The time to which the values are decay-corrected was found by a rule that is not "
                "verified for this manufacturer."
            )
        derivation.record("Decay reference", rule)
        derivation.record(
            "Decay time", "min", round(seconds / 60, 1), by_user=overrides.injection_time
        )
        derivation.record("Half-life", "s", half_life_s, by_user=overrides.half_life_s)
        return float(2 ** (-seconds / half_life_s))


def _unit_problem(acq: Acquisition) -> Message:
    if acq.unit == Unit.SUV_LBM:
        return advice(
            "The values are SUV by lean mass, but the file does not say by which formula. Set "
            "$unit to SUVjanma, SUVjames or SUVjames128, or keep them by setting $suv to lbm."
        )
    if acq.suv_kind_lost:
        return advice(
            "The values are SUV, but dcm2niix does not record whether by body weight, lean mass or "
            "ideal weight (SUVType, 0054,1006). Read the DICOM files, or set $unit to SUVbw, "
            "SUVjanma, SUVjames, SUVjames128 or SUVibw."
        )
    if acq.stated_unit:
        return Message(
            f"The file states its unit, {acq.stated_unit}, which cannot be converted to SUV.",
            advice("$unit does not override a stated unit. Give a PET in Bq/mL or SUV."),
        )
    return advice(
        "The file states no unit (in DICOM, Units, 0054,1001). If you know what the values are, "
        "state it with $unit."
    )
