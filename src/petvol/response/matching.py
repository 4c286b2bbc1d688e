"""Match the lesions of a follow-up to those of its baseline."""

from collections.abc import Container, Sequence
from functools import lru_cache

from petvol.core import Mask
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import dilate
from petvol.response.pair import ScanPair
from petvol.response.sites import CACHED, MaskIndex

_TOLERANCE_MM = 10.0
"""How far from its carried site a lesion that has shrunk or moved may lie."""

Group = tuple[list[LesionRecord], list[LesionRecord]]
"""Lesions of the baseline and of the follow-up that go together. One side may be empty."""


def groups(pair: ScanPair, old: Sequence[LesionRecord], new: Sequence[LesionRecord]) -> list[Group]:
    """Group the lesions of both scans, so that each is in exactly one group.

    A lesion continues those that the reader linked it to, or else those that it overlaps. Failing
    that, it continues the nearest lesion that nothing else continues.
    """
    by_number, by_site = {r.number: r for r in old}, {pair.carry(r.mask): r for r in old}
    sites = MaskIndex(list(by_site))
    links = {}
    for each in new:
        if (numbers := reader_link(each, by_number)) is not None:
            links[each] = [by_number[number] for number in numbers if number]
        else:
            links[each] = [by_site[s] for s in sites.near(each.mask) if pair.overlap(s, each.mask)]
    continued = {origin for origins in links.values() for origin in origins}
    free = {each.mask: each for each in old if each not in continued}
    free_masks = MaskIndex(list(free))
    for each in new if free else ():
        if not links[each] and reader_link(each, by_number) is None:
            site = pair.origin(each.mask)
            shared = {
                m: _voxels_near(site, m) for m in free_masks.near(site, _TOLERANCE_MM) if site
            }
            if any(shared.values()):
                links[each] = [free[max(shared, key=shared.__getitem__)]]

    group_of: dict[LesionRecord, Group] = {each: ([each], []) for each in old}
    for each, origins in links.items():
        joined = {id(group_of[origin]): group_of[origin] for origin in origins}.values()
        group = [r for g in joined for r in g[0]], [*(r for g in joined for r in g[1]), each]
        for side in group:
            side.sort(key=lambda record: record.number)
        group_of |= dict.fromkeys((*group[0], *group[1]), group)
    return list({id(group): group for group in group_of.values()}.values())


def reader_link(lesion: LesionRecord, old: Container[int]) -> tuple[int, ...] | None:
    """A lesion's `origin`, or None if the baseline no longer counts any lesion that it names."""
    if not lesion.origin:
        return lesion.origin
    return tuple(number for number in lesion.origin if number == 0 or number in old) or None


@lru_cache(CACHED)
def _voxels_near(site: Mask, lesion: Mask) -> int:
    return (lesion & dilate(site, _TOLERANCE_MM)).voxels
