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
from petvol.methods.filters import local_maximum, uptake_in
from petvol.methods.growing import hottest_voxel
from petvol.methods.valleys import Valleys

_AT_SUMMIT = 0.9  # no structure counts as hotter than a click that has this share of the maximum
_COLD = 0.25  # of the way from the background to the lesion's typical uptake
_ENCLOSING_SIDES = 4  # of 6
_SLIVER_SHARE = 0.25


def own_tissue(
    uptake: Floats, ml: Floats, inside: Bools, seeds: Sequence[tuple[int, ...]]
) -> Bools:
    """An outline on a lattice, without hotter structures and the cold tissue that lies open.

    `ml` is the volume of image at each node. The first seed is the click's node. Any others are
    points to include, and if one of those is cold, then the user means cold tissue.
    """
    shell = dilate_array(inside, np.full(3, 5)) & ~dilate_array(inside, np.full(3, 2)) & (ml > 0)
    if not shell.any():
        return inside
    rise = np.maximum(uptake - np.median(uptake[shell].clip(0)), 0)
    if rise[seeds[0]] < _AT_SUMMIT * rise.max(where=inside, initial=0):
        inside = inside & ~Valleys(rise, ml * inside).hotter_than(seeds)
    own = rise[inside].astype(np.float64)
    warm: Bools = inside & (rise * own.sum() >= _COLD * np.square(own).sum())
    if not all(warm[seed] for seed in seeds[1:]):
        return inside
    return warm | _enclosed(inside & ~warm, warm | (ml == 0))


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
