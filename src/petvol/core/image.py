"""Intensities on a grid."""

from dataclasses import dataclass, field

import numpy as np

from petvol.core.arrays import Floats
from petvol.core.errors import PetvolError
from petvol.core.grid import Grid
from petvol.core.source import Source
from petvol.core.units import Unit
from petvol.core.volume import Volume


@dataclass(frozen=True, eq=False)
class Image(Volume):
    """A scan. `np.asarray` gives its array, and a notebook shows its projections.

    Parameters
    ----------
    array
        The values, indexed (slice, row, column). They are kept as float32, and read-only.
    grid
        Where they lie in the patient.
    unit
        What they mean. Fixed SUV thresholds need SUVbw.
    source
        How SUV was derived or why it could not be, and what was assumed. `petvol.read` fills it.

    Raises
    ------
    PetvolError
        If the array does not have the grid's shape.

    Examples
    --------
    >>> import numpy as np
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 30), spacing_mm=(4, 2, 2))
    >>> image = petvol.Image(np.ones((10, 20, 30)), grid, petvol.Unit.SUV_BW)
    >>> np.asarray(image).shape, image.array.dtype.name
    ((10, 20, 30), 'float32')
    """

    array: Floats = field(repr=False)
    grid: Grid
    unit: Unit = Unit.UNKNOWN
    source: Source = field(default_factory=Source, repr=False)

    def __post_init__(self) -> None:
        array = np.asarray(self.array, dtype=np.float32).view()
        if array.shape != self.grid.shape:
            raise PetvolError(
                f"An array of shape {array.shape} does not fit a grid of shape {self.grid.shape}. "
                "Order the axes (slice, row, column)."
            )
        array.flags.writeable = False
        object.__setattr__(self, "array", array)
        object.__setattr__(self, "unit", Unit(self.unit))

    def _voxels(self) -> Floats:
        return self.array
