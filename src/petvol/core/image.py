"""Intensities on a grid."""

from dataclasses import dataclass, field

import numpy as np

from petvol.core.arrays import Floats
from petvol.core.errors import PetvolError
from petvol.core.grid import Grid
from petvol.core.source import Source
from petvol.core.units import Unit


@dataclass(frozen=True, eq=False)
class Image:
    """A scan. `array` is float32, read-only, and indexed (slice, row, column)."""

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
