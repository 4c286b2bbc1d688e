"""Solids and random fields that are defined at every point, and so render at any voxel size."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Doubles, Floats
from petvol.core.separable import transform

Coordinates = Sequence[Floats]
"""z, y and x in mm, as three arrays that broadcast together."""

_LATTICE = 24


@dataclass(frozen=True, eq=False)
class Blob:
    """An ellipsoid whose surface may be made lumpy by plane waves.

    The columns of `axes` are the directions of `radii`. Each row of `waves` holds a wave vector in
    radians per radius, a phase, and an amplitude as a share of the radius.
    """

    centre: Doubles
    radii: Doubles
    axes: Doubles = field(default_factory=lambda: np.eye(3))
    waves: Doubles = field(default_factory=lambda: np.zeros((0, 5)))

    @cached_property
    def bounds(self) -> Doubles:
        """The lowest and highest corner of a box that holds it."""
        reach = np.linalg.norm(self.axes * self.radii, axis=1) * (1 + 0.7 * self.waves[:, 4].sum())
        return np.array([self.centre - reach, self.centre + reach])

    def depth(self, at: Coordinates) -> Floats:
        """Roughly how many millimetres each point lies inside the surface; negative outside."""
        z, y, x = (a - c for a, c in zip(at, self.centre.tolist(), strict=True))
        u, v, w = (a * z + b * y + c * x for a, b, c in (self.axes / self.radii).T.tolist())
        relative = np.sqrt(u * u + v * v + w * w + 1e-8)
        inside = 1 - relative
        for a, b, c, phase, amplitude in self.waves.tolist():
            inside += amplitude * np.cos(a * u + b * v + c * w + phase)
        radius = np.sqrt(z * z + y * y + x * x + 1e-8 * float(self.radii.min()) ** 2) / relative
        return np.asarray(inside * radius)


@dataclass(frozen=True, eq=False)
class Capsule:
    """A tapering rod with round ends."""

    start: Doubles
    end: Doubles
    start_radius: float
    end_radius: float

    @cached_property
    def bounds(self) -> Doubles:
        """The lowest and highest corner of a box that holds it."""
        reach = max(self.start_radius, self.end_radius)
        return np.array(
            [np.minimum(self.start, self.end) - reach, np.maximum(self.start, self.end) + reach]
        )

    def depth(self, at: Coordinates) -> Floats:
        """How many millimetres each point lies inside the surface; negative outside."""
        z, y, x = (a - c for a, c in zip(at, self.start.tolist(), strict=True))
        a, b, c = (self.end - self.start).tolist()
        along = np.clip((a * z + b * y + c * x) / (a * a + b * b + c * c + 1e-6), 0, 1)
        distance = np.sqrt((z - a * along) ** 2 + (y - b * along) ** 2 + (x - c * along) ** 2)
        taper = float(self.end_radius - self.start_radius)
        return np.asarray(float(self.start_radius) + taper * along - distance)


Solid = Blob | Capsule


def ellipsoid(centre: ArrayLike, radii: ArrayLike, axes: Doubles | None = None) -> Blob:
    """A smooth blob; one radius makes a ball."""
    return Blob(
        np.asarray(centre, float), np.full(3, radii, float), np.eye(3) if axes is None else axes
    )


def lumpy(
    rng: np.random.Generator,
    centre: ArrayLike,
    radii: ArrayLike,
    roughness: float,
    axes: Doubles | None = None,
) -> Blob:
    """A blob whose radius varies by about `roughness`. It is turned at random without `axes`."""
    count = 5
    vectors = rng.normal(size=(count, 3)) * rng.uniform(0.8, 2.6, (count, 1))
    amplitudes = rng.uniform(0.3, 1, count) * roughness
    waves = np.column_stack([vectors, rng.uniform(0, 2 * np.pi, count), amplitudes])
    axes = axes_along(direction(rng)) if axes is None else axes
    return Blob(np.asarray(centre, float), np.full(3, radii, float), axes, waves)


def tube(path: ArrayLike, radii: ArrayLike) -> list[Solid]:
    """Capsules that join the points of a path; `radii` is one radius, or one for each point."""
    points = np.asarray(path, float)
    joints = zip(points, np.full(len(points), radii, float).tolist(), strict=True)
    return [Capsule(a, b, r, s) for (a, r), (b, s) in pairwise(joints)]


def along(path: Doubles, share: ArrayLike) -> Doubles:
    """The points at these shares of the way through a path's points."""
    knots = np.linspace(0, 1, len(path))
    return np.stack([np.interp(np.asarray(share, float), knots, axis) for axis in path.T], -1)


def unit(vector: ArrayLike) -> Doubles:
    """The vector scaled to length 1."""
    return np.asarray(np.asarray(vector, float) / np.linalg.norm(np.asarray(vector, float)))


def direction(rng: np.random.Generator) -> Doubles:
    """A random unit vector."""
    return unit(rng.normal(size=3))


def axes_along(first: ArrayLike) -> Doubles:
    """Three orthogonal axes as columns, the first of them along this vector."""
    axes = np.linalg.qr(np.column_stack([unit(first), np.eye(3)[:, 1:]]))[0]
    return np.asarray(axes * np.sign(axes[:, 0] @ unit(first)))


def rotation(degrees: ArrayLike) -> Doubles:
    """The rotation by these angles about z, y and x in turn."""
    matrix = np.eye(3)
    for axis, angle in enumerate(np.radians(np.asarray(degrees, float))):
        i, j = (axis + 1) % 3, (axis + 2) % 3
        turn = np.eye(3)
        turn[[i, j], [i, j]] = np.cos(angle)
        turn[[i, j], [j, i]] = -np.sin(angle), np.sin(angle)
        matrix = turn @ matrix
    return matrix


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """A number between two others, with every ratio as likely as any other."""
    return float(low * (high / low) ** rng.random())


@dataclass(frozen=True, eq=False)
class RandomField:
    """Smooth noise with a standard deviation of 1, whose features are about `scale_mm` across."""

    knots: Floats
    scale_mm: float

    @classmethod
    def draw(cls, rng: np.random.Generator, scale_mm: float) -> "RandomField":
        return cls(rng.standard_normal((_LATTICE,) * 3, dtype=np.float32), scale_mm)

    def on(self, axes_mm: Sequence[Floats]) -> Floats:
        """Its values on the lattice of these z, y and x."""
        matrices = []
        for positions in axes_mm:
            offset = positions.reshape(-1, 1) / self.scale_mm - np.arange(_LATTICE)
            distance = np.abs((offset + _LATTICE / 2) % _LATTICE - _LATTICE / 2)
            weights = np.exp(-1.3 * distance**2) * (distance < 3)
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            matrices.append(weights.astype(np.float32))
        return transform(self.knots, matrices)
