"""Filtering and resampling as a matrix for each axis: several times faster than convolving."""

from collections.abc import Sequence

import numpy as np

from petvol.core.arrays import Floats

FWHM_PER_SIGMA = 2.3548


def transform(volume: Floats, matrices: Sequence[Floats]) -> Floats:
    """Applies a matrix along each axis."""
    slices, rows, columns = matrices
    return np.asarray(np.tensordot(slices, rows @ (volume @ columns.T), 1))


def gaussian(count: int, spacing_mm: float, fwhm_mm: float, reach_sigmas: float = 5) -> Floats:
    """The matrix that smooths a row of samples. Each of its rows sums to 1, at the ends too."""
    sigma = np.float32(max(fwhm_mm, 1e-3) / FWHM_PER_SIGMA / spacing_mm)
    index = np.arange(count, dtype=np.float32)
    weights = np.exp(-0.5 * (index / sigma) ** 2) * (index < reach_sigmas * sigma + 0.999)
    weights[weights < 1e-6] = 0  # tiny numbers are slow to multiply
    matrix = weights[np.abs(index[:, None] - index).astype(np.intp)]
    return np.asarray(matrix / matrix.sum(axis=1, keepdims=True))
