"""A second look at each focus of uptake, by a small network that sees its shape in detail.

The organ network works on voxels of 10 mm and more, in which a node and a stretch of ureter or
bowel look alike. The focus network sees a cube of 65 mm round one peak, together with what the
organ network made of it. `python -m training.organs` trains both, on synthetic patients.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from petvol.anatomy.basins import follow, uphill
from petvol.anatomy.organ_network import CLASSES, MAYBE_LESION, Prediction
from petvol.core import Floats, Ints
from petvol.models.runtime import shipped_session

REACH = 6
"""A patch extends this many voxels from its peak."""
_LEAST_UPTAKE = 3
"""Relative to soft tissue; about SUV 1.8."""
_LEAST_CONTRAST, _LEAST_PROBABILITY = 2, 0.02
"""A peak is looked at if it exceeds either: against its background, or as a lesion."""
_EDGE = 0.35
"""A focus ends at this share of its height above the background."""
_BATCH = 32
_OFFSETS = np.argwhere(np.ones((2 * REACH + 1,) * 3)) - REACH
_DISTANCE = np.linalg.norm(_OFFSETS, axis=1)
_CORE, _SHELL = _OFFSETS[_DISTANCE < 1.1], _OFFSETS[(_DISTANCE >= 4) & (_DISTANCE < 4.3)]


@dataclass(frozen=True, eq=False)
class Foci:
    """The peaks of an upright scan that may be lesions. `find_foci` makes it.

    Attributes
    ----------
    peaks
        Their voxels (n x 3).
    height, background
        The uptake at each, and its median 20 mm away.
    lesion
        The organ network's probability of lesion at each.
    """

    peaks: Ints
    height: Floats
    background: Floats
    lesion: Floats


def find_foci(uptake: Floats, prediction: Prediction) -> Foci:
    """The peaks that stand out from their background, or that the organ network suspects."""
    peaks = np.argwhere(
        (uptake > _LEAST_UPTAKE) & (uptake == scipy.ndimage.maximum_filter(uptake, 3))
    )
    height, background = uptake[tuple(peaks.T)], np.median(_around(uptake, peaks, _SHELL), axis=1)
    lesion = _around(prediction.lesion, peaks, _CORE).mean(axis=1)
    kept = (height > _LEAST_CONTRAST * background) | (lesion > _LEAST_PROBABILITY)
    kept &= height > background
    return Foci(peaks[kept], height[kept], background[kept], lesion[kept])


def describe_foci(uptake: Floats, prediction: Prediction, foci: Foci) -> Floats:
    """For each focus, what its patch cannot show. Column 0 is the logit of `foci.lesion`."""
    z, y, x = foci.peaks.T
    anatomy = prediction.anatomy[:, z // 2, y // 2, x // 2].T
    log_height = np.log(foci.height)

    # Normal uptake seldom comes alone: other vertebrae or loops of bowel are about as hot.
    normal = anatomy * (1 - foci.lesion[:, None])
    peers = (anatomy * (normal.sum(axis=0) - normal)).sum(axis=1)
    own = normal * log_height[:, None]
    peer_height = (anatomy * (own.sum(axis=0) - own)).sum(axis=1) / (peers + 0.1)

    tissue = np.minimum(uptake, 1.5).sum(axis=1) + 1e-6
    midline = tissue @ np.arange(uptake.shape[2]) / tissue.sum(axis=1)
    opposite = np.column_stack([z, y, np.rint(2 * midline[z]).astype(np.intp) - x])
    twin = _around(uptake, opposite, _OFFSETS[_DISTANCE < 2.5]).max(axis=1)

    in_liver = prediction.anatomy[CLASSES.index("liver")] > 0.8
    liver = np.log(uptake[::2, ::2, ::2][in_liver] + 0.2) if in_liver.any() else np.zeros(1)
    columns = [
        scipy.special.logit(np.clip(foci.lesion, 1e-3, 1 - 1e-3)),
        log_height - 2,
        np.log1p(peers),
        np.clip(log_height - peer_height, -2, 2),
        np.log(np.clip(twin / foci.height, 0.1, 2)),
        np.abs(x - midline[z]) / 20,
        np.exp(-np.minimum(z, len(uptake) - 1 - z) / 2),
        np.full(len(z), np.median(liver) - 1.5),
        np.full(len(z), 5 * np.subtract(*np.quantile(liver, (0.75, 0.25)))),
    ]
    return np.column_stack([*columns, np.sqrt(anatomy)]).astype(np.float32)


def cut_patches(uptake: Floats, prediction: Prediction, peaks: Ints) -> Iterator[Floats]:
    """Round each peak, the uptake relative to it and the probability of lesion, in batches."""
    padded = np.pad([uptake, prediction.lesion], [(0, 0), *[(REACH, REACH)] * 3], mode="edge")
    cubes = np.moveaxis(sliding_window_view(padded, (2 * REACH + 1,) * 3, axis=(1, 2, 3)), 0, 3)
    for batch in _in_batches(peaks):
        patches = cubes[tuple(batch.T)]
        patches[:, 0] /= uptake[tuple(batch.T)].reshape(-1, 1, 1, 1)
        yield patches


def reconsider_foci(uptake: Floats, prediction: Prediction) -> Floats:
    """The probability of lesion, moved on each focus to what the focus network gives it."""
    foci = find_foci(uptake, prediction)
    if not len(foci.peaks):
        return prediction.lesion
    context = describe_foci(uptake, prediction, foci)
    patches, session = cut_patches(uptake, prediction, foci.peaks), shipped_session("foci")
    logits = [
        session.run(None, {"patch": patch, "context": rows})[0]
        for patch, rows in zip(patches, _in_batches(context), strict=True)
    ]
    return _revised(uptake, prediction.lesion, foci, scipy.special.expit(np.concatenate(logits)))


def _revised(uptake: Floats, lesion: Floats, foci: Foci, probability: Floats) -> Floats:
    """Lowers each focus's basin by as much as its peak falls, and raises a possible lesion.

    A lesion on the slope of an organ is therefore unchanged where both networks agree on the organ.
    """
    inside = uptake > _LEAST_UPTAKE / 2
    numbers = np.full(uptake.shape, -1, dtype=np.int32)
    numbers[tuple(foci.peaks.T)] = np.arange(len(foci.peaks))
    basin = numbers[inside][follow(uphill(uptake, inside, np.ones(3)))]
    inside[inside.copy()] = basin >= 0
    basin = basin[basin >= 0]
    edge = foci.background + _EDGE * (foci.height - foci.background)
    lowered = lesion[inside] - np.maximum(foci.lesion - probability, 0)[basin]
    raised = np.where(probability > MAYBE_LESION, probability, 0)[basin]
    revised = lesion.copy()
    revised[inside] = np.maximum(lowered, raised * (uptake[inside] > edge[basin]))
    return revised


def _in_batches(rows: NDArray[Any]) -> list[NDArray[Any]]:
    return np.split(rows, range(_BATCH, len(rows), _BATCH))


def _around(array: Floats, voxels: Ints, offsets: Ints) -> Floats:
    """The values at these offsets from each voxel, a row for each."""
    index = np.clip(voxels[:, None] + offsets, 0, np.array(array.shape) - 1)
    return np.asarray(array[tuple(index.T)].T)
