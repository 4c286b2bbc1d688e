"""Smoothed uptake as a landscape: hills, and the passes that join them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Bools, Floats, Image, Ints, Mask, Window
from petvol.measurement.morphology import along
from petvol.methods.filters import smoothed

SMOOTHING_MM = 6.0


@dataclass(frozen=True)
class Tree:
    """How hills join as the level falls. Each joins a higher one, its parent, over a pass."""

    parent: Ints
    """A hill that joins none is its own parent."""
    pass_height: Floats

    def least_on_way(self, values: Floats) -> Floats:
        """For each hill, the least of `values` over itself and its ancestors."""
        parent = self.parent
        while True:
            values, further = np.minimum(values, values[parent]), parent[parent]
            if (further == parent).all():
                return values
            parent = further

    def branches(self, hills: Bools) -> Bools:
        """`hills` and all that join through them."""
        return np.equal(self.least_on_way((~hills).astype(np.float32)), 0)


class Relief:
    """A window of the smoothed image. A hill is the voxels whose steepest ascent ends on one top.

    Hills are numbered from the highest. Ground below `floor_share` of the height at `voxel` belongs
    to no hill.
    """

    def __init__(self, image: Image, window: Window, voxel: tuple[int, ...], floor_share: float):
        self.grid, self.window = image.grid, window
        self.height = np.maximum(smoothed(image, window, SMOOTHING_MM), 0)
        heights, uphill = self.height.ravel(), _highest_neighbours(self.height)
        self._land = land = np.flatnonzero(heights >= floor_share * self.height[self.local(voxel)])
        ends = uphill[land]
        while not np.array_equal(further := uphill[ends], ends):
            uphill[land] = ends = further
        tops = land[ends == land][::-1]
        self._tops = tops[np.argsort(-heights[tops], kind="stable")]
        self.top_height: Floats = heights[self._tops]
        hill = np.full(heights.size, -1, dtype=np.int32)
        hill[self._tops] = np.arange(tops.size)
        # These two list only the voxels that are on a hill.
        self.land_hill = hill[land] = hill[ends]
        self.land_height: Floats = heights[land]
        self.hill = hill.reshape(self.height.shape)

    def local(self, voxel: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(i - span.start for i, span in zip(voxel, self.window, strict=True))

    def top_of(self, hill: int) -> tuple[int, ...]:
        index = np.unravel_index(self._tops[hill], self.height.shape)
        return tuple(int(i) + span.start for i, span in zip(index, self.window, strict=True))

    def mask(self, on_land: Bools) -> Mask:
        inside = np.zeros(self.height.size, dtype=bool)
        inside[self._land] = on_land
        return Mask.from_array(inside.reshape(self.height.shape), self.grid, self.window)

    def tree(self, root: int | None = None) -> Tree:
        """The hills' tree. With a `root`, that hill counts as the highest."""
        count = self._tops.size
        group, parent, pass_height = list(range(count)), list(range(count)), [0.0] * count
        used = []
        for one_pass in self._passes:
            a, b, height = one_pass
            while group[a] != a:
                a = group[a]
            while group[b] != b:
                b = group[b]
            if a != b:
                high, low = (a, b) if a == root or (a < b and b != root) else (b, a)
                group[low] = parent[low] = high
                pass_height[low] = height
                used.append(one_pass)
                a = high
            group[one_pass[0]] = group[one_pass[1]] = a
        self._passes = used  # no tree needs the others
        return Tree(np.array(parent), np.array(pass_height, dtype=np.float32))

    def reach(self, tree: Tree, root: int, barred: Bools | bool = False) -> Floats:
        """For each voxel on a hill, the highest level at which it is connected to `root`."""
        passes = np.where(barred, np.float32(0), tree.pass_height)
        passes[root] = np.inf
        return np.minimum(self.land_height, tree.least_on_way(passes).take(self.land_hill))

    def neck_mm2(self, hills: Bools, level: float) -> float:
        """The area through which `hills` meet the others, above `level`."""
        areas = [
            np.count_nonzero((hills[a] != hills[b]) & (height >= level)) / spacing
            for (a, b, height), spacing in zip(self._borders, self.grid.spacing_mm, strict=True)
        ]
        return 1000 * self.grid.voxel_ml * float(np.linalg.norm(areas))

    @cached_property
    def _borders(self) -> list[tuple[Ints, Ints, Floats]]:
        """For each axis, the voxel faces that lie between two hills: those, and the height."""
        borders, hill, height = [], self.hill.ravel(), self.height.ravel()
        for axis in range(3):
            length, step = int(self.hill.shape[axis]), self.hill.strides[axis] // hill.itemsize
            beyond = hill.take(self._land + step, mode="clip")
            here = self._land[(beyond != self.land_hill) & (beyond >= 0)]
            here = here[here // step % length < length - 1]
            a, b = hill[here].astype(np.intp), hill[here + step].astype(np.intp)
            borders.append((a, b, np.minimum(height[here], height[here + step])))
        return borders

    @cached_property
    def _passes(self) -> list[tuple[int, int, float]]:
        """The highest way between each two hills that meet, highest first."""
        a, b, height = (np.concatenate(part) for part in zip(*self._borders, strict=True))
        pair = np.minimum(a, b) * self._tops.size + np.maximum(a, b)
        order = np.argsort(pair)
        starts = np.flatnonzero(np.diff(pair[order], prepend=-1))
        highest = np.maximum.reduceat(height[order], starts)
        ranking = np.argsort(-highest, kind="stable")
        faces = order[starts[ranking]]
        columns = a[faces].tolist(), b[faces].tolist(), highest[ranking].tolist()
        return list(zip(*columns, strict=True))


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
