"""Reads the contours that a request names."""

from petvol import io
from petvol.core import Image
from petvol.io.masks import Masks, choose_masks
from petvol.pipeline.request import Contours


def read_contours(contours: Contours, image: Image) -> Masks:
    masks = io.read_masks(contours.path, image, names=contours.names, resample=contours.resample)
    return Masks(choose_masks(masks, (), contours.path), masks.left_out)
