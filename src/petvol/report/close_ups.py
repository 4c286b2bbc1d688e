"""Which lesions get pictures of their own, and from where they are seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from petvol.core import Image, Mask, Point
from petvol.core.grid import as_point
from petvol.lesions.record import LesionRecord
from petvol.report.pictures import round_up, usual_top

MOST_CLOSE_UPS = 100
_SURROUNDINGS_MM = 25.0
_LEAST_SPAN_MM = 90.0


class CloseUp(NamedTuple):
    """Where and how brightly a lesion is shown."""

    through: Point
    span_mm: float
    top: float


def largest(records: Sequence[LesionRecord]) -> set[int]:
    """The numbers of as many lesions as one page can show."""
    ranked = sorted(records, key=lambda record: -record.mask.voxels)
    return set(list(dict.fromkeys(record.number for record in ranked))[:MOST_CLOSE_UPS])


def close_up(image: Image, records: Sequence[LesionRecord]) -> CloseUp | None:
    """Through the middle of what the methods share, or through a refused click on the image."""
    drawn = [record for record in records if record.mask]
    if not drawn:
        at = records[0].at if records and records[0].refusal else None
        index = np.rint(image.grid.to_index(at)) if at else -np.ones(3)
        on_image = ((index >= 0) & (index < image.grid.shape)).all()
        return CloseUp(at, 2 * _LEAST_SPAN_MM, usual_top(image)) if at and on_image else None
    return framing([record.mask for record in drawn], round_up(maximum(drawn)))


def framing(masks: Sequence[Mask], top: float) -> CloseUp:
    """All the masks, cut where the first meets as many of the others as it can."""
    shared = masks[0]
    for mask in masks[1:]:
        shared = shared & mask or shared
    points = shared.points
    centre = as_point(points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()])
    corners = np.concatenate([mask.grid.crop(mask.window).corners for mask in masks])
    reach_mm = float(np.abs(corners - centre).max()) + _SURROUNDINGS_MM
    return CloseUp(centre, max(2 * reach_mm, _LEAST_SPAN_MM), top)


def maximum(records: Sequence[LesionRecord]) -> float:
    return max((f.figures.max or 0 for f in records if f.figures), default=0)
