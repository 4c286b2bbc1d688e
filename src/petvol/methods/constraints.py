"""What holds for a contour, whatever the network says.

- It is one connected piece.
- It does not take in a hotter structure across a deep valley, nor a sliver of a hotter neighbour.
- It holds cold tissue only where the lesion's own uptake mostly encloses that.

`corrections` states what holds when the user adds points to include or to exclude.
"""

from collections.abc import Sequence

import numpy as np

from petvol.core import Bools, Floats, Image, Ints, Mask
from petvol.measurement.morphology import dilate_array, label, voxel_window
from petvol.methods.basins import Basins, root
from petvol.methods.filters import local_maximum, uptake_in
from petvol.methods.growing import hottest_voxel

_VALLEY_DEPTH = 1 / 3  # of the lower summit's rise
_NECK = 0.8  # the area where two parts meet, over the smaller one's volume to the power of 2/3
_AT_SUMMIT = 0.9
_AIR = 0.2  # of the uptake that only a tenth of the surroundings exceed
_COLD = 0.12  # of the way from the background to the lesion's typical uptake
_ENCLOSING_SIDES = 4  # of 6
_SLIVER_SHARE = 0.25


def own_tissue(
    uptake: Floats, ml: Floats, inside: Bools, seeds: Sequence[tuple[int, ...]]
) -> Bools:
    """An outline on a lattice, without hotter structures and the cold tissue that lies open.

    `ml` is the volume of image at each node. The `seeds` are nodes that the user means.
    """
    shell = dilate_array(inside, np.full(3, 5)) & ~dilate_array(inside, np.full(3, 2)) & (ml > 0)
    around = np.sort(uptake[shell])
    if not around.size:
        return inside
    tissue = around[around.searchsorted(_AIR * around[9 * around.size // 10]) :]
    rise = np.maximum(uptake - (tissue[tissue.size // 2] if tissue.size else 0), 0)
    inside = inside & ~_hotter_structures(rise, ml * inside, seeds)
    own = rise[inside].astype(np.float64)
    warm = inside & (rise * own.sum() >= _COLD * np.square(own).sum())
    return warm | _enclosed(inside & ~warm, warm | (ml == 0))


def _hotter_structures(rise: Floats, ml: Floats, seeds: Sequence[tuple[int, ...]]) -> Bools:
    """The basins of each structure that is hotter than the seeds', across a deep valley."""
    inside = ml > 0
    if min(rise[seed] for seed in seeds) >= _AT_SUMMIT * rise.max(where=inside, initial=0):
        return np.zeros_like(inside)
    basins = Basins.of(rise * inside, inside & (rise > 0))
    heights, parents = rise.take(basins.summits).tolist(), list(range(basins.summits.size))
    meant, foreign = {int(basins.labels[seed]) for seed in seeds} - {-1}, set()

    def groups() -> Ints:
        numbers = np.array([*(root(parents, each) for each in range(len(parents))), -1])
        return np.where(inside, numbers[basins.labels], -1)

    for high, low, saddle in basins.meetings(parents):
        if low in meant and high not in meant and saddle < (1 - _VALLEY_DEPTH) * heights[low]:
            numbers = groups()
            if _are_apart(numbers == high, numbers == low, rise > saddle, ml):
                foreign.add(high)
        if low not in foreign and not (high in foreign and low in meant):
            parents[low] = high
            meant |= {high} if low in meant else set()
    return np.isin(groups(), list(foreign)) if foreign else np.zeros_like(inside)


def _are_apart(first: Bools, second: Bools, above_valley: Bools, ml: Floats) -> bool:
    """Whether two parts of an outline are two structures, and not nodules of one patchy mass.

    They are if most of the outline is their own uptake above the valley, or if they meet in a neck.
    """
    if 2 * ml[(first | second) & above_valley].sum() > ml.sum():
        return True
    area = 0.0
    for axis in range(3):
        a, b, volumes = (each.swapaxes(0, axis) for each in (first, second, ml))
        area += float((volumes[1:][(a[:-1] & b[1:]) | (b[:-1] & a[1:])] ** (2 / 3)).sum())
    return bool(area < _NECK * min(ml[first].sum(), ml[second].sum()) ** (2 / 3))


def _enclosed(cold: Bools, wall: Bools) -> Bools:
    """The nodes of `cold` that have a `wall` on most sides."""
    if not cold.any():
        return cold
    sides = np.zeros(cold.shape, np.uint8)
    for axis in range(3):
        sides += np.logical_or.accumulate(wall, axis)
        sides += np.flip(np.logical_or.accumulate(np.flip(wall, axis), axis), axis)
    return cold & (sides >= _ENCLOSING_SIDES)


def without_sliver(image: Image, mask: Mask) -> Mask:
    """`mask`, without any voxels that are hotter than its own highest maximum.

    Those lie on the slope of a neighbour, and would give the lesion that neighbour's SUVmax.
    """
    if not mask:
        return mask
    grid, hottest = image.grid, hottest_voxel(image, mask)
    if image.array[hottest] >= uptake_in(image, grid.pad(voxel_window(hottest), 0.01)).max():
        return mask
    window = grid.pad(mask.window, 0.01)
    uptake, inside = uptake_in(image, window), mask.over(window)
    maxima = inside & (uptake >= local_maximum(uptake, np.ones(3), 1.5))
    sliver = inside & (uptake > uptake.max(where=maxima, initial=-np.inf))
    is_sliver = np.count_nonzero(sliver) < _SLIVER_SHARE * mask.voxels
    return Mask.from_array(inside & ~sliver, grid, window) if is_sliver else mask


def main_piece(image: Image, mask: Mask) -> Mask:
    """The connected piece of `mask` that holds the most uptake."""
    if not mask or (pieces := label(mask.block)).max() == 1:
        return mask
    totals = np.bincount(pieces[mask.block], uptake_in(image, mask.window)[mask.block])
    return Mask.from_array(pieces == 1 + totals[1:].argmax(), mask.grid, mask.window)
