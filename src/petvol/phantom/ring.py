"""Find the ring that a NEMA phantom's six spheres sit on, however the phantom lies."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, product
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from petvol.core import Doubles, Floats, Grid, Image
from petvol.phantom.sphere_fit import lengths
from petvol.simulation.phantoms.iec import RING_RADIUS_MM

_ANGLES = np.radians(np.arange(0, 360, 60))
_HEXAGON = RING_RADIUS_MM * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros(6)])
_TRIANGLES = [(0, *others) for others in product(range(1, 6), repeat=2) if len(set(others)) == 2]
"""The triples of seats that three spheres can occupy, up to a rotation of the ring."""

_COARSE_MM = 4.0
_SMOOTHING_MM = 4.0
_SHELL_MM = 26.0
"""A radius that is outside the largest sphere, but reaches neither a neighbour nor the lung."""
_BLOBS = 20
_SEAT_TOLERANCE_MM = 6.0


@dataclass(frozen=True)
class Ring:
    seats: Doubles
    """Where the six spheres belong, in order round the ring (6 x 3)."""
    axis: Doubles

    @classmethod
    def through(cls, seats: list[int], points: Doubles, weights: Doubles | None = None) -> Self:
        """The ring whose numbered `seats` lie closest to `points`."""
        middle = np.average(points, axis=0, weights=weights)
        model_middle = np.average(_HEXAGON[seats], axis=0, weights=weights)
        turn, *_ = Rotation.align_vectors(points - middle, _HEXAGON[seats] - model_middle, weights)
        return cls(turn.apply(_HEXAGON - model_middle) + middle, turn.apply([0, 0, 1]))

    @property
    def centre(self) -> Doubles:
        return np.asarray(self.seats.mean(axis=0))


def find_blobs(image: Image) -> tuple[Doubles, Doubles]:
    """The points that are most clearly hotter or colder than a shell around them, and by how much.

    A stem, the lung insert, the body's edge and an end slice all run on into the shell, so
    they score little or nothing.
    """
    coarse = _block_means(image)
    spacing = coarse.grid.spacing_mm
    smooth = ndimage.gaussian_filter(
        _despike(coarse.array), _SMOOTHING_MM / spacing, mode="nearest"
    )
    directions = np.array([d for d in product((-1, 0, 1), repeat=3) if any(d)], np.float64)
    steps = np.rint(directions / lengths(directions)[:, None] * _SHELL_MM / spacing).astype(int)
    reach = steps.max(axis=0)
    padded = np.pad(smooth, np.column_stack([reach, reach]), mode="edge")
    highest, lowest = np.full_like(smooth, -np.inf), np.full_like(smooth, np.inf)
    for start in steps + reach:
        shell = padded[tuple(slice(i, i + n) for i, n in zip(start, smooth.shape, strict=True))]
        np.maximum(highest, shell, out=highest)
        np.minimum(lowest, shell, out=lowest)
    score = np.maximum(smooth - highest, lowest - smooth)

    points: list[Doubles] = []
    scores = []
    while len(points) < _BLOBS and (top := score.max()) > 0:
        index = np.array(np.unravel_index(score.argmax(), score.shape))
        window = coarse.grid.clip(index - reach, index + reach + 1)
        summit = np.argwhere(score[window] >= 0.7 * top) + [s.start for s in window]
        points.append(coarse.grid.to_patient(summit.mean(axis=0)))
        scores.append(top)
        score[window] = 0
    return np.reshape(points, (-1, 3)), np.array(scores, np.float64)


def candidate_rings(points: Doubles, scores: Doubles) -> Iterator[Ring]:
    """The rings that pass through three or more blobs, best first."""
    triangles = _HEXAGON[_TRIANGLES]
    sides = lengths(triangles - np.roll(triangles, 1, axis=1))
    ranked = []
    for triple in combinations(range(len(points)), 3):
        corners = points[list(triple)]
        mismatch = np.abs(sides - lengths(corners - np.roll(corners, 1, axis=0))).max(axis=1)
        if mismatch.min() < 1.5 * _SEAT_TOLERANCE_MM:
            ring = Ring.through(list(_TRIANGLES[mismatch.argmin()]), corners)
            gaps = lengths(points[:, None] - ring.seats).min(axis=1)
            merit = np.sqrt(scores) @ np.exp(-((gaps / _SEAT_TOLERANCE_MM) ** 2) / 2)
            ranked.append((merit, ring))
    for _, ring in sorted(ranked, key=lambda pair: -pair[0]):
        yield ring


def _block_means(image: Image) -> Image:
    """Means over blocks of voxels, about 4 mm across."""
    factors = np.clip(np.rint(_COARSE_MM / image.grid.spacing_mm), 1, image.grid.shape).astype(int)
    array = image.array
    for axis, factor in enumerate(factors):
        planes = np.moveaxis(array, axis, 0)
        whole = len(planes) // factor * factor
        array = np.moveaxis(sum(planes[i:whole:factor] for i in range(factor)) / factor, 0, axis)
    affine = image.grid.affine * [*factors, 1]
    affine[:3, 3] = image.grid.to_patient((factors - 1) / 2)
    return Image(array, Grid(array.shape, affine))


def _despike(array: Floats) -> Floats:
    """The median of three voxels along each axis in turn: end slices are full of lone spikes."""
    for axis in range(3):  # `ndimage.median_filter` takes three times as long
        padded = np.pad(np.moveaxis(array, axis, 0), [(1, 1), (0, 0), (0, 0)], mode="edge")
        low, high = np.minimum(padded[:-2], padded[2:]), np.maximum(padded[:-2], padded[2:])
        array = np.moveaxis(np.clip(padded[1:-1], low, high), 0, axis)
    return array
