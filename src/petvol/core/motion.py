"""Rigid motions between frames of reference, as 4x4 matrices in LPS mm."""

import numpy as np

from petvol.core.arrays import Doubles
from petvol.core.grid import Grid


def moved(grid: Grid, matrix: Doubles) -> Grid:
    return Grid(grid.shape, matrix @ grid.affine)


def turn_deg(matrix: Doubles) -> float:
    cosine = (np.trace(matrix[:3, :3]) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosine, -1, 1))))
