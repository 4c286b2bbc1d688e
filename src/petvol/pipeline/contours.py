"""Contours that exist already."""

from petvol import io
from petvol.core import Image, Lesion, Mask
from petvol.io.masks import choose
from petvol.pipeline.clicks import measured
from petvol.pipeline.request import Contours
from petvol.pipeline.result import Finding

GIVEN = "given"
"""Stands where a method's name would."""


def load(image: Image, contours: Contours) -> list[Finding]:
    """The contours, measured. Each keeps all its voxels, even where they overlap."""
    return [
        measured(image, Finding(number, name, GIVEN, Lesion(mask, GIVEN, notes=_notes(mask))))
        for number, (name, mask) in enumerate(read_contours(contours, image).items(), 1)
    ]


def _notes(mask: Mask) -> tuple[str, ...]:
    return (f"Cut: {mask.extent}, and is not counted.",) if isinstance(mask, io.CutMask) else ()


def read_contours(contours: Contours, image: Image) -> dict[str, Mask]:
    masks = io.read_masks(contours.path, image, names=contours.names, resample=contours.resample)
    return choose(masks, (), contours.path)
