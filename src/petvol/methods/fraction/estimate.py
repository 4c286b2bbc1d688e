"""The sub-voxel volume with its interval, and the inputs on which that interval holds."""

import numpy as np

from petvol.core import Estimate, Image, Mask
from petvol.methods.localiser.network import Answer
from petvol.methods.localiser.prediction import Prediction

VOXELS_MM = (0.95, 5.65)
VOLUMES_ML = (0.2, 2500.0)
_MOST_SPREAD = 1.1
_SCANNER_MM = 0.3  # how far real scanners move an edge, beyond what is simulated


def estimate(outline: Prediction, answer: Answer, shares: Image) -> Estimate:
    volume_ml = float(shares.array.sum(dtype=np.float64)) * shares.grid.voxel_ml
    radius_mm = np.cbrt(750 / np.pi * volume_ml)
    reach = np.hypot([answer.below, answer.above], 3 * _SCANNER_MM / radius_mm)
    low_ml, high_ml = (volume_ml * np.exp(reach * [-1, 1])).tolist()
    mean = float(np.average(outline.view.uptake, weights=outline.ml.astype(np.float64)))
    return Estimate(volume_ml, low_ml, high_ml, mean * answer.recovery)


def why_no_estimate(image: Image, answer: Answer, mask: Mask, whole: Mask) -> str | None:
    """What sets this input apart from those that the interval was calibrated on, if anything.

    `whole` is the mask before the user's box or mask confined it.
    """
    grid = image.grid
    if mask.voxels < whole.voxels:
        return "the box or mask cuts the lesion"
    if any(s.start == 0 or s.stop == n for s, n in zip(mask.window, grid.shape, strict=True)):
        return "the lesion reaches the image's edge, so part of it may be missing"
    if not VOXELS_MM[0] <= grid.spacing_mm.min() <= grid.spacing_mm.max() <= VOXELS_MM[1]:
        sizes = "x".join(f"{mm:.3g}" for mm in grid.spacing_mm[::-1])
        return f"voxels are {sizes} mm, and the interval is calibrated from 1 to 5.5 mm"
    if not VOLUMES_ML[0] <= mask.volume_ml <= VOLUMES_ML[1]:
        return (
            f"it is {mask.volume_ml:.3g} mL, and the interval is calibrated from 8 mm to 2 litres"
        )
    values = image.array[grid.pad(mask.window, 10)]
    if not np.isfinite(values).all():
        return "some voxels near the lesion are not numbers"
    if (values < -0.01 * values.max()).mean() > 0.02:
        return "the image has negative values, and the interval is calibrated on iterative PET"
    inside = image.array[mask.window][mask.block]
    if len(inside) > 20 and (inside == inside.max()).mean() > 0.2:
        return "the lesion's values are flat or clipped, unlike those of a reconstructed scan"
    if max(answer.below, answer.above) > _MOST_SPREAD:
        return "the lesion is too faint or blurred for its volume to be bounded"
    return None
