"""Contours that exist already."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from petvol import io
from petvol.core import Grid, Image, Lesion, Mask, PetvolError
from petvol.io.formats import volume_format
from petvol.pipeline.clicks import measured
from petvol.pipeline.request import Contours
from petvol.pipeline.result import Finding

GIVEN = "given"
"""Stands where a method's name would."""


def load(image: Image, contours: Contours) -> list[Finding]:
    """The contours, measured. Each keeps all its voxels, even where they overlap."""
    masks = io.read_masks(contours.path, image, resample=contours.resample)
    masks = choose_or_empty(masks, contours, image.grid)
    return [
        measured(image, Finding(number, name, GIVEN, Lesion(mask, GIVEN)))
        for number, (name, mask) in enumerate(masks.items(), 1)
    ]


def read_contours(contours: Contours, image: Image) -> dict[str, Mask]:
    masks = io.read_masks(contours.path, image, resample=contours.resample)
    return choose(masks, contours.names, contours.path)


def choose_or_empty(masks: Mapping[str, Mask], contours: Contours, grid: Grid) -> dict[str, Mask]:
    """`choose`, for which a label map of zeros holds every label, with no voxels."""
    if volume_format(contours.path) and not any(masks.values()):
        return dict.fromkeys(contours.names or masks or ["1"], Mask.empty(grid))
    return choose(masks, contours.names, contours.path)


def choose(masks: Mapping[str, Mask], names: Sequence[str], path: Path) -> dict[str, Mask]:
    """The masks of these names, or all of them."""
    if not masks:
        raise PetvolError(f"{path} holds no contour. Give a file with at least one.")
    for name in names:
        if name not in masks:
            raise PetvolError(f"{path} has no contour {name!r}. Choose from: {', '.join(masks)}.")
    return {name: masks[name] for name in names or masks}
