"""The region in which the classical methods work: the lesion and its background."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from petvol.core import Bools, Floats, Image, Ints, Mask
from petvol.core.grid import enclose
from petvol.measurement.morphology import dilate, fill_holes, pieces_holding, voxel_mask
from petvol.measurement.uptake import SHELL_MM, Background, background_of, shell_around
from petvol.methods.filters import SMOOTHING_MM, smoothed, uptake_in
from petvol.methods.growing import grow_within, hottest_voxel

BLUR_MM = 4.0
"""How far a lesion's visible uptake may reach past its edge."""
_MARGIN_MM = 6.0
_NOISE_SIGMAS = 5
_VISIBLE = 0.35  # of the way from the background to the lesion's uptake


@dataclass(frozen=True)
class WorkingRegion:
    bounds: Mask
    """The lesion and some background round it, without its neighbours."""
    extent: Mask
    """A generous outline of the lesion's visible uptake."""
    core: Mask
    """Voxels that are surely lesion. A piece of a contour is kept only if it holds one."""
    neighbours: Mask
    """The voxels of adjacent structures, which no contour may enter."""
    hottest: tuple[int, ...]
    """The lesion's hottest voxel."""

    @classmethod
    def around(cls, image: Image, tissue: Mask, within: Mask | None = None) -> Self:
        """The region round `tissue`. A neighbour is uptake that rises to a maximum outside it."""
        grid = image.grid
        window = grid.pad(tissue.window, SHELL_MM[1] + BLUR_MM)
        window = enclose(window, within.window) if within else window
        height = np.maximum(smoothed(image, window, SMOOTHING_MM), 0)
        inside, near = tissue.over(window), dilate(tissue, BLUR_MM).over(window)
        shell = height[shell_around(tissue).over(window)]
        background, noise = background_of(shell) or Background(float(height.min()), 0)
        uptake = height[inside].mean(dtype=np.float64)
        level = background + _VISIBLE * (uptake - background)

        maxima = _basin_maxima(height)
        structure = np.clip(background + _NOISE_SIGMAS * noise, level, uptake)
        rises_inside = inside.take(maxima)
        foreign = (~inside & (height > structure)).take(maxima)
        neighbours = Mask.from_array(foreign & ~inside, grid, window)
        allowed = near & ~neighbours.over(window) & (within.over(window) if within else True)
        extent = Mask.from_array(allowed & (height >= level), grid, window) or tissue
        bounds = (within or dilate(fill_holes(extent | tissue), _MARGIN_MM)) - neighbours
        core = (extent & tissue) or tissue
        own = Mask.from_array(core.over(window) & rises_inside, grid, window)
        return cls(bounds, extent, core, neighbours, hottest_voxel(image, own or core))

    @classmethod
    def hottest_in(cls, image: Image, within: Mask) -> Self:
        grid, hottest = image.grid, hottest_voxel(image, within)
        low, high = np.percentile(uptake_in(image, within.window)[within.block], [25, 100])
        extent = grow_within(image, hottest, float(low + _VISIBLE * (high - low)), within)
        seed = voxel_mask(grid, hottest)
        return cls(within, extent or seed, seed, Mask.empty(grid), hottest)

    def background_in(self, values: Floats) -> Background:
        """The background round `extent`, or else the minimum. `values` covers `bounds.window`."""
        around = self.bounds.block & ~fill_holes(self.extent).over(self.bounds.window)
        least = float(values[self.bounds.block].min())
        return background_of(values[around]) or Background(least, 0)

    def pieces(self, taken: Bools) -> Mask:
        """The lesion's pieces among the voxels `taken`, which cover the window of `bounds`."""
        window = self.bounds.window
        kept = pieces_holding(taken & self.bounds.block, self.core.over(window))
        return Mask.from_array(kept, self.bounds.grid, window)


def _basin_maxima(height: Floats) -> Ints:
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
