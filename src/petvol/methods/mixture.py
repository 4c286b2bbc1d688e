"""FLAB's model of a block of voxels, and its fit by stochastic EM.

Each voxel has a label: a hard class, or a fuzzy level a third or two thirds of the way from one
class to another. Its prior for a label is that label's share of its 3x3x3 cube.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from petvol.core import Bools, Doubles, Floats

_FUZZY_LEVELS = (1 / 3, 2 / 3)
_PRIOR_FLOOR = 2.0  # in voxels of the cube
# Bounds on a label's SD, in steps between levels. Blur fills the steps, so it is no smaller; and a
# hard class that may grow wider gives a small lesion two stable fits, between which the seed picks.
_SPREADS = (0.55, 0.58)
_LEAST_STEP = 0.02
_SETTLED = 0.0003  # of the span of the means
_DRAWS, _MAX_ITERATIONS = 5, 80
_GOLDEN_STEP = 40503  # of 2**16


@dataclass(frozen=True)
class Fit:
    means: Doubles
    """Of the hard classes, coolest first."""
    restored: Floats
    """Each voxel's expected label mean: the block without its noise."""
    iterations: int
    settled: bool


def fit_mixture(
    values: Floats, inside: Bools, middle: Bools | None, noise: float, seed: int
) -> Fit:
    """Fit the voxels `inside`, whose background is near 0 and whose hottest class is near 1.

    With `middle` there are three classes, and the middle one is estimated from those voxels only.
    Otherwise it would drift to the hottest one's blurred edge, or into the background.

    The first iterations draw labels. The rest, until no voxel changes, use each label's probability
    in place of a draw. That averages over all draws, so the seed leaves next to no trace.
    """
    model = _Model(values, inside, middle, noise)
    draws = np.zeros(model.values.size, np.uint16)
    draws[model.inside] = _first_draws(values[inside], seed)
    for _ in range(_DRAWS):
        draws += _GOLDEN_STEP  # so that each voxel's draws cover the unit interval evenly
        model.learn(_drawn(model.posterior(), draws))
    restored, settled, iterations = model.values, False, _DRAWS
    while not settled and iterations < _MAX_ITERATIONS:
        posterior, before = model.posterior(), restored
        restored, iterations = model.label_means @ posterior, iterations + 1
        settled = bool(np.abs(restored - before).max() < _SETTLED * np.ptp(model.means))
        model.learn(posterior)
    block = restored.reshape(np.add(values.shape, 2))[1:-1, 1:-1, 1:-1]
    return Fit(model.means, block, iterations, settled)


class _Model:
    """Arrays are flat, over the block with a border of one voxel, and have a row for each label."""

    def __init__(self, values: Floats, inside: Bools, middle: Bools | None, noise: float):
        padded = np.pad(values, 1)
        self.strides = [stride // padded.itemsize for stride in padded.strides]
        self.values, self.inside = padded.ravel(), np.pad(inside, 1).ravel()
        self.powers = np.stack([np.ones_like(self.values), self.values, self.values**2])
        self.clipped = self.powers.copy()
        self.middle = None if middle is None else np.flatnonzero(np.pad(middle, 1))
        means = [0, 1] if middle is None else [0, np.clip(values[middle].mean(), 0.1, 0.9), 1]
        self.means, self.variances = np.array(means, float), np.full(len(means), noise**2)
        self.shares = _label_shares(len(means))
        self.priors = np.ones((len(self.shares), self.values.size), np.float32)

    @property
    def label_means(self) -> Floats:
        return np.asarray(self.shares @ self.means, np.float32)

    def posterior(self) -> Floats:
        """Local prior times Gaussian likelihood; 0 for voxels that are not inside."""
        means = self.label_means
        least, most = np.square(np.outer(_SPREADS, self._steps()))
        precisions = 1 / (self.shares**2 @ self.variances).clip(least, most)
        logs = [np.log(precisions) - means**2 * precisions, 2 * means * precisions, -precisions]
        # Beyond the outermost means a value is no more likely to belong to an inner label.
        self.values.clip(means.min(), means.max(), out=self.clipped[1])
        np.square(self.clipped[1], out=self.clipped[2])
        posterior: Floats = (np.transpose(logs) / 2).astype(np.float32) @ self.clipped
        np.exp(posterior, out=posterior)
        posterior *= self.priors
        posterior *= self.inside / posterior.sum(axis=0)
        return posterior

    def _steps(self) -> Doubles:
        """From each label's mean to that of the next level."""
        gaps = np.abs(self.means[:, None] - self.means)
        fuzzy = np.repeat(gaps[np.triu_indices_from(gaps, 1)], len(_FUZZY_LEVELS))
        steps: Doubles = np.append(np.sort(gaps)[:, 1], fuzzy) * _FUZZY_LEVELS[0]
        return steps.clip(_LEAST_STEP)

    def learn(self, labels: Floats) -> None:
        """Estimate the classes from their hard voxels, and the priors from the cubes."""
        moments = labels[: len(self.means)] @ self.powers.T
        if self.middle is not None:
            moments[1] = self.powers[:, self.middle] @ labels[1, self.middle]
        count, total, squares = moments.astype(np.float64).T
        seen = count > 0.5
        means = np.divide(total, count, out=self.means.copy(), where=seen)
        if (np.diff(means) > 0).all():
            self.variances[seen] = squares[seen] / count[seen] - means[seen] ** 2
            self.means = means
        # The border keeps rows apart, so all labels are summed in one pass along each axis.
        source, sums = labels.ravel(), self.priors.ravel()
        for step in self.strides:
            np.add(source[: -2 * step], source[2 * step :], out=sums[step:-step])
            sums[step:-step] += source[step:-step]
            sums[:step] = sums[-step:] = 0
            source, sums = sums, source
        self.priors += np.float32(_PRIOR_FLOOR)


def _label_shares(classes: int) -> Doubles:
    """For each label, how much of each hard class it holds. The hard labels come first."""
    hard = np.eye(classes)
    fuzzy = [(1 - e) * a + e * b for a, b in combinations(hard, 2) for e in _FUZZY_LEVELS]
    return np.vstack([hard, *fuzzy])


def _first_draws(values: Floats, seed: int) -> NDArray[np.uint16]:
    """Random numbers dealt by value and not by place, so that no flip of the image changes them."""
    bins = (values - values.min()) * np.float32((2**12 - 1) / (np.ptp(values) or 1))
    deck = np.random.default_rng(seed).integers(2**16, size=2**12, dtype=np.uint16)
    return np.asarray(deck.take((bins + 0.5).astype(np.intp)))


def _drawn(posterior: Floats, draws: NDArray[np.uint16]) -> Floats:
    """Turns `posterior` into 1 for the label that each voxel draws, and 0 for the others."""
    left, undrawn = draws * np.float32(2**-16), np.ones(draws.size, dtype=bool)
    for row in posterior:
        left -= row
        row[:] = drawn = undrawn & (left < 0)
        undrawn ^= drawn
    return posterior
