"""A rectangle on a slice. It says nothing of depth, so no lesion is cut along that axis."""

from dataclasses import replace

import numpy as np

from petvol.core import Doubles, Mask, RefusedError
from petvol.lesions import overlaps
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord, unmade
from petvol.lesions.steps.drawing import reshaped
from petvol.lesions.steps.outlining import kept, redrawn
from petvol.lesions.strokes import along, around, solid
from petvol.methods.disjoint import lies_in

_MARGIN_MM = 10.0


def box(
    lesions: LesionSet, number: int | None, corners: Doubles, axis: int, method: str
) -> LesionSet:
    """Confine lesion `number` to a rectangle round it; round other uptake, outline a new lesion."""
    grid = lesions.image.grid
    if not (rectangle := solid(grid, around(grid, corners))):
        raise RefusedError("The box is outside the image. Draw it on the slice.")
    side_mm = np.delete(rectangle.block.shape * grid.spacing_mm, axis).mean()
    cube = along(rectangle.window, axis, grid.pad(rectangle.window, side_mm / 2)[axis])
    new = unmade(grid, method, lesions.next_number)
    new = replace(new, box=solid(grid, cube), open_axis=axis)
    if number is not None and _is_round(lesions, kept(lesions, number), rectangle, new):
        return _confine(lesions, lesions[number], rectangle, axis)
    if not lesions.delineator.prompt(new).tissue:
        raise RefusedError(
            "No lesion stands out in this box. Draw it round the lesion, or use the brush."
        )
    return overlaps.admit(lesions, lesions.delineator.draw(new, method))


def unbox(lesions: LesionSet, number: int) -> LesionSet:
    record = replace(kept(lesions, number), box=None, open_axis=None)
    return lesions.put(record) if record.by_hand else redrawn(lesions, record, record.method)


def _is_round(lesions: LesionSet, record: LesionRecord, rectangle: Mask, new: LesionRecord) -> bool:
    """A rectangle that only grazes a lesion is meant for whatever else fills it."""
    if not (held := record.mask & rectangle):
        return False
    assert new.open_axis is not None
    if lies_in(_section(record.mask, rectangle, new.open_axis), rectangle):
        return True
    filling = lesions.delineator.prompt(new).tissue & rectangle
    return 2 * (filling & held).voxels >= filling.voxels


def _confine(lesions: LesionSet, record: LesionRecord, rectangle: Mask, axis: int) -> LesionSet:
    """A reader's own contour is only cut. A depth that was drawn in another view stays."""
    grid = lesions.image.grid
    depth, open_axis = grid.pad(record.mask.window, _MARGIN_MM)[axis], None
    if record.box and record.open_axis != axis and not record.by_hand:
        depth = record.box.window[axis]
    else:
        open_axis = axis
    within = solid(grid, along(rectangle.window, axis, depth))
    if record.by_hand:
        if not _section(record.mask, rectangle, axis) - rectangle:
            raise RefusedError(
                f"On this slice the box holds all of {lesions.name_of(record)}, and your own "
                "contour is only cut. To draw it afresh, choose a method for it in the list."
            )
        cut = reshaped(record, record.mask & within)
        return lesions.put(replace(cut, box=None, open_axis=None))
    told = record.corrections
    inside = tuple(point for point in told.include if grid.voxel_at(point) in within)
    told = replace(told, include=inside, about_ml=None)  # the box says anew what is meant
    record = replace(record, box=within, open_axis=open_axis, corrections=told)
    return redrawn(lesions, record, record.method)


def _section(mask: Mask, rectangle: Mask, axis: int) -> Mask:
    """What the rectangle's slice shows of `mask`."""
    plane = along(mask.window, axis, rectangle.window[axis])
    return Mask.from_array(mask.over(plane), mask.grid, plane)
