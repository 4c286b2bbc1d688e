"""Lengths and positions of masks."""

from weakref import WeakKeyDictionary

import numpy as np

from petvol.core import Bools, Doubles, Ints, Mask, Point
from petvol.core.grid import as_point

_PAIRS_AT_ONCE = 2**18
_OFFSETS = np.argwhere(np.ones((5, 5, 5)))[:62] - 2  # to nearby voxels, one of each opposite pair
_FACES = np.vstack([np.eye(3), -np.eye(3)]) / 2
_centroids: WeakKeyDictionary[Mask, Point] = WeakKeyDictionary()
"""Each edit of one lesion among hundreds needs the centroids of all of them again."""


def centroid(mask: Mask) -> Point:
    """The mean position of the voxels of a mask that is not empty."""
    if mask not in _centroids:
        index = [
            mask.block.sum(axis=others) @ np.arange(span.start, span.stop) / mask.voxels
            for span, others in zip(mask.window, ((1, 2), (0, 2), (0, 1)), strict=True)
        ]
        _centroids[mask] = as_point(mask.grid.to_patient(index))
    return _centroids[mask]


def longest_diameter_mm(mask: Mask) -> float:
    """IBSI's maximum 3D diameter: its mesh has a vertex in the middle of each outer voxel face."""
    vertices = _corners(mask.block)[:, None] + _FACES
    return greatest_distance_mm(mask.grid.to_patient(vertices.reshape(-1, 3)))


def _corners(inside: Bools) -> Ints:
    """The voxels that can be corners of the convex hull, since they lie between no two others."""
    padded: Bools = np.zeros(np.add(inside.shape, 4), bool)
    padded[2:-2, 2:-2, 2:-2] = inside
    rows, width = padded.reshape(-1, padded.shape[-1]), padded.shape[-1]
    used = np.flatnonzero(rows.any(axis=1))
    first, last = rows[used].argmax(axis=1), width - 1 - rows[used, ::-1].argmax(axis=1)
    ends = np.concatenate([used * width + first, (used * width + last)[last > first]])
    steps = (_OFFSETS @ padded.strides)[:, None]
    between = (padded.take(ends + steps) & padded.take(ends - steps)).any(axis=0)
    return np.asarray(np.transpose(np.unravel_index(ends[~between], padded.shape)) - 2)


def greatest_distance_mm(points: Doubles) -> float:
    """The greatest distance between any two of `points` (n x 3)."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.linalg.norm(points, axis=1)
    order = np.argsort(-radii)
    points, radii = points[order], radii[order]
    greatest = float(np.linalg.norm(points - points[0], axis=1).max())
    # Only points that are far enough from the middle can end a longer line.
    while len(points) and (far := int(np.count_nonzero(radii + radii[0] >= greatest))):
        points, squares, rows = points[:far], radii[:far] ** 2, max(1, _PAIRS_AT_ONCE // far)
        longest = (squares - 2 * points[:rows] @ points.T).max(axis=1) + squares[:rows]
        greatest = max(greatest, float(np.sqrt(max(longest.max(), 0))))
        points, radii = points[rows:], radii[rows:far]
    return greatest
