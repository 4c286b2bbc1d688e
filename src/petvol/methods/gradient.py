"""The ridge of the gradient magnitude, after Geets et al. 2007."""

from functools import partial
from itertools import combinations

import numpy as np

from petvol.core import Bools, Doubles, Floats, Lesion, Mask
from petvol.core.grid import relative
from petvol.core.separable import transform
from petvol.core.settings import Settings
from petvol.measurement.morphology import fill_holes
from petvol.methods.filters import gaussian_kernels, local_maximum, smoothed
from petvol.methods.prompt import Prompt
from petvol.methods.region import background_beside

_DENOISE_MM = 6.5
_RESOLUTION_MM = 6.0  # assumed of the scanner
_DEBLUR_ITERATIONS = 8
_SURROUNDINGS_MM = 12.0
_NEARBY_MM = 8.0
_BAND = (0.25, 0.55)  # where the ridge may lie, from the background to the greatest uptake nearby


def gradient(prompt: Prompt, settings: Settings) -> Lesion:
    """Denoise, deblur, and take the voxels on the upper side of the steepest slope."""
    region, grid = prompt.region, prompt.image.grid
    window = grid.pad(region.bounds.window, _SURROUNDINGS_MM)
    own = relative(region.bounds.window, window)
    sharp = _deblurred(smoothed(prompt.image, window, _DENOISE_MM), grid.spacing_mm)
    inside = region.bounds.block
    lesion = fill_holes(region.extent).over(region.bounds.window)
    rise = np.where(inside, sharp[own] - background_beside(sharp[own], inside, lesion).level, 0)
    typical = rise[region.extent.over(region.bounds.window)].mean()
    if not typical > 1e-4 * np.abs(sharp).max():
        return Lesion(Mask.empty(grid))
    nearby = np.maximum(local_maximum(rise, grid.spacing_mm, _NEARBY_MM), typical)
    past_ridge = _past_ridge(sharp / typical, grid.spacing_mm)[own]
    taken = Mask.from_array(
        rise > np.where(past_ridge, *_BAND) * nearby, grid, region.bounds.window
    )
    return Lesion(region.pieces(taken, region.extent & region.tissue))


def _deblurred(blurred: Floats, spacing_mm: Doubles) -> Floats:
    """Landweber's iteration, against the scanner's blur and the denoising together."""
    kernels = gaussian_kernels(blurred.shape, spacing_mm, np.hypot(_DENOISE_MM, _RESOLUTION_MM))
    blur, sharp = partial(transform, matrices=kernels), blurred
    for _ in range(_DEBLUR_ITERATIONS):
        sharp = np.maximum(sharp + blur(blurred - blur(sharp)), 0)
    return sharp


def _past_ridge(values: Floats, spacing_mm: Doubles) -> Bools:
    """Where the slope eases uphill: the second derivative along the gradient is negative.

    Blur draws that ridge inside a curved edge, and the Laplacian's zero as far outside it. So their
    sum is used, which crosses zero on the edge itself.
    """
    padded, steps = np.pad(values, 1, mode="edge"), np.eye(3, dtype=int)

    def at(offset: np.ndarray) -> Floats:
        return padded[tuple(map(slice, 1 + offset, 1 + offset + values.shape))]

    # The gradient in voxels, scaled so that it is the direction of steepest ascent in mm.
    uphill = [(at(a) - at(-a)) / float(mm) ** 2 for a, mm in zip(steps, spacing_mm, strict=True)]
    steepness = sum((slope * float(mm)) ** 2 for slope, mm in zip(uphill, spacing_mm, strict=True))
    curvature = np.zeros_like(values)
    for a, slope, mm in zip(steps, uphill, spacing_mm, strict=True):
        curvature += (slope**2 + steepness / float(mm) ** 2) * (at(a) + at(-a) - 2 * values)
    for (a, along_a), (b, along_b) in combinations(zip(steps, uphill, strict=True), 2):
        curvature += along_a * along_b * (at(a + b) + at(-a - b) - at(a - b) - at(b - a)) / 2
    return curvature < 0
