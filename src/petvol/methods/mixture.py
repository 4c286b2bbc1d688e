"""FLAB's model of a block of voxels, and its fit by stochastic EM.

Each voxel has a label: a hard class, or a fuzzy level a third or two thirds of the way from one
class to another. Its prior for a label is that label's share of its 3x3x3 cube.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from petvol.core import Bools, Doubles, Floats, Window
from petvol.methods.filters import CACHED_VOXELS

_FUZZY_LEVELS = (1 / 3, 2 / 3)
_PRIOR_FLOOR = 2.0  # in voxels of the cube
# A label's SD, in steps between levels. Blur sets the lower bound. Without the upper one, a small
# lesion would have two stable fits, and the result would depend on the seed.
_SD_BOUNDS = (0.55, 0.58)
_MIN_STEP = 0.02
_TOLERANCE = 0.0003  # of the span of the means
_DRAWS, _MAX_ITERATIONS = 5, 80
_GOLDEN_STEP = 40503  # of 2**16


@dataclass(frozen=True)
class MixtureFit:
    means: Doubles
    """The means of the hard classes, coolest first."""
    restored: Floats
    """Each voxel's expected label mean: the block without its noise."""
    iterations: int
    converged: bool


def fit_mixture(
    values: Floats, inside: Bools, middle: Bools | None, noise: float, seed: int
) -> MixtureFit:
    """Fit the voxels `inside`, whose background is near 0 and whose hottest class is near 1.

    With `middle` there are three classes, and the middle one is estimated from those voxels only.
    Otherwise it would drift to the hottest one's blurred edge, or into the background.

    The first iterations draw labels. The rest, until no voxel changes, use each label's probability
    in place of a draw. That averages over all draws, so the seed has almost no effect.
    """
    model = _StochasticEm(values, inside, middle, noise)
    draws = np.zeros(model.inside.shape, np.uint16)
    draws[model.inside] = _first_draws(values[inside], seed)
    for _ in range(_DRAWS):
        draws += _GOLDEN_STEP  # so that each voxel's draws cover the unit interval evenly
        model.iterate(draws)
    converged, iterations = False, _DRAWS
    while not converged and iterations < _MAX_ITERATIONS:
        tolerance, iterations = _TOLERANCE * np.ptp(model.means), iterations + 1
        converged = bool(model.iterate() < tolerance)
    return MixtureFit(model.means, model.restored[1:-1, 1:-1, 1:-1], iterations, converged)


class _StochasticEm:
    """The state of a fit. Its arrays have a border of one voxel, and are updated slab by slab."""

    def __init__(self, values: Floats, inside: Bools, middle: Bools | None, noise: float):
        self.restored, self.inside = np.pad(np.where(inside, values, 0), 1), np.pad(inside, 1)
        self.middle = None if middle is None else np.pad(middle, 1)
        self.slabs = [(w, self.restored[w].flatten()) for w in _slabs(self.inside)]
        means = [0, 1] if middle is None else [0, np.clip(values[middle].mean(), 0.1, 0.9), 1]
        self.means, self.variances = np.array(means, float), np.full(len(means), noise**2)
        self.shares = _label_shares(len(means))
        # Each label's sum over 3x3 voxels in the plane.
        self.squares = np.zeros((len(self.shares), *self.inside.shape), np.float32)

    def iterate(self, draws: NDArray[np.uint16] | None = None) -> float:
        """Label the voxels and update the classes. Returns the largest change of `restored`."""
        means = np.asarray(self.shares @ self.means, np.float32)
        likelihood, moments, moved = self._likelihood(means), np.zeros((3, len(self.means))), 0.0
        # A slab's priors are computed one step ahead, before its neighbour gets new labels.
        each = (self._priors(window) for window, _ in self.slabs)
        ahead = pairwise(chain(each, [self.squares[:0]]))
        for (window, values), (priors, _) in zip(self.slabs, ahead, strict=True):
            inside = self.inside[window]
            # Beyond the outermost means a value is no more likely to belong to an inner label.
            labels = likelihood @ _powers(values.clip(means.min(), means.max()))
            np.exp(labels, out=labels)
            labels *= priors.reshape(labels.shape)
            labels *= inside.ravel() / labels.sum(axis=0)
            if draws is None:
                restored = (means @ labels).reshape(inside.shape)
                moved = max(moved, np.abs(restored - self.restored[window]).max())
                self.restored[window] = restored
            else:
                _draw(labels, draws[window].ravel())
            hard = labels[: len(self.means)].copy()
            if self.middle is not None:
                hard[1] *= self.middle[window].ravel()
            moments += [hard @ power for power in _powers(values)]
            _square_sums(labels.reshape(-1, *inside.shape), self.squares[:, window[0], window[1]])
        self._update_classes(*moments)
        return moved

    def _likelihood(self, means: Floats) -> Floats:
        """Each label's Gaussian, whose logarithm is a polynomial of the value."""
        least, most = np.square(np.outer(_SD_BOUNDS, self._steps()))
        precisions = 1 / (self.shares**2 @ self.variances).clip(least, most)
        logs = [np.log(precisions) - means**2 * precisions, 2 * means * precisions, -precisions]
        return np.asarray(np.transpose(logs) / 2, np.float32)

    def _priors(self, window: Window) -> Floats:
        slices, rows = window
        squares = self.squares[:, slices.start - 1 : slices.stop + 1, rows]
        priors: Floats = squares[:, :-2] + squares[:, 2:]
        priors += squares[:, 1:-1]
        priors += _PRIOR_FLOOR
        return priors

    def _steps(self) -> Doubles:
        """The distance from each label's mean to that of the next level."""
        gaps = np.abs(self.means[:, None] - self.means)
        fuzzy = np.repeat(gaps[np.triu_indices_from(gaps, 1)], len(_FUZZY_LEVELS))
        steps: Doubles = np.append(np.sort(gaps)[:, 1], fuzzy) * _FUZZY_LEVELS[0]
        return steps.clip(_MIN_STEP)

    def _update_classes(self, count: Doubles, total: Doubles, squares: Doubles) -> None:
        """Estimate the classes from the moments of their hard voxels."""
        seen = count > 0.5
        means = np.divide(total, count, out=self.means.copy(), where=seen)
        if (np.diff(means) > 0).all():
            self.variances[seen] = squares[seen] / count[seen] - means[seen] ** 2
            self.means = means


