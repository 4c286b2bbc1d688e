"""A coarse copy of a PET scan, and its soft tissue's uptake."""

import numpy as np

from petvol.core import Floats, Grid, Image
from petvol.core.separable import transform

VOXEL_MM = 8.0

SKIN = 0.4
"""The body ends where uptake falls to this share of soft tissue's."""

_MOST_VOXELS = 320  # along an axis: 2.5 m


def coarsen(image: Image, voxel_mm: float) -> Image:
    """A smooth copy on cubic voxels, whose axes run most nearly to the head, back and left."""
    order = image.grid.patient_order
    array, affine = image.array.transpose(order), image.grid.affine[:, [*order, 3]]
    matrices = []
    for axis, spacing_mm in enumerate(image.grid.spacing_mm[order]):
        count = array.shape[axis]
        if affine[2 - axis, axis] < 0:
            array = np.flip(array, axis)
            affine[:, 3] += affine[:, axis] * (count - 1)
            affine[:, axis] *= -1
        # Fine voxels repeat their neighbours, so a large scan need not be read whole.
        stride = max(1, int(0.65 * voxel_mm / spacing_mm))
        array = array[(slice(None),) * axis + (slice(None, None, stride),)]
        step = voxel_mm / spacing_mm
        kept = int(np.clip(count / step + 0.01, 1, _MOST_VOXELS))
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
    """The uptake of muscle and fat, which hold much of any tracer; 1 in an empty image."""
    ranked = np.sort(values, axis=None)
    activity = np.cumsum(ranked, dtype=np.float64)
    # Air has many voxels but little activity, so it cannot lead this start astray.
    level = ranked[np.searchsorted(activity, activity[-1] / 4)]
    for _ in range(3):
        low, high = np.searchsorted(ranked, [level * SKIN, level / SKIN])
        level = ranked[(low + high) // 2]
    return float(level) or 1.0
