"""Follow each lesion between two scans. Where one has no contour, the same site is measured."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from petvol.core import Mask
from petvol.core.grid import as_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate, voxel_mask
from petvol.response.matching import groups, reader_link
from petvol.response.pair import ScanPair
from petvol.response.sites import (
    BLOOD_POOL,
    REACH_MM,
    MaskIndex,
    SiteMeter,
    Uptake,
    counted_lesions,
    normal_uptake,
    shows_lesion,
)

Status = Literal["persisting", "new", "resolved", "split", "merged", "out of view"]

_AIR = 0.2
"""Surroundings under this multiple of soft tissue are air: the limb lies elsewhere on this scan."""
_NO_SIGN = 0.1  # as the probability of a lesion
_VARYING = ("heart", "bladder")
"""These may be hot on one scan and cold on the next, and then leave their place to a lesion."""


@dataclass(frozen=True)
class Side:
    """A lesion on one scan: its contours there, if any, and the uptake at its site."""

    lesions: Sequence[LesionRecord] = ()
    sites: Sequence[Mask] = ()
    """The contours, and those of the other scan carried to this one."""
    uptake: Uptake = field(default_factory=Uptake)

    @property
    def volume_ml(self) -> float:
        return sum(each.mask.volume_ml for each in self.lesions)


@dataclass(frozen=True)
class Track:
    status: Status
    before: Side
    after: Side


@dataclass(frozen=True)
class Scan:
    """One scan's lesions, arranged for measuring many sites."""

    lesions: LesionSet
    meter: SiteMeter
    carried: Sequence[Mask] = ()
    """The sites of the other scan's lesions."""

    @cached_property
    def counted(self) -> list[LesionRecord]:
        return counted_lesions(self.lesions)

    @cached_property
    def carried_index(self) -> MaskIndex:
        return MaskIndex(self.carried)

    @cached_property
    def _taken(self) -> MaskIndex:
        return MaskIndex([each.mask for each in (*self.counted, *normal_uptake(self.lesions))])

    @cached_property
    def _labelled(self) -> set[Mask]:
        return {each.mask for each in normal_uptake(self.lesions) if not each.removed}

    @cached_property
    def _hot(self) -> MaskIndex:
        return MaskIndex([*self._taken.masks, *self.carried])

    def uptake_in(self, mask: Mask) -> Uptake:
        return self.meter.outlined(mask, self._hot)

    def is_in_organ(self, side: Side) -> bool:
        """Whether a site's peak lies in a labelled heart or bladder that is far larger than it."""
        at, (site,) = side.uptake.at, side.sites
        region = self.lesions.record_at(site.grid.voxel_at(at)) if at else None
        return bool(region and region.organ in _VARYING and region.mask.voxels > 3 * site.voxels)

    def summit_in(self, mask: Mask) -> Uptake:
        """The uptake at a mask's own highest summit, which is not a slope of its neighbour's."""
        near = self.lesions.overlapping(dilate(mask, 2 * REACH_MM))
        others = MaskIndex([rest for each in near if (rest := each.mask - mask)])
        return self.meter.residual(mask, others, self._hot)

    def residual(self, site: Mask, *, in_view: bool = True, known: bool = False) -> Side:
        """The side of a site with no contour. It has no `sites` if this scan does not show it.

        At the site of a `known` lesion, only a reader's word makes the uptake normal.
        """
        if not (site and in_view):
            return Side()
        uptake = self._remnant(site) if known else self.meter.residual(site, self._taken, self._hot)
        level = max(uptake.surroundings or 0, uptake.peak or 0)
        is_air = uptake.peak is not None and level < _AIR * self.meter.soft_tissue
        return Side() if is_air else Side((), [site], uptake)

    def _remnant(self, site: Mask) -> Uptake:
        """What is left at a lesion's site, without the tissue's own unevenness.

        That is a peak in which the finder sees no sign of a lesion, and which lies just outside the
        site, or is no higher than the blood pool.
        """
        measure = partial(self.meter.residual, site, self._taken, self._hot, self._labelled)
        uptake = measure()
        if not (uptake.visible and uptake.at):
            return uptake
        voxel = site.grid.voxel_at(uptake.at)
        if self.lesions.body_map.lesion_probability(voxel_mask(site.grid, voxel)) >= _NO_SIGN:
            return uptake
        uptake = uptake if voxel in site else measure(reach_mm=0)
        above_blood = (uptake.peak or 0) > BLOOD_POOL * self.meter.soft_tissue
        return replace(uptake, visible=uptake.visible and above_blood)


