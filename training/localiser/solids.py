"""Shapes that only the training scenes need."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Floats
from petvol.core.grid import as_point
from petvol.simulation.phantoms.shapes import Moved, Shape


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
        return (self.radii[:, None].astype(np.float32) - np.sqrt(np.abs(squares))).max(axis=0)


@dataclass(frozen=True, eq=False)
class Cuboid:
    bounds: Doubles

    def depth(self, points: Floats) -> Floats:
        low, high = self.bounds[..., None].astype(np.float32)
        return np.minimum(points - low, high - points).min(axis=0)


def shifted(shape: Shape, by_mm: np.ndarray) -> Shape:
    return Moved(shape, np.eye(3), as_point(by_mm))


def depth_at(shape: Shape, points: np.ndarray) -> np.ndarray:
    """How far inside `shape` one point lies, or each of several (n x 3)."""
    depths = shape.depth(np.atleast_2d(points).T.astype(np.float32))
    return depths.reshape(np.shape(points)[:-1])
