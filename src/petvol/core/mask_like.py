"""What may stand for a mask, and the checks that keep an array from being misread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from petvol.core.errors import PetvolError
from petvol.core.grid import Grid
from petvol.core.image import Image
from petvol.core.lesion import Lesion
from petvol.core.mask import Mask

MaskLike = Mask | Lesion | NDArray[Any]

_SEE_AS_MASK = "For a SimpleITK or nibabel image, give petvol.as_mask(it, image)."


def mask_of(given: MaskLike, on: Image | Grid) -> Mask:
    """The mask that `given` stands for, which must be on the grid of `on`."""
    grid = on if isinstance(on, Grid) else on.grid
    if isinstance(given, Mask | Lesion):
        mask = given if isinstance(given, Mask) else given.mask
        grid.require_same(mask.grid)
        return mask
    if not isinstance(given, np.ndarray) or given.dtype.kind not in "biuf":
        raise PetvolError(
            f"The mask is of type {type(given).__name__}. "
            "Give a petvol.Mask, a petvol.Lesion or a boolean NumPy array.",
            _SEE_AS_MASK,
        )
    if given.shape != grid.shape or _looks_transposed(given, on):
        fault = "is transposed in memory" if given.shape == grid.shape else "does not fit"
        raise PetvolError(
            f"An array of shape {given.shape} {fault} on a grid of shape {grid.shape}, so its axes "
            "may be in another order than (slice, row, column), as nibabel's are. Once they are "
            "in that order, give petvol.Mask.from_array(array, image.grid).",
            _SEE_AS_MASK,
        )
    return only_label(np.ma.filled(given, 0), grid)


def only_label(array: NDArray[Any], grid: Grid) -> Mask:
    """The voxels of an array that holds nothing but 0 and one label."""
    mask = Mask.from_array(array, grid)
    values = np.unique(array[mask.window][mask.block]).astype(np.float64)
    if len(values) > 1 or not all(value > 0 and value.is_integer() for value in values):
        listed = ", ".join(f"{value:g}" for value in values[:5]) + ", ..." * (len(values) > 5)
        raise PetvolError(
            f"The mask holds the values {listed}, and not one label. Choose the voxels, as in "
            "array == 2 or array > 0.5; or give petvol.as_mask a label."
        )
    return mask


def _looks_transposed(array: NDArray[Any], on: Image | Grid) -> bool:
    """Where axes are equally long, only the order in memory shows that they were exchanged."""
    order = _memory_order(array)
    usual = [[0, 1, 2], _memory_order(on.array)] if isinstance(on, Image) else [[0, 1, 2]]
    return order not in usual and tuple(array.shape[axis] for axis in order) == array.shape


def _memory_order(array: NDArray[Any]) -> list[int]:
    return sorted(range(3), key=lambda axis: -abs(array.strides[axis]))
