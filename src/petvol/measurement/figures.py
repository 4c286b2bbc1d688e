"""The figures of one mask."""

from dataclasses import replace

import numpy as np

from petvol.core import Figures, Image, Mask
from petvol.measurement.extent import centroid, longest_diameter_mm
from petvol.measurement.peak import ibsi_sphere_means, sphere_means
from petvol.measurement.uptake import background_around


def measure(image: Image, mask: Mask) -> Figures:
    """Size, position and uptake of `mask`. A figure that is undefined is `None`, with a note."""
    image.grid.require_same(mask.grid)
    if not mask:
        return Figures(0, 0.0, notes=("The mask is empty.",))
    size = Figures(
        mask.voxels, mask.volume_ml, centroid=centroid(mask), diameter_mm=longest_diameter_mm(mask)
    )
    values = image.array[mask.window][mask.block].astype(np.float64)
    if unknown := np.count_nonzero(~np.isfinite(values)):
        return replace(size, notes=(f"No uptake figures: {unknown} voxels hold no finite number.",))

    mean, ibsi_peaks = float(values.mean()), ibsi_sphere_means(image, mask)
    background = background_around(image, mask)
    contrast, notes = None, []
    if background is None:
        notes.append("No background or contrast: the image holds nothing round the mask.")
    elif background.level > 0:
        contrast = mean / background.level
    else:
        notes.append("No contrast: the background is not above zero.")
    return replace(
        size,
        max=float(values.max()),
        mean=mean,
        peak=float(sphere_means(image, mask).max()),
        ibsi_peak=float(ibsi_peaks.max()),
        local_peak=float(ibsi_peaks[values == values.max()].max()),
        sd=float(values.std()),
        tlg=mean * mask.volume_ml,
        background=background.level if background else None,
        contrast=contrast,
        notes=tuple(notes),
    )
