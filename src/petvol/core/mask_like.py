"""Accepting a mask, a lesion or an array as a mask, with checks of an array's axis order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core.errors import PetvolError
from petvol.core.grid import Grid
from petvol.core.image import Image
from petvol.core.lesion import Lesion
from petvol.core.mask import Mask

MaskLike = Mask | Lesion | NDArray[Any]

_SEE_AS_MASK = "For a SimpleITK or nibabel image, use petvol.as_mask(mask, image)."


def mask_of(value: MaskLike, on: Image | Grid) -> Mask:
    """The mask that `value` stands for, which must be on the grid of `on`."""
    grid = on if isinstance(on, Grid) else on.grid
    if isinstance(value, Mask | Lesion):
        mask = value if isinstance(value, Mask) else value.mask
        grid.require_same(mask.grid)
        return mask
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        raise PetvolError(
            f"The mask is of type {type(value).__name__}. "
            "Give a petvol.Mask, a petvol.Lesion or a boolean NumPy array.",
            _SEE_AS_MASK,
        )
    if value.shape != grid.shape or _looks_transposed(value, on):
        fault = "is transposed in memory" if value.shape == grid.shape else "does not fit"
        raise PetvolError(
            f"An array of shape {value.shape} {fault} on a grid of shape {grid.shape}, so its axes "
            "may be in another order than (slice, row, column), as nibabel's are. Once they are "
            "in that order, give petvol.Mask.from_array(array, image.grid).",
            _SEE_AS_MASK,
        )
    return single_label_mask(np.ma.filled(value, 0), grid)


def single_label_mask(array: NDArray[Any], grid: Grid) -> Mask:
    """The voxels of an array that holds nothing but 0 and one label."""
    mask = Mask.from_array(array, grid)
    values = np.unique(array[mask.window][mask.block]).astype(np.float64)
    if len(values) > 1 or not all(value > 0 and value.is_integer() for value in values):
        listed = ", ".join(f"{value:g}" for value in values[:5]) + ", ..." * (len(values) > 5)
        raise PetvolError(
            f"The mask holds the values {listed}, where a single label is expected. Choose the "
            "voxels, as in array == 2 or array > 0.5; or give petvol.as_mask a label."
        )
    return mask


def _looks_transposed(array: NDArray[Any], on: Image | Grid) -> bool:
    """Whether the memory layout suggests swapped axes, which equal axis lengths would hide."""
    order = _memory_order(array)
    usual = [[0, 1, 2], _memory_order(on.array)] if isinstance(on, Image) else [[0, 1, 2]]
    return order not in usual and tuple(array.shape[axis] for axis in order) == array.shape


def _memory_order(array: NDArray[Any]) -> list[int]:
    return sorted(range(3), key=lambda axis: -abs(array.strides[axis]))
