"""Fuzzy locally adaptive Bayesian delineation, after the published description of Hatt et al.

This is not the authors' code, and it departs from their description: the image is smoothed first;
the number of classes is chosen unless it is given; the edge is placed on the averaged posterior, at
a level that allows for blur; and an enclosed core belongs to the lesion. The manual lists them all.
"""

from typing import NamedTuple

import numpy as np

from petvol.core import Bools, Floats, Lesion, Mask
from petvol.core.grid import overlap
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate, erode, fill_holes, masks_overlap
from petvol.methods.coarse import CoarseBlock
from petvol.methods.filters import local_maximum
from petvol.methods.mixture import fit_mixture
from petvol.methods.prompt import Prompt
from petvol.methods.region import WorkingRegion, background_beside

_LIGHT_SMOOTHING_MM = 4.0  # keeps the parts of a lesion apart
_TWO_CLASS_SMOOTHING_MM = 7.0
_SHARP_MM = 2.0  # the smoothing against which the loss of uptake is measured
_NODES, _NODE_SPACING_MM = 2**15, (1.5, 3.0)
_MARGIN_MM = 8.0
_BLUR_MM = 7.0  # how far inside its edge a part reaches its own uptake
# Levels run from 0, the background, to 1, the lesion's hottest part.
_EDGE_LEVELS = (0.39, 0.62)  # of a lesion much wider than the blur, and of one that is no wider
_THREE_CLASS_EDGE_LEVEL = 0.4
_LOSS_GAIN, _HOLLOW_GAIN = 0.67, 0.2
_SOLID_CENTRE = 1.25  # blur makes a solid lesion's centre at least this much hotter than its mean
_MIN_PLATEAU = 0.3  # cooler uptake is spill-out, not a part of the lesion
_COOL_LEVEL, _COOL_SHARE = 0.8, 0.05  # three classes, if this share of the lesion is this cool


class _Levels(NamedTuple):
    """Smoothed uptake, scaled from 0 at the `background` to 1 at the `hottest` nodes' mean."""

    values: Floats
    noise: float
    hottest: Bools
    background: float
    rise: float


def flab(prompt: Prompt, settings: Settings) -> Lesion:
    """Two or three hard classes. With three, the lesion's cooler and hotter parts are returned."""
    image, region, grid = prompt.image, prompt.region, prompt.image.grid
    window = overlap(grid.pad(region.tissue.window, _MARGIN_MM), region.bounds.window)
    block = CoarseBlock(grid, window, _NODES, _NODE_SPACING_MM)
    inside, extent, tissue = map(block.cells_of, (region.bounds, region.extent, region.tissue))

    levels = _levels(block.smoothed(image, _LIGHT_SMOOTHING_MM), inside, extent, tissue)
    middle, classes = None, settings.get("classes")
    if levels and classes != 2:
        middle = _middle_class(levels.values, _plateaus(levels.values, block), extent, classes)
    if middle is None and not _has_neighbour(region):
        levels = _levels(block.smoothed(image, _TWO_CLASS_SMOOTHING_MM), inside, extent, tissue)
    if not levels:
        return Lesion(Mask.empty(grid), notes=("No uptake stands out from the background.",))

    fit = fit_mixture(levels.values, inside, middle, levels.noise, settings.get("seed") or 0)
    top = float(fit.means[-1])
    subvolumes: tuple[Mask, ...] = ()
    if middle is None:
        edge = top * _edge_level(levels, block.smoothed(image, _SHARP_MM), tissue, block)
        mask = _with_core(block.where_positive(fit.restored - edge), region)
    else:  # each stretch of the edge is relative to the class just inside it
        least = min(max(float(fit.means[1]), _MIN_PLATEAU, 5 * levels.noise), top)
        above = fit.restored - _THREE_CLASS_EDGE_LEVEL * _plateaus(fit.restored, block).clip(
            least, top
        )
        mask = _with_core(block.where_positive(above), region)
        hot = block.where_positive(fit.restored - float(fit.means[1:].mean()))
        subvolumes = _subvolumes(mask, hot)

    uptakes = (levels.background + levels.rise * fit.means).tolist()
    means = {f"mean_{i}": uptake for i, uptake in enumerate(uptakes)}
    return Lesion(
        mask,
        details={"classes": len(means), **means, "iterations": fit.iterations},
        notes=() if fit.converged else ("The fit had not fully converged at the last iteration.",),
        subvolumes=subvolumes,
    )


