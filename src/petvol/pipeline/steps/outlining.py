"""Steps in which a method draws from a click."""

import math
from contextlib import suppress
from dataclasses import replace

from petvol.core import Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point
from petvol.methods.alternatives import differ
from petvol.pipeline import overlaps
from petvol.pipeline.finding import Finding, unmade
from petvol.pipeline.lesion_set import LesionSet
from petvol.pipeline.outliner import require_voxels
from petvol.pipeline.request import Corrections

_SAME_POINT_MM = 8.0
_LIKELY = 0.2


def outline(
    lesions: LesionSet,
    at: Point | None,
    method: str,
    *,
    name: str = "",
    box: Mask | None = None,
    corrections: Corrections | None = None,
) -> LesionSet:
    """Add the lesion at a click, under the next number. If there is none, `NoLesionError`."""
    new = unmade(lesions.image.grid, method, lesions.next_number, name)
    new = replace(
        new,
        at=None if at is None else as_point(at),
        box=box,
        corrections=corrections or Corrections(),
    )
    return overlaps.admit(lesions, lesions.outliner.draw(new, method))


def switch(lesions: LesionSet, number: int, method: str) -> LesionSet:
    """Draw a lesion afresh, by another method."""
    return redrawn(lesions, kept(lesions, number), method)


def overlay(lesions: LesionSet, number: int, method: str) -> LesionSet:
    """Show another method's contour beside a lesion's, or stop showing it."""
    finding = kept(lesions, number)
    others = tuple(each for each in finding.overlays if each.method != method)
    if len(others) == len(finding.overlays):
        others += (lesions.measured(_by(lesions, finding, method)),)
    return lesions.put(replace(finding, overlays=others))


def correct(lesions: LesionSet, number: int, at: Point, *, include: bool) -> LesionSet:
    """Draw a lesion again with a point in or out. Of two at one place, the newer wins."""
    finding, voxel = _by_method(lesions, number), lesions.image.grid.voxel_at(at)
    if (voxel in finding.mask) == include:
        raise RefusedError(
            f"This point is {'in' if include else 'outside'} {lesions.name_of(finding)} already. "
            f"Click in the middle of what it should {'gain' if include else 'lose'}."
        )
    told = finding.corrections
    inside, outside = (
        tuple(point for point in points if math.dist(point, at) > _SAME_POINT_MM)
        for points in (told.include, told.exclude)
    )
    told = replace(told, include=inside + (at,) * include, exclude=outside + (at,) * (not include))
    if chosen_ml := told.about_ml:  # keep to the reader's choice, among what is still likely
        target = lesions.outliner.target(replace(finding, corrections=told))
        nearest = target.nearest(chosen_ml, likelihood=_LIKELY)
        told = replace(told, about_ml=nearest.outline.volume_ml if nearest else None)
    corrected = redrawn(lesions, replace(finding, corrections=told), finding.method)
    if include and voxel not in corrected[number].mask and (other := lesions.holding(voxel)):
        remedy = "Restore it, and merge the two" if other.removed else "Merge the two"
        raise RefusedError(f"This point is in {lesions.name_of(other)}. {remedy}.")
    return corrected


def resize(lesions: LesionSet, number: int, *, larger: bool) -> LesionSet:
    """Step to the most likely larger, or smaller, lesion that the click could mean."""
    finding = _by_method(lesions, number)
    target = lesions.outliner.target(finding)
    now_ml = target.chosen.outline.volume_ml if target.chosen else 0
    volumes = (candidate.outline.volume_ml for candidate in target.candidates)
    for ml in (ml for ml in volumes if (ml > now_ml if larger else ml < now_ml)):
        told = replace(finding.corrections, about_ml=ml)
        with suppress(PetvolError):
            stepped = redrawn(lesions, replace(finding, corrections=told), finding.method)
            if differ(stepped[number].mask, finding.mask):
                return stepped
    raise RefusedError(
        "No larger outline is likely here. Shift+click what it should gain, or draw a box."
        if larger
        else "No smaller outline is likely here. Ctrl+click what it should lose, or draw a box."
    )


def redrawn(lesions: LesionSet, finding: Finding, method: str) -> LesionSet:
    """The overlays follow, so that they still show the same lesion."""
    new = _by(lesions, finding, method)
    lesions = lesions.put(new)
    for shown in (each.method for each in finding.overlays if each.method != new.method):
        with suppress(RefusedError):
            lesions = overlay(lesions, new.number, shown)
    return lesions


def kept(lesions: LesionSet, number: int) -> Finding:
    if (finding := lesions[number]).removed:
        raise RefusedError(f"{lesions.name_of(finding)} was removed. Restore it first.")
    return finding


def _by(lesions: LesionSet, finding: Finding, method: str) -> Finding:
    drawn = lesions.outliner.redraw(replace(finding, overlays=()), method)
    return require_voxels(overlaps.fitted(lesions, require_voxels(drawn)))


def _by_method(lesions: LesionSet, number: int) -> Finding:
    """A method draws afresh, so it must not do so unasked over a reader's own contour."""
    if (finding := kept(lesions, number)).by_hand:
        raise RefusedError(
            f"{lesions.name_of(finding)} is your own contour, and this would draw it afresh. "
            "Use the brush or the eraser, or first choose a method for it in the list."
        )
    return finding
