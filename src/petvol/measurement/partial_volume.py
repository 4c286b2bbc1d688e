"""Correcting a mask's mean for partial volume, from the image's resolution."""

import numpy as np

from petvol.core import Mask
from petvol.core.separable import gaussian, transform

_REACH_FWHMS = 2


def recovery_coefficient(mask: Mask, fwhm_mm: float) -> float:
    """The share of an even uptake in the mask that stays in it under a Gaussian blur.

    Nothing is lost through the image's border, where the lesion is taken to continue.
    """
    grid = mask.grid
    wide = grid.pad(mask.window, _REACH_FWHMS * fwhm_mm)
    matrices = []
    for span, own, spacing_mm in zip(wide, mask.window, grid.spacing_mm, strict=True):
        inner = slice(own.start - span.start, own.stop - span.start)
        matrices.append(gaussian(span.stop - span.start, spacing_mm, fwhm_mm)[inner, inner])
    blurred = transform(mask.block.astype(np.float32), matrices)
    return float(blurred[mask.block].mean(dtype=np.float64))


def corrected_mean(mean: float, background: float, mask: Mask, fwhm_mm: float) -> float:
    """The uptake that, blurred together with its background, gives this mean in the mask."""
    return background + (mean - background) / recovery_coefficient(mask, fwhm_mm)
