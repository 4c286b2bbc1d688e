"""The basins of the uptake, and the valleys between them.

Each local maximum has a basin: the places from which the steepest ascent leads to it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from petvol.core import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Basins:
    """The basins whose summits are `hot`, numbered from 0 in order of height. The rest are -1."""

    uptake: Floats
    hot: Bools
    labels: Ints
    summits: Ints
    """The flat index of each basin's maximum."""

    @classmethod
    def of(cls, uptake: Floats, hot: Bools) -> Self:
        """The basins of `uptake`, which must not be negative."""
        maxima = basin_maxima(uptake)
        summits = np.flatnonzero(hot.ravel() & (maxima.ravel() == np.arange(maxima.size)))
        summits = summits[np.argsort(-uptake.take(summits))]
        numbers = np.full(maxima.size, -1)
        numbers[summits] = np.arange(summits.size)
        return cls(uptake, hot, numbers.take(maxima), summits)

    def meetings(self, parents: list[int]) -> Iterator[tuple[int, int, float]]:
        """Each pass between two groups of basins, highest first, and those groups' highest basins.

        `parents` starts as the basins' own numbers. The caller joins two groups by setting the
        parent of the lower, which comes second, to the higher.
        """
        for first, second, saddle in self._saddles():
            high, low = sorted((root(parents, first), root(parents, second)))
            if high != low:
                yield high, low, saddle

    def _saddles(self) -> Iterator[tuple[int, int, float]]:
        """Each pair of adjacent basins with the highest pass between them, highest first."""
        if (count := self.summits.size) < 2:
            return iter(())
        pairs, passes = [], []
        for axis in range(3):
            labels, level, hot = (a.swapaxes(0, axis) for a in (self.labels, self.uptake, self.hot))
            border = (labels[:-1] != labels[1:]) & hot[:-1] & hot[1:]
            near, far = labels[:-1][border], labels[1:][border]
            pairs.append(np.minimum(near, far) * count + np.maximum(near, far))
            passes.append(np.minimum(level[:-1], level[1:])[border])
        saddles = np.concatenate(passes)
        order = np.argsort(-saddles)
        highest = order[np.sort(np.unique(np.concatenate(pairs)[order], return_index=True)[1])]
        first, second = np.divmod(np.concatenate(pairs)[highest], count)
        return zip(first.tolist(), second.tolist(), saddles[highest].tolist(), strict=True)


def root(parents: list[int], basin: int) -> int:
    """The highest basin of the group that holds `basin`."""
    while parents[basin] != basin:
        parents[basin] = parents[parents[basin]]
        basin = parents[basin]
    return basin


def basin_maxima(height: Floats) -> Ints:
    """For each voxel, the flat index of the local maximum at which its steepest ascent ends.

    The bits of a float that is not negative sort as it does, so one integer holds height and index.
    """
    best = height.view(np.int32).astype(np.int64) << 32
    best |= np.arange(height.size).reshape(height.shape)
    for axis in range(3):
        rows = best.swapaxes(0, axis)
        pairs = np.maximum(rows[:-1], rows[1:])
        rows[:-1] = pairs
        np.maximum(rows[1:], pairs, out=rows[1:])
    uphill: Ints = best & (2**32 - 1)
    while not np.array_equal(further := uphill.take(uphill), uphill):
        uphill = further
    return uphill
