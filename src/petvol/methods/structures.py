"""Tells apart the hot structures in a user's box or mask, from their uptake alone.

The basins of the smoothed uptake form one structure unless a deep valley lies between them.
"""

from collections.abc import Sequence

import numpy as np
from propcache import cached_property

from petvol.core import Bools, Doubles, Image, Ints, Mask
from petvol.core.grid import enclose
from petvol.measurement.morphology import voxel_window
from petvol.methods.basins import Basins, root
from petvol.methods.coarse import CoarseBlock

Voxel = tuple[int, ...]

VISIBLE = 0.35
"""Where a lesion's visible uptake ends, from the background (0) to its typical uptake (1)."""
_SURROUNDINGS_MM = 12.0
_SMOOTHING_MM = 5.0
_NODES, _NODE_SPACING_MM = 2**14, (3.5, 6.0)
# A structure rises by this share of the background, and by this share of the greatest uptake.
_MIN_CONTRAST, _MIN_SHARE_OF_MAXIMUM = 0.5, 0.01
_FAINT_CONTRAST = 1.5
# A valley's least depth, as a share of the lower summit's rise. A shallower valley will do beside
# a structure that lies mostly outside the region, or that the user has excluded.
_DEEP_VALLEY, _SHALLOW_VALLEY = 0.7, 0.2


class HotStructures:
    """The structures that reach into `within`, numbered from 0."""

    def __init__(
        self, image: Image, within: Mask, click: Voxel | None, exclude: Sequence[Voxel]
    ) -> None:
        grid, self._click = image.grid, click
        window = enclose(within.window, voxel_window(click)) if click else within.window
        window = grid.pad(window, _SURROUNDINGS_MM)
        self._block = block = CoarseBlock(grid, window, _NODES, _NODE_SPACING_MM)
        uptake = np.maximum(block.smoothed(image, _SMOOTHING_MM), 0)
        self._background = float(np.sort(uptake, axis=None)[uptake.size // 2])
        self._rise, self._inside = uptake - self._background, block.cells_of(within)
        least = max(_MIN_CONTRAST * self._background, _MIN_SHARE_OF_MAXIMUM * float(uptake.max()))
        self._hot = hot = self._rise > least / 2
        self._hot_cells = np.flatnonzero(hot)

        basins = Basins.of(uptake, hot)
        self.count, self._labels = basins.summits.size, basins.labels
        self._heights = self._rise.take(basins.summits)
        self._excluded_points = [each for each in exclude if each in within]

        joined = self._join_basins(basins, least)
        kept = (joined == np.arange(self.count)) & (self._heights > least)
        kept &= np.bincount(joined, self._sums(self._inside), self.count) > 0
        # The last entry is for the basins of the background, whose label is -1.
        self._labels = np.append(np.where(kept, kept.cumsum() - 1, -1)[joined], -1)[self._labels]
        self.count, self._heights = int(kept.sum()), self._heights[kept]

    def at(self, voxel: Voxel) -> int | None:
        """The structure whose raised uptake holds a voxel."""
        cell = self._block.cell_at(voxel)
        return int(self._labels[cell]) if self._hot[cell] and self._labels[cell] >= 0 else None

    def meant(self, about_ml: float | None) -> int | None:
        """The structure at the click, or nearest to `about_ml`, or that fills most of the box."""
        if self.count < 2:
            return 0 if self.count else None
        if self._click:
            clicked = self.at(self._click)
            return self._nearest(self._click) if clicked is None else clicked
        if about_ml:
            suitability = -np.abs(np.log(self.volumes_ml / about_ml))
        else:
            # The rim of an organ, or faint uptake, gives way to anything hotter in the region.
            outside = self._shares_inside() < 0.5
            weak = outside | (self._heights < _FAINT_CONTRAST * self._background)
            weak &= self._heights < self._heights.max(where=~outside, initial=0)
            suitability = self.volumes_ml * self._shares_inside() * ~weak
        return int(np.lexsort((suitability, ~self._excluded()))[-1])

    @cached_property
    def volumes_ml(self) -> Doubles:
        """The volume of each structure's visible uptake in the region."""
        visible = self._inside & (self._rise > self._visible_levels[self._labels])
        return self._sums(visible) * float(np.prod(self._block.spacing_mm)) / 1000

    def visible(self, numbers: list[int]) -> Mask:
        """The visible uptake of those structures."""
        above = self._rise - self._visible_levels[numbers].min().astype(np.float32)
        own = np.isin(self._labels, numbers)
        return self._block.where_positive(np.where(own, above, -np.abs(above)))

    def apart_from(self, numbers: list[int]) -> Mask:
        """The voxels of the other structures. A faint one beside a hot lesion is background."""
        visible = VISIBLE * self._heights[numbers].min(initial=np.inf)
        others = self._heights > min(visible, _FAINT_CONTRAST * self._background)
        others[numbers] = False
        if not others.any():
            return Mask.empty(self._block.grid)
        return self._block.voxels_of(np.append(others, False)[self._labels])

    @cached_property
    def _visible_levels(self) -> Doubles:
        """The typical uptake is weighted by uptake, so that a wide, faint skirt counts little."""
        rise = self._rise * self._inside
        return np.append(VISIBLE * self._sums(rise**2) / self._sums(rise), np.inf)

    def _sums(self, values: np.ndarray) -> Doubles:
        """The sum of `values` over each structure's raised uptake."""
        labels, values = self._labels.take(self._hot_cells), values.take(self._hot_cells)
        sums = np.bincount(labels + 1, values, self.count + 1)
        return np.asarray(sums[1:], np.float64)

    def _shares_inside(self) -> Doubles:
        return self._sums(self._rise * self._inside) / self._sums(self._rise)

    def _excluded(self) -> Bools:
        """Whether a point to exclude lies on each structure's upper half."""
        excluded = np.zeros(self.count, bool)
        for voxel in self._excluded_points:
            if (number := self.at(voxel)) is not None:
                rise = self._rise[self._block.cell_at(voxel)]
                excluded[number] |= rise > self._heights[number] / 2
        return excluded

    def _nearest(self, voxel: Voxel) -> int:
        """The structure nearest to a click in a cold core or on the background."""
        cells = np.argwhere(self._hot & self._inside & (self._labels >= 0))
        offsets = (cells - self._block.cell_at(voxel)) * self._block.spacing_mm
        return int(self._labels[tuple(cells[np.square(offsets).sum(axis=1).argmin()])])

    def _join_basins(self, basins: Basins, least_depth: float) -> Ints:
        """For each basin, the highest one of its structure. Basins are numbered highest first."""
        parents = list(range(self.count))
        if self.count < 2:
            return np.array(parents, np.intp)
        heights, excluded = self._heights.tolist(), self._excluded().tolist()
        # How much more of each basin's uptake lies inside the region than outside it.
        surplus = self._sums(np.where(self._inside, self._rise, -self._rise)).tolist()

        for high, low, saddle in basins.meetings(parents):
            foreign = excluded[high] or excluded[low] or min(surplus[high], surplus[low]) < 0
            depth = (_SHALLOW_VALLEY if foreign else _DEEP_VALLEY) * heights[low]
            if heights[low] - (saddle - self._background) < max(depth, least_depth):
                parents[low] = high
                surplus[high] += surplus[low]
                excluded[high] |= excluded[low]
        return np.array([root(parents, basin) for basin in range(self.count)])
