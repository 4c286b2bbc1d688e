"""Smoothing and maximum filters on blocks of an image."""

from itertools import product

import numpy as np

from petvol.core import Doubles, Floats, Image, Window
from petvol.core.grid import relative
from petvol.core.separable import FWHM_PER_SIGMA, gaussian, transform

SMOOTHING_MM = 6.0
"""The FWHM after which a local maximum of the uptake is unlikely to be noise."""
CACHED_VOXELS = 2**15
"""Repeated passes over a block are fastest on parts of this size, which fit the CPU's cache."""
REACH_SIGMAS = 2.5


def uptake_in(image: Image, window: Window) -> Floats:
    """A copy of a block, with 0 for any voxel that is NaN or infinite."""
    values = image.array[window].copy()
    values[~np.isfinite(values)] = 0
    return values


def smoothed(image: Image, window: Window, fwhm_mm: float) -> Floats:
    """A block after a Gaussian filter. A voxel's value does not depend on the window."""
    outer = image.grid.pad(window, REACH_SIGMAS * fwhm_mm / FWHM_PER_SIGMA)
    values = uptake_in(image, outer)
    kernels = gaussian_kernels(values.shape, image.grid.spacing_mm, fwhm_mm)
    wanted = relative(window, outer)
    return transform(values, [kernel[rows] for kernel, rows in zip(kernels, wanted, strict=True)])


def gaussian_kernels(shape: tuple[int, ...], spacing_mm: Doubles, fwhm_mm: float) -> list[Floats]:
    return [gaussian(n, mm, fwhm_mm, REACH_SIGMAS) for n, mm in zip(shape, spacing_mm, strict=True)]


def local_maximum(values: Floats, spacing_mm: Doubles, radius_mm: float) -> Floats:
    """The maximum in a ball round each voxel. The ball holds at least the six face neighbours."""
    # SciPy's `maximum_filter` takes ten times as long.
    radii = np.maximum(radius_mm / spacing_mm + 0.301, 1)
    slices, rows, columns = reach = radii.astype(int).tolist()
    padded = np.pad(values, np.transpose([reach, reach]), mode="edge")
    flat, width, area = padded.ravel(), padded.shape[2], padded[0].size
    # The ball is split into columns along z, whose offsets in the plane are grouped by length.
    columns_by_length: list[list[int]] = [[] for _ in range(slices + 1)]
    for j, k in product(range(-rows, rows + 1), range(-columns, columns + 1)):
        if (left := 1 - (j / radii[1]) ** 2 - (k / radii[2]) ** 2) >= 0:
            columns_by_length[int(radii[0] * left**0.5)].append(j * width + k)
    greatest, margin = flat.copy(), rows * width + columns
    first = slices * area + margin
    for start in range(first, flat.size - first, CACHED_VOXELS):
        stop = min(start + CACHED_VOXELS, flat.size - first)
        part, run = greatest[start:stop], flat[start - margin : stop + margin].copy()
        for i, offsets in enumerate(columns_by_length):
            for shift in {i * area, -i * area}:
                np.maximum(run, flat[start - margin + shift :][: run.size], out=run)
            for offset in offsets:
                np.maximum(part, run[margin + offset :][: part.size], out=part)
    return greatest.reshape(padded.shape)[slices:-slices, rows:-rows, columns:-columns]
