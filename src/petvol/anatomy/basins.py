"""Follows uptake uphill, which divides a region along its valleys as a watershed does."""

from itertools import product

import numpy as np

from petvol.core import Bools, Doubles, Floats, Ints

_OFFSETS = np.array(sorted(product((-1, 0, 1), repeat=3), key=any))
"""A voxel itself, which therefore wins a tie, and then its 26 neighbours."""
_VOXELS_AT_ONCE = 4096


def uphill(values: Floats, inside: Bools, spacing_mm: Doubles) -> Ints:
    """For each voxel inside, the neighbour inside with the steepest rise, or itself at a peak.

    Voxels are numbered in the order of `values[inside]`.
    """
    padded = np.full(np.add(inside.shape, 2), -np.inf, dtype=np.float32)
    padded[1:-1, 1:-1, 1:-1][inside] = np.nan_to_num(values[inside], posinf=0, neginf=0)
    flat, voxels = padded.ravel(), np.flatnonzero(padded > -np.inf)
    strides = np.array(padded.strides) // padded.itemsize
    steps, lengths = _OFFSETS @ strides, np.linalg.norm(_OFFSETS * spacing_mm, axis=1)
    best = np.empty_like(voxels)
    for start in range(0, len(voxels), _VOXELS_AT_ONCE):
        own = voxels[start : start + _VOXELS_AT_ONCE]
        slopes = flat.take(own[:, None] + steps) - flat[own, None]
        slopes[:, 1:] /= lengths[1:].astype(slopes.dtype)
        best[start : start + len(own)] = own + steps[slopes.argmax(axis=1)]
    return np.searchsorted(voxels, best)


def follow(following: Ints) -> Ints:
    """Where each chain of steps ends, given the voxel that follows each voxel."""
    while not np.array_equal(further := following[following], following):
        following = further
    return following


def passes(basins: Ints, inside: Bools, values: Floats) -> tuple[Ints, Ints, Floats]:
    """Each pair of basins that share a face, in both orders, and the highest pass between them.

    `basins` and `values` are those of the voxels inside. The lowest pass comes first.
    """
    numbers = np.full(inside.shape, -1, dtype=np.int32)
    numbers[inside] = np.arange(len(basins))
    faces = []
    for axis in range(3):
        along = np.moveaxis(numbers, axis, 0)
        both = np.minimum(along[1:], along[:-1]) >= 0
        pairs = np.stack([along[1:][both], along[:-1][both]])
        faces.append(pairs[:, basins[pairs[0]] != basins[pairs[1]]])
    voxels = np.hstack([*faces, *(pairs[::-1] for pairs in faces)])
    voxels = voxels[:, np.argsort(-values[voxels].min(axis=0), kind="stable")]
    _, highest = np.unique(basins[voxels[0]] * len(basins) + basins[voxels[1]], return_index=True)
    voxels = voxels[:, np.sort(highest)[::-1]]
    return basins[voxels[0]], basins[voxels[1]], values[voxels].min(axis=0)
