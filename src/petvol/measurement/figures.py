"""The figures of one mask. To add one, give `Figures` a field and compute it in `measure`."""

from dataclasses import dataclass, fields, replace

import numpy as np

from petvol.core import Doubles, Image, MaskLike, mask_of
from petvol.core.grid import Point
from petvol.measurement.extent import centroid, longest_diameter_mm
from petvol.measurement.partial_volume import corrected_mean
from petvol.measurement.peak import ibsi_sphere_means, sphere_means
from petvol.measurement.sphericity import sphericity
from petvol.measurement.uptake import background_around


@dataclass(frozen=True)
class Figures:
    """A mask's measurements, as `petvol.measure` gives them.

    Uptake is in the image's unit. A figure that is undefined is `None`, never 0 or NaN.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> figures = petvol.measure(image, petvol.Mask.empty(image.grid))
    >>> figures.volume_ml, figures.max, figures.notes
    (0.0, None, ('The mask is empty.',))
    """

    voxels: int
    """The number of voxels in the contour."""
    volume_ml: float
    """The number of voxels times the volume of one."""
    max: float | None = None
    """The highest voxel value, such as SUVmax."""
    mean: float | None = None
    """The mean of the voxels' values, such as SUVmean."""
    peak: float | None = None
    """The highest mean of a sphere of exactly 1 mL that is centred on a voxel of the contour."""
    ibsi_peak: float | None = None
    """IBSI's global peak. Its sphere takes whole voxels, so it holds more or less than 1 mL."""
    local_peak: float | None = None
    """IBSI's local peak: the mean of IBSI's sphere when it is centred on the hottest voxel."""
    sd: float | None = None
    """The standard deviation of the voxels' values, dividing by their number."""
    tlg: float | None = None
    """Total lesion glycolysis: `mean` times `volume_ml`."""
    centroid: Point | None = None
    """The mean of the voxels' centres, in LPS mm."""
    diameter_mm: float | None = None
    """IBSI's maximum 3D diameter: the longest line between the middles of two voxel faces."""
    background: float | None = None
    """The median in a shell from 8 to 16 mm outside the contour."""
    contrast: float | None = None
    """`mean` divided by `background`, if the background is above zero."""
    notes: tuple[str, ...] = ()
    """Why a figure is undefined."""
    pvc_mean: float | None = None
    """The mean corrected for partial volume, if the scan's resolution is known."""
    cov: float | None = None
    """The coefficient of variation: `sd` divided by `mean`, if the mean is above zero."""
    auc_csh: float | None = None
    """The area under the cumulative SUV-volume histogram. It is 1 for even uptake, and lower for
    uneven uptake.
    """
    skewness: float | None = None
    """IBSI's skewness of the voxels' values. It is undefined if they are all equal."""
    kurtosis: float | None = None
    """IBSI's excess kurtosis of the voxels' values, which is 0 for a normal distribution."""
    sphericity: float | None = None
    """IBSI's sphericity: the area of a sphere of the same volume, divided by the contour's area."""


FIGURE_COLUMNS = tuple(field.name for field in fields(Figures) if field.name != "centroid")
"""The fields that tables show as they are. The centroid has a column for each axis instead."""


def measure(image: Image, mask: MaskLike) -> Figures:
    """The size, shape, position and uptake of a mask.

    Parameters
    ----------
    image
        The scan. Uptake is given in its unit. For `pvc_mean`, read it with `resolution_mm` or
        with a `scanner` profile.
    mask
        A `Mask` or a `Lesion` on the image's grid; or a NumPy array that is indexed like
        `image.array`, (slice, row, column), and is boolean or holds one label.

    Returns
    -------
    Figures
        A figure that is undefined is `None`, and `notes` says why.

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
        mask.voxels,
        mask.volume_ml,
        centroid=centroid(mask),
        diameter_mm=longest_diameter_mm(mask),
        sphericity=sphericity(mask),
    )
    values = image.array[mask.window][mask.block].astype(np.float64)
    if unknown := np.count_nonzero(~np.isfinite(values)):
        return replace(size, notes=(f"No uptake figures: {unknown} voxels hold no finite number.",))

    mean, highest = float(values.mean()), float(values.max())
    sd, skewness, kurtosis = _moments(values - mean)
    ibsi_peaks, background = ibsi_sphere_means(image, mask), background_around(image, mask)
    contrast, pvc_mean, notes = None, None, []
    if background is None:
        notes.append("No background or contrast: the image has no voxels around the mask.")
    elif background.level > 0:
        contrast = mean / background.level
    else:
        notes.append("No contrast: the background is not above zero.")
    if (fwhm_mm := image.source.resolution_mm) and background:
        pvc_mean = corrected_mean(mean, background.level, mask, fwhm_mm)
    elif fwhm_mm:
        notes.append("No correction for partial volume: it needs the background.")
    if mean <= 0:
        notes.append("No coefficient of variation or AUC-CSH: the mean is not above zero.")
    if not sd:
        notes.append("No skewness or kurtosis: every voxel has the same value.")
    return replace(
        size,
        max=highest,
        mean=mean,
        peak=float(sphere_means(image, mask).max()),
        ibsi_peak=float(ibsi_peaks.max()),
        local_peak=float(ibsi_peaks[values == highest].max()),
        sd=sd,
        tlg=mean * mask.volume_ml,
        background=background.level if background else None,
        contrast=contrast,
        notes=tuple(notes),
        pvc_mean=pvc_mean,
        cov=sd / mean if mean > 0 else None,
        # A voxel is above the threshold for a share of its range that is its value over the max.
        auc_csh=float(np.maximum(values, 0).mean()) / highest if mean > 0 else None,
        skewness=skewness,
        kurtosis=kurtosis,
    )


def _moments(deviations: Doubles) -> tuple[float, float | None, float | None]:
    """The SD, the skewness and the excess kurtosis, from the deviations from the mean."""
    squares = deviations * deviations
    if not (variance := float(squares.mean())):
        return 0.0, None, None
    third, fourth = (float(squares @ each) / squares.size for each in (deviations, squares))
    return variance**0.5, third / variance**1.5, fourth / variance**2 - 3
