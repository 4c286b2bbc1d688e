"""`fraction`: a network, trained on simulated scans, estimates how much of each voxel is tumour."""

import numpy as np

from petvol.core import Estimate, Image, Lesion, Mask, RefusedError
from petvol.core.settings import Settings
from petvol.measurement.morphology import dilate
from petvol.methods.localiser.network import NetworkOutput
from petvol.methods.localiser.prediction import Prediction
from petvol.methods.prompt import Prompt
from petvol.methods.region import BLUR_MM

_VOXELS_MM = (0.95, 5.65)
_VOLUMES_ML = (0.2, 2500.0)
_MAX_FWHM_MM = 11.0
_MAX_LOG_INTERVAL = 1.1
_SCANNER_MM = 0.3  # how far real scanners move an edge, beyond what is simulated


def fraction(prompt: Prompt, settings: Settings) -> Lesion:
    """The voxels that are at least half tumour. It has no settings, and draws no random numbers.

    A core that the tumour encloses counts as tumour, however cold.
    """
    image, grid = prompt.image, prompt.image.grid
    if min(grid.shape) == 1:
        raise RefusedError(
            "The method fraction needs a 3D image, and this is a single slice. Use flab or t42."
        )
    if not prompt.chosen:
        return Lesion(Mask.empty(grid))
    outline, output = prompt.edge(careful=True)

    window, shares = outline.shares(grid)
    mask = whole = prompt.solid(Mask.from_array(shares >= 0.5, grid, window))
    inside = whole.over(window)
    np.copyto(shares, inside, where=inside != (shares >= 0.5))
    shares *= dilate(whole, BLUR_MM).over(window) if whole else 0
    if prompt.within is not None:
        mask = whole & prompt.within
        shares *= prompt.within.over(window)
    if not mask:
        return Lesion(mask)

    fraction_map = Image(shares, grid.crop(window))
    if reason := _why_no_estimate(image, output, mask, whole):
        return Lesion(mask, fraction=fraction_map, notes=(f"No volume estimate: {reason}.",))
    return Lesion(mask, fraction=fraction_map, estimate=_estimate(outline, output, fraction_map))


def _estimate(outline: Prediction, output: NetworkOutput, shares: Image) -> Estimate:
    """The sub-voxel volume with its 90% interval, and the mean corrected for partial volume."""
    volume_ml = float(shares.array.sum(dtype=np.float64)) * shares.grid.voxel_ml
    radius_mm = np.cbrt(750 / np.pi * volume_ml)
    reach = np.hypot([output.below, output.above], 3 * _SCANNER_MM / radius_mm)
    low_ml, high_ml = (volume_ml * np.exp(reach * [-1, 1])).tolist()
    mean = float(np.average(outline.patch.uptake, weights=outline.ml.astype(np.float64)))
    return Estimate(volume_ml, low_ml, high_ml, mean * output.recovery)


def _why_no_estimate(image: Image, output: NetworkOutput, mask: Mask, whole: Mask) -> str | None:
    """Why this input is unlike those that the interval was calibrated on, or None if it is not.

    `whole` is the mask before the user's box or mask confined it.
    """
    grid = image.grid
    if mask.voxels < whole.voxels:
        return "the box or mask cuts the lesion"
    if any(s.start == 0 or s.stop == n for s, n in zip(mask.window, grid.shape, strict=True)):
        return "the lesion reaches the image's edge, so part of it may be missing"
    if not _VOXELS_MM[0] <= grid.spacing_mm.min() <= grid.spacing_mm.max() <= _VOXELS_MM[1]:
        sizes = "x".join(f"{mm:.3g}" for mm in grid.spacing_mm[::-1])
        return f"voxels are {sizes} mm, and the interval is calibrated from 1 to 5.5 mm"
    if not _VOLUMES_ML[0] <= mask.volume_ml <= _VOLUMES_ML[1]:
        return (
            f"the lesion is {mask.volume_ml:.3g} mL, and the interval is calibrated from 8 mm "
            "across to 2 litres"
        )
    values = image.array[grid.pad(mask.window, 10)]
    if not np.isfinite(values).all():
        return "some voxels near the lesion are not numbers"
    if (values < -0.01 * values.max()).mean() > 0.02:
        return "the image has negative values, and the interval is calibrated on iterative PET"
    inside = image.array[mask.window][mask.block]
    if len(inside) > 20 and (inside == inside.max()).mean() > 0.2:
        return "the lesion's values are flat or clipped, unlike those of a reconstructed scan"
    if output.fwhm_mm > _MAX_FWHM_MM:
        return (
            f"the scan is blurred by about {output.fwhm_mm:.0f} mm, and the interval is calibrated "
            f"up to {_MAX_FWHM_MM:g} mm"
        )
    if max(output.below, output.above) > _MAX_LOG_INTERVAL:
        return "the lesion is too faint or blurred for a reliable interval"
    return None
