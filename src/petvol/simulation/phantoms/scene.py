"""A phantom: its parts, with their uptake and density, and the inserts to be outlined."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Floats, Grid, Point
from petvol.simulation.phantoms.shapes import Shape, centres, occupancy

Uptake = float | Callable[[Floats], Floats]
"""A concentration, or a function that gives it at points (3 x n)."""


@dataclass(frozen=True)
class Part:
    shape: Shape
    uptake: Uptake
    density: float = 1.0
    """Relative to water."""


@dataclass(frozen=True)
class Insert:
    """A sphere or tumour that methods are to find."""

    name: str
    shape: Shape
    diameter_mm: float | None = None


@dataclass(frozen=True)
class Phantom:
    """An object to be scanned. Where its parts overlap, the later one replaces the earlier."""

    parts: tuple[Part, ...]
    targets: tuple[Insert, ...]
    field_mm: Point
    """The size of the imaged block, (z, y, x), centred on the origin."""
    motion_mm: float = 0.0
    """The FWHM of breathing blur along z. Truth is the mean position."""

    def grid(self, spacing_mm: Point) -> Grid:
        """A grid with this spacing that covers the imaged block."""
        shape = np.ceil(np.divide(self.field_mm, spacing_mm) - 1e-6).astype(int)
        return centred_grid(tuple(shape), spacing_mm)

    def paint(self, grid: Grid, samples: int = 2) -> tuple[Floats, Floats]:
        """The mean uptake and density in each voxel."""
        uptake, density = np.zeros((2, *grid.shape), np.float32)
        for part in self.parts:
            window, share = occupancy(part.shape, grid, samples)
            if callable(part.uptake):
                level, filled = np.zeros_like(share), share > 0
                level[filled] = part.uptake(centres(grid.crop(window))[:, filled.ravel()])
            else:
                level = np.full_like(share, part.uptake)
            uptake[window] += share * (level - uptake[window])
            density[window] += share * (part.density - density[window])
        return uptake, density


def centred_grid(shape: tuple[int, ...], spacing_mm: Point | Doubles) -> Grid:
    origin = -(np.array(shape) - 1) / 2 * spacing_mm
    return Grid.axial(shape, spacing_mm, origin[::-1])
