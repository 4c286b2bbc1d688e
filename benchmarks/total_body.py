"""A made-up scan as large as a total-body scanner's, for timing."""

from pathlib import Path

import numpy as np
from scipy import ndimage

from petvol import Grid, Image, Unit, io

GRID = Grid.axial((645, 440, 440), (1.65, 1.65, 1.65), (-362, -362, -1063))
DIAMETERS_MM = (15, 22, 28, 37, 50, 37, 28, 22)
LESIONS = [(90.0 * (-1) ** n, 30.0 - 10 * n, -110.0 * (n + 1)) for n in range(len(DIAMETERS_MM))]


def write_scan(path: Path) -> None:
    """A noisy body at SUV 1, with spheres at SUV 8 from head to feet."""
    y, x = np.ogrid[-220:220, -220:220]
    body = ((x / 115) ** 2 + (y / 75) ** 2 < 1) + np.float32(0.01)
    noise = np.random.default_rng(0).standard_normal((43, *body.shape), np.float32)
    array = np.tile(body * (1 + 1.2 * ndimage.gaussian_filter(noise, 1.2, mode="wrap")), (15, 1, 1))
    for centre, diameter_mm in zip(LESIONS, DIAMETERS_MM, strict=True):
        near = tuple(slice(i - 24, i + 25) for i in GRID.voxel_at(centre))
        inside = np.linalg.norm(np.indices((49, 49, 49)) - 24, axis=0) * 1.65 <= diameter_mm / 2
        array[near] += ndimage.gaussian_filter(7.0 * inside, 1.3)
    io.write_image(Image(array, GRID, Unit.SUV_BW), path)
