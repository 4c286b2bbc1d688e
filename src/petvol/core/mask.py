"""Sets of voxels on a grid."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core.arrays import Bools, Doubles
from petvol.core.errors import PetvolError
from petvol.core.grid import Grid, Window, enclose, overlap, relative
from petvol.core.volume import Volume

_NOWHERE: Window = (slice(0, 0),) * 3


@dataclass(frozen=True, eq=False)
class Mask(Volume):
    """A set of voxels. Build one with `from_array`.

    Masks on one grid combine with `|`, `&` and `-`, and an empty one is false. `np.asarray` gives
    the boolean array of the whole grid, and a notebook shows the shape in three planes.

    Attributes
    ----------
    grid
        The grid of the image that the mask belongs to.
    window, block
        All that is stored: the bounding box, as three slices, and the boolean array inside it.

    Examples
    --------
    >>> import numpy as np
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 30), spacing_mm=(4, 2.5, 2.5))
    >>> array = np.zeros(grid.shape, bool)
    >>> array[2:4, 5:10, 5:9] = True
    >>> mask = petvol.Mask.from_array(array, grid)
    >>> mask.voxels, round(mask.volume_ml, 3), np.asarray(mask).shape
    (40, 1.0, (10, 20, 30))
    >>> (2, 5, 5) in mask, bool(mask - mask)
    (True, False)
    """

    grid: Grid
    window: Window
    block: Bools = field(repr=False)

    @classmethod
    def from_array(cls, array: ArrayLike, grid: Grid, window: Window | None = None) -> Self:
        """The non-zero voxels of an array, whatever their labels.

        Parameters
        ----------
        array
            Indexed (slice, row, column).
        grid
            Where its voxels lie.
        window
            The block of the grid that the array covers; by default all of it.

        Raises
        ------
        PetvolError
            If the array has another shape.
        """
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
        """A mask on `grid` with no voxels."""
        return cls(grid, _NOWHERE, np.zeros((0, 0, 0), dtype=bool))

    @classmethod
    def union(cls, masks: Iterable["Mask"], grid: Grid) -> Self:
        """The union of any number of masks on `grid`."""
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
        """The number of voxels in the mask."""
        return int(np.count_nonzero(self.block))

    @property
    def volume_ml(self) -> float:
        """The number of voxels times the volume of one."""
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

    def _voxels(self) -> Bools:
        return self.array

    def __bool__(self) -> bool:
        return self.block.size > 0

    def __contains__(self, voxel: tuple[int, ...]) -> bool:
        return bool(self.over(tuple(slice(i, i + 1) for i in voxel)).any())

    def __or__(self, other: "Mask") -> "Mask":
        self.grid.require_same(other.grid)
        return Mask.union((self, other), self.grid)

    def __and__(self, other: "Mask") -> "Mask":
        self.grid.require_same(other.grid)
        window = overlap(self.window, other.window)
        return Mask.from_array(self.over(window) & other.over(window), self.grid, window)

    def __sub__(self, other: "Mask") -> "Mask":
        self.grid.require_same(other.grid)
        return Mask.from_array(self.block & ~other.over(self.window), self.grid, self.window)
