"""The kidneys: a pair of warm ellipsoids either side of the spine, below the liver's dome."""

import numpy as np

from petvol.anatomy.body import ellipsoid, places_of
from petvol.anatomy.hot_region import HotRegion
from petvol.anatomy.liver import Liver
from petvol.core import Doubles

_KIDNEY = ellipsoid((48, 25, 25), across=6)
_AROUND = ellipsoid((55, 48, 48), across=8)
_AROUND = _AROUND[np.hypot(_AROUND[:, 1], _AROUND[:, 2]) > 33]
_ASYMMETRY_MM = (40, 20, 25)
_OUTLINE_MM = (70, 36, 40)  # round a large kidney that leans, with its pelvis


def locate_kidneys(liver: Liver) -> list[Doubles]:
    """The centres of both, or of neither: only its twin tells a kidney from a mass."""
    (right, right_score), (left, left_score) = (_likely_centres(liver, side) for side in (-1, 1))
    apart = np.abs(_folded(liver, right)[:, None] - _folded(liver, left))
    score = right_score[:, None] * left_score * (apart <= _ASYMMETRY_MM).all(axis=2)
    if not score.any():
        return []
    i, j = np.unravel_index(score.argmax(), score.shape)
    return [right[i], left[j]]


def is_kidney(region: HotRegion, liver: Liver, kidneys: list[Doubles]) -> bool:
    """Whether it is a whole kidney, or thin and branched uptake within one."""
    outline = np.multiply(_OUTLINE_MM, liver.size)
    reach = [
        np.percentile(np.linalg.norm((region.places - k) / outline, axis=1), 85) for k in kidneys
    ]
    if min(reach, default=np.inf) > 1:
        return False
    if region.mask.volume_ml < 60 * liver.size**3:
        return min(reach) < 0.8 and region.solidity < 0.65 and not region.has_nodule()
    levels = [liver.body.at(centre + _KIDNEY * liver.size).mean() for centre in kidneys]
    shortest, _, longest = region.radii_mm
    return bool(
        max(levels) < 1.5 * min(levels)
        and shortest < 35
        and longest > 1.7 * shortest
        and region.protruding_ml(1.2) < 1
        and not region.has_hot_focus()
    )


def _likely_centres(liver: Liver, side: int) -> tuple[Doubles, Doubles]:
    """Places on one side, and how far a kidney there would stand out, in multiples of the liver."""
    body = liver.body
    # On tracers that the liver clears, it is far hotter than a kidney need be.
    level = min(liver.level, 5)
    places = places_of(body.uptake > 0.5 * level)
    below_mm = (liver.dome_mm - places[:, 0]) / liver.size
    places = places[(below_mm > 80) & (below_mm < 220)]
    back, left = body.bearing(places)
    places = places[(back > 0.05) & (back < 0.6) & (side * left > 0.25) & (side * left < 0.65)]
    # Clipped, so that a hot focus weighs little more than the cortex does.
    within, around = (
        body.at(places[:, None] + shape * liver.size).clip(max=1.6 * level).mean(axis=1) / level
        for shape in (_KIDNEY, _AROUND)
    )
    likely = np.flatnonzero((within > 0.85) & (within > 1.3 * around))
    likely = likely[np.argsort((around - within)[likely], kind="stable")[:300]]
    return places[likely], (within - around)[likely].astype(np.float64)


def _folded(liver: Liver, places: Doubles) -> Doubles:
    """Height, depth and distance from the midline."""
    y, x, _, _ = liver.body.section(places[:, 0])
    return np.column_stack([places[:, 0], places[:, 1] - y, np.abs(places[:, 2] - x)])