def _slabs(inside: Bools) -> Iterator[Window]:
    """Windows of a few slices each, cropped to the rows that are inside and a border of one."""
    depth, end = max(1, CACHED_VOXELS // inside[0].size), len(inside) - 1
    for start in range(1, end, depth):
        slices = slice(start, min(start + depth, end))
        if (rows := np.flatnonzero(inside[slices].any(axis=(0, 2)))).size:
            yield slices, slice(rows[0] - 1, rows[-1] + 2)


def _powers(values: Floats) -> Floats:
    return np.stack([np.ones_like(values), values, np.square(values)], dtype=np.float32)


def _square_sums(labels: Floats, out: Floats) -> None:
    """Sums over 3x3 voxels in the plane. The border separates rows, so they are summed flat."""
    flat, sums = labels.ravel(), np.empty(labels.size, np.float32)
    np.add(flat[:-2], flat[2:], out=sums[1:-1])
    sums[1:-1] += flat[1:-1]
    sums[[0, -1]] = 0
    rows = sums.reshape(labels.shape)
    np.add(rows[:, :, :-1], rows[:, :, 1:], out=out[:, :, :-1])
    out[:, :, 1:-1] += rows[:, :, :-2]
    out[:, :, -1] = rows[:, :, -2]


def _label_shares(classes: int) -> Doubles:
    """For each label, how much of each hard class it holds. The hard labels come first."""
    hard = np.eye(classes)
    fuzzy = [(1 - e) * a + e * b for a, b in combinations(hard, 2) for e in _FUZZY_LEVELS]
    return np.vstack([hard, *fuzzy])


def _first_draws(values: Floats, seed: int) -> NDArray[np.uint16]:
    """Random numbers that depend on a voxel's value and not its place, so flips change nothing."""
    bins = (values - values.min()) * np.float32((2**12 - 1) / (np.ptp(values) or 1))
    numbers = np.random.default_rng(seed).integers(2**16, size=2**12, dtype=np.uint16)
    return np.asarray(numbers.take((bins + 0.5).astype(np.intp)))


def _draw(posterior: Floats, draws: NDArray[np.uint16]) -> None:
    """Turns `posterior` into 1 for the label that each voxel draws, and 0 for the others."""
    left, undrawn = draws * np.float32(2**-16), np.ones(draws.size, dtype=bool)
    for row in posterior:
        left -= row
        row[:] = drawn = undrawn & (left < 0)
        undrawn ^= drawn
