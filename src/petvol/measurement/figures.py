"""The figures of one mask."""

from dataclasses import replace

import numpy as np

from petvol.core import Figures, Image, MaskLike, mask_of
from petvol.measurement.extent import centroid, longest_diameter_mm
from petvol.measurement.peak import ibsi_sphere_means, sphere_means
from petvol.measurement.uptake import background_around


def measure(image: Image, mask: MaskLike) -> Figures:
    """The size, position and uptake of a mask.

    Parameters
    ----------
    image
        The scan. Uptake is given in its unit.
    mask
        A `Mask` or a `Lesion` on the image's grid; or a NumPy array that is indexed like
        `image.array`, (slice, row, column), and is boolean or holds one label.

    Returns
    -------
    Figures
        One that is undefined is `None`, and `notes` says why.

    Raises
    ------
    PetvolError
        If the mask is on another grid, or the array has another shape, several labels or
        fractions, or looks transposed.

    Examples
    --------
    >>> import numpy as np
    >>> import petvol
    >>> array = np.ones((12, 20, 30))
    >>> array[4:8, 5:15, 5:15] = 6
    >>> image = petvol.Image(array, petvol.Grid.axial(array.shape, (5, 2, 2)), "SUVbw")
    >>> figures = petvol.measure(image, array > 4)
    >>> round(figures.volume_ml, 3), figures.mean, figures.contrast
    (8.0, 6.0, 6.0)
    """
    mask = mask_of(mask, image)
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
