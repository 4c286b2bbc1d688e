"""Steps in which a method outlines a lesion from a click."""

import math
from contextlib import suppress
from dataclasses import replace

from petvol.core import Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point
from petvol.lesions import overlaps
from petvol.lesions.corrections import Corrections
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord, empty_record
from petvol.methods.alternatives import are_different_lesions

_SAME_POINT_MM = 8.0


def outline(
    lesions: LesionSet,
    at: Point | None,
    method: str,
    *,
    name: str = "",
    box: Mask | None = None,
    corrections: Corrections | None = None,
) -> LesionSet:
    """Add the lesion at a click, with the next number. Raises `NoLesionError` if there is none."""
    new = empty_record(lesions.image.grid, method, lesions.next_number, name)
    new = replace(
        new,
        at=None if at is None else as_point(at),
        box=box,
        corrections=corrections or Corrections(),
    )
    return overlaps.add_contour(lesions, lesions.delineator.draw(new, method))


def switch(lesions: LesionSet, number: int, method: str) -> LesionSet:
    """Draw a lesion afresh, by another method."""
    return redrawn(lesions, require_kept(lesions, number), method)


def overlay(lesions: LesionSet, number: int, method: str) -> LesionSet:
    """Show another method's contour beside a lesion's, or stop showing it."""
    record = require_kept(lesions, number)
    others = tuple(each for each in record.overlays if each.method != method)
    if len(others) == len(record.overlays):
        others += (lesions.measured(_redraw(lesions, record, method)),)
    return lesions.put(replace(record, overlays=others))


def correct(lesions: LesionSet, number: int, at: Point, *, include: bool) -> LesionSet:
    """Redraw a lesion to include or exclude a point. It replaces earlier points close to it."""
    record, voxel = _require_automatic(lesions, number), lesions.image.grid.voxel_at(at)
    if (voxel in record.mask) == include:
        raise RefusedError(
            f"This point is {'in' if include else 'outside'} {lesions.name_of(record)} already. "
            f"Click in the middle of the part to {'add' if include else 'remove'}."
        )
    corrections = record.corrections
    inside, outside = (
        tuple(point for point in points if math.dist(point, at) > _SAME_POINT_MM)
        for points in (corrections.include, corrections.exclude)
    )
    corrections = replace(
        corrections, include=inside + (at,) * include, exclude=outside + (at,) * (not include)
    )
    corrected = redrawn(lesions, replace(record, corrections=corrections), record.method)
    if include and voxel not in corrected[number].mask and (other := lesions.record_at(voxel)):
        remedy = "Restore it, and merge the two" if other.removed else "Merge the two"
        raise RefusedError(f"This point is in {lesions.name_of(other)}. {remedy}.")
    return corrected


def resize(lesions: LesionSet, number: int, *, larger: bool) -> LesionSet:
    """Step to the most likely larger, or smaller, lesion that the click could mean."""
    record = _require_automatic(lesions, number)
    prompt = lesions.delineator.prompt(record).uncorrected
    now_ml = prompt.chosen.outline.volume_ml if prompt.chosen else 0
    volumes = (candidate.outline.volume_ml for candidate in prompt.candidates)
    for ml in (ml for ml in volumes if (ml > now_ml if larger else ml < now_ml)):
        corrections = replace(record.corrections, about_ml=ml)
        with suppress(PetvolError):
            stepped = redrawn(lesions, replace(record, corrections=corrections), record.method)
            if are_different_lesions(stepped[number].mask, record.mask):
                return stepped
    raise RefusedError(
        "No larger contour is likely here. Shift+click the part to add, or draw a box."
        if larger
        else "No smaller contour is likely here. Ctrl+click the part to remove, or draw a box."
    )


def redrawn(lesions: LesionSet, record: LesionRecord, method: str) -> LesionSet:
    """Redraw a lesion by `method`, and its overlays too, so that they show the same lesion."""
    new = _redraw(lesions, record, method)
    lesions = lesions.put(new)
    for shown in (each.method for each in record.overlays if each.method != new.method):
        with suppress(RefusedError):
            lesions = overlay(lesions, new.number, shown)
    return lesions


def require_kept(lesions: LesionSet, number: int) -> LesionRecord:
    if (record := lesions[number]).removed:
        raise RefusedError(f"{lesions.name_of(record)} was removed. Restore it first.")
    return record


def _redraw(lesions: LesionSet, record: LesionRecord, method: str) -> LesionRecord:
    drawn = lesions.delineator.redraw(replace(record, overlays=()), method)
    if drawn.mask:
        drawn = overlaps.trim_to_free(lesions, drawn)
    if not drawn.mask:
        raise RefusedError(
            drawn.refusal or f"{drawn.method} finds nothing in the box. Choose another method."
        )
    return drawn


def _require_automatic(lesions: LesionSet, number: int) -> LesionRecord:
    """Return the lesion, unless it is a manual contour, which redrawing would discard."""
    if (record := require_kept(lesions, number)).by_hand:
        raise RefusedError(
            f"{lesions.name_of(record)} is a contour that you drew or loaded, and this would "
            "replace it. Use the brush or the eraser, or first choose a method for it in the list."
        )
    return record
