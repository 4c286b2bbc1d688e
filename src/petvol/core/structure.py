"""A contour as a planning system or an editor lists it."""

import colorsys
from collections.abc import Collection
from dataclasses import dataclass

from petvol.core.grid import Grid
from petvol.core.mask import Mask


@dataclass(frozen=True)
class Structure:
    """One ROI of a structure set."""

    name: str
    mask: Mask
    colour: tuple[int, ...]
    """Red, green and blue, from 0 to 255."""
    kind: str = "GTV"
    """DICOM's RT ROI Interpreted Type: GTV, CTV, PTV, or empty if it is not known."""
    description: str = ""
    lesion: int | None = None
    """The number of the lesion that it was made from."""


def colour(number: int) -> tuple[int, ...]:
    """The RGB of a segment or an ROI. Steps of the golden angle never bring a hue back."""
    return tuple(round(c) for c in colorsys.hsv_to_rgb(0.381966 * (number - 1) % 1, 0.8, 255))


def overlapping(masks: Collection[Mask], grid: Grid) -> bool:
    """Whether any voxel is in two of them."""
    return Mask.union(masks, grid).voxels < sum(mask.voxels for mask in masks)
