"""Shapes and parts that only the training scenes need."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from petvol.core import Doubles, Floats, Grid
from petvol.core.grid import as_point
from petvol.methods.localiser.patch import resample
from petvol.simulation.phantoms.scene import Part
from petvol.simulation.phantoms.shapes import Moved, Shape

_SAMPLES = 30  # along each axis of a `Sampled` shape


@dataclass(frozen=True)
class EvenPart(Part):
    """A part whose uptake is the same throughout."""

    uptake: float


@dataclass(frozen=True)
class Intersection:
    """The part of `shape` that lies in `other`."""

    shape: Shape
    other: Shape

    @property
    def bounds(self) -> Doubles:
        return self.shape.bounds

    def depth(self, points: Floats) -> Floats:
        return np.minimum(self.shape.depth(points), self.other.depth(points))


class Difference(Intersection):
    """The part of `shape` that lies outside `other`."""

    def depth(self, points: Floats) -> Floats:
        return np.minimum(self.shape.depth(points), -self.other.depth(points))


@dataclass(frozen=True, eq=False)
class Tube:
    """Balls along a path (n x 3), so close together that they fuse."""

    path: Doubles
    radii: Doubles

    @property
    def bounds(self) -> Doubles:
        reach = self.radii[:, None]
        return np.array([(self.path - reach).min(axis=0), (self.path + reach).max(axis=0)])

    def depth(self, points: Floats) -> Floats:
        path = self.path.astype(np.float32)
        squares = (path**2).sum(axis=1)[:, None] - 2 * path @ points + (points**2).sum(axis=0)
        depths = self.radii[:, None].astype(np.float32) - np.sqrt(np.abs(squares))
        return np.asarray(depths.max(axis=0))


@dataclass(frozen=True, eq=False)
class Cuboid:
    bounds: Doubles

    def depth(self, points: Floats) -> Floats:
        low, high = self.bounds[..., None].astype(np.float32)
        return np.asarray(np.minimum(points - low, high - points).min(axis=0))


@dataclass(frozen=True, eq=False)
class Sampled:
    """A shape that is given by its depth on a fine lattice."""

    depths: Floats
    grid: Grid
    bounds: Doubles

    @classmethod
    def from_shares(cls, shares: Floats, grid: Grid) -> Self:
        """A smooth shape from the share of each voxel that it fills, with the same total volume.

        The grid must be axial.
        """
        shares, voxel_mm = np.pad(shares, 2), grid.spacing_mm
        lengths = (np.array(shares.shape) - 1) * voxel_mm
        step = np.full(3, np.cbrt(lengths.prod()) / _SAMPLES)
        nodes = [np.arange(0, length, step[0]) for length in lengths]
        fine = resample(shares, voxel_mm, nodes, step)
        count = int(np.clip(shares.sum() * voxel_mm.prod() / step.prod(), 1, fine.size - 1))
        level = np.partition(fine, -count, axis=None)[-count]
        inside, edt = fine >= level, ndimage.distance_transform_edt
        depths = np.where(inside, edt(inside) - 0.5, 0.5 - edt(~inside))
        # Near the surface, the gradient of the shares gives depths finer than the lattice's step.
        slope = np.linalg.norm(np.gradient(fine), axis=0) + 1e-6
        depths = np.where(abs(depths) < 1, ((fine - level) / slope).clip(-1, 1), depths)
        lattice = Grid.axial(fine.shape, step, grid.to_patient((-2, -2, -2)))
        points = lattice.to_patient(np.argwhere(inside))
        bounds = np.array([points.min(axis=0) - step, points.max(axis=0) + step])
        return cls((depths * step[0]).astype(np.float32), lattice, bounds)

    def depth(self, points: Floats) -> Floats:
        index = self.grid.to_index(points.T)
        near = index.clip(0, np.subtract(self.grid.shape, 1))
        beyond_mm = np.linalg.norm(index - near, axis=1) * self.grid.spacing_mm[0]
        depths = ndimage.map_coordinates(self.depths, near.T, order=1)
        return np.asarray(depths - beyond_mm, np.float32)


def shifted(shape: Shape, by_mm: np.ndarray) -> Shape:
    return Moved(shape, np.eye(3), as_point(by_mm))


def random_points(rng: np.random.Generator, shape: Shape, count: int) -> Doubles:
    """Points spread uniformly over the box round `shape` (count x 3)."""
    low, high = shape.bounds
    return rng.uniform(low, high, (count, 3))


def depth_at(shape: Shape, points: np.ndarray) -> np.ndarray:
    """How far inside `shape` one point lies, or each of several (n x 3)."""
    depths = shape.depth(np.atleast_2d(points).T.astype(np.float32))
    return depths.reshape(np.shape(points)[:-1])
