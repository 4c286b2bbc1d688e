"""One follow-up against its baseline, as rows of response.csv and tracks.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from petvol import measurement
from petvol.core.errors import Message
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import NOT_FOR_PSMA, ReferenceRegion, percist_references
from petvol.measurement.uptake import values_in
from petvol.response import conditions
from petvol.response.criteria import CRITERIA, RULES_VERSION
from petvol.response.criteria.deauville import deauville as suggest_score
from petvol.response.criteria.percist import has_risen
from petvol.response.matching import reader_link
from petvol.response.measurements import (
    NOT_EVALUABLE,
    Assessment,
    Measurements,
    Row,
    ScanMeasurements,
)
from petvol.response.pair import ScanPair
from petvol.response.sites import counted_lesions
from petvol.response.totals import Totals, reference_means
from petvol.response.tracks import Side, Track, earlier_tracks, outlined, scans_of, tracks

_ENDS, _WHEN = ("from", "to"), ("at baseline", "at follow-up")
_ORDER = (
    *("percist", "provisional", "reason", "sul_peak_from", "sul_peak_to", "sul_peak_change"),
    *("sul_peak_change_percent", "liver_from", "liver_to", "blood_pool_from", "blood_pool_to"),
    *("threshold", "tmtv_ml_from", "tmtv_ml_to", "tlg_from", "tlg_to", "dmax_mm_from"),
    *("dmax_mm_to", "new_lesions", "lesion_to_liver", "lesion_to_blood_pool", "deauville"),
    *("suv_max_from", "suv_max_to", "suv_max_change_percent", "sul_formula", "unchecked", "flags"),
    *("sul_peak_nadir", "percist_tlg_from", "percist_tlg_to", "tumour_ml_from", "tumour_ml_to"),
    *("tumour_ml_change_percent", "deauville_suggested", "deauville_reason", "rules"),
)
RESPONSE_COLUMNS = tuple(
    dict.fromkeys(
        (*_ORDER, *(c for name, it in CRITERIA.items() for c in (name, it.reason_column)))
    )
)
TRACK_COLUMNS = (
    *("status", "lesions_from", "lesions_to", "volume_ml_from", "volume_ml_to"),
    *("sul_peak_from", "sul_peak_to", "peak_from", "peak_to", "by_reader"),
)


@dataclass(frozen=True)
class Comparison:
    """It is quick to make again after an edit, since the pair remembers what has not changed."""

    pair: ScanPair
    baseline: LesionSet
    later: LesionSet
    earlier: Sequence[Mapping[str, Any]] = ()
    """The rows of the follow-ups between the two, oldest first, each with any of its "tracks"."""
    deauville: str | None = None
    """The score that the reader confirmed."""

    @cached_property
    def tracks(self) -> list[Track]:
        """Each lesion's course, the new and then the hottest first. Empty if alignment failed."""
        if not self.pair.trusted:
            return []
        first, later = (each.scan for each in self._totals)
        found = (
            *tracks(self.pair, first, later),
            *earlier_tracks(self.pair, first, later, self.earlier),
        )
        order = {"new": 0, "out of view": 1}
        return sorted(found, key=lambda t: (order.get(t.status, 2), -(t.after.uptake.peak or 0)))

    @cached_property
    def undecided(self) -> list[int]:
        """The numbers of the new candidates that a reader has yet to accept or dismiss."""
        numbers = {each.number for each in self._totals[0].scan.counted}
        new = (
            each for track in self.tracks if track.status == "new" for each in track.after.lesions
        )
        return [r.number for r in new if r.preselected and reader_link(r, numbers) is None]

    @cached_property
    def measurements(self) -> Measurements:
        before, after = self._scan_measurements
        old, new = self._totals
        risen = [
            name
            for name, track in zip(self._names, self.tracks, strict=True)
            if (was := old.to_sul(track.before.uptake.peak)) and new.remains(track.after)
            if has_risen(was, new.to_sul(track.after.uptake.peak) or 0)
        ]
        return Measurements(
            before,
            after,
            new=self._names_of("new"),
            risen=risen,
            unseen=self._names_of("out of view"),
            is_psma=self._is_psma,
            same_suv=conditions.same_suv(*self._acquired),
            obstacles=self._obstacles,
            percist_obstacles=self._percist_obstacles,
            deauville=self.deauville or self._suggestion[0],
            earlier=self.earlier,
        )

    def row(self) -> Row:
        measured = self.measurements
        row: Row = dict.fromkeys(RESPONSE_COLUMNS) | self._figures() | self._conditions()
        row |= _deauville_row(measured.after, self._suggestion, self.deauville)
        if any(t.status == "out of view" and t.before.lesions for t in self.tracks):
            row["lesion_to_liver"] = row["lesion_to_blood_pool"] = None
        unreviewed = (scan for scan in (self.baseline, self.later) if not scan.reviewed)
        probable = sorted({str(r.organ) for scan in unreviewed for r in scan.kept if r.probable})
        for name, criteria in CRITERIA.items():
            row[name], reason = criteria.assess(measured)
            if probable and row[name] in criteria.categories:
                reason += f" This leaves out uptake that is probably normal: {', '.join(probable)}."
            row[criteria.reason_column] = reason
        changes = ["tumour_ml"] if not measured.obstacles else []
        if row["percist"] != NOT_EVALUABLE:
            row["sul_peak_change"] = (row["sul_peak_to"] or 0) - row["sul_peak_from"]
            row["sul_peak_nadir"] = measured.lowest("percist", "sul_peak")
            changes.append("sul_peak")
        if changes and not measured.unseen and measured.same_suv:
            changes.append("suv_max")
        for name in changes:
            if was := row[f"{name}_from"]:
                row[f"{name}_change_percent"] = 100 * ((row[f"{name}_to"] or 0) / was - 1)
        return row

    def track_rows(self) -> list[Row]:
        rows, undecided = [], set(self.undecided)
        seen = [t.after.uptake.at for t in self.tracks if t.after.uptake.at]
        origins = iter(self.pair.deformation.to_baseline(seen).tolist() if seen else ())
        for track in self.tracks:
            at = track.after.uptake.at
            row: Row = {
                "status": track.status,
                "by_reader": any(each.origin is not None for each in track.after.lesions),
                "undecided": any(each.number in undecided for each in track.after.lesions),
                "at": at and list(at),
                "baseline_at": at and next(origins),
            }
            if not at and track.after.sites:
                row["at"] = track.after.sites[0].points.mean(axis=0).tolist()
            sides = {"before": track.before, "after": track.after}
            for end, (key, side), totals in zip(_ENDS, sides.items(), self._totals, strict=True):
                row[key] = [each.number for each in side.lesions]
                row[f"lesions_{end}"] = " and ".join(map(str, row[key])) or None
                row[f"volume_ml_{end}"], row[f"peak_{end}"] = side.volume_ml, side.uptake.peak
                row[f"sul_peak_{end}"] = totals.to_sul(side.uptake.peak)
            rows.append(row)
        return rows

    @cached_property
    def _totals(self) -> list[Totals]:
        return [Totals(scan) for scan in scans_of(self.pair, self.baseline, self.later)]

    @cached_property
    def _names(self) -> list[str]:
        def name_of(track: Track) -> str:
            if track.before.lesions:
                return f"the baseline's {self.baseline.name_of(track.before.lesions[0])}"
            if track.after.lesions:
                return self.later.name_of(track.after.lesions[0])
            return "a lesion of an earlier follow-up"

        return [name_of(track) for track in self.tracks]

    def _names_of(self, status: str) -> list[str]:
        return [
            n for n, track in zip(self._names, self.tracks, strict=True) if track.status == status
        ]

    @property
    def _is_psma(self) -> bool:
        return self.baseline.is_psma or self.later.is_psma

    @cached_property
    def _acquired(self) -> list[conditions.Conditions]:
        return [conditions.conditions_of(scan.image) for scan in (self.baseline, self.later)]

    @cached_property
    def _references(self) -> Sequence[ReferenceRegion]:
        """The liver on both scans, or failing that the aorta on both, or else nothing."""
        old, new = (each.sul for each in self._totals)
        if old.liver and new.liver:
            return old.liver, new.liver
        return (old.aorta, new.aorta) if old.aorta and new.aorta else ()

    @cached_property
    def _burdens(self) -> list[measurement.Burden]:
        return [t.scan.meter.burden(tuple(r.mask for r in t.scan.counted)) for t in self._totals]

    @cached_property
    def _scan_measurements(self) -> list[ScanMeasurements]:
        # The baseline's uptake at the site of a new lesion is not disease.
        before = [Side() if track.status == "new" else track.before for track in self.tracks]
        sides, found = (before, [track.after for track in self.tracks]), []
        for end, totals in enumerate(self._totals):
            other = self._totals[1 - end].scan.lesions.image
            unoutlined = [
                (
                    side.sites[0],
                    min(float(values_in(other, r.mask).min()) for r in opposite.lesions),
                )
                for side, opposite in zip(sides[end], sides[1 - end], strict=True)
                if opposite.lesions and not side.lesions and side.uptake.visible
            ]
            tumour_ml = self._burdens[end].volume_ml + totals.volume_above(unoutlined)
            reference = self._references[end] if self._references and not self._is_psma else None
            found.append(totals.measurements(sides[end], self._names, reference, tumour_ml))
        return found

    @cached_property
    def _suggestion(self) -> Assessment:
        if self._is_psma:
            return None, NOT_FOR_PSMA
        if not self.pair.trusted:
            return None, "The scans could not be aligned."
        score, reason = suggest_score(self._scan_measurements[1], new=bool(self._names_of("new")))
        if score != "5" and any(
            t.status == "out of view" and t.before.lesions for t in self.tracks
        ):
            return None, "A lesion of the baseline is out of view."
        return score, reason

    @property
    def _obstacles(self) -> list[str]:
        if not self.pair.trusted:
            return ["the scans could not be aligned"]
        if not self._totals[0].scan.counted:
            return ["the baseline has no lesion"]
        return []

    @cached_property
    def _percist_obstacles(self) -> list[str]:
        suls = [each.sul for each in self._totals]
        for when, sul in zip(_WHEN, suls, strict=True):
            if not sul.factor:
                return [Message(f"No SUL {when}.", sul.no_sul_reason)]
        found, _ = conditions.differences(*self._acquired)
        if suls[0].formula != suls[1].formula:
            found.append("the formulas for lean mass differ")
        if not self._references:
            when, sul = next((w, s) for w, s in zip(_WHEN, suls, strict=True) if not s.liver)
            found.append(f"no liver reference {when}: {sul.no_liver_reason}")
        return [*found, *self._reference_difference]

    @property
    def _reference_difference(self) -> list[str]:
        if self._is_psma or not self._references:
            return []
        old, new = self._references
        return list(filter(None, [conditions.reference_difference(old.organ, old.mean, new.mean)]))

    def _figures(self) -> Row:
        row: Row = {"threshold": self.measurements.before.threshold}
        for end, totals, scan, burden in zip(
            _ENDS, self._totals, self._scan_measurements, self._burdens, strict=True
        ):
            row[f"liver_{end}"] = totals.sul.liver and totals.sul.liver.mean
            row[f"blood_pool_{end}"] = totals.sul.aorta and totals.sul.aorta.mean
            row[f"tmtv_ml_{end}"], row[f"tlg_{end}"] = burden.volume_ml, burden.tlg
            row[f"dmax_mm_{end}"] = burden.dmax_mm
            for name in ("sul_peak", "suv_max", "percist_tlg", "tumour_ml"):
                row[f"{name}_{end}"] = getattr(scan, name) if self.pair.trusted else None
        return row | {"new_lesions": len(self.measurements.new) if self.tracks else None}

    def _conditions(self) -> Row:
        found, unknown = conditions.differences(*self._acquired)
        first, later = (scan.image.source.identity for scan in (self.baseline, self.later))
        if recoded := " and ".join(first.differences(later)):
            unknown.append(f"{recoded} (the user states that the patient is the same)")
        found += self._reference_difference
        return {
            "provisional": not (self.baseline.reviewed and self.later.reviewed),
            "sul_formula": self._totals[0].sul.formula,
            "unchecked": "; ".join(unknown),
            "flags": "; ".join(
                found + ([] if self._is_psma else conditions.deviations(*self._acquired))
            ),
        }


