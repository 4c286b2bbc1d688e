"""Blocks of an image, as stored or smoothed."""

import numpy as np

from petvol.core import Doubles, Floats, Image, Window

_SIGMAS_PER_FWHM = 2.3548
_REACH_SIGMAS = 2.5


def uptake_in(image: Image, window: Window) -> Floats:
    """A copy of a block, in which a voxel that holds no finite number has no uptake."""
    values = image.array[window].copy()
    values[~np.isfinite(values)] = 0
    return values


def smoothed(image: Image, window: Window, fwhm_mm: float) -> Floats:
    """A block after a Gaussian filter. A voxel's value does not depend on the window."""
    outer = image.grid.pad(window, _REACH_SIGMAS * fwhm_mm / _SIGMAS_PER_FWHM)
    kernels = gaussian_kernels(outer, image.grid.spacing_mm, fwhm_mm)
    rows = [slice(w.start - o.start, w.stop - o.start) for w, o in zip(window, outer, strict=True)]
    return filtered(uptake_in(image, outer), [k[r] for k, r in zip(kernels, rows, strict=True)])


def gaussian_kernels(window: Window, spacing_mm: Doubles, fwhm_mm: float) -> list[Floats]:
    """For each axis, the matrix that smooths along it. Each row sums to 1, at the ends too."""
    kernels = []
    for span, spacing in zip(window, spacing_mm, strict=True):
        sigma = np.float32(fwhm_mm / _SIGMAS_PER_FWHM / spacing)
        index = np.arange(span.stop - span.start, dtype=np.float32)
        weights = np.exp(-0.5 * (index / sigma) ** 2) * (index < _REACH_SIGMAS * sigma + 0.999)
        matrix = weights[np.abs(index[:, None] - index).astype(np.intp)]
        kernels.append(matrix / matrix.sum(axis=1, keepdims=True))
    return kernels


def filtered(values: Floats, kernels: list[Floats]) -> Floats:
    """Three matrix products, which are several times faster than three convolutions."""
    across, down, along = kernels
    values = (across @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    return down @ values @ along.T
