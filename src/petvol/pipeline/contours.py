"""Contours that exist already."""

from petvol import io
from petvol.core import Image, Mask
from petvol.io.masks import choose
from petvol.pipeline.request import Contours


def read_contours(contours: Contours, image: Image) -> dict[str, Mask]:
    masks = io.read_masks(contours.path, image, names=contours.names, resample=contours.resample)
    return choose(masks, (), contours.path)
