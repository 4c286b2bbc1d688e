"""One follow-up against its baseline, as rows of response.csv and tracks.csv."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from petvol import measurement
from petvol.core import PetvolError
from petvol.core.errors import Message
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import PercistReferences, ReferenceRegion, percist_of
from petvol.response.conditions import conditions_of, differences, reference_difference
from petvol.response.criteria import Category, Evidence, deauville, has_risen, percist_category
from petvol.response.matching import Matcher
from petvol.response.tracks import Track, Uptake, tracks

Row = dict[str, Any]

_ENDS = ("from", "to")
_WHEN = ("at baseline", "at follow-up")
RESPONSE_COLUMNS = (
    *("percist", "provisional", "reason", "sul_peak_from", "sul_peak_to", "sul_peak_change"),
    *("sul_peak_change_percent", "liver_from", "liver_to", "blood_pool_from", "blood_pool_to"),
    *("threshold", "tmtv_ml_from", "tmtv_ml_to", "tlg_from", "tlg_to", "dmax_mm_from"),
    *("dmax_mm_to", "new_lesions", "lesion_to_liver", "lesion_to_blood_pool", "deauville"),
    *("suv_max_from", "suv_max_to", "suv_max_change_percent", "sul_formula", "unchecked"),
)
TRACK_COLUMNS = (
    *("status", "lesions_from", "lesions_to", "volume_ml_from", "volume_ml_to"),
    *("sul_peak_from", "sul_peak_to", "peak_from", "peak_to", "by_reader"),
)
_LIKE_THE_REFERENCE = 0.8
"""Surroundings this hot are the liver itself, where no peak is under the mean."""


@dataclass(frozen=True)
class Comparison:
    baseline: LesionSet
    later: LesionSet
    matcher: Matcher

    def __post_init__(self) -> None:
        if reason := self.baseline.image.source.why_not_comparable(self.later.image.source):
            raise PetvolError(reason)

    @cached_property
    def tracks(self) -> list[Track]:
        """There are none for scans that could not be aligned."""
        old, new = (each.factor for each in self._percist)
        scale = new / old if old and new else 1.0
        found = tracks(self.baseline, self.later, self.matcher, scale)
        return list(found) if self.matcher.alignment.trusted else []

    def track_rows(self) -> list[Row]:
        rows = []
        for track in self.tracks:
            told = any(each.origin is not None for each in track.after.lesions)
            row: Row = {"status": track.status, "by_reader": told}
            for end, side, scan in zip(_ENDS, _sides(track), self._percist, strict=True):
                row[f"lesions_{end}"] = " and ".join(str(f.number) for f in side.lesions) or None
                row[f"volume_ml_{end}"], row[f"peak_{end}"] = side.volume_ml, side.peak
                row[f"sul_peak_{end}"] = _times(side.peak, scan.factor)
            rows.append(row)
        return rows

    def row(self) -> Row:
        category, reason = self._category()
        _, unknown = self._differences
        first, later = (scan.image.source.identity for scan in self._scans)
        if recoded := " and ".join(first.differences(later)):
            unknown = [*unknown, f"{recoded} (the user states that the patient is the same)"]
        row: Row = {
            "percist": category,
            "provisional": not all(scan.reviewed for scan in self._scans),
            "reason": reason,
            "sul_formula": self._percist[0].formula,
            "threshold": self._references and self._references[0].threshold,
            "unchecked": "; ".join(unknown),
        }
        for n, (end, scan) in enumerate(zip(_ENDS, self._percist, strict=True)):
            row[f"liver_{end}"] = scan.liver and scan.liver.mean
            row[f"blood_pool_{end}"] = scan.aorta and scan.aorta.mean
            if self.matcher.alignment.trusted:
                row |= {f"{name}_{end}": value for name, value in self._figures[n].items()}
        if self.tracks:
            row |= {"new_lesions": len(self._new), **self._ratios(row["sul_peak_to"])}
        if category != "not evaluable":
            row["sul_peak_change"] = (row["sul_peak_to"] or 0) - row["sul_peak_from"]
            for name in ("sul_peak", "suv_max"):
                ratio = (row[f"{name}_to"] or 0) / row[f"{name}_from"]
                row[f"{name}_change_percent"] = 100 * (ratio - 1)
        return row

    @property
    def _scans(self) -> tuple[LesionSet, LesionSet]:
        return self.baseline, self.later

    @cached_property
    def _percist(self) -> list[PercistReferences]:
        return [percist_of(scan) for scan in self._scans]

    @cached_property
    def _references(self) -> tuple[ReferenceRegion, ReferenceRegion] | None:
        """Of one organ on both scans."""
        old, new = self._percist
        if old.liver and new.liver:
            return old.liver, new.liver
        return (old.aorta, new.aorta) if old.aorta and new.aorta else None

    @property
    def _new(self) -> list[str]:
        new = (track for track in self.tracks if track.status == "new")
        return [self.later.name_of(each) for track in new for each in track.after.lesions]

    @cached_property
    def _differences(self) -> tuple[list[str], list[str]]:
        return differences(*(conditions_of(scan.image) for scan in self._scans))

    @cached_property
    def _figures(self) -> tuple[Row, Row]:
        return self._figures_of(0), self._figures_of(1)

    def _figures_of(self, n: int) -> Row:
        """Of the baseline's lesions; or of the follow-up's, and of what remains of the others."""
        sides, factor = [_sides(track)[n] for track in self.tracks], self._percist[n].factor
        masks = [each.mask for side in sides for each in side.lesions]
        burden = measurement.total_burden(self._scans[n].image, masks)
        sides = [side for side in sides if side.peak is not None and (side.lesions or n)]
        return {
            "sul_peak": _times(max((side.peak or 0 for side in sides), default=None), factor),
            "suv_max": max((side.max or 0 for side in sides), default=None),
            "tmtv_ml": burden.volume_ml,
            "tlg": burden.tlg,
            "dmax_mm": burden.dmax_mm,
        }

    def _ratios(self, peak: float | None) -> Row:
        liver, aorta = (
            each.mean if each else None for each in (self._percist[1].liver, self._percist[1].aorta)
        )
        if peak is None or any(t.status == "out of view" and t.before.lesions for t in self.tracks):
            return {}
        visible = any(track.after.visible for track in self.tracks)
        return {
            "lesion_to_liver": liver and peak / liver,
            "lesion_to_blood_pool": aorta and peak / aorta,
            "deauville": liver
            and deauville(peak, liver, aorta, visible=visible, new=bool(self._new)),
        }

    def _obstacles(self) -> list[str]:
        """Why the two scans' uptake cannot be compared."""
        named = list(zip(_WHEN, self._percist, strict=True))
        found = list(self._differences[0])
        if self._percist[0].formula != self._percist[1].formula:
            found.append("the formulas for lean mass differ")
        if not self.matcher.alignment.trusted:
            found.append("the scans could not be aligned")
        elif not self._figures[0]["sul_peak"]:
            found.append("the baseline has no lesion")
        if not self._references:
            absent = (f"{when}: {p.no_liver_reason}" for when, p in named if not p.liver)
            return [*found, f"no liver reference {next(absent)}"]
        old, new = self._references
        return [*found, *filter(None, [reference_difference(old.organ, old.mean, new.mean)])]

    def _category(self) -> tuple[Category, str]:
        for when, scan in zip(_WHEN, self._percist, strict=True):
            if not scan.factor:
                return "not evaluable", Message(f"No SUL {when}.", scan.no_sul_reason)
        if obstacles := self._obstacles():
            text = "; ".join(each.rstrip(".") for each in obstacles)
            return "not evaluable", f"{text[0].upper()}{text[1:]}."
        assert self._references
        (old, new), (before, after) = self._references, self._figures
        if before["sul_peak"] < old.threshold:
            peaks = f"SULpeak {before['sul_peak']:.2f} is under {old.threshold:.2f}"
            return "not evaluable", f"Not measurable at baseline: {peaks}."
        was, now = (each.factor or 0 for each in self._percist)
        risen = [
            self._title(track)
            for track in self.tracks
            if track.before.peak and track.after.peak
            if has_risen(track.before.peak * was, track.after.peak * now)
        ]
        cleared = all(_is_cleared(track.after, new.mean / now) for track in self.tracks)
        tlg = before["tlg"] * was, after["tlg"] * now
        seen = Evidence(before["sul_peak"], after["sul_peak"] or 0, *tlg, self._new, risen, cleared)
        category, reason = percist_category(seen)
        unseen = [self._title(track) for track in self.tracks if track.status == "out of view"]
        if unseen and category != "PMD":
            return "not evaluable", f"In view on one scan only: {', '.join(unseen)}."
        return category, reason

    def _title(self, track: Track) -> str:
        if track.before.lesions:
            return f"the baseline's {self.baseline.name_of(track.before.lesions[0])}"
        return self.later.name_of(track.after.lesions[0])


def _is_cleared(after: Uptake, reference: float) -> bool:
    in_the_liver = (after.surroundings or 0) >= _LIKE_THE_REFERENCE * reference
    return not after.visible and ((after.peak or 0) < reference or in_the_liver)


def _sides(track: Track) -> tuple[Uptake, Uptake]:
    return track.before, track.after


def _times(value: float | None, factor: float | None) -> float | None:
    return value * factor if value is not None and factor else None
