"""A named, coloured contour for a structure set."""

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
    """The RGB colour of the nth segment or ROI. Hues step by the golden angle, so none repeats."""
    return tuple(round(c) for c in colorsys.hsv_to_rgb(0.381966 * (number - 1) % 1, 0.8, 255))


def overlapping(masks: Collection[Mask], grid: Grid) -> bool:
    """Whether any two of the masks share a voxel."""
    return Mask.union(masks, grid).voxels < sum(mask.voxels for mask in masks)
