"""Giving each plane of contours a thickness, and filling those slabs. Heights are in slices."""

import math
from collections.abc import Sequence

import numpy as np

from petvol.core import Bools, Doubles
from petvol.core.polygons import crossings, edges

_THICKEST_MM = 10
_NEAR = 0.1  # of a step
_TIE = 1e-3


def slab_thickness(
    heights: Doubles, slice_mm: float, aligned: bool, consecutive: Bools
) -> tuple[Doubles, Bools]:
    """Estimate each plane's thickness, and which planes are adjacent, from the gaps between them.

    The spacing may vary, so each gap is compared with its neighbours. A gap that is a multiple of
    both spans slices without a contour, unless its two planes are on `consecutive` images.
    """
    gaps = np.diff(heights)
    steps = np.where(gaps * slice_mm <= _THICKEST_MM * (1 + _TIE), gaps, np.nan)
    padded = np.pad(steps, 1, constant_values=np.nan)
    beside = np.fmax(padded[:-2], padded[2:])
    if aligned and np.abs(heights - heights.round()).max() < _NEAR:  # on the image's own slices
        beside = np.nan_to_num(beside, nan=1)
    times = steps / beside
    is_multiple = (times > 1.5) & (np.abs(times - times.round()) < _NEAR)
    joined = ~np.isnan(steps) & (consecutive | ~is_multiple)
    own = np.pad(np.where(joined, gaps, np.nan), 1, constant_values=np.nan)
    alone = gaps[joined].min() if joined.any() else 1
    return np.nan_to_num(np.fmin(own[:-1], own[1:]), nan=alone), joined


def touching(heights: Doubles, thickness: Doubles) -> Bools:
    """Which gaps are closed by slabs of a known thickness."""
    return np.diff(heights) <= (1 + _NEAR) * (thickness[:-1] + thickness[1:]) / 2


def slab_bounds(heights: Doubles, thickness: Doubles, joined: Bools) -> Doubles:
    """The height at which each slab starts and the one at which it ends (n x 2). None overlap."""
    low, high = heights - thickness / 2, heights + thickness / 2
    starts, ends = np.r_[True, ~joined], np.r_[~joined, True]
    # A slice on the very edge of a run of slabs is left out. If both edges have one, the lower
    # is kept, which preserves the volume.
    on_slices = [np.abs(edge - edge.round()) < _TIE for edge in (low[starts], high[ends])]
    low[starts] += 2 * _TIE * ~(on_slices[0] & on_slices[1])
    middles = (heights[:-1] + heights[1:]) / 2
    low[1:] = np.where(joined, middles, np.maximum(low[1:], middles))
    high[:-1] = np.where(joined, middles, np.minimum(high[:-1], middles))
    return np.column_stack([low, high]) - _TIE


def fill_slabs(
    slabs: Sequence[Sequence[Doubles]],
    bounds: Doubles,
    normal: Doubles,
    gradient: Doubles,
    shape: tuple[int, ...],
) -> Bools:
    """The voxels whose centres lie in a slab, and inside an odd number of its polygons.

    Each polygon is swept along the normal. On a slice, that gives the same polygon with a shift,
    and the slab covers one stretch of each row.

    Parameters
    ----------
    slabs, bounds
        The polygons of each slab as (slice, row, column), and its lowest and highest height.
    normal
        The change in a point's index when it rises by one along the planes' normal.
    gradient
        The change in a point's height for a step along each axis. Index zero has height zero.
    """
    count, rows, columns = shape
    shift = normal[1:] / normal[0]
    # A row that is parallel to the planes meets their bounds very far away.
    column_rise = gradient[2] or 1e-30
    flips = np.zeros((count, rows, columns + 1), dtype=bool)
    for polygons, (low, high) in zip(slabs, bounds, strict=True):
        start, end = edges(polygons)
        in_plane = start[:, 0] - (start @ gradient) * normal[0]
        rises = low * normal[0], high * normal[0]
        first = max(0, math.ceil(in_plane.min() + min(rises) - _TIE))
        slices = np.arange(first, min(count, math.floor(in_plane.max() + max(rises) + _TIE) + 1))
        if not slices.size:
            continue
        start, end = (
            (point[:, 1:] + (slices[:, None] - point[:, 0])[..., None] * shift).reshape(-1, 2)
            for point in (start, end)
        )
        edge, row, column = crossings(start, end, rows)
        index = slices[edge // len(in_plane)]
        height = index * gradient[0] + row * gradient[1]
        stretch = (low - height) / column_rise, (high - height) / column_rise
        column = np.ceil(column.clip(np.minimum(*stretch), np.maximum(*stretch)))
        np.logical_xor.at(flips, (index, row, column.clip(0, columns).astype(int)), True)
    return np.logical_xor.accumulate(flips, axis=2, out=flips)[..., :-1]
