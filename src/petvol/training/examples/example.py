"""A training example: a block of a scan, the lesions in it, and clicks that mean no lesion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from petvol.core import Bools, Doubles, Floats, Grid
from petvol.simulation.phantoms.shapes import Shape
from petvol.training.examples.labels import CLICKS, Label
from petvol.training.examples.solids import depth_at

_CLEAR_MM = 12
_WIDEST_MM = 130


@dataclass(frozen=True)
class Example:
    source: Literal["reconstruction", "implant", "patient", "contour"]
    array: np.ndarray
    voxel_mm: Doubles
    labels: tuple[Label, ...]
    background_clicks: Doubles
    """Each row holds a position, and half the side of the largest empty box round it."""
    fwhm_mm: float = np.nan
    """The transaxial resolution, or NaN if it is not known."""


def background_clicks(
    rng: np.random.Generator, array: Floats, grid: Grid, hot: Sequence[Shape], plain: Bools
) -> Doubles:
    """Clicks that mean no lesion. Some fall anywhere, and the rest on bright specks of noise."""
    middles = (rng.random((48, 1, 3)) * grid.shape).astype(int)
    near = (middles + rng.integers(-2, 3, (48, 24, 3))).clip(0, np.subtract(grid.shape, 1))
    brightest = near[range(48), array[tuple(np.moveaxis(near, 2, 0))].argmax(axis=1)]
    voxels = np.where(rng.random((48, 1)) < 0.6, brightest, middles[:, 0])
    for voxel in voxels[::4]:  # a click on a projection means the brightest voxel behind it
        voxel[1] = array[voxel[0], :, voxel[2]].argmax()
    offsets = (voxels[:, None] - 3 * np.argwhere(~plain[::3, ::3, ::3])) * grid.spacing_mm
    room_mm = np.abs(offsets).max(axis=2).min(axis=1, initial=_WIDEST_MM)
    clear = plain[tuple(voxels.T)]
    for shape in hot:
        distance_mm = -depth_at(shape, grid.to_patient(voxels))
        clear &= distance_mm > _CLEAR_MM
        room_mm = np.minimum(room_mm, distance_mm / np.sqrt(2))
    clicks = np.column_stack([voxels * grid.spacing_mm, room_mm])[clear]
    hottest = clicks[np.argsort(array[tuple(voxels[clear].T)])[-CLICKS // 2 :]]
    return np.vstack([clicks[: CLICKS // 2], hottest])
