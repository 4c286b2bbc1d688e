"""Uptake in and around a mask. Voxels that hold no finite number count as outside the image."""

from typing import Literal, NamedTuple

import numpy as np

from petvol.core import Floats, Image, Mask, NoSuvError, Unit
from petvol.measurement.morphology import dilate, fill_holes

Organ = Literal["liver", "aorta"]
"""An organ that can hold a reference region."""

REFERENCE_RADIUS_MM = 15.0  # of a sphere in normal tissue, as in PERCIST
SHELL_MM = (8.0, 16.0)  # beyond the lesion's blur, yet still in the same tissue


class Background(NamedTuple):
    level: float
    noise: float
    """A robust standard deviation, from the median absolute deviation."""


def require_suv_bw(image: Image, what: str) -> None:
    """Refuse `what`, whose cut-off is stated in SUVbw, on an image in any other unit."""
    if image.unit == Unit.SUV_BW:
        return
    remedy = image.source.no_suv_reason or (
        "Read the scan in SUVbw, which is the default."
        if image.unit.is_suv
        else "If its values are SUVbw, state that as its unit."
    )
    raise NoSuvError(f"{what} needs SUVbw, but the image's unit is {image.unit}.", remedy)


def values_in(image: Image, mask: Mask) -> Floats:
    """The finite values in a mask."""
    values = image.array[mask.window][mask.block]
    return values[np.isfinite(values)]


def shell_around(mask: Mask) -> Mask:
    inner_mm, outer_mm = SHELL_MM
    near = dilate(fill_holes(mask), inner_mm)
    return dilate(near, outer_mm - inner_mm) - near


def background_of(values: Floats) -> Background | None:
    """The median and spread of `values`, which a hot neighbour among them barely moves."""
    if not values.size:
        return None
    level = _median(values)
    return Background(level, 1.4826 * _median(np.abs(values - level)))


def background_around(image: Image, mask: Mask) -> Background | None:
    """The background in a shell round `mask`; `None` if the image holds none of that shell."""
    return background_of(values_in(image, shell_around(mask))) if mask else None


def _median(values: Floats) -> float:
    """Sorting is vectorised in NumPy, which makes it several times faster than `np.median`."""
    ordered = np.sort(values)
    return (float(ordered[values.size // 2]) + float(ordered[(values.size - 1) // 2])) / 2
