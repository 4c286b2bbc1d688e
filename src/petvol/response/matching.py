"""Match the lesions of a follow-up to those of its baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter

from petvol.anatomy.organs import HOSTS
from petvol.core import Grid, Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate, masks_overlap
from petvol.methods.disjoint import lies_in
from petvol.registration.alignment import Alignment

TOLERANCE_MM = 10.0
"""How far a rigid registration may be out, because posture and breathing differ."""

Group = tuple[list[LesionRecord], list[LesionRecord]]
"""Lesions of the baseline and of the follow-up that go together. One side may be empty."""


class Matcher:
    def __init__(self, alignment: Alignment, grid: Grid) -> None:
        self.alignment = alignment
        self.carried = cache(lambda mask: alignment.carry(mask, grid))
        """Maps a baseline mask onto the follow-up's grid."""
        self._near = cache(lambda mask: dilate(mask, TOLERANCE_MM) if mask else mask)

    def groups(self, baseline: LesionSet, later: LesionSet) -> list[Group]:
        """Group the counted lesions of both scans, so that each is in exactly one group."""
        later = self.labelled(baseline, later)
        old, new = counted_lesions(baseline), counted_lesions(later)
        links = {each: self._origins(each, old, baseline) for each in new}
        linked = {origin for origins in links.values() for origin in origins}
        normal = {each: each.mask for each in _normal(later)}
        groups: list[Group] = [
            ([each], [])
            for each in old
            if each not in linked
            and not (
                _is_unreviewed(baseline, each) and self._within(self.carried(each.mask), normal)
            )
        ]
        number = attrgetter("number")
        for each, origins in links.items():
            joined = [group for group in groups if not {*origins}.isdisjoint(group[0])]
            before = {*origins, *(one for group in joined for one in group[0])}
            after = [*(one for group in joined for one in group[1]), each]
            groups = [group for group in groups if group not in joined]
            groups.append((sorted(before, key=number), sorted(after, key=number)))
        return sorted(groups, key=lambda g: (not g[0], (g[0] or g[1])[0].number))

    def labelled(self, baseline: LesionSet, later: LesionSet) -> LesionSet:
        """Return the follow-up with its unreviewed regions labelled from the baseline.

        A region in the baseline's normal uptake gets an organ label. A region on a lesion that the
        reader kept at baseline loses its label, and a probable label is lost on any lesion there.
        """
        old, normal = (
            counted_lesions(baseline),
            {r: self.carried(r.mask) for r in _normal(baseline)},
        )
        for each in (region for region in later.kept if _is_unreviewed(later, region)):
            if any(masks_overlap(self.carried(r.mask), each.mask) for r in old):
                if each.probable or (each.organ and baseline.reviewed):
                    later = later.put(replace(each, organ=None, probable=False))
            elif not each.normal and (place := self._within(each.mask, normal)):
                organ, probable = (
                    place.organ or "normal uptake",
                    place.probable and not place.removed,
                )
                if (organ, probable) != (each.organ, each.probable):
                    later = later.put(replace(each, organ=organ, probable=probable))
        return later

    def _origins(
        self, lesion: LesionRecord, old: Sequence[LesionRecord], baseline: LesionSet
    ) -> list[LesionRecord]:
        """The baseline lesions that the reader linked, else those overlapped, else the nearest."""
        if lesion.origin is not None:
            voxels = [baseline.image.grid.to_index(at).round() for at in lesion.origin]
            return [each for each in old if any(tuple(map(int, v)) in each.mask for v in voxels)]
        if overlapped := [
            each for each in old if masks_overlap(self.carried(each.mask), lesion.mask)
        ]:
            return overlapped
        shared = {each: (self.carried(each.mask) & self._near(lesion.mask)).voxels for each in old}
        nearest = max(shared, key=shared.__getitem__, default=None)
        return [nearest] if nearest and shared[nearest] else []

    def _within(self, mask: Mask, normal: Mapping[LesionRecord, Mask]) -> LesionRecord | None:
        """The region of normal uptake that contains a mask, to within `TOLERANCE_MM`."""
        near = {each: self._near(place) for each, place in normal.items()}
        touched = [each for each in near if masks_overlap(near[each], mask)]
        whole = Mask.union((near[each] for each in touched), mask.grid)
        return touched[0] if touched and lies_in(mask, whole) else None


def _is_unreviewed(lesions: LesionSet, record: LesionRecord) -> bool:
    """Whether a record is a preselected region that no reader has reviewed, edited or linked."""
    confirmed = lesions.reviewed or record.edited or record.origin is not None
    return record.preselected and not confirmed


def counted_lesions(lesions: LesionSet) -> list[LesionRecord]:
    """The lesions that count. Until a scan is reviewed, regions labelled as organs do not."""
    return [each for each in lesions.kept if lesions.reviewed or not each.organ]


def _normal(lesions: LesionSet) -> list[LesionRecord]:
    """The places of normal uptake. A region in the other scan's liver may be a metastasis."""
    normal = (r for r in lesions.records if r.removed or (r.organ and not lesions.reviewed))
    return [each for each in normal if each.organ not in HOSTS]
