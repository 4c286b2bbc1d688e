"""Choose which lesions get close-up pictures, and the centre and size of each picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from petvol.core import Image, Mask, Point
from petvol.core.grid import as_point
from petvol.lesions.record import LesionRecord
from petvol.report.pictures import default_top, round_up

MAX_CLOSE_UPS = 100
_SURROUNDINGS_MM = 25.0
_MIN_SPAN_MM = 90.0


class CloseUp(NamedTuple):
    """A close-up's centre, its width, and the value at the top of its colour map."""

    through: Point
    span_mm: float
    top: float


def largest_lesions(records: Sequence[LesionRecord]) -> set[int]:
    """The numbers of the largest lesions, up to `MAX_CLOSE_UPS` of them."""
    ranked = sorted(records, key=lambda record: -record.mask.voxels)
    return set(list(dict.fromkeys(record.number for record in ranked))[:MAX_CLOSE_UPS])


def close_up(image: Image, records: Sequence[LesionRecord]) -> CloseUp | None:
    """Frame one lesion's contours or, if every method refused, its click."""
    drawn = [record for record in records if record.mask]
    if not drawn:
        at = records[0].at if records and records[0].refusal else None
        on_image = at and image.grid.covers(at)
        return CloseUp(at, 2 * _MIN_SPAN_MM, default_top(image)) if at and on_image else None
    return frame_masks([record.mask for record in drawn], round_up(highest_uptake(drawn)))


def frame_masks(masks: Sequence[Mask], top: float) -> CloseUp:
    """Frame all the masks, centred where the first overlaps as many of the others as it can."""
    shared = masks[0]
    for mask in masks[1:]:
        shared = shared & mask or shared
    points = shared.points
    centre = as_point(points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()])
    corners = np.concatenate([mask.grid.crop(mask.window).corners for mask in masks])
    reach_mm = float(np.abs(corners - centre).max()) + _SURROUNDINGS_MM
    return CloseUp(centre, max(2 * reach_mm, _MIN_SPAN_MM), top)


def highest_uptake(records: Sequence[LesionRecord]) -> float:
    return max((r.figures.max or 0 for r in records if r.figures), default=0)
