"""Rigid motions between frames of reference, as 4x4 matrices in LPS mm."""

import numpy as np

from petvol.core.arrays import Doubles
from petvol.core.grid import Grid


def moved(grid: Grid, matrix: Doubles) -> Grid:
    return Grid(grid.shape, matrix @ grid.affine)


def inverse(matrix: Doubles) -> Doubles:
    return np.asarray(np.linalg.inv(matrix), np.float64)


def is_rigid(matrix: Doubles, tolerance: float) -> bool:
    """Whether a matrix is 4x4 and only rotates and shifts: R R' is the identity to `tolerance`."""
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        return False
    rotation = matrix[:3, :3]
    orthogonal = np.allclose(rotation @ rotation.T, np.eye(3), atol=tolerance)
    return bool(orthogonal and np.linalg.det(rotation) > 0 and np.allclose(matrix[3], (0, 0, 0, 1)))


def rotation_angle_deg(matrix: Doubles) -> float:
    """The angle of the rotation, in degrees."""
    cosine = (np.trace(matrix[:3, :3]) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
