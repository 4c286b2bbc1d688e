"""Fuzzy C-means on voxel values."""

import numpy as np

from petvol.core import Doubles, Floats, Lesion, Mask
from petvol.core.settings import Settings
from petvol.methods.filters import uptake_in
from petvol.methods.prompt import Prompt

_BINS = 1024
_TOLERANCE = 1e-6  # of the range of values
_MAX_ITERATIONS = 500


def fcm(prompt: Prompt, settings: Settings) -> Lesion:
    """Two clusters with a fuzziness of 2. The lesion is the connected part of the hotter one."""
    bounds = prompt.region.bounds
    values = uptake_in(prompt.image, bounds.window)
    low, high = cluster_centres(values[bounds.block]).tolist()
    threshold = (low + high) / 2
    details = {"threshold": threshold, "background": low, "uptake": high}
    hotter = Mask.from_array(values > threshold, bounds.grid, bounds.window)
    return Lesion(prompt.region.pieces(hotter), details=details)


def cluster_centres(values: Floats) -> Doubles:
    """The two centres. Membership depends on the value alone, so a histogram is clustered."""
    levels, counts = _histogram(values)
    if levels.size < 2:
        return np.repeat(levels, 2)
    mean, tolerance = levels @ counts / counts.sum(), _TOLERANCE * (levels[-1] - levels[0])
    centres = np.array([levels[0], np.average(levels, weights=counts * (levels >= mean))])
    for _ in range(_MAX_ITERATIONS):
        squares = np.square(levels - centres[::-1, None])
        weights = np.square(squares / (squares[0] + squares[1]))
        before, centres = centres, weights @ (counts * levels) / (weights @ counts)
        if abs(centres[0] - before[0]) + abs(centres[1] - before[1]) < tolerance:
            break
    return centres


def _histogram(values: Floats) -> tuple[Doubles, Doubles]:
    """The mean and the count of the values in each bin that holds any."""
    low, span = values.min(), np.ptp(values)
    index = ((values - low) / (span or 1) * _BINS).astype(np.intp)
    counts, sums = np.bincount(index), np.bincount(index, values)
    used = counts > 0
    return sums[used] / counts[used], counts[used].astype(np.float64)
