"""A second look at small foci, which the network alone judges least well.

A logistic regression weighs the network's opinion of each focus with how round and isolated it is.
`python -m training.organs` fits it on synthetic patients, after the network.
"""

import json
from functools import cache

import numpy as np
import scipy
from numpy.typing import NDArray

from petvol.anatomy.basins import follow, uphill
from petvol.anatomy.organ_network import CLASSES, WEIGHTS
from petvol.core import Doubles, Floats, Ints

COEFFICIENTS = WEIGHTS.with_name("organs-foci.json")

_LEAST_UPTAKE = 3.5
"""Relative to soft tissue; about SUV 2."""
_LEAST_CONTRAST = 1.7
"""Of a focus's peak to the upper quartile of the uptake 20 to 25 mm away."""
_REACH = 5
_OFFSETS = np.argwhere(np.ones((2 * _REACH + 1,) * 3)) - _REACH
_DISTANCE = np.linalg.norm(_OFFSETS, axis=1)
_CORE = _DISTANCE < 1.5
_INNER = (_DISTANCE >= 2.4) & (_DISTANCE < 3.4)
_OUTER = (_DISTANCE >= 4) & (_DISTANCE < 5)


def describe_foci(
    uptake: Floats, classes: NDArray[np.uint8], lesion: Floats
) -> tuple[Ints, Doubles]:
    """The peak of each focus (n x 3), and its features. The arrays' first axis is the body's."""
    peaks = np.argwhere(
        (uptake > _LEAST_UPTAKE) & (uptake == scipy.ndimage.maximum_filter(uptake, 3))
    )

    def around(array: Floats, shell: NDArray[np.bool_]) -> Floats:
        index = np.clip(peaks[:, None] + _OFFSETS[shell], 0, np.array(array.shape) - 1)
        return np.asarray(array[tuple(index.T)].T)

    surroundings = np.quantile(around(uptake, _OUTER), 0.75, axis=1)
    peaks = peaks[uptake[tuple(peaks.T)] > _LEAST_CONTRAST * surroundings]
    height = uptake[tuple(peaks.T)]
    opinion = scipy.special.logit(np.clip(around(lesion, _CORE).mean(axis=1), 1e-3, 1 - 1e-3))
    columns = [np.ones(len(peaks)), opinion, np.maximum(opinion, 0), np.log(height / 10)]
    for shell in (_CORE, _INNER, _OUTER):
        share = np.clip(around(uptake, shell) / height[:, None], 0.02, 1)
        on_both_sides = np.minimum(share, share[:, ::-1]).max(axis=1)  # high along a tube
        columns += [*np.log(np.quantile(share, (0.5, 0.9), axis=1)), np.log(on_both_sides)]
    columns.append(np.minimum(peaks[:, 0], len(uptake) - 1 - peaks[:, 0]) < 2)
    return peaks, np.column_stack([*columns, np.eye(len(CLASSES))[classes[tuple(peaks.T)]]])


def reconsider_foci(uptake: Floats, classes: NDArray[np.uint8], lesion: Floats) -> Floats:
    """The probability of lesion, with the regression's in place of the network's on each focus."""
    peaks, features = describe_foci(uptake, classes, lesion)
    revised = lesion.copy()
    for peak, probability in zip(
        peaks, scipy.special.expit(features @ _coefficients()), strict=True
    ):
        start = np.maximum(peak - _REACH, 0)
        window = tuple(map(slice, start, peak + _REACH + 1))
        focus = uptake[window] >= 0.3 * uptake[tuple(peak)]
        summits = np.argwhere(focus)[follow(uphill(uptake[window], focus, np.ones(3)))]
        focus[focus.copy()] = (summits == peak - start).all(axis=1)
        revised[window][focus] = probability
    return revised


@cache
def _coefficients() -> Doubles:
    return np.array(json.loads(COEFFICIENTS.read_text(encoding="utf-8")))
