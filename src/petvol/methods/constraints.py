"""What holds for a contour, whatever the network says.

- It is one connected piece.
- It does not take in a hotter structure across a deep valley, nor a sliver of a hotter neighbour.
- It holds cold tissue only where the lesion's own uptake mostly encloses that.

`corrections` states what holds when the user adds points to include or to exclude.
"""

from collections.abc import Sequence

import numpy as np

from petvol.core import Bools, Floats, Image, Mask
from petvol.measurement.morphology import dilate_array, label, voxel_window
from petvol.methods.basins import Basins, root
from petvol.methods.filters import local_maximum, uptake_in
from petvol.methods.growing import hottest_voxel

# A valley is deep if it falls by these shares of the lower summit's rise, and of the higher one's.
_VALLEY_DEPTHS = (0.4, 0.68)
_STRUCTURE_SHARE = 0.2  # of the outline; anything smaller is a nodule of a patchy mass
_COLD = 0.12  # of the way from the background to the lesion's typical uptake
_ENCLOSING_SIDES = 4  # of 6
_SLIVER_SHARE = 0.25


def own_tissue(
    uptake: Floats, ml: Floats, inside: Bools, seeds: Sequence[tuple[int, ...]]
) -> Bools:
    """An outline on a lattice, without hotter structures and the cold tissue that lies open.

    `ml` is the volume of image at each node. The `seeds` are nodes that the user means.
    """
    shell = dilate_array(inside, np.full(3, 2)) & ~inside & (ml > 0)
    if not shell.any():
        return inside
    around = uptake[shell]
    rise = np.maximum(uptake - np.partition(around, around.size // 3)[around.size // 3], 0)
    inside = inside & ~_hotter_structures(rise, ml * inside, seeds)
    own = rise[inside].astype(np.float64)
    warm = inside & (rise * own.sum() >= _COLD * np.square(own).sum())
    return warm | _enclosed(inside & ~warm, warm | (ml == 0))


def _hotter_structures(rise: Floats, ml: Floats, seeds: Sequence[tuple[int, ...]]) -> Bools:
    """The basins of each large structure that is hotter than the seeds', across a deep valley."""
    inside = ml > 0
    lowest = min(rise[seed] for seed in seeds)
    if lowest > (1 - _VALLEY_DEPTHS[0]) * rise.max(where=inside, initial=0):
        return np.zeros_like(inside)  # the seeds are too high for any valley to be deep
    basins = Basins.of(rise * inside, inside & (rise > 0))
    heights, parents = rise.take(basins.summits).tolist(), list(range(basins.summits.size))
    labels, levels, volumes = basins.labels[inside], rise[inside], ml[inside]
    meant = {int(basins.labels[seed]) for seed in seeds} - {-1}
    foreign = set()
    for high, low, saddle in basins.meetings(parents):
        if high in foreign and (low in meant or low in foreign):
            continue
        depths = 1 - saddle / heights[low], 1 - saddle / heights[high]
        if low in meant and high not in meant and np.greater(depths, _VALLEY_DEPTHS).all():
            groups = np.array([*(root(parents, each) for each in range(len(parents))), -1])
            bulk = (groups[labels] == high) & (levels > saddle)
            if volumes[bulk].sum() > _STRUCTURE_SHARE * volumes.sum():
                foreign.add(high)
                continue
        parents[low] = high
        meant |= {high} if low in meant else set()
    taken = [root(parents, each) in foreign for each in range(len(parents))]
    return np.array([*taken, False])[basins.labels]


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
