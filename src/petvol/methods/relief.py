"""Smoothed uptake as a landscape: hills, and the passes that join them."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Floats, Image, Ints, Window
from petvol.measurement.morphology import along
from petvol.methods.filters import smoothed

SMOOTHING_MM = 6.0


@dataclass(frozen=True)
class Tree:
    """How hills join as the level falls. Each joins a higher one, its parent, over a pass."""

    parent: Ints
    """A hill that joins none is its own parent."""
    pass_height: Floats


class Relief:
    """A window of the smoothed image. A hill is the voxels whose steepest ascent ends on one top.

    Hills are numbered from the highest. Ground below `floor_share` of the uptake at `voxel`
    belongs to no hill, and has the number after the last.
    """

    def __init__(self, image: Image, window: Window, voxel: tuple[int, ...], floor_share: float):
        self.grid, self.window = image.grid, window
        self.height = smoothed(image, window, SMOOTHING_MM)
        np.maximum(self.height, 0, out=self.height)
        heights, uphill = self.height.ravel(), _highest_neighbours(self.height)
        top = int(np.ravel_multi_index(self.local(voxel), self.height.shape))
        while uphill[top] != top:
            top = uphill[top]
        land = np.flatnonzero(heights >= floor_share * heights[top])
        ends = uphill[land]
        while not np.array_equal(further := uphill[ends], ends):
            uphill[land] = ends = further
        tops = land[ends == land][::-1]
        self.tops: Ints = tops[np.argsort(-heights[tops], kind="stable")]
        self.top_height: Floats = heights[self.tops]
        hill = np.full(heights.size, tops.size, dtype=np.int32)
        hill[self.tops] = np.arange(tops.size)
        hill[land] = hill[ends]
        self.hill = hill.reshape(self.height.shape)
        self.own_hill = int(hill[top])
        """The one that `voxel` is on."""
        self._passes = self._find_passes()

    def local(self, voxel: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(i - span.start for i, span in zip(voxel, self.window, strict=True))

    def top_of(self, hill: int) -> tuple[int, ...]:
        index = np.unravel_index(self.tops[hill], self.height.shape)
        return tuple(int(i) + span.start for i, span in zip(index, self.window, strict=True))

    def tree(self, root: int | None = None) -> Tree:
        """The hills' tree. With a `root`, that hill counts as the highest."""
        count = self.tops.size
        group, parent, pass_height = list(range(count)), list(range(count)), [0.0] * count
        used = []
        for one_pass in self._passes:
            a, b, height = one_pass
            while group[a] != a:
                group[a] = a = group[group[a]]
            while group[b] != b:
                group[b] = b = group[group[b]]
            if a != b:
                high, low = (a, b) if a == root or (a < b and b != root) else (b, a)
                group[low] = parent[low] = high
                pass_height[low] = height
                used.append(one_pass)
        self._passes = used  # no tree needs the others
        return Tree(np.array(parent), np.array(pass_height, dtype=np.float32))

    def _find_passes(self) -> list[tuple[int, int, float]]:
        """The highest way between each two hills that meet, highest first."""
        count, hill, height = self.tops.size, self.hill.ravel(), self.height.ravel()
        pairs, heights = [], []
        for axis, step in enumerate(np.array(self.hill.strides) // self.hill.itemsize):
            a, b = self.hill[along(axis, None, -1)], self.hill[along(axis, 1, None)]
            border = np.zeros(self.hill.shape, dtype=bool)
            border[along(axis, None, -1)] = (a != b) & (np.maximum(a, b) < count)
            here = np.flatnonzero(border)
            a, b = hill[here].astype(np.int64), hill[here + step]
            pairs.append(np.minimum(a, b) * count + np.maximum(a, b))
            heights.append(np.minimum(height[here], height[here + step]))
        keys = np.sort(np.concatenate(pairs) << 31 | np.concatenate(heights).view(np.int32))
        keys = keys[np.diff(keys >> 31, append=-1) != 0]
        highest = (keys & (2**31 - 1)).astype(np.int32).view(np.float32)
        order = np.argsort(-highest, kind="stable")
        first, second = np.divmod(keys[order] >> 31, count)
        return list(zip(first.tolist(), second.tolist(), highest[order].tolist(), strict=True))


def _highest_neighbours(height: Floats) -> Ints:
    """The flat index of the highest voxel in each voxel's 3x3x3 cube.

    The bits of a float that is not negative sort as it does, so one integer holds height and index.
    """
    best = height.view(np.int32).astype(np.int64) << 32
    best |= np.arange(height.size).reshape(height.shape)
    for axis in range(3):
        lower, upper = along(axis, None, -1), along(axis, 1, None)
        pairs = np.maximum(best[lower], best[upper])
        best[lower] = pairs
        np.maximum(best[upper], pairs, out=best[upper])
    return best.ravel() & (2**32 - 1)
