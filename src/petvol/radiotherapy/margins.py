"""Margins in millimetres, as a planning system grows them."""

import numpy as np

from petvol.core import Mask
from petvol.core.grid import relative


def expand(mask: Mask, margin_mm: float) -> Mask | None:
    """The voxels whose centres lie within the margin of the mask's contour, in 3D.

    The contour runs along voxel faces, so thick slices lose none of the margin on average.
    `None` if the result would reach off the grid.
    """
    from scipy import ndimage

    grid = mask.grid
    reach = np.floor(margin_mm / grid.spacing_mm + 0.5 + 1e-6).astype(int).tolist()
    window = tuple(slice(s.start - n, s.stop + n) for s, n in zip(mask.window, reach, strict=True))
    if any(s.start < 0 or s.stop > size for s, size in zip(window, grid.shape, strict=True)):
        return None
    squares = np.full([s.stop - s.start for s in window], np.inf, dtype=np.float32)
    squares[relative(mask.window, window)][mask.block] = 0
    for axis, (steps, step_mm) in enumerate(zip(reach, grid.spacing_mm, strict=True)):
        to_face_mm = (np.abs(np.arange(-steps, steps + 1)) - 0.5).clip(min=0) * step_mm
        cost = np.expand_dims(to_face_mm**2, tuple({0, 1, 2} - {axis}))
        squares = ndimage.grey_erosion(squares, structure=-cost, mode="constant", cval=np.inf)
    return Mask.from_array(squares <= margin_mm**2 * (1 + 1e-5), grid, window)
