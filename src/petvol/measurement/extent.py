"""Lengths and positions of masks."""

import numpy as np

from petvol.core import Doubles, Mask, Point

_PAIRS_AT_ONCE = 2**20


def centroid(mask: Mask) -> Point:
    """The mean position of the voxels of a mask that is not empty."""
    index = [
        mask.block.sum(axis=others) @ np.arange(span.start, span.stop) / mask.voxels
        for span, others in zip(mask.window, ((1, 2), (0, 2), (0, 1)), strict=True)
    ]
    x, y, z = mask.grid.to_patient(index).tolist()
    return x, y, z


def longest_diameter_mm(mask: Mask) -> float:
    """IBSI's maximum 3D diameter: its mesh has a vertex in the middle of each outer voxel face."""
    vertices = []
    for axis, length in enumerate(mask.block.shape):
        lines = np.moveaxis(mask.block, axis, -1)
        crossed = lines.any(axis=-1)
        first = lines.argmax(axis=-1)[crossed] - 0.5
        last = length - 0.5 - lines[..., ::-1].argmax(axis=-1)[crossed]
        where = np.argwhere(crossed).astype(np.float64)
        vertices += [np.insert(where, axis, end, axis=1) for end in (first, last)]
    return greatest_distance_mm(mask.grid.to_patient(np.concatenate(vertices)))


def greatest_distance_mm(points: Doubles) -> float:
    """Between any two of `points` (n x 3)."""
    points = points - (points.min(axis=0) + points.max(axis=0)) / 2
    radii = np.linalg.norm(points, axis=1)
    greatest = float(np.linalg.norm(points - points[radii.argmax()], axis=1).max())
    far = radii + radii.max() >= greatest  # only these can end a longer line
    points, squares = points[far], radii[far] ** 2
    rows = max(1, _PAIRS_AT_ONCE // max(1, len(points)))
    for i in range(0, len(points), rows):
        pairs = squares[i : i + rows, None] + squares[i:] - 2 * points[i : i + rows] @ points[i:].T
        greatest = max(greatest, float(np.sqrt(max(pairs.max(), 0))))
    return greatest