def scan_row(lesions: LesionSet, deauville: str | None = None) -> Row:
    """The Deauville score of one scan by itself, and the ratios on which it rests."""
    if lesions.is_psma:
        return _deauville_row(ScanMeasurements(), (None, NOT_FOR_PSMA), None)
    counted = counted_lesions(lesions)
    means = reference_means(lesions, percist_references(lesions)) if counted else {}
    ratios = {organ: (outlined(counted).uptake.peak or 0) / mean for organ, mean in means.items()}
    measured = ScanMeasurements(
        lesion_to_liver=ratios.get("liver"),
        lesion_to_blood_pool=ratios.get("aorta"),
        remaining=[lesions.name_of(each) for each in counted],
    )
    return _deauville_row(measured, suggest_score(measured), deauville)


def _deauville_row(scan: ScanMeasurements, suggestion: Assessment, confirmed: str | None) -> Row:
    return {
        "deauville": confirmed or suggestion[0],
        "deauville_suggested": suggestion[0],
        "deauville_reason": suggestion[1],
        "lesion_to_liver": scan.lesion_to_liver,
        "lesion_to_blood_pool": scan.lesion_to_blood_pool,
        "rules": RULES_VERSION,
    }


def not_evaluable_row(reason: str) -> Row:
    """The row of two scans that could not be compared at all."""
    reasons = {criteria.reason_column: reason for criteria in CRITERIA.values()}
    return dict.fromkeys(CRITERIA, NOT_EVALUABLE) | reasons | {"rules": RULES_VERSION}
