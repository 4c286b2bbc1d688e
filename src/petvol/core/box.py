"""A region given by two corners."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from petvol.core.errors import PetvolError
from petvol.core.grid import Grid, Point
from petvol.core.mask import Mask

_ROUNDING_MM = 1e-4


@dataclass(frozen=True)
class Box:
    """A box along the patient's axes, which can confine a method.

    Parameters
    ----------
    corner, opposite
        Two opposite corners, in either order, each as x, y, z in LPS mm.

    Raises
    ------
    PetvolError
        If a corner is not three finite numbers.

    Examples
    --------
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 20), spacing_mm=(4, 2, 2))
    >>> petvol.Box((0, 0, 0), (8, 8, 4)).on(grid).voxels
    50
    """

    corner: Point
    opposite: Point

    def __post_init__(self) -> None:
        numbers = [*self.corner, *self.opposite]
        if len(self.corner) != 3 or len(numbers) != 6 or not np.isfinite(numbers).all():
            raise PetvolError(f"{self} is not a box. Give two corners, each as x, y, z in mm.")

    def on(self, grid: Grid) -> Mask:
        """The voxels of `grid` whose centres lie in the box; it is empty if none does."""
        low = np.minimum(self.corner, self.opposite) - _ROUNDING_MM
        high = np.maximum(self.corner, self.opposite) + _ROUNDING_MM
        corners = grid.to_index(list(product(*zip(low, high, strict=True))))
        window = grid.clip(np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0)) + 1)
        index = np.ogrid[window]
        inside = np.ones([s.stop - s.start for s in window], dtype=bool)
        for row, start, stop in zip(grid.affine[:3], low, high, strict=True):
            position = row[3] + sum(step * i for step, i in zip(row, index, strict=False) if step)
            inside &= (start <= position) & (position <= stop)
        return Mask.from_array(inside, grid, window)
