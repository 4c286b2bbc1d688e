"""Winograd's minimal filtering along one axis (Lavin and Gray 2016), as three matrices."""

import numpy as np

from petvol.core import Floats

_TILE = 4
_POINTS = (0, 1, -1, 2, -0.5)  # and infinity


def winograd(length: int, kernel: int, stride: int, margin: int) -> tuple[Floats, Floats, Floats]:
    """The transforms of the input and of the filter, and that from their products to the output.

    A tile of outputs needs one multiplication for each interpolation point. With a stride, it
    needs the sum of `stride` such products.
    """
    taps, tiles = kernel // stride, length // stride // _TILE
    count = _TILE + taps - 1

    def values(terms: int) -> np.ndarray:
        """The matrix that takes a polynomial's coefficients to its values at the points."""
        powers = np.vander(_POINTS[: count - 1], terms, increasing=True)
        return np.vstack([powers, np.eye(terms)[-1]])

    tile = np.kron(np.linalg.inv(values(count)).T, np.eye(stride))
    starts = [number * _TILE * stride - margin for number in range(tiles)]
    matrices = (
        np.vstack([tile @ np.eye(len(tile), length, start) for start in starts]).round(12),
        np.kron(values(taps), np.eye(stride)),
        np.kron(np.eye(tiles), values(_TILE).T),
    )
    into, filters, back = (matrix.astype(np.float32) for matrix in matrices)
    return into, filters, back
