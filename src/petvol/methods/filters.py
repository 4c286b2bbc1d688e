"""Blocks of an image, as stored or smoothed."""

import numpy as np

from petvol.core import Doubles, Floats, Image, Window
from petvol.core.grid import relative
from petvol.core.separable import FWHM_PER_SIGMA, gaussian, transform
from petvol.measurement.morphology import along

SMOOTHING_MM = 6.0
"""Enough that a summit of the uptake is no speck of noise."""
_REACH_SIGMAS = 2.5


def uptake_in(image: Image, window: Window) -> Floats:
    """A copy of a block, in which a voxel that holds no finite number has no uptake."""
    values = image.array[window].copy()
    values[~np.isfinite(values)] = 0
    return values


def smoothed(image: Image, window: Window, fwhm_mm: float) -> Floats:
    """A block after a Gaussian filter. A voxel's value does not depend on the window."""
    outer = image.grid.pad(window, _REACH_SIGMAS * fwhm_mm / FWHM_PER_SIGMA)
    values = uptake_in(image, outer)
    kernels = gaussian_kernels(values.shape, image.grid.spacing_mm, fwhm_mm)
    wanted = relative(window, outer)
    return transform(values, [kernel[rows] for kernel, rows in zip(kernels, wanted, strict=True)])


def gaussian_kernels(shape: tuple[int, ...], spacing_mm: Doubles, fwhm_mm: float) -> list[Floats]:
    return [
        gaussian(n, mm, fwhm_mm, _REACH_SIGMAS) for n, mm in zip(shape, spacing_mm, strict=True)
    ]


def local_maximum(values: Floats, spacing_mm: Doubles, radius_mm: float) -> Floats:
    """The greatest value in a ball round each voxel, of at least its face neighbours."""
    radii = np.maximum(radius_mm / spacing_mm + 0.301, 1)
    slices, rows, columns = radii.astype(int)
    padded = np.pad(values, [(slices, slices), (rows, rows), (0, 0)], mode="edge")
    runs = [padded]  # the greatest along a row, within 0, 1, 2... columns
    for _ in range(columns):
        run = runs[-1].copy()
        for here, there in ((along(2, 1, None), along(2, None, -1))[::way] for way in (1, -1)):
            np.maximum(run[here], runs[-1][there], out=run[here])
        runs.append(run)
    greatest = values.copy()
    for i, j in np.ndindex(2 * slices + 1, 2 * rows + 1):
        left = 1 - ((i - slices) / radii[0]) ** 2 - ((j - rows) / radii[1]) ** 2
        if left >= 0:
            run = runs[int(radii[2] * left**0.5)][i : i + len(values), j : j + values.shape[1]]
            np.maximum(greatest, run, out=greatest)
    return greatest
