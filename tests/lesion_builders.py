"""Blurred, noisy images of balls, for testing how lesions are found and measured."""

import numpy as np
from scipy.ndimage import gaussian_filter

from petvol import Grid, Image, Mask


def centred_grid(size_mm=110, spacing_mm=(3, 2.5, 2.5)):
    shape = np.ceil(np.divide(size_mm, spacing_mm)).astype(int)
    return Grid.axial(tuple(shape), spacing_mm, (-(shape - 1) / 2 * spacing_mm)[::-1])


def ball(grid, centre, diameter_mm):
    """The voxels whose centres lie in a ball, as an array."""
    index = np.ogrid[grid.whole]
    offsets = (i - c for i, c in zip(index, grid.to_index(centre), strict=True))
    squares = sum((o * mm) ** 2 for o, mm in zip(offsets, grid.spacing_mm, strict=True))
    return squares <= (diameter_mm / 2) ** 2


def scan(*balls, grid=None, background=1.0, noise=0.1, seed=0):
    """Paint (centre, diameter, uptake) in turn, blur by 7 mm, and add Poisson-like noise."""
    grid = grid or centred_grid()
    array = np.full(grid.shape, background, np.float32)
    for centre, diameter_mm, uptake in balls:
        array[ball(grid, centre, diameter_mm)] = uptake
    array = gaussian_filter(array, 3 / grid.spacing_mm)
    white = np.random.default_rng(seed).normal(size=grid.shape)
    grain = gaussian_filter(white, 2 / grid.spacing_mm)
    return Image(np.maximum(array + noise * np.sqrt(array) * grain / grain.std(), 0), grid, "SUVbw")


def truth(image, centre, diameter_mm):
    return Mask.from_array(ball(image.grid, centre, diameter_mm), image.grid)


def same(a, b):
    return np.array_equal(a.array, b.array)


def restored(image, order=(0, 1, 2), flips=(), shift=(0, 0, 0), scale=1):
    """The same patient, stored with other axes, at another origin or in other units."""
    affine = image.grid.affine.copy()
    for axis in flips:
        affine[:3, 3] += affine[:3, axis] * (image.grid.shape[axis] - 1)
        affine[:3, axis] *= -1
    affine[:3, 3] += shift
    array = np.flip(image.array, tuple(flips)).transpose(order) * np.float32(scale)
    return Image(array, Grid(array.shape, affine[:, [*order, 3]]), image.unit)
