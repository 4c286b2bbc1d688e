"""A coarse copy of a scan, and the level of its soft tissue."""

import numpy as np

from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.core.separable import transform

VOXEL_MM = 8.0

SKIN_LEVEL = 0.4
"""The body's outline is where uptake falls to this fraction of the soft-tissue level."""
_HALF_BRIGHT = 2  # the multiple of the soft-tissue level that `brightness` maps to 0.5


def coarsen(image: Image, voxel_mm: float, max_voxels: int = 320) -> Image:
    """A smoothed, non-negative copy on cubic voxels, cropped to `max_voxels` along each axis.

    The axes are reordered and flipped to point towards the head, the back and the left.
    """
    order = image.grid.patient_order
    array, affine = image.array.transpose(order), image.grid.affine[:, [*order, 3]]
    matrices = []
    for axis, spacing_mm in enumerate(image.grid.spacing_mm[order]):
        count = array.shape[axis]
        if affine[2 - axis, axis] < 0:
            array = np.flip(array, axis)
            affine[:, 3] += affine[:, axis] * (count - 1)
            affine[:, axis] *= -1
        # Neighbouring fine voxels are strongly correlated, so some are skipped for speed.
        stride = max(1, int(0.65 * voxel_mm / spacing_mm))
        array = array[(slice(None),) * axis + (slice(None, None, stride),)]
        step = voxel_mm / spacing_mm
        kept = int(np.clip(count / step + 0.01, 1, max_voxels))
        centres = (count - 1) / 2 + step * (np.arange(kept) - (kept - 1) / 2)
        distances = (np.arange(0, count, stride) - centres[:, None]) / (0.55 * max(step, 1))
        weights = np.exp(-0.5 * distances**2) * (np.abs(distances) < 4)
        matrices.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
        affine[:, 3] += affine[:, axis] * centres[0]
        affine[:, axis] *= step
    array = array.copy()
    array[~np.isfinite(array)] = 0
    smooth = transform(array, matrices).clip(0)
    return Image(smooth, Grid(smooth.shape, affine))


def tissue_level(values: Floats) -> float:
    """The typical uptake of muscle and fat, or 1 for an empty image."""
    ranked = np.sort(values, axis=None)
    activity = np.cumsum(ranked, dtype=np.float64)
    # Air has many voxels but little activity, so it does not bias this first estimate.
    level = ranked[np.searchsorted(activity, activity[-1] / 4)]
    for _ in range(3):
        low, high = np.searchsorted(ranked, [level * SKIN_LEVEL, level / SKIN_LEVEL])
        level = ranked[(low + high) // 2]
    return float(level) or 1.0


def in_tissue_units(image: Image) -> Image:
    """The image divided by its soft-tissue level, and cropped to the body."""
    uptake = image.array / tissue_level(image.array)
    window = image.grid.pad(Mask.from_array(uptake > SKIN_LEVEL, image.grid).window, 3 * VOXEL_MM)
    return Image(uptake[window], image.grid.crop(window))


def brightness(uptake: Floats | Doubles) -> Doubles:
    """Uptake compressed to between 0 and 1, so that no hot organ outweighs the rest of the body."""
    return np.asarray(uptake / (uptake + _HALF_BRIGHT), np.float64)
