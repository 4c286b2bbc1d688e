"""Why a place cannot be in the liver, or in the aorta."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import LEAST_TRUNK, Body, ellipsoid
from petvol.anatomy.liver import EVEN, GRADIENT, Liver
from petvol.core import Doubles
from petvol.measurement.uptake import Organ
from petvol.registration.coarsening import VOXEL_MM

# Smaller than the regions, since the coarse copy has spread each edge and focus.
_SAMPLES = {"liver": ellipsoid((13, 13, 13)), "aorta": ellipsoid((10, 4, 4))}
_LEAST_UPTAKE = {"liver": 1.3, "aorta": 1.5}  # in multiples of soft tissue's
_MOST_BLOOD = 8


def fault_of(body: Body, place: Doubles, organ: Organ, liver: Liver | None) -> str | None:
    """What is wrong with a reference region there, as the end of a sentence."""
    index = (place + _SAMPLES[organ]).T / VOXEL_MM
    values = ndimage.map_coordinates(body.uptake, index, order=1, mode="grid-constant")
    level = float(np.median(values))
    if level < _LEAST_UPTAKE[organ]:
        return (
            f"has {level:.1f} times the uptake of soft tissue, "
            "so it lies in air, lung, fat or muscle"
        )
    if values.max() > 1.35 * level or values.min() < level / 1.45:
        return "is uneven, so it crosses an edge or holds focal uptake"
    return (_not_liver if organ == "liver" else _not_aorta)(body, place, level, liver)


def _not_liver(body: Body, place: Doubles, level: float, liver: Liver | None) -> str | None:
    if not liver:
        return "is in no liver: none is seen in this scan"
    if not 1 / EVEN < level / liver.level < GRADIENT:
        return f"has {level / liver.level:.1f} times the uptake of the liver's right lobe"
    joined = replace(liver, level=(level * liver.level) ** 0.5).plateau
    within = joined[body.voxels(place + _SAMPLES["liver"])].mean() > 0.85
    if not within or place[0] > liver.dome_mm or body.bearing(place)[1] > 0.2:
        return "lies outside the liver, or across its edge"
    return None


def _not_aorta(body: Body, place: Doubles, level: float, liver: Liver | None) -> str | None:
    if level > (min(EVEN * liver.level, _MOST_BLOOD) if liver else _MOST_BLOOD):
        return f"has {level:.1f} times the uptake of soft tissue, which is too much for blood"
    back, left = body.bearing(place)
    if body.size(place[0]) < LEAST_TRUNK or not (-0.2 < left < 0.35 and -0.45 < back < 0.6):
        return "is too far from the front of the spine"
    if liver and not -150 < place[0] - liver.dome_mm < 200:
        return "lies above or below the chest"
    if liver and place[0] < liver.dome_mm and (left < -0.05 or back < -0.3):
        return "lies in or beside the liver"
    return None
