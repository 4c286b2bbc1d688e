"""Matching several readers' contours of the same lesion, and their majority-vote consensus."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from petvol.core import Grid, Mask
from petvol.measurement.extent import centroid
from petvol.pipeline.reads import Read

Match = Mapping[str, Sequence[str]]
"""For each reader who drew a lesion, that reader's names for its parts."""


def by_overlap(reads: Sequence[Read]) -> dict[str, Match]:
    """The lesions of one scan, numbered from head to feet.

    Each contour is matched to the contour of each other reader that it overlaps most. Lesions that
    one reader split are thus joined, but those that all kept apart stay apart, even if they touch.
    """
    masks = {(r.reader, name): mask for r in reads for name, mask in r.masks.items() if mask}
    keys, lesions = list(masks), DisjointSet(masks)
    spans = np.reshape([(s.start, s.stop) for m in masks.values() for s in m.window], (-1, 3, 2))
    for key, own in zip(keys, spans, strict=True):
        near = ((spans[..., 0] < own[:, 1]) & (own[:, 0] < spans[..., 1])).all(axis=1)
        others = (keys[index] for index in np.flatnonzero(near) if keys[index][0] != key[0])
        shared = {other: (masks[key] & masks[other]).voxels for other in others}
        for other, voxels in shared.items():
            if 0 < voxels == max(n for (reader, _), n in shared.items() if reader == other[0]):
                lesions.merge(key, other)

    def place(contours: set[tuple[str, str]]) -> list[float]:
        whole = Mask.union((masks[key] for key in contours), reads[0].image.grid)
        return [-round(mm, 3) for mm in centroid(whole)[::-1]]

    ordered = sorted(lesions.subsets(), key=place)
    return {str(number): _match(sorted(contours)) for number, contours in enumerate(ordered, 1)}


def by_name(reads: Sequence[Read]) -> dict[str, Match]:
    """The lesions of one scan, where a table has named them for all readers."""
    names = dict.fromkeys(name for read in reads for name in read.masks)
    return {name: _match((r.reader, name) for r in reads if r.masks[name]) for name in names}


def majority(masks: Iterable[Mask], readers: int, grid: Grid) -> Mask:
    """The voxels that more than half of `readers` drew. A reader without a mask votes no."""
    window = Mask.union(drawn := list(masks), grid).window
    votes = np.sum([mask.over(window) for mask in drawn or [Mask.empty(grid)]], axis=0)
    return Mask.from_array(2 * votes > readers, grid, window)


def _match(contours: Iterable[tuple[str, str]]) -> Match:
    match: dict[str, list[str]] = {}
    for reader, name in contours:
        match.setdefault(reader, []).append(name)
    return match
