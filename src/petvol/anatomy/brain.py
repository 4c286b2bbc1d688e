"""The brain: broad uptake in the head, the same on both sides, and often cut by the scan's end."""

from itertools import product

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import VOXEL_MM
from petvol.anatomy.candidate import Candidate
from petvol.anatomy.liver import Liver
from petvol.core import Bools, Doubles

_HALF_WIDTH_MM = 100
_TURNS, _TILTS = np.radians([0, -8, 8, -16, 16]), np.radians([0, -5, 5])


def is_brain(region: Candidate, liver: Liver) -> bool:
    """Whether it is the brain, or a piece of the brain's base that the last slice cuts."""
    body, heights = region.body, region.places[:, 0]
    if np.ptp(heights) > 170 or region.values.max() > 2.2 * np.percentile(region.values, 90):
        return False  # it reaches into the neck, or holds a hotter focus
    y, x, _, _ = body.section(region.centre[0])
    # Smoothing has lowered the rim of the uptake that the threshold found.
    hot = body.uptake > 0.8 * region.values.min()
    hot[: body.voxels(region.places)[0].min()] = False
    places = np.argwhere(hot) * VOXEL_MM
    places = places[np.abs(places[:, 2] - x) < _HALF_WIDTH_MM]
    if not len(places):
        return False
    middle = places.mean(axis=0)
    if region.mask.volume_ml < 400 * liver.size**2:
        top_mm = (len(hot) - 1) * VOXEL_MM
        cut = places[places[:, 0] == top_mm]
        cerebellum = (np.abs(cut[:, 2] - x) < 20) & (cut[:, 1] > y)
        widens_upwards = heights.max() > top_mm - 4 and heights.mean() > np.mean(
            [heights.min(), heights.max()]
        )
        if not (widens_upwards and len(cut) * VOXEL_MM**2 > 2500 and cerebellum.sum() >= 6):
            return False
    return _unmatched_share(region, hot, middle) * region.mask.volume_ml < 1.5


def _unmatched_share(region: Candidate, hot: Bools, middle: Doubles) -> float:
    """How much of it has no uptake near its mirror image, however the head is turned."""
    body = region.body
    window = body.grid.pad(body.mask(region.mask).window, 2 * _HALF_WIDTH_MM)
    near = np.zeros_like(hot)
    near[window] = ndimage.maximum_filter(hot[window], 3)
    places = region.places[:: 1 + len(region.places) // 5000]
    shares = []
    for turn, tilt in product(_TURNS, _TILTS):
        normal = np.array([np.sin(tilt), np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt)])
        mirrored = places - 2 * np.outer((places - middle) @ normal, normal)
        shares.append(1 - near[body.voxels(mirrored)].mean())
    return float(min(shares))
