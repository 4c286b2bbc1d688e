"""What is measured on a baseline and a follow-up. Every response criterion starts from this."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from petvol import measurement
from petvol.core import PetvolError
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import PercistReferences, ReferenceRegion, percist_references
from petvol.response.conditions import conditions_of, differences
from petvol.response.matching import Matcher
from petvol.response.tracks import Track, Uptake, tracks

Row = dict[str, Any]


@dataclass(frozen=True)
class Measurements:
    """Each pair of values is in the order (baseline, follow-up)."""

    baseline: LesionSet
    later: LesionSet
    matcher: Matcher

    def __post_init__(self) -> None:
        if reason := self.baseline.image.source.why_not_comparable(self.later.image.source):
            raise PetvolError(reason)

    @cached_property
    def tracks(self) -> list[Track]:
        """Each lesion's course between the scans. Empty if the scans could not be aligned."""
        old, new = (each.factor for each in self.sul)
        scale = new / old if old and new else 1.0
        found = tracks(self.baseline, self.later, self.matcher, scale)
        return list(found) if self.matcher.alignment.trusted else []

    @property
    def scans(self) -> tuple[LesionSet, LesionSet]:
        return self.baseline, self.later

    @cached_property
    def sul(self) -> list[PercistReferences]:
        """Each scan's factor from SUV to SUL, and its liver and aorta."""
        return [percist_references(scan) for scan in self.scans]

    @cached_property
    def references(self) -> tuple[ReferenceRegion, ReferenceRegion] | None:
        """The liver on both scans, or failing that the aorta on both."""
        old, new = self.sul
        if old.liver and new.liver:
            return old.liver, new.liver
        return (old.aorta, new.aorta) if old.aorta and new.aorta else None

    @property
    def new(self) -> list[str]:
        """The names of the new lesions."""
        new = (track for track in self.tracks if track.status == "new")
        return [self.later.name_of(each) for track in new for each in track.after.lesions]

    @property
    def is_psma(self) -> bool:
        return any(scan.is_psma for scan in self.scans)

    @property
    def probable_organs(self) -> list[str]:
        """The probable normal uptake that is left out, until a reader has judged it."""
        scans = self.baseline, self.matcher.labelled(*self.scans)
        regions = (each for scan in scans if not scan.reviewed for each in scan.kept)
        return sorted({each.organ for each in regions if each.organ and each.probable})

    @cached_property
    def differences(self) -> tuple[list[str], list[str]]:
        return differences(*(conditions_of(scan.image) for scan in self.scans))

    @cached_property
    def figures(self) -> tuple[Row, Row]:
        """The totals of the baseline's lesions, and of the follow-up's with any residual uptake."""
        before = [track.before for track in self.tracks if track.before.lesions]
        return self._totals(0, before), self._totals(1, [track.after for track in self.tracks])

    @property
    def residual_sul_peak(self) -> float | None:
        """The follow-up's highest SULpeak, or None if a baseline lesion is out of its view."""
        hidden = any(t.status == "out of view" and t.before.lesions for t in self.tracks)
        return self.figures[1]["sul_peak"] if self.tracks and not hidden else None

    def name_of(self, track: Track) -> str:
        if track.before.lesions:
            return f"the baseline's {self.baseline.name_of(track.before.lesions[0])}"
        return self.later.name_of(track.after.lesions[0])

    def _totals(self, scan: int, sites: list[Uptake]) -> Row:
        masks = [each.mask for site in sites for each in site.lesions]
        burden = measurement.total_burden(self.scans[scan].image, masks)
        sites = [site for site in sites if site.peak is not None]
        peak = max((site.peak or 0 for site in sites), default=None)
        return {
            "sul_peak": to_sul(peak, self.sul[scan].factor),
            "suv_max": max((site.max or 0 for site in sites), default=None),
            "tmtv_ml": burden.volume_ml,
            "tlg": burden.tlg,
            "dmax_mm": burden.dmax_mm,
        }


def to_sul(value: float | None, factor: float | None) -> float | None:
    return value * factor if value is not None and factor else None
