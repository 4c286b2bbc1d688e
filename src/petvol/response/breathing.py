"""Find a lesion that breathing has moved further than the tissue round it shows.

The lungs slide along the chest wall and hold little uptake to align by, so a smooth deformation
can leave a nodule behind. It would then count as one lesion gone, and another that is new.
"""

import numpy as np

from petvol.anatomy.organs import body_map_of
from petvol.core import Mask
from petvol.core.motion import moved
from petvol.core.resampling import resample_mask
from petvol.measurement.morphology import dilate
from petvol.response.sites import MaskIndex, SiteMeter, shows_lesion

_MAX_SHIFT_MM, _STEP_MM = 35, 5
_MOVING = ("right lung", "left lung", "liver", "spleen")
_NEIGHBOURHOOD_MM, _MIN_SHARE = 15, 0.3
"""A lesion moves with breathing if this share of its neighbourhood lies in a moving organ."""


def site_along_breath(lesion: Mask, site: Mask, old: SiteMeter, new: SiteMeter) -> Mask | None:
    """A place above or below a lesion's `site` on the baseline that shows it instead, if any."""
    if not (site and _moves_with_breathing(lesion, new)):
        return None
    alone = MaskIndex([])
    now = new.outlined(lesion, alone).peak or 0
    peak = now * old.soft_tissue / new.soft_tissue
    if shows_lesion(old.residual(site, alone, alone), peak):
        return None
    heights = range(-_MAX_SHIFT_MM, _MAX_SHIFT_MM + 1, _STEP_MM)
    path = Mask.union((_shifted(site, (0, 0, z)) for z in heights), site.grid)
    if not (at := old.residual(path, alone, alone).at):
        return None
    if not (there := _shifted(site, tuple(at - site.points.mean(axis=0)))):
        return None
    found = old.residual(there, alone, alone)
    return there if found.visible and shows_lesion(found, peak) else None


def _moves_with_breathing(lesion: Mask, meter: SiteMeter) -> bool:
    near = dilate(lesion, _NEIGHBOURHOOD_MM)
    return body_map_of(meter.image).share(near, *_MOVING) >= _MIN_SHARE


def _shifted(mask: Mask, by_mm: tuple[float, ...]) -> Mask:
    matrix = np.eye(4)
    matrix[:3, 3] = by_mm
    placed = Mask(moved(mask.grid, matrix), mask.window, mask.block)
    return resample_mask(placed, mask.grid, clip=True)
