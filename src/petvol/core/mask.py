"""Sets of voxels on a grid."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core.arrays import Bools, Doubles
from petvol.core.errors import PetvolError
from petvol.core.grid import Grid, Window, enclose, overlap, relative

_NOWHERE: Window = (slice(0, 0),) * 3


@dataclass(frozen=True, eq=False)
class Mask:
    """A set of voxels. Only its bounding box is stored: `block`, which covers `window`.

    Build one with `from_array`. Masks on one grid combine with `|`, `&` and `-`.
    """

    grid: Grid
    window: Window
    block: Bools = field(repr=False)

    @classmethod
    def from_array(cls, array: ArrayLike, grid: Grid, window: Window | None = None) -> Self:
        """The non-zero voxels of `array`, which covers `window`, or else the whole grid."""
        inside = np.asarray(array, dtype=bool)
        window = window or grid.whole
        if inside.shape != (shape := tuple(s.stop - s.start for s in window)):
            raise PetvolError(
                f"A mask of shape {inside.shape} does not fit a grid of shape {shape}. "
                "Order the axes (slice, row, column)."
            )
        plane = np.asarray(inside.any(axis=0))
        if not plane.any():
            return cls.empty(grid)
        used = map(np.flatnonzero, (inside.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0)))
        tight = tuple(slice(int(i[0]), int(i[-1]) + 1) for i in used)
        block = inside[tight].copy()
        block.flags.writeable = False
        placed = tuple(
            slice(w.start + t.start, w.start + t.stop) for w, t in zip(window, tight, strict=True)
        )
        return cls(grid, placed, block)

    @classmethod
    def empty(cls, grid: Grid) -> Self:
        return cls(grid, _NOWHERE, np.zeros((0, 0, 0), dtype=bool))

    @classmethod
    def union(cls, masks: Iterable["Mask"], grid: Grid) -> Self:
        """Of any number of masks on `grid`, in one pass."""
        if not (parts := [mask for mask in masks if mask]):
            return cls.empty(grid)
        window = enclose(*(part.window for part in parts))
        inside = parts[0].over(window)
        for part in parts[1:]:
            inside[relative(part.window, window)] |= part.block
        return cls.from_array(inside, grid, window)

    @property
    def array(self) -> Bools:
        """The mask over the whole grid, built on demand."""
        return self.over(self.grid.whole)

    @cached_property
    def voxels(self) -> int:
        return int(np.count_nonzero(self.block))

    @property
    def volume_ml(self) -> float:
        return self.voxels * self.grid.voxel_ml

    @property
    def points(self) -> Doubles:
        """The voxels' centres in LPS mm (n x 3)."""
        return self.grid.to_patient(np.argwhere(self.block) + [s.start for s in self.window])

    def over(self, window: Window) -> Bools:
        """The mask as a new array that covers `window`."""
        array = np.zeros([s.stop - s.start for s in window], dtype=bool)
        shared = overlap(window, self.window)
        array[relative(shared, window)] = self.block[relative(shared, self.window)]
        return array

    def __bool__(self) -> bool:
        return self.block.size > 0

    def __contains__(self, voxel: tuple[int, ...]) -> bool:
        return bool(self.over(tuple(slice(i, i + 1) for i in voxel)).any())

    def __or__(self, other: "Mask") -> "Mask":
        self.grid.require_same(other.grid)
        return Mask.union((self, other), self.grid)

    def __and__(self, other: "Mask") -> "Mask":
        return self._combine(other, np.logical_and, overlap(self.window, other.window))

    def __sub__(self, other: "Mask") -> "Mask":
        return self._combine(other, np.greater, self.window)

    def _combine(
        self, other: "Mask", rule: Callable[[Bools, Bools], Bools], window: Window
    ) -> "Mask":
        self.grid.require_same(other.grid)
        return Mask.from_array(rule(self.over(window), other.over(window)), self.grid, window)
