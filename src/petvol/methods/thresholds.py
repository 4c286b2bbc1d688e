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
from petvol.methods.prompt import Prompt, voxels_of
from petvol.methods.settings import background_setting, tsbr_parameters

_FLOODED_RATIO = 4  # growing stops at this many times the working region's volume


def percent_of_maximum(percent: float, prompt: Prompt, settings: Settings) -> Lesion:
    """A percentage of the lesion's maximum, as in `t42`."""
    maximum = _maximum(prompt)
    return _thresholded(prompt, percent / 100 * maximum, maximum=maximum)


def fixed_suv(suv: float, prompt: Prompt, settings: Settings) -> Lesion:
    """A fixed SUV, as in `suv4`, grown from the click or else from the lesion's hottest voxel."""
    require_suv_bw(prompt.image, f"suv{suv:g}")
    click = _seeding_click(prompt)
    clicked = _grown_from(prompt, click, suv) if click else None
    mask = _with_points(clicked or _grown_from(prompt, prompt.region.hottest, suv), prompt, suv)
    maximum = float(values_in(prompt.image, mask).max()) if mask else _maximum(prompt)
    return Lesion(mask, details={"threshold": suv, "maximum": maximum})


def tsbr(prompt: Prompt, settings: Settings) -> Lesion:
    """a + b / SBR percent of the maximum, which is the mean of 3x3 voxels in the axial plane."""
    a, b = tsbr_parameters(settings, prompt.image)
    grid, hottest = prompt.image.grid, prompt.region.hottest
    in_plane = np.arange(3) != grid.patient_order[0]
    window = grid.clip(np.subtract(hottest, in_plane), np.add(hottest, in_plane) + 1)
    maximum = float(uptake_in(prompt.image, window).mean(dtype=np.float64))
    background = _background(prompt, settings)
    threshold = (a * maximum + b * background) / 100
    details = {"maximum": maximum, "background": background, "a": a, "b": b}
    if maximum > 0:
        details["percent"] = 100 * threshold / maximum
    if background > 0:
        details["sbr"] = maximum / background
    return _thresholded(prompt, threshold, **details)


def a50p(prompt: Prompt, settings: Settings) -> Lesion:
    """A threshold half way from the background to the peak."""
    peak = float(sphere_means(prompt.image, prompt.region.extent).max())
    background = _background(prompt, settings)
    return _thresholded(prompt, (peak + background) / 2, peak=peak, background=background)


def nestle(prompt: Prompt, settings: Settings) -> Lesion:
    """The background plus a share of the mean of the voxels above 70% of the maximum."""
    factor, background = settings.get("nestle_factor") or 0.3, _background(prompt, settings)
    values = values_in(prompt.image, prompt.region.extent)
    hot = values[values >= 0.7 * _maximum(prompt)]
    mean = float(hot.mean(dtype=np.float64)) if hot.size else 0.0
    threshold = background + factor * mean
    return _thresholded(prompt, threshold, mean70=mean, background=background, factor=factor)


def _maximum(prompt: Prompt) -> float:
    return float(uptake_in(prompt.image, voxel_window(prompt.region.hottest)).item())


def _background(prompt: Prompt, settings: Settings) -> float:
    image, value = prompt.image, background_setting(settings)
    if isinstance(value, float):
        return value
    if value is None:
        if around := background_around(image, prompt.region.extent):
            return max(around.level, 0.0)
        raise RefusedError(
            "The image has no background around the lesion. Give the background's uptake."
        )
    if isinstance(value, Box | Mask):
        region = voxels_of(value, image)
    else:
        region = ball(image.grid, value, REFERENCE_RADIUS_MM)
    if not (values := values_in(image, region)).size:
        raise PetvolError("The background region holds no finite number. Give another.")
    return max(float(values.mean(dtype=np.float64)), 0.0)


def _thresholded(prompt: Prompt, threshold: float, **details: float) -> Lesion:
    mask = _with_points(_grown_from(prompt, prompt.region.hottest, threshold), prompt, threshold)
    return Lesion(mask, details={"threshold": threshold, **details})


def _with_points(mask: Mask, prompt: Prompt, threshold: float) -> Mask:
    """`mask`, with any other piece above `threshold` that holds the click or a point to include."""
    for voxel in filter(None, (_seeding_click(prompt), *prompt.include)):
        if voxel not in mask:
            mask |= _grown_from(prompt, voxel, threshold)
    return mask


def _seeding_click(prompt: Prompt) -> tuple[int, ...] | None:
    """In a box or mask the click only says which structure is meant, and nothing grows from it."""
    return None if prompt.within else prompt.voxel


def _grown_from(prompt: Prompt, seed: tuple[int, ...], threshold: float) -> Mask:
    image, region = prompt.image, prompt.region
    if prompt.within:
        return grow_within(image, seed, threshold, region.bounds)
    max_ml = _FLOODED_RATIO * region.bounds.volume_ml
    return grow(image, seed, threshold, region.bounds.window, max_ml, region.neighbours)
