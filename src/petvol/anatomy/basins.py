"""Follows uptake uphill, which divides a region along its valleys as a watershed does."""

from itertools import product

import numpy as np

from petvol.core import Bools, Doubles, Floats, Ints


def uphill(values: Floats, inside: Bools, spacing_mm: Doubles) -> Ints:
    """For each voxel inside, the neighbour inside with the steepest rise, or itself at a peak.

    Voxels are numbered in the order of `values[inside]`.
    """
    padded = np.pad(np.where(inside, values, -np.inf), 1, constant_values=-np.inf)
    flat, voxels = padded.ravel(), np.flatnonzero(np.pad(inside, 1))
    strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1])
    own, best, steepest = flat[voxels], voxels.copy(), np.zeros(len(voxels), np.float32)
    for offset in np.array([o for o in product((-1, 0, 1), repeat=3) if any(o)]):
        neighbours = voxels + offset @ strides
        slope = (flat[neighbours] - own) / float(np.linalg.norm(offset * spacing_mm))
        np.copyto(best, neighbours, where=slope > steepest)
        np.maximum(steepest, slope, out=steepest)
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
