"""Fuzzy locally adaptive Bayesian delineation, after the published description of Hatt et al.

This is not the authors' code, and it departs from their description: the image is smoothed a little
first; the number of classes is chosen unless it is given; the edge is placed on the averaged
posterior, a little below half way up the transition; and an enclosed core belongs to the lesion.
"""

from functools import partial

import numpy as np

from petvol.core import Bools, Floats, Lesion, Mask
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate, erode, fill_holes
from petvol.methods.filters import local_maximum, smoothed
from petvol.methods.mixture import fit_mixture
from petvol.methods.prompt import Prompt

_SMOOTHING_MM = 4.0
_BLUR_MM = 7.0  # how far inside its edge a part reaches its own uptake
# Levels run from 0, the background, to 1, the lesion's hottest part.
_EDGE_LEVEL = 0.4  # blur leaves the edge of a convex body below the half level
_MIN_PLATEAU = 0.3  # cooler uptake is spill-out, not a part of the lesion
_COOL_LEVEL, _COOL_SHARE = 0.8, 0.05  # three classes, if this share of the lesion is this cool


def flab(prompt: Prompt, settings: Settings) -> Lesion:
    """Two or three hard classes. With three, the lesion's cooler and hotter parts are returned."""
    region, grid = prompt.region, prompt.image.grid
    window, inside = region.bounds.window, region.bounds.block
    plateau_near = partial(local_maximum, spacing_mm=grid.spacing_mm, radius_mm=_BLUR_MM)

    uptake = smoothed(prompt.image, window, _SMOOTHING_MM)
    extent = inside & region.extent.over(window)
    background, noise = region.background_in(uptake)
    rises = uptake[extent] - background
    if not rises.max() > 1e-4 * abs(background):
        return Lesion(Mask.empty(grid), notes=("No uptake stands above the rest.",))
    rise = float(rises[rises >= 0.7 * rises.max()].mean(dtype=np.float64))
    levels, noise = np.where(inside, (uptake - background) / rise, 0), noise / rise

    middle = _middle_class(levels, plateau_near(levels), extent, settings.get("classes"))
    fit = fit_mixture(levels, inside, middle, noise, settings.get("seed") or 0)
    top = float(fit.means[-1])
    height: float | Floats = top
    if middle is not None:  # each stretch of the edge is relative to the class just inside it
        least = min(max(float(fit.means[1]), _MIN_PLATEAU, 5 * noise), top)
        height = plateau_near(fit.restored).clip(least, top)
    viable = region.pieces(fit.restored > _EDGE_LEVEL * height)
    # A core is enclosed if the lesion's tissue lies all round it, even where its rim is broken.
    cold = erode(prompt.tissue, _BLUR_MM) - region.extent if prompt.tissue else prompt.tissue
    core = dilate(cold, _BLUR_MM / 2) if cold else cold
    mask = fill_holes(viable | core) & region.bounds
    hot = Mask.from_array(fit.restored > fit.means[1:].mean(), grid, window)

    means = {f"mean_{i}": background + rise * mean for i, mean in enumerate(fit.means.tolist())}
    return Lesion(
        mask,
        details={"classes": len(means), **means, "iterations": fit.iterations},
        notes=() if fit.converged else ("The fit had not quite settled when it was stopped.",),
        subvolumes=_subvolumes(mask, hot) if middle is not None else (),
    )


def _middle_class(
    levels: Floats, plateaus: Floats, extent: Bools, classes: int | None
) -> Bools | None:
    """The voxels of the cooler class, or None for two classes. A blurred edge does not count."""
    lesion = extent & (levels > plateaus / 2)
    cool: Bools = lesion & (plateaus < _COOL_LEVEL)
    if classes == 2 or (classes is None and cool.sum() <= _COOL_SHARE * lesion.sum()):
        return None
    return cool if cool.any() else extent


def _subvolumes(mask: Mask, hot: Mask) -> tuple[Mask, Mask]:
    """The cooler and the hotter subvolume. The hotter one includes its own blurred edge."""
    reach_mm = _BLUR_MM / 2
    cool = dilate(erode(mask, reach_mm) - hot, reach_mm)
    hotter = (hot | (dilate(hot, reach_mm) - cool)) & mask
    return mask - hotter, hotter
