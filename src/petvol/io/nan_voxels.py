"""Handling NaN, infinite and absurdly large voxel values."""

from collections.abc import Iterable

import numpy as np

from petvol.core import Bools, Floats, PetvolError
from petvol.storage.files import StrPath

MAX_VALUE = 1e15


def zero_nan_padding(path: StrPath, planes: Iterable[Floats]) -> tuple[str, ...]:
    """Set NaN padding to 0 in place, and return a note on it. Other NaN and infinities raise."""
    filled, blanks = [], 0
    for index, plane in enumerate(planes):
        if not (plane.min() > -MAX_VALUE and plane.max() < MAX_VALUE):
            blank = np.isnan(plane)
            plane[blank] = 0
            blanks += int(blank.sum())
            if (worst := np.abs(plane).max()) >= MAX_VALUE:
                raise PetvolError(
                    f"{path} holds a value of {worst:g}, too large for a scan. Export it again."
                )
            if blank.all():
                continue
            if _is_amid_uptake(blank, plane):
                raise _gap(path)
        filled.append(index)
    if not filled:
        raise PetvolError(f"{path} holds only NaN. Export it again.")
    if filled[-1] - filled[0] >= len(filled):
        raise _gap(path)
    return (f"{blanks:,} voxels that held NaN were read as 0.",) if blanks else ()


def _is_amid_uptake(blank: Bools, plane: Floats) -> bool:
    """Whether NaN is enclosed by values above the slice's mean."""
    from scipy import ndimage

    holes = ndimage.binary_fill_holes(~blank) & blank
    if not holes.any():
        return False
    labels, count = ndimage.label(ndimage.binary_dilation(holes))
    rims = ndimage.mean(plane, labels * ~blank, np.arange(1, count + 1))
    return bool((rims > plane[~blank].mean()).any())


def _gap(path: StrPath) -> PetvolError:
    return PetvolError(
        f"{path} holds NaN inside a region of uptake, which would lower a lesion's figures. "
        "Export it again, or fill those voxels."
    )
