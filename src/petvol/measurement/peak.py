"""Means of a 1 mL sphere. Voxels that hold no finite number count as outside the image."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from petvol.core import Doubles, Image, Mask

RADIUS_MM = (3000 / (4 * np.pi)) ** (1 / 3)
_SAMPLE_MM = 0.35
_AXES = (0, 1, 2)

Steps = tuple[tuple[float, ...], ...]
"""The matrix from an index to millimetres: the first three rows and columns of an affine."""


def sphere_means(image: Image, mask: Mask) -> Doubles:
    """The mean of a sphere of exactly 1 mL centred on each voxel of `mask`.

    Each voxel counts by the share of it that lies in the sphere, whether or not it is in the mask.
    """
    return _means(image, mask, _partial_voxels)


def ibsi_sphere_means(image: Image, mask: Mask) -> Doubles:
    """`sphere_means` by IBSI's rule: whole voxels count, by their centres."""
    return _means(image, mask, _whole_voxels)


def _means(image: Image, mask: Mask, sphere: Callable[[Steps], Doubles]) -> Doubles:
    weights = sphere(tuple(map(tuple, image.grid.affine[:3, :3].tolist())))
    reach = np.array(weights.shape) // 2
    start = [s.start for s in mask.window] - reach
    stop = [s.stop for s in mask.window] + reach
    window = image.grid.clip(start, stop)
    missing = [(s.start - a, b - s.stop) for s, a, b in zip(window, start, stop, strict=True)]
    values = np.pad(image.array[window].astype(np.float64), missing, constant_values=np.nan)
    known = np.isfinite(values)

    size = [n + -n % 8 for n in values.shape]  # a prime length would be slow
    spectrum = np.fft.rfftn(weights, size, _AXES)
    centres = tuple(map(slice, 2 * reach, values.shape))

    def sums(addends: Doubles) -> Doubles:
        convolved = np.fft.irfftn(np.fft.rfftn(addends, size, _AXES) * spectrum, size, _AXES)
        return np.asarray(convolved[centres][mask.block])

    covered = weights.sum() if known.all() else np.maximum(sums(known * 1.0), 1e-9)
    means: Doubles = sums(np.where(known, values, 0)) / covered
    return means.astype(np.float32).astype(np.float64)  # as precise as the image, and no more


@lru_cache(maxsize=16)
def _whole_voxels(steps: Steps) -> Doubles:
    offsets = [np.arange(-n, n + 1.0) for n in _radius_in_voxels(steps).astype(int)]
    return np.where(_distances_mm(steps, offsets) <= RADIUS_MM, 1.0, 0.0)


@lru_cache(maxsize=16)
def _partial_voxels(steps: Steps) -> Doubles:
    """Each voxel's share of the sphere, integrated over samples with soft edges."""
    offsets, to_voxels = [], []
    for radius in _radius_in_voxels(steps):
        reach = int(radius + 0.5)
        bound = radius * (1 + _SAMPLE_MM / RADIUS_MM)
        edges = np.arange(-reach - 0.5, reach + 1).clip(-bound, bound)
        count = int(np.ceil(min(1, 2 * bound) * RADIUS_MM / radius / _SAMPLE_MM - 1e-6))
        widths = np.diff(edges) / count
        offsets.append((edges[:-1, None] + widths[:, None] * (np.arange(count) + 0.5)).ravel())
        to_voxels.append(np.diag(widths).repeat(count, axis=1))
    inside = ((RADIUS_MM - _distances_mm(steps, offsets)) / _SAMPLE_MM + 0.5).clip(0, 1)
    return np.asarray(np.einsum("ia,jb,kc,abc->ijk", *to_voxels, inside, optimize=True))


def _radius_in_voxels(steps: Steps) -> Doubles:
    """The sphere's radius along each axis of the array."""
    return np.asarray(RADIUS_MM * np.linalg.norm(np.linalg.inv(steps), axis=1))


def _distances_mm(steps: Steps, offsets: list[Doubles]) -> Doubles:
    """The distance from the centre to each point of a lattice, given as offsets along each axis."""
    i, j, k = np.ix_(*offsets)
    return np.asarray(np.sqrt(sum((a * i + b * j + c * k) ** 2 for a, b, c in steps)))
