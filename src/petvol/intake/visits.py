"""Grouping series into visits, and finding each visit's corrected PET and its CT."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from petvol.io.listing import ListedSeries

_SAME_COVERAGE = 0.8
"""A CT that covers less of the PET than this share of the longest CT's is of one region only."""


@dataclass(frozen=True, eq=False)
class Visit:
    """A patient's studies of one day, or one study that has no date."""

    day: date | None
    series: tuple[ListedSeries, ...]

    @cached_property
    def pets(self) -> list[ListedSeries]:
        return [each for each in self.series if each.modality == "PT"]

    @cached_property
    def candidates(self) -> list[ListedSeries]:
        """The PET series that could be meant. A damaged one counts, as it may be the right one."""
        found = [pet for pet in self.pets if not (pet.other_kind or pet.is_uncorrected)]
        return _narrowed(found, lambda pet: pet.corrected, _is_static, _is_axial)

    @property
    def first(self) -> ListedSeries:
        """The series that stands for the visit while none is chosen."""
        return (self.candidates or self.pets or self.series)[0]

    def pet(self, prefer: Sequence[str]) -> ListedSeries | None:
        """The only candidate, if it is whole and static."""
        pet = _only(self.candidates, prefer)
        return pet if pet and not (pet.fault or pet.partial) and _is_static(pet) else None

    def ct_candidates(self, pet: ListedSeries) -> list[ListedSeries]:
        """The CT series that could go with a PET: those in its frame, or else of its study."""
        found = [
            ct
            for ct in self.series
            if ct.modality == "CT" and not ct.other_kind and _overlap_mm(ct, pet) != 0
            if not pet.identity.differences(ct.identity)
            if share_frame(ct, pet) or ct.study_uid == pet.study_uid
        ]
        found = _narrowed(found, lambda ct: share_frame(ct, pet), _is_axial)
        enough = _SAME_COVERAGE * max((_overlap_mm(ct, pet) or 0 for ct in found), default=0)
        return [ct for ct in found if (_overlap_mm(ct, pet) or enough) >= enough]

    def ct(self, pet: ListedSeries, prefer: Sequence[str]) -> ListedSeries | None:
        ct = _only(self.ct_candidates(pet), prefer)
        return ct if ct and not ct.fault else None


def visits_of(series: Sequence[ListedSeries]) -> list[Visit]:
    """The visits that hold a PET or a CT. A series with no date takes that of its study."""
    days = {(each.person, each.study_uid): each.day for each in series if each.day}
    groups: dict[tuple[object, date | None, str], list[ListedSeries]] = defaultdict(list)
    for each in series:
        day = each.day or days.get((each.person, each.study_uid))
        groups[each.person, day, "" if day else each.study_uid].append(each)
    return [
        Visit(day, tuple(members))
        for (_, day, _), members in groups.items()
        if any(each.modality in ("PT", "CT") for each in members)
    ]


def share_frame(ct: ListedSeries, pet: ListedSeries) -> bool:
    return bool(ct.frame_of_reference) and ct.frame_of_reference == pet.frame_of_reference


def _overlap_mm(ct: ListedSeries, pet: ListedSeries) -> float | None:
    if not (ct.geometry and pet.geometry):
        return None
    lows, highs = zip(ct.geometry.z_mm, pet.geometry.z_mm, strict=True)
    return max(min(highs) - max(lows), 0)


def _is_static(series: ListedSeries) -> bool:
    return not series.geometry or series.geometry.frames == 1


def _is_axial(series: ListedSeries) -> bool:
    return not series.geometry or series.geometry.axial


def _narrowed(
    series: list[ListedSeries], *preferences: Callable[[ListedSeries], object]
) -> list[ListedSeries]:
    """Apply each preference that leaves a series which can be read."""
    for is_preferred in preferences:
        preferred = list(filter(is_preferred, series))
        series = preferred if any(not each.fault for each in preferred) else series
    return series


def _only(series: list[ListedSeries], prefer: Iterable[str]) -> ListedSeries | None:
    for text in map(str.casefold, prefer):
        fitting = [s for s in series if text in f"{s.description}\n{s.reconstruction}".casefold()]
        series = fitting or series
    return series[0] if len(series) == 1 else None
