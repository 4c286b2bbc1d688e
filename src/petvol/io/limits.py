"""The sizes and geometries that petvol accepts, checked before any voxel is read."""

import math
from collections.abc import Sequence

import numpy as np

from petvol.core import Doubles, Grid, PetvolError
from petvol.storage.files import StrPath

MAX_VOXELS = 2**30

MAX_AXIS = 8192

MAX_FILES = 250_000

MAX_LABELS = 4096

SPACING_MM = (0.01, 100.0)

MAX_ZIP_BYTES = 2**34


def check_geometry(path: StrPath, shape: Sequence[int], spacing_mm: Sequence[float]) -> None:
    """Refuse an image from its header, before any memory is set aside for it."""
    if min(shape) < 1 or max(shape) > MAX_AXIS or math.prod(shape) > MAX_VOXELS:
        raise PetvolError(
            f"{path} declares {'x'.join(map(str, shape[::-1]))} voxels. The limit is 1 to "
            f"{MAX_AXIS:,} along an axis and {MAX_VOXELS:,} in all. Crop it, or export it again."
        )
    low, high = SPACING_MM
    if not all(low <= step <= high for step in spacing_mm):
        raise PetvolError(
            f"{path} declares voxels of {'x'.join(f'{s:.3g}' for s in spacing_mm[::-1])} mm. "
            f"The limit is {low} to {high:g} mm. Export it again with its spacing in mm."
        )


def directions(grid: Grid) -> Doubles:
    """Unit vectors along slices, rows and columns, as the columns of a matrix."""
    axes = grid.affine[:3, :3] / grid.spacing_mm
    if not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3):
        raise PetvolError(f"The grid ({grid}) is sheared. Resample it onto perpendicular axes.")
    return axes
