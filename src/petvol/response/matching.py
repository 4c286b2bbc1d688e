"""Which lesions of a follow-up are which of its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from petvol.core import Grid, Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate, meet
from petvol.methods.disjoint import lies_in
from petvol.registration.alignment import Alignment

TOLERANCE_MM = 10.0
"""By which a rigid alignment may miss, as posture and breathing differ."""

Group = tuple[list[LesionRecord], list[LesionRecord]]
"""Lesions of the baseline and of the follow-up that go together. One side may be empty."""


class Matcher:
    def __init__(self, alignment: Alignment, grid: Grid) -> None:
        self.alignment = alignment
        self.carried = cache(lambda mask: alignment.carry(mask, grid))
        """A baseline mask on the follow-up's grid."""
        self._near = cache(lambda mask: dilate(mask, TOLERANCE_MM) if mask else mask)

    def groups(self, baseline: LesionSet, later: LesionSet) -> list[Group]:
        """Every lesion that counts, once. An unreviewed scan's normal uptake does not count."""
        later = self.labelled(baseline, later)
        old, new = counted(baseline), counted(later)
        links = {each: self._origins(each, old, baseline) for each in new}
        linked = {origin for origins in links.values() for origin in origins}
        normal = {each: each.mask for each in _normal(later)}
        groups: list[Group] = [
            ([each], [])
            for each in old
            if each not in linked
            and not (_unchecked(baseline, each) and self._within(self.carried(each.mask), normal))
        ]
        for each, origins in links.items():
            joined = [group for group in groups if not {*origins}.isdisjoint(group[0])]
            before = {*origins, *(one for group in joined for one in group[0])}
            after = [*(one for group in joined for one in group[1]), each]
            groups = [group for group in groups if group not in joined]
            groups.append((sorted(before, key=_number), sorted(after, key=_number)))
        return sorted(groups, key=lambda g: (not g[0], (g[0] or g[1])[0].number))

    def labelled(self, baseline: LesionSet, later: LesionSet) -> LesionSet:
        """The follow-up, with its regions labelled by what the baseline has at their places.

        One in normal uptake gets a label. One on a lesion that a reader kept loses its own.
        """
        old, normal = counted(baseline), {f: self.carried(f.mask) for f in _normal(baseline)}
        for each in (region for region in later.kept if _unchecked(later, region)):
            organ = each.organ
            if any(meet(self.carried(f.mask), each.mask) for f in old):
                organ = None if baseline.reviewed else organ
            elif not organ and (place := self._within(each.mask, normal)):
                organ = place.organ or "normal uptake"
            if organ != each.organ:
                later = later.put(replace(each, organ=organ))
        return later

    def _origins(
        self, lesion: LesionRecord, old: Sequence[LesionRecord], baseline: LesionSet
    ) -> list[LesionRecord]:
        """As the reader says; or else those that it overlaps; or else the nearest one in reach."""
        if lesion.origin is not None:
            voxels = [baseline.image.grid.to_index(at).round() for at in lesion.origin]
            return [each for each in old if any(tuple(map(int, v)) in each.mask for v in voxels)]
        if overlapped := [each for each in old if meet(self.carried(each.mask), lesion.mask)]:
            return overlapped
        shared = {each: (self.carried(each.mask) & self._near(lesion.mask)).voxels for each in old}
        nearest = max(shared, key=shared.__getitem__, default=None)
        return [nearest] if nearest and shared[nearest] else []

    def _within(self, mask: Mask, normal: Mapping[LesionRecord, Mask]) -> LesionRecord | None:
        """The normal uptake that a mask lies in, give or take the alignment."""
        near = {each: self._near(place) for each, place in normal.items()}
        touched = [each for each in near if meet(near[each], mask)]
        whole = Mask.union((near[each] for each in touched), mask.grid)
        return touched[0] if touched and lies_in(mask, whole) else None


def _unchecked(lesions: LesionSet, record: LesionRecord) -> bool:
    """Whether it is only a threshold's region, of which no reader has said anything."""
    told = lesions.reviewed or record.edited or record.origin is not None
    return record.preselected and not told


def counted(lesions: LesionSet) -> list[LesionRecord]:
    """Until a scan is reviewed, what is labelled as an organ is no lesion."""
    return [each for each in lesions.kept if lesions.reviewed or not each.organ]


def _normal(lesions: LesionSet) -> list[LesionRecord]:
    return [f for f in lesions.records if f.removed or (f.organ and not lesions.reviewed)]


def _number(record: LesionRecord) -> int:
    return record.number
