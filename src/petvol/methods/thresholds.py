"""Methods that choose a threshold, and grow a region down to it from the hottest voxel."""

import numpy as np

from petvol.core import Box, Lesion, Mask, PetvolError, RefusedError
from petvol.core.settings import Settings
from petvol.measurement.morphology import ball, voxel_window
from petvol.measurement.peak import sphere_means
from petvol.measurement.uptake import (
    REFERENCE_RADIUS_MM,
    background_around,
    require_suv_bw,
    values_in,
)
from petvol.methods.filters import uptake_in
from petvol.methods.growing import grow, grow_within
from petvol.methods.settings import given_background, tsbr_parameters
from petvol.methods.target import Target, voxels_of

_FLOODED_RATIO = 4  # of the working region's volume: there is no use in growing further


def percent_of_maximum(percent: float, target: Target, settings: Settings) -> Lesion:
    """`t42` and its kin."""
    maximum = _maximum(target)
    return _grown(target, percent / 100 * maximum, maximum=maximum)


def fixed_suv(suv: float, target: Target, settings: Settings) -> Lesion:
    """`suv4` and its kin: the region that the click is in, or else the lesion's hottest."""
    require_suv_bw(target.image, f"suv{suv:g}")
    clicked = _piece(target, target.voxel, suv) if target.voxel else None
    mask = _with_points(clicked or _piece(target, target.region.hottest, suv), target, suv)
    maximum = float(values_in(target.image, mask).max()) if mask else _maximum(target)
    return Lesion(mask, details={"threshold": suv, "maximum": maximum})


def tsbr(target: Target, settings: Settings) -> Lesion:
    """a + b / SBR percent of the maximum, which is the mean of 3x3 voxels in the axial plane."""
    a, b = tsbr_parameters(settings, target.image)
    grid, hottest = target.image.grid, target.region.hottest
    in_plane = np.arange(3) != grid.patient_order[0]
    window = grid.clip(np.subtract(hottest, in_plane), np.add(hottest, in_plane) + 1)
    maximum = float(uptake_in(target.image, window).mean(dtype=np.float64))
    background = _background(target, settings)
    threshold = (a * maximum + b * background) / 100
    ratios = {}
    if maximum > 0:
        ratios["percent"] = 100 * threshold / maximum
    if background > 0:
        ratios["sbr"] = maximum / background
    return _grown(target, threshold, maximum=maximum, background=background, a=a, b=b, **ratios)


def a50p(target: Target, settings: Settings) -> Lesion:
    """Half way from the background to the peak."""
    peak = float(sphere_means(target.image, target.region.extent).max())
    background = _background(target, settings)
    return _grown(target, (peak + background) / 2, peak=peak, background=background)


def nestle(target: Target, settings: Settings) -> Lesion:
    """The background plus a share of the mean of the voxels above 70% of the maximum."""
    factor, background = settings.get("nestle_factor") or 0.3, _background(target, settings)
    values = values_in(target.image, target.region.extent)
    hot = values[values >= 0.7 * _maximum(target)]
    mean = float(hot.mean(dtype=np.float64)) if hot.size else 0.0
    threshold = background + factor * mean
    return _grown(target, threshold, mean70=mean, background=background, factor=factor)


def _maximum(target: Target) -> float:
    hottest = target.region.hottest
    return float(uptake_in(target.image, voxel_window(hottest)).item())


def _background(target: Target, settings: Settings) -> float:
    image, given = target.image, given_background(settings)
    if isinstance(given, float):
        return given
    if given is None:
        if around := background_around(image, target.region.extent):
            return max(around.level, 0.0)
        raise RefusedError("The image holds no background round the lesion. Give its uptake.")
    if isinstance(given, Box | Mask):
        region = voxels_of(given, image)
    else:
        region = ball(image.grid, given, REFERENCE_RADIUS_MM)
    if not (values := values_in(image, region)).size:
        raise PetvolError("The background region holds no finite number. Give another.")
    return max(float(values.mean(dtype=np.float64)), 0.0)


def _grown(target: Target, threshold: float, **details: float) -> Lesion:
    mask = _with_points(_piece(target, target.region.hottest, threshold), target, threshold)
    return Lesion(mask, details={"threshold": threshold, **details})


def _with_points(mask: Mask, target: Target, threshold: float) -> Mask:
    """`mask` and any other piece, from `threshold` up, that holds the click or an inclusion."""
    for voxel in filter(None, (target.voxel, *target.include)):
        if voxel not in mask:
            mask |= _piece(target, voxel, threshold)
    return mask


def _piece(target: Target, seed: tuple[int, ...], threshold: float) -> Mask:
    image, region = target.image, target.region
    if target.within:
        return grow_within(image, seed, threshold, region.bounds)
    most_ml = _FLOODED_RATIO * region.bounds.volume_ml
    return grow(image, seed, threshold, region.bounds.window, most_ml, region.neighbours)