def outlined(lesions: Sequence[LesionRecord], carried: Sequence[Mask] = ()) -> Side:
    """The side of contours, by their own figures. Whether they stand out is not measured."""
    figures = [each.figures for each in lesions if each.figures]
    hottest = max(figures, key=lambda each: each.peak or 0)
    uptake = Uptake(hottest.peak, max(each.max or 0 for each in figures), hottest.centroid)
    return Side(lesions, [*(each.mask for each in lesions), *filter(None, carried)], uptake)


def scans_of(pair: ScanPair, baseline: LesionSet, later: LesionSet) -> tuple[Scan, Scan]:
    carried = [pair.carry(each.mask) for each in counted_lesions(baseline)]
    return Scan(baseline, pair.meters[0]), Scan(later, pair.meters[1], carried)


def tracks(pair: ScanPair, first: Scan, later: Scan) -> Iterator[Track]:
    """The course of every lesion that either scan counts."""
    numbers = {each.number for each in first.counted}
    for old, new in groups(pair, first.counted, later.counted):
        if old and new:
            status: Status = "split" if len(old) < len(new) else "persisting"
            status = "merged" if len(old) > len(new) else status
            before = outlined(old, [pair.carry_back(each.mask) for each in new])
            yield Track(status, before, outlined(new, [pair.carry(r.mask) for r in old]))
        elif old:
            mask = old[0].mask
            after = later.residual(pair.carry(mask), in_view=pair.in_view(mask, True), known=True)
            yield Track(_remains(after), outlined(old), after)
        else:
            yield appeared(pair, first, outlined(new), reader_link(new[0], numbers))


def appeared(pair: ScanPair, first: Scan, after: Side, link: tuple[int, ...] | None) -> Track:
    """Track uptake with no baseline contour. It is not new if it has only passed a threshold."""
    mask = after.sites[0]
    before = first.residual(pair.origin(mask), in_view=pair.in_view(mask, False))
    if link is not None:
        return Track("persisting" if link else "new", before, after)
    if not before.sites:
        return Track("out of view", before, after)
    was_there = shows_lesion(before.uptake, (after.uptake.peak or 0) / pair.gain)
    return Track(
        "persisting" if was_there and not first.is_in_organ(before) else "new", before, after
    )


def earlier_tracks(
    pair: ScanPair, first: Scan, later: Scan, rows: Sequence[Mapping[str, Any]]
) -> Iterator[Track]:
    """The course of the lesions that only earlier follow-ups outlined, given by their rows."""
    known = [*later.carried, *(each.mask for each in later.counted)]
    for row in reversed(rows):
        index = MaskIndex(known)
        for track in row.get("tracks", ()):
            at = track.get("baseline_at")
            if not at or track["before"] or not pair.baseline.grid.covers(at):
                continue
            if not (volume_ml := track["volume_ml_to"]):
                continue
            origin = pair.ball(as_point(at), float(np.cbrt(750 * volume_ml / np.pi)))
            site = pair.carry(origin)
            if site and not any(pair.overlap(site, other) for other in index.near(site)):
                known.append(site)
                after = later.residual(site, in_view=pair.in_view(origin, True), known=True)
                yield Track(_remains(after), first.residual(origin), after)


def _remains(after: Side) -> Status:
    return "persisting" if after.uptake.visible else "resolved" if after.sites else "out of view"
