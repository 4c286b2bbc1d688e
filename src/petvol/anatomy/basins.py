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
