"""Solids in patient space, and the share of each voxel that they fill."""

from dataclasses import dataclass
from itertools import product
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Doubles, Floats, Grid, Point, Window


class Shape(Protocol):
    @property
    def bounds(self) -> Doubles:
        """The low and the high corner of a box round it (2 x 3, LPS mm)."""

    def depth(self, points: Floats) -> Floats:
        """About how many mm inside the surface each point (3 x n) lies; negative outside."""


@dataclass(frozen=True)
class Sphere:
    centre: Point
    diameter_mm: float

    @property
    def bounds(self) -> Doubles:
        return np.asarray(np.add(self.centre, [[-self.diameter_mm / 2], [self.diameter_mm / 2]]))

    def depth(self, points: Floats) -> Floats:
        return np.float32(self.diameter_mm / 2) - _length(points - _column(self.centre))


@dataclass(frozen=True)
class Cylinder:
    """An elliptic cylinder along z."""

    centre: Point
    half_mm: Point

    @property
    def bounds(self) -> Doubles:
        return np.array([np.subtract(self.centre, self.half_mm), np.add(self.centre, self.half_mm)])

    def depth(self, points: Floats) -> Floats:
        offset, half = points - _column(self.centre), _column(self.half_mm)
        radial = (1 - _length(offset[:2] / half[:2])) * half[:2].mean()
        return np.asarray(np.minimum(radial, half[2] - np.abs(offset[2])))


@dataclass(frozen=True, eq=False)
class Waves:
    """A smooth random field of unit variance: a sum of plane waves."""

    vectors: Floats
    phases: Floats

    @classmethod
    def random(cls, rng: np.random.Generator, wavelength: float, count: int = 10) -> Self:
        vectors = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (count, 3))
        return cls(vectors.astype(np.float32), _column(rng.uniform(0, 2 * np.pi, count)))

    def __call__(self, points: Floats) -> Floats:
        total = np.cos(self.vectors @ points + self.phases).sum(axis=0)
        return np.asarray(total * np.float32(np.sqrt(2 / len(self.phases))))


@dataclass(frozen=True, eq=False)
class Blob:
    """An ellipsoid whose radius varies with direction, by about `roughness` of itself."""

    centre: Point
    axes: Doubles
    """The three semi-axes, as columns."""
    roughness: float
    bumps: Waves

    @property
    def bounds(self) -> Doubles:
        reach = np.linalg.norm(self.axes, axis=1) * np.exp(2 * self.roughness)
        return np.array([self.centre - reach, self.centre + reach])

    def depth(self, points: Floats) -> Floats:
        offset = points - _column(self.centre)
        offset[0] += 1e-4  # the very centre has no direction
        unit: Floats = np.linalg.inv(self.axes).astype(np.float32) @ offset
        reach = _length(unit)
        unit /= reach
        surface = np.exp(2 * np.float32(self.roughness) * np.tanh(self.bumps(unit) / 2))
        return np.asarray((surface / reach - 1) * _length(offset))


@dataclass(frozen=True)
class Union:
    shapes: tuple[Shape, ...]

    @property
    def bounds(self) -> Doubles:
        corners = np.concatenate([shape.bounds for shape in self.shapes])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def depth(self, points: Floats) -> Floats:
        return np.asarray(np.max([shape.depth(points) for shape in self.shapes], axis=0))


@dataclass(frozen=True)
class Grown:
    """A shape with its surface moved outward, or inward if `margin_mm` is negative."""

    shape: Shape
    margin_mm: float

    @property
    def bounds(self) -> Doubles:
        return np.asarray(self.shape.bounds + np.outer([-1, 1], max(self.margin_mm, 0)))

    def depth(self, points: Floats) -> Floats:
        return self.shape.depth(points) + np.float32(self.margin_mm)


@dataclass(frozen=True, eq=False)
class Moved:
    """A shape turned about the origin by a rotation matrix, then shifted."""

    shape: Shape
    rotation: Doubles
    shift_mm: Point

    @property
    def bounds(self) -> Doubles:
        corners = _corners(self.shape) @ self.rotation.T + self.shift_mm
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    def depth(self, points: Floats) -> Floats:
        back = self.rotation.T.astype(np.float32)
        return self.shape.depth(back @ (points - _column(self.shift_mm)))


def occupancy(shape: Shape, grid: Grid, samples: int = 5) -> tuple[Window, Floats]:
    """The share of each voxel inside `shape`, over a window that holds all of it.

    Voxels at the surface are sampled at `samples` points along each axis.
    """
    corners = grid.to_index(_corners(shape))
    window = grid.clip(np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0)) + 1)
    points = centres(grid.crop(window))
    depth = shape.depth(points)
    voxel_mm = np.float32(grid.spacing_mm.mean())
    share = np.clip(0.5 + depth / voxel_mm, 0, 1)
    if samples > 1:
        surface = np.abs(depth) < 0.75 * np.linalg.norm(grid.spacing_mm)
        edge = points[:, surface]
        steps = (np.arange(samples) + 0.5) / samples - 0.5
        offsets = np.array(list(product(steps, repeat=3))) @ grid.affine[:3, :3].T
        ramps = (0.5 + shape.depth(edge + _column(at)) * samples / voxel_mm for at in offsets)
        share[surface] = sum(np.clip(ramp, 0, 1) for ramp in ramps) / len(offsets)
    return window, share.reshape([s.stop - s.start for s in window])


def centres(grid: Grid) -> Floats:
    """Every voxel's centre (3 x n), in the array's order."""
    affine = grid.affine.astype(np.float32)
    return affine[:3, :3] @ np.indices(grid.shape, np.float32).reshape(3, -1) + affine[:3, 3:]


def _corners(shape: Shape) -> Doubles:
    return np.array(list(product(*shape.bounds.T)))


def _column(values: ArrayLike) -> Floats:
    return np.asarray(values, np.float32)[:, None]


def _length(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("in,in->n", vectors, vectors)))
