"""The brain: broad uptake in the head, the same on both sides, and often cut by the scan's end."""

from itertools import product

import numpy as np

from petvol.anatomy.body import places_of
from petvol.anatomy.hot_region import HotRegion
from petvol.anatomy.liver import Liver
from petvol.core import Bools, Doubles
from petvol.measurement.morphology import dilate_array
from petvol.registration.coarsening import VOXEL_MM

_HALF_WIDTH_MM = 100
_TURNS, _TILTS = np.radians([0, -8, 8, -16, 16]), np.radians([0, -5, 5])


def is_brain(region: HotRegion, liver: Liver) -> bool:
    """Whether it is the brain, or a piece of the brain's base that the last slice cuts."""
    body, heights = region.body, region.places[:, 0]
    top_mm = (len(body.uptake) - 1) * VOXEL_MM
    whole = region.mask.volume_ml > 400 * liver.size**2
    widens_upwards = 2 * heights.mean() > heights.min() + heights.max()
    cut = heights.max() > top_mm - VOXEL_MM / 2 and widens_upwards and region.radii_mm[2] > 25
    if not (whole or cut) or np.ptp(heights) > 170 or region.has_hot_focus():
        return False
    y, x, _, _ = body.section(region.centre[0])
    # Smoothing has lowered the rim of the uptake that the threshold found.
    hot = body.uptake > 0.8 * region.values.min()
    hot[: body.voxels(region.places)[0].min()] = False
    places = places_of(hot)
    places = places[np.abs(places[:, 2] - x) < _HALF_WIDTH_MM]
    # Unlike the parotids or the neck's nodes, the brain crosses the midline at the back.
    last = places[places[:, 0] == top_mm]
    behind = (np.abs(last[:, 2] - x) < 20) & (last[:, 1] > y)
    at_base = len(last) * VOXEL_MM**2 > 2500 and behind.sum() * VOXEL_MM**2 > 350
    if not (len(places) and (whole or at_base)):
        return False
    return _unmatched_share(region, hot, places.mean(axis=0)) * region.mask.volume_ml < 1


def _unmatched_share(region: HotRegion, hot: Bools, middle: Doubles) -> float:
    """How much of it has no uptake near its image in the brain's plane of symmetry."""
    body, places = region.body, region.places[:: 1 + len(region.places) // 5000]
    normals = [
        np.array([np.sin(tilt), np.sin(turn) * np.cos(tilt), np.cos(turn) * np.cos(tilt)])
        for turn, tilt in product(_TURNS, _TILTS)
    ]
    images = [body.voxels(places - 2 * np.outer((places - middle) @ n, n)) for n in normals]
    mirrored = max(images, key=lambda voxels: hot[voxels].sum())
    return float(1 - dilate_array(hot, np.ones(3, np.intp))[mirrored].mean())
