"""Reorder an image's axes for display, however they are stored."""

from functools import cached_property
from itertools import permutations
from typing import Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from petvol.core import Grid, Mask

Plane = Literal["axial", "coronal", "sagittal"]
PLANES: tuple[Plane, ...] = ("axial", "coronal", "sagittal")
"""Each plane is perpendicular to the upright axis of the same index."""

LETTERS: dict[Plane, str] = {"axial": "RLAP", "coronal": "RLSI", "sagittal": "APSI"}
"""The patient's direction at a plane's left, right, top and bottom."""

_DIRECTIONS = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]])
_Value = TypeVar("_Value", bound=np.generic)


class Upright:
    """Indices that run head to feet, front to back, and right to left.

    Axes are only swapped and reversed, so nothing is copied or resampled. An oblique image is
    shown along its own axes that are nearest to the patient's.
    """

    def __init__(self, stored: Grid) -> None:
        cosines = _DIRECTIONS @ (stored.affine[:3, :3] / stored.spacing_mm)
        self.stored = stored
        order = max(permutations(range(3)), key=lambda o: np.abs(cosines[range(3), o]).sum())
        self._reversed = tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)
        self.stored_axes = order

    @cached_property
    def grid(self) -> Grid:
        shape = tuple(self.stored.shape[axis] for axis in self.stored_axes)
        affine = self.stored.affine[:, [*self.stored_axes, 3]]
        for axis in self._reversed:
            affine[:, 3] += affine[:, axis] * (shape[axis] - 1)
            affine[:, axis] *= -1
        return Grid(shape, affine)

    def array(self, stored: NDArray[_Value]) -> NDArray[_Value]:
        return np.flip(stored.transpose(self.stored_axes), self._reversed)

    def mask(self, stored: Mask) -> Mask:
        window = [stored.window[axis] for axis in self.stored_axes]
        for axis in self._reversed:
            size, span = self.grid.shape[axis], window[axis]
            window[axis] = slice(size - span.stop, size - span.start)
        return Mask(self.grid, tuple(window), self.array(stored.block))