def _levels(uptake: Floats, inside: Bools, extent: Bools, tissue: Bools) -> _Levels | None:
    """The scaled uptake, or None if none of the lesion's `extent` is above its background."""
    background, noise = background_beside(uptake, inside, extent | tissue)
    rises = np.where(inside, uptake - background, 0)
    if not (highest := rises.max(where=extent, initial=0)) > 1e-4 * abs(background):
        return None
    hottest = extent & (rises >= 0.7 * highest)
    rise = float(rises[hottest].mean(dtype=np.float64))
    return _Levels(np.asarray(rises / rise, np.float32), noise / rise, hottest, background, rise)


def _plateaus(levels: Floats, block: CoarseBlock) -> Floats:
    return local_maximum(levels, block.spacing_mm, _BLUR_MM)


def _middle_class(
    levels: Floats, plateaus: Floats, extent: Bools, classes: int | None
) -> Bools | None:
    """The voxels of the cooler class, or None for two classes. A blurred edge does not count."""
    lesion = extent & (levels > plateaus / 2)
    cool: Bools = lesion & (plateaus < _COOL_LEVEL)
    if classes is None and cool.sum() <= _COOL_SHARE * lesion.sum():
        return None
    return cool if cool.any() else extent


def _edge_level(levels: _Levels, sharp: Floats, tissue: Bools, block: CoarseBlock) -> float:
    """The level that divides the fuzzy transition between two classes.

    Blur leaves the edge of a wide, convex body a little below half way. A small lesion or a thin
    rim never reaches its true uptake, so its edge lies higher up the uptake that is left. A small
    lesion shows by how much its hottest part loses in smoothing, and a rim by its cool centre.
    """
    loss = (float(sharp[levels.hottest].mean()) - levels.background) / levels.rise - 1
    nodes, values = np.argwhere(tissue) * block.spacing_mm, levels.values[tissue]
    squares = np.square(nodes - nodes.mean(axis=0)).sum(axis=1)
    centre = np.average(values, weights=np.exp(-8 * squares / (squares.mean() or 1)))
    hollowness = _SOLID_CENTRE - centre / max(values.mean(), 0.1)
    lowest, highest = _EDGE_LEVELS
    raised = _LOSS_GAIN * max(loss, 0) ** 2 + _HOLLOW_GAIN * max(hollowness, 0)
    return float(min(lowest + raised, highest))


def _has_neighbour(region: WorkingRegion) -> bool:
    """Whether another hot structure is so near that smoothing would blur it into the lesion."""
    others = region.neighbours
    return bool(others) and masks_overlap(others, dilate(region.tissue, _MARGIN_MM))


def _with_core(taken: Mask, region: WorkingRegion) -> Mask:
    """The lesion's pieces of `taken`, with any cold core that they or its tissue enclose."""
    viable = region.pieces(taken, region.extent & region.tissue)
    if (cold := region.tissue - region.extent) and (cold := cold & erode(region.tissue, _BLUR_MM)):
        viable |= dilate(cold, _BLUR_MM / 2)
    return fill_holes(viable) & region.bounds


def _subvolumes(mask: Mask, hot: Mask) -> tuple[Mask, Mask]:
    """The cooler and the hotter subvolume. The hotter one includes its own blurred edge."""
    reach_mm = _BLUR_MM / 2
    cool = dilate(erode(mask, reach_mm) - hot, reach_mm)
    hotter = (hot | (dilate(hot, reach_mm) - cool)) & mask
    return mask - hotter, hotter
