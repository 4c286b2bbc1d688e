"""The method itself: from a target to a mask, a fraction map and an estimate."""

import numpy as np

from petvol.core import Doubles, Floats, Grid, Image, Lesion, Mask, RefusedError, Window
from petvol.core.grid import format_point
from petvol.core.separable import transform
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate, fill_holes
from petvol.methods.fraction.estimate import estimate, why_no_estimate
from petvol.methods.fraction.looks import Look, Observer
from petvol.methods.fraction.network import Network
from petvol.methods.summit import LARGEST_ML, PART_RATIO
from petvol.methods.target import Target

_SAMPLES_PER_NODE = 2.5
_FRINGE_MM = 4.0
_SURE, _DOUBTFUL = 8.0, 6.0  # log odds


def fraction(target: Target, settings: Settings, network: Network | None = None) -> Lesion:
    """The voxels that are at least half tumour. It has no settings, and draws no random numbers.

    A core that the tumour encloses counts as tumour, however cold.
    """
    image, grid, confined = target.image, target.image.grid, target.within is not None
    if min(grid.shape) == 1:
        raise RefusedError("fraction needs a volume, and this is one slice. Use flab or t42.")
    order = grid.patient_order
    observer = Observer(
        network or Network.shipped(), image.array.transpose(order), grid.spacing_mm[order]
    )
    click = (np.array(target.voxel) * grid.spacing_mm)[order]
    look = observer.find(click, insist=confined)
    if look is None and confined:
        return Lesion(Mask.empty(grid))
    if look is None:
        raise target.on_background()
    if not confined and look.answer.present < _SURE:
        look = _second_opinion(target, observer, look, click)

    window, shares = _shares(look, grid, order)
    whole = fill_holes(Mask.from_array(shares >= 0.5, grid, window))
    if not confined and not 0 < whole.volume_ml <= LARGEST_ML:
        size = f"{whole.volume_ml / 1000:.1f} litres" if whole else "under half a voxel"
        raise RefusedError(
            f"The uptake at {format_point(target.at)} fills {size}, which is no lesion that "
            "fraction can outline. Click on a lesion's uptake, or confine a threshold with a box."
        )
    shares[whole.over(window) & (shares < 0.5)] = 1
    shares *= dilate(whole, _FRINGE_MM).over(window) if whole else 0
    mask = whole
    if target.within is not None:
        mask = whole & target.within
        shares *= target.within.over(window)

    shown = Image(shares, grid.crop(window))
    if reason := why_no_estimate(image, look, mask, whole):
        return Lesion(mask, fraction=shown, notes=(f"No estimate: {reason}.",))
    return Lesion(mask, fraction=shown, estimate=estimate(look, shown))


def _second_opinion(target: Target, observer: Observer, look: Look, click: Doubles) -> Look:
    """The classical search must find a lesion too, and a doubtful look starts again from that.

    Such a look may show a speck in an uneven mass, or take in the limb round the lesion. And as
    the search ends alike from every click, so does the new look.
    """
    rough, grid = fill_holes(target.require_lesion().extent), target.image.grid
    swollen = look.volume_ml > PART_RATIO * rough.volume_ml
    if look.answer.present >= _DOUBTFUL and not swollen:
        return look
    again = observer.refine((grid.to_index(rough.points) * grid.spacing_mm)[:, grid.patient_order])
    if again is None or not again.finds(click):
        return look
    return again if swollen or again.holds(look.heart) else look


def _shares(look: Look, grid: Grid, order: list[int]) -> tuple[Window, Floats]:
    """The chance of being tumour, averaged over each voxel of the image near the lesion."""
    back = np.argsort(order)
    frame, logits = look.view.frame, look.logits.transpose(back)
    nodes, spacing = frame.nodes[back], frame.spacing[back]
    used = np.nonzero(look.piece.transpose(back))
    ends = np.array([at[[i.min(), i.max()]] for at, i in zip(nodes, used, strict=True)]).T
    low, high = (ends + np.outer([-2.5, 2.5], spacing)) / grid.spacing_mm
    window = grid.clip(np.floor(low), np.ceil(high) + 1)

    parts = np.ceil(_SAMPLES_PER_NODE * grid.spacing_mm / spacing - 0.01).astype(int)
    between = map(_interpolation, window, parts, grid.spacing_mm, nodes)
    chance = (1 + np.tanh(transform(logits, list(between)))) / 2
    return window, transform(chance, list(map(_averaging, window, parts))).clip(0, 1)


def _averaging(span: slice, parts: int) -> Floats:
    """The matrix that takes `parts` points in each voxel of `span` to their mean."""
    return np.asarray(np.repeat(np.eye(span.stop - span.start), parts, axis=1) / parts, np.float32)


def _interpolation(span: slice, parts: int, voxel_mm: float, nodes: Doubles) -> Floats:
    """The matrix that takes values at nodes to `parts` points in each voxel of `span`."""
    at = ((np.arange(span.start * parts, span.stop * parts) + 0.5) / parts - 0.5) * voxel_mm
    distance = np.abs(at.clip(nodes[0], nodes[-1])[:, None] - nodes) / (nodes[1] - nodes[0])
    return np.asarray(np.maximum(0, 1 - distance), np.float32)
