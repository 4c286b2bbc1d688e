"""Steps with a rectangle on a slice. It has no depth, so it never cuts a lesion across slices."""

from dataclasses import replace

import numpy as np

from petvol.core import Doubles, Mask, RefusedError
from petvol.lesions import overlaps
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord, empty_record
from petvol.lesions.steps.drawing import with_manual_mask
from petvol.lesions.steps.outlining import redrawn, require_kept
from petvol.lesions.strokes import bounding_window, box_mask, with_span
from petvol.measurement.agreement import count_overlap
from petvol.methods.alternatives import MIN_LIKELIHOOD
from petvol.methods.disjoint import lies_in

_MARGIN_MM = 10.0


def box(
    lesions: LesionSet, number: int | None, corners: Doubles, axis: int, method: str
) -> LesionSet:
    """Confine lesion `number` if the rectangle surrounds it; otherwise outline a new lesion."""
    grid = lesions.image.grid
    if not (rectangle := box_mask(grid, bounding_window(grid, corners))):
        raise RefusedError("The box is outside the image. Draw it on the slice.")
    side_mm = np.delete(rectangle.block.shape * grid.spacing_mm, axis).mean()
    cube = with_span(rectangle.window, axis, grid.pad(rectangle.window, side_mm / 2)[axis])
    new = empty_record(grid, method, lesions.next_number)
    new = replace(new, box=box_mask(grid, cube), open_axis=axis)
    if number is not None and _surrounds(lesions, require_kept(lesions, number), rectangle, new):
        return _confine(lesions, lesions[number], rectangle, new)
    if not lesions.delineator.prompt(new).tissue & rectangle:
        raise RefusedError(
            "No lesion stands out in this box. Draw it around the lesion, or use the brush."
        )
    return overlaps.add_contour(lesions, lesions.delineator.draw(new, method))


def unbox(lesions: LesionSet, number: int) -> LesionSet:
    record = replace(require_kept(lesions, number), box=None, open_axis=None)
    return lesions.put(record) if record.by_hand else redrawn(lesions, record, record.method)


def _surrounds(
    lesions: LesionSet, record: LesionRecord, rectangle: Mask, new: LesionRecord
) -> bool:
    """Whether the rectangle is meant for this lesion, rather than for other uptake inside it."""
    if not (shared := record.mask & rectangle):
        return False
    assert new.open_axis is not None
    if lies_in(section := _section(record.mask, rectangle, new.open_axis), rectangle):
        return True
    filling = lesions.delineator.prompt(new).tissue & rectangle
    if 2 * (filling & shared).voxels < filling.voxels:
        return False
    if 2 * shared.voxels < rectangle.voxels and 4 * shared.voxels < section.voxels:
        raise RefusedError(
            f"This box only grazes {lesions.name_of(record)}. Draw it around the part to keep, or "
            "away from this lesion to outline another."
        )
    return True


def _confine(
    lesions: LesionSet, record: LesionRecord, rectangle: Mask, new: LesionRecord
) -> LesionSet:
    """Redraw a lesion in the box, or crop a manual contour. A depth from another view is kept.

    The box may mean more than the lesion, such as the mass round a nodule. So it is made deep
    enough for the outline that best fills the rectangle, if that holds this lesion.
    """
    grid, axis, meant = lesions.image.grid, new.open_axis, record.mask
    assert axis is not None
    if not record.by_hand:
        filling = _filling(lesions, record, rectangle, new)
        if filling.voxels > 2 * meant.voxels and lies_in(meant, filling):
            meant, record = filling, replace(record, at=None)
    depth, open_axis = grid.pad(meant.window, _MARGIN_MM)[axis], None
    if record.box and record.open_axis != axis and not record.by_hand:
        depth = record.box.window[axis]
    else:
        open_axis = axis
    within = box_mask(grid, with_span(rectangle.window, axis, depth))
    if record.by_hand:
        if not _section(record.mask, rectangle, axis) - rectangle:
            raise RefusedError(
                "A box can only trim a contour that you drew or loaded, and this one holds all of "
                f"{lesions.name_of(record)} on this slice. To redraw the contour, choose a method "
                "for it in the list."
            )
        cut = with_manual_mask(record, record.mask & within)
        return lesions.put(replace(cut, box=None, open_axis=None))
    corrections = record.corrections
    inside = tuple(point for point in corrections.include if grid.voxel_at(point) in within)
    corrections = replace(
        corrections, include=inside, about_ml=None
    )  # the box replaces the size hint
    record = replace(record, box=within, open_axis=open_axis, corrections=corrections)
    return redrawn(lesions, record, record.method)


def _filling(lesions: LesionSet, record: LesionRecord, rectangle: Mask, new: LesionRecord) -> Mask:
    """What best fits the rectangle: the `new` box's lesion, or an alternative to this one."""
    axis = new.open_axis
    assert axis is not None
    own = lesions.delineator.prompt(record).uncorrected
    likely = [each for each in own.candidates if each.likelihood >= MIN_LIKELIHOOD]
    outlines = [lesions.delineator.prompt(new), *map(own.with_candidate, likely)]
    return max(
        (each.tissue for each in outlines),
        key=lambda tissue: count_overlap(_section(tissue, rectangle, axis), rectangle).dice,
    )


def _section(mask: Mask, rectangle: Mask, axis: int) -> Mask:
    """The part of `mask` on the rectangle's slice."""
    plane = with_span(mask.window, axis, rectangle.window[axis])
    return Mask.from_array(mask.over(plane), mask.grid, plane)
