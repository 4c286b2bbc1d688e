"""FLAB's model of a block of uptake, and its fit by stochastic EM.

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
# A label's SD, in steps between levels. Blur sets the lower bound. Without the upper one, a small
# lesion would have two stable fits, and the result would depend on the seed.
_SD_BOUNDS = (0.55, 0.58)
_MIN_STEP = 0.02
_TOLERANCE = 0.003  # of the span of the means
_DRAWS, _MAX_ITERATIONS = 3, 80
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
    draws = _first_draws(model.values, seed)
    for _ in range(_DRAWS):
        draws += _GOLDEN_STEP  # so that each voxel's draws cover the unit interval evenly
        model.update(_drawn(model.posterior(), draws))
    restored, converged, iterations = model.values, False, _DRAWS
    while not converged and iterations < _MAX_ITERATIONS:
        posterior, iterations = model.posterior(), iterations + 1
        before, restored = restored, model.label_means @ posterior
        model.update(posterior)
        converged = np.abs(restored - before).max() < _TOLERANCE * np.ptp(model.means)
    block = restored.reshape(model.shape)[1:-1, 1:-1, 1:-1]
    return MixtureFit(model.means, block, iterations, bool(converged))


class _StochasticEm:
    """The state of a fit. Its arrays are flat, and have an empty border of one voxel."""

    def __init__(self, values: Floats, inside: Bools, middle: Bools | None, noise: float):
        self.shape = tuple(n + 2 for n in inside.shape)
        self.values, self.inside = self._padded(values * inside), self._padded(inside)
        self.middle = None if middle is None else self._padded(middle)
        self.powers = np.stack([self.inside, self.values, np.square(self.values)])
        means = [0, 1] if middle is None else [0, np.clip(values[middle].mean(), 0.1, 0.9), 1]
        self.means, self.variances = np.array(means, float), np.full(len(means), noise**2)
        self.shares = _label_shares(len(means))
        self.priors = np.ones((len(self.shares), self.values.size), np.float32)

    @property
    def label_means(self) -> Floats:
        return np.asarray(self.shares @ self.means, np.float32)

    def posterior(self) -> Floats:
        """Each label's probability at each voxel: its local prior times its Gaussian."""
        means = self.label_means[:, None]
        least, most = np.square(np.outer(_SD_BOUNDS, self._steps()))
        variances = (self.shares**2 @ self.variances).clip(least, most).astype(np.float32)[:, None]
        # Beyond the outermost means a value is no more likely to belong to an inner label.
        labels: Floats = np.square(self.values.clip(means.min(), means.max()) - means)
        labels *= -0.5 / variances
        labels -= np.log(variances) / 2
        np.exp(np.maximum(labels, -50, out=labels), out=labels)  # tiny numbers are slow
        labels *= self.priors
        labels *= self.inside / labels.sum(axis=0)
        return labels

    def update(self, labels: Floats) -> None:
        """Estimate the priors from `labels`, and the classes from the voxels labelled as hard."""
        sums, reach = labels.ravel(), 0
        for stride in (1, self.shape[2], self.shape[1] * self.shape[2]):  # over the 3x3x3 cube
            wider = sums[: -2 * stride] + sums[2 * stride :]
            wider += sums[stride:-stride]
            sums, reach = wider, reach + stride
        np.add(sums, _PRIOR_FLOOR, out=self.priors.ravel()[reach:-reach])

        hard = labels[: len(self.means)]
        if self.middle is not None:
            hard[1] *= self.middle
        count, total, squares = np.asarray([hard @ power for power in self.powers], np.float64)
        seen = count > 0.5
        means = np.divide(total, count, out=self.means.copy(), where=seen)
        if (means[1:] > means[:-1]).all():
            self.variances[seen] = squares[seen] / count[seen] - means[seen] ** 2
            self.means = means

    def _steps(self) -> Doubles:
        """The distance from each label's mean to that of the next level."""
        means = self.means.tolist()
        hard = [sorted(abs(mean - other) for other in means)[1] for mean in means]
        fuzzy = [high - low for low, high in combinations(means, 2) for _ in _FUZZY_LEVELS]
        return np.asarray(np.maximum(np.array(hard + fuzzy) * _FUZZY_LEVELS[0], _MIN_STEP))

    def _padded(self, block: Floats | Bools) -> Floats:
        padded = np.zeros(self.shape, np.float32)
        padded[1:-1, 1:-1, 1:-1] = block
        return padded.ravel()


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


def _drawn(posterior: Floats, draws: NDArray[np.uint16]) -> Floats:
    """Turns `posterior` into 1 for the label that each voxel draws, and 0 for the others."""
    left, undrawn = draws * np.float32(2**-16), np.ones(draws.size, dtype=bool)
    for row in posterior:
        left -= row
        row[:] = drawn = undrawn & (left < 0)
        undrawn ^= drawn
    return posterior
