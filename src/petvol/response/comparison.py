"""One follow-up against its baseline: each lesion's course, and what the criteria ask about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import NOT_FOR_PSMA
from petvol.measurement.uptake import values_in
from petvol.response.comparability import Comparability
from petvol.response.criteria.deauville import deauville as suggest_score
from petvol.response.criteria.percist import has_risen
from petvol.response.matching import reader_link
from petvol.response.measurements import Assessment, Measurements, ScanMeasurements
from petvol.response.pair import ScanPair
from petvol.response.totals import Totals
from petvol.response.tracks import Side, Track, earlier_tracks, scans_of, tracks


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
        first, later = (each.scan for each in self.totals)
        found = (
            *tracks(self.pair, first, later),
            *earlier_tracks(self.pair, first, later, self.earlier),
        )
        order = {"new": 0, "out of view": 1}
        return sorted(found, key=lambda t: (order.get(t.status, 2), -(t.after.uptake.peak or 0)))

    @cached_property
    def undecided(self) -> list[int]:
        """The numbers of the new candidates that a reader has yet to accept or dismiss."""
        numbers = {each.number for each in self.totals[0].scan.counted}
        new = (
            each for track in self.tracks if track.status == "new" for each in track.after.lesions
        )
        return [r.number for r in new if r.preselected and reader_link(r, numbers) is None]

    @cached_property
    def measurements(self) -> Measurements:
        before, after = self._scan_measurements
        old, new = self.totals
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
            is_psma=self.comparability.is_psma,
            same_suv=self.comparability.same_suv,
            obstacles=self._obstacles,
            percist_obstacles=self.comparability.percist_obstacles,
            deauville=self.deauville or self.suggested_score[0],
            earlier=self.earlier,
        )

    @cached_property
    def totals(self) -> list[Totals]:
        return [Totals(scan) for scan in scans_of(self.pair, self.baseline, self.later)]

    @cached_property
    def comparability(self) -> Comparability:
        return Comparability(*self.totals)

    @property
    def misses_a_lesion(self) -> bool:
        """Whether a lesion of the baseline is out of the follow-up's view."""
        return any(each.status == "out of view" and each.before.lesions for each in self.tracks)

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

    @cached_property
    def _scan_measurements(self) -> list[ScanMeasurements]:
        # The baseline's uptake at the site of a new lesion is not disease.
        before = [Side() if track.status == "new" else track.before for track in self.tracks]
        sides, found = (before, [track.after for track in self.tracks]), []
        references = self.comparability.references
        for end, totals in enumerate(self.totals):
            other = self.totals[1 - end].scan.lesions.image
            unoutlined = [
                (
                    side.sites[0],
                    min(float(values_in(other, r.mask).min()) for r in opposite.lesions),
                )
                for side, opposite in zip(sides[end], sides[1 - end], strict=True)
                if opposite.lesions and not side.lesions and side.uptake.visible
            ]
            tumour_ml = totals.burden.volume_ml + totals.volume_above(unoutlined)
            reference = references[end] if references else None
            found.append(totals.measurements(sides[end], self._names, reference, tumour_ml))
        return found

    @cached_property
    def suggested_score(self) -> Assessment:
        """The follow-up's Deauville score, for the reader to confirm."""
        if self.comparability.is_psma:
            return None, NOT_FOR_PSMA
        if not self.pair.trusted:
            return None, "The scans could not be aligned."
        score, reason = suggest_score(self._scan_measurements[1], new=bool(self._names_of("new")))
        if score != "5" and self.misses_a_lesion:
            return None, "A lesion of the baseline is out of view."
        return score, reason

    @property
    def _obstacles(self) -> list[str]:
        if not self.pair.trusted:
            return ["the scans could not be aligned"]
        if not self.totals[0].scan.counted:
            return ["the baseline has no lesion"]
        return []
