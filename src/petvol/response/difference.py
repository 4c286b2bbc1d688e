"""Where a follow-up's uptake has risen far above that of its aligned baseline."""

import numpy as np

from petvol.anatomy.organs import body_map_of
from petvol.core import Image, Point
from petvol.core.grid import as_point
from petvol.core.separable import gaussian, transform
from petvol.registration.deformation import Deformation
from petvol.response.sites import BLOOD_POOL

_SMOOTHING_MM = 8.0
_RISE, _LEAST_RISE = 1.4, 1.0
"""A peak has this multiple of the baseline's uptake nearby, and this much soft tissue more."""


def risen_peaks(baseline: Image, follow_up: Image, deformation: Deformation) -> list[Point]:
    """The follow-up's local maxima that far exceed all of the baseline nearby, hottest first."""
    old, new = _smoothed(baseline), _smoothed(follow_up)
    was, now = deformation.warp(old, new.grid, np.inf).array, new.array
    index, peaks = np.argwhere((now > BLOOD_POOL) & (now > _RISE * was)), []
    for voxel in index[np.argsort(-now[tuple(index.T)])]:
        near = new.grid.clip(voxel - 1, voxel + 2)
        peak, before = now[tuple(voxel)], was[near].max()
        if peak == now[near].max() and peak > max(_RISE * before, before + _LEAST_RISE):
            peaks.append(as_point(new.grid.to_patient(voxel)))
    return [at for at in peaks if follow_up.grid.covers(at)]


def _smoothed(image: Image) -> Image:
    """A scan on the organ network's voxels, in multiples of its soft tissue's uptake."""
    body_map = body_map_of(image)
    grid = body_map.lattice.grid
    sizes = zip(grid.shape, grid.spacing_mm, strict=True)
    return Image(
        transform(body_map.uptake, [gaussian(*size, _SMOOTHING_MM) for size in sizes]), grid
    )
