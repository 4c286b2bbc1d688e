"""The page's messages, each turned into one of `lesions.steps`.

Positions arrive as continuous indices of the upright image, and `axis` is a view's upright axis.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from petvol.core import Doubles, Grid, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point
from petvol.core.location import Location
from petvol.lesions import steps, strokes
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.overlaps import NoLesionError
from petvol.lesions.protocol import CandidateSource, WholeBody
from petvol.lesions.record import LesionRecord, Slice
from petvol.methods import DEFAULT_METHOD
from petvol.pipeline import Contours
from petvol.pipeline.contours import read_contours
from petvol.pipeline.whole_body import candidates, with_organs
from petvol.report.upright import Upright
from petvol.viewer.views import Json

_MAX_BRUSH_MM = 50
_DAB_MM = 8
_NOT_UNDERSTOOD = "The server did not understand the page. Reload it."


class Actions:
    def __init__(self, grid: Grid, organ_masks: tuple[Location, ...] = ()) -> None:
        self._grid, self._upright, self._organ_masks = grid, Upright(grid), organ_masks

    def apply(self, lesions: LesionSet, message: Json) -> tuple[LesionSet, int | None]:
        """Return the lesions after a message, and the number of the lesion to select, if any."""
        selected = message.get("selected")
        selected = selected if isinstance(selected, int) and selected in lesions else None
        if clicked := self._selection(lesions, message, selected):
            return lesions, clicked
        try:
            new = self._step(lesions, message, selected)
        except NoLesionError as error:
            if not error.same_as:
                raise
            return lesions, error.same_as
        adds_several = message["action"] in ("preselect", "find", "split")
        made = lesions.next_number in new and not adds_several
        return new, lesions.next_number if made else None

    def _selection(self, lesions: LesionSet, message: Json, selected: int | None) -> int | None:
        """The lesion to select, if the message is a first click on an existing lesion."""
        match message:
            case {"action": "outline", "voxel": voxel}:
                record = lesions.record_at(self._grid.voxel_at(self._point(voxel)))
                if record and not record.removed and record.number != selected:
                    return record.number
            case {"action": "merge"} if selected is None:
                return self._clicked(lesions, message).number
        return None

    def _step(self, lesions: LesionSet, message: Json, selected: int | None) -> LesionSet:
        match message:
            case {"action": "outline", "voxel": voxel, "method": str(method)}:
                return steps.outline(lesions, self._point(voxel), method)
            case {"action": "include" | "exclude" as action, "voxel": voxel}:
                at = self._point(voxel)
                return steps.correct(
                    lesions, _require_selected(selected), at, include=action == "include"
                )
            case {"action": "larger" | "smaller" as action}:
                return steps.resize(lesions, _require_selected(selected), larger=action == "larger")
            case {"action": "method", "number": int(number), "method": str(method)}:
                return steps.switch(lesions, number, method)
            case {"action": "overlay", "number": int(number), "method": str(method)}:
                return steps.overlay(lesions, number, method)
            case {"action": "box", "method": str(method)}:
                return steps.box(lesions, selected, *self._path(message), method)
            case {"action": "unbox", "number": int(number)}:
                return steps.unbox(lesions, number)
            case {"action": "brush" | "lasso"}:
                voxels, axis = self._stroke_mask(message), self._path(message)[1]
                above, traced = _above(message), self._traced(message)
                return steps.paint(
                    lesions, selected, voxels, fill_axis=axis, above=above, traced=traced
                )
            case {"action": "eraser" | "scissors"}:
                voxels = self._stroke_mask(message)
                return steps.erase(lesions, selected, voxels, traced=self._traced(message))
            case {"action": "interpolate"}:
                return steps.interpolate(
                    lesions, _require_selected(selected), above=_above(message)
                )
            case {"action": "split", "path": _}:
                return steps.split(lesions, selected, *self._path(message))
            case {"action": "split"}:
                return steps.separate(lesions, self._clicked(lesions, message).number)
            case {"action": "merge"}:
                return steps.merge(
                    lesions, _require_selected(selected), self._clicked(lesions, message).number
                )
            case {"action": "remove"}:
                clicked = self._clicked(lesions, message)
                return (steps.restore if clicked.removed else steps.remove)(lesions, clicked.number)
            case {"action": "delete"}:
                number = _require_selected(selected)
                return lesions if lesions[number].removed else steps.remove(lesions, number)
            case {"action": "rename", "number": int(number), "name": str(name)}:
                return steps.rename(lesions, number, name)
            case {"action": "preselect"}:
                return self._candidates(lesions, "threshold")
            case {"action": "find", "method": str(method)}:
                return self._candidates(lesions, "proposals", method)
            case {"action": "organs"}:
                return steps.remove_organs(lesions)
            case {"action": "labelled"}:
                return steps.remove_labelled(lesions)
            case {"action": "label", "number": int(number), "normal": bool(normal)}:
                return (steps.call_normal if normal else steps.call_lesion)(lesions, number)
            case {"action": "liver" | "aorta" as organ}:
                voxel = message.get("voxel")
                lesions = with_organs(lesions, self._organ_masks)
                return steps.set_reference(lesions, organ, self._point(voxel) if voxel else None)
            case {"action": "review", "reviewed": bool(reviewed)}:
                return steps.set_reviewed(lesions, reviewed)
        raise PetvolError(_NOT_UNDERSTOOD)

    def _candidates(
        self, lesions: LesionSet, source: CandidateSource, method: str = DEFAULT_METHOD
    ) -> LesionSet:
        protocol = replace(
            lesions.protocol or WholeBody(),
            sources=(source,),
            organ_masks=self._organ_masks,
            lean_mass=lesions.lean_mass or "lbm",
        )
        found = candidates(lesions, protocol, method)
        if lesions.protocol:  # the reader may have cleared a reference region on purpose
            return replace(found, liver=lesions.liver, aorta=lesions.aorta)
        return found

    def _clicked(self, lesions: LesionSet, message: Json) -> LesionRecord:
        """The record that was clicked, by its number or in a view."""
        if isinstance(number := message.get("number"), int):
            return lesions[number]
        if record := lesions.record_at(self._grid.voxel_at(self._point(message.get("voxel")))):
            return record
        raise RefusedError("There is no lesion here. Click inside a contour.")

    def _stroke_mask(self, message: Json) -> Mask:
        path, axis = self._path(message)
        if message["action"] in ("lasso", "scissors"):
            return strokes.lasso_mask(self._grid, path, axis)
        if not 0 <= (radius_mm := _number(message.get("radius_mm"))) <= _MAX_BRUSH_MM:
            raise PetvolError(_NOT_UNDERSTOOD)
        return strokes.brush_mask(
            self._grid, path, radius_mm, None if message.get("ball") else axis
        )

    def _traced(self, message: Json) -> tuple[Slice, ...]:
        """The slice of a stroke, unless the pointer moved so little that it is a dab."""
        path, axis = self._path(message)
        span_mm = (np.ptp(path, axis=0) * self._grid.spacing_mm).max()
        return ((axis, round(path[0, axis])),) if span_mm > _DAB_MM else ()

    def _point(self, voxel: object) -> Point:
        grid = self._upright.grid
        index = np.rint(_indices([voxel])[0])
        if (index < 0).any() or (index >= grid.shape).any():
            raise RefusedError("This is outside the image. Click on the scan.")
        return as_point(grid.to_patient(index))

    def _path(self, message: Json) -> tuple[Doubles, int]:
        """A drag's path and axis on the stored array, clipped to near the image."""
        if (axis := message.get("axis")) not in (0, 1, 2):
            raise PetvolError(_NOT_UNDERSTOOD)
        shape = np.array(self._upright.grid.shape)
        indices = np.clip(_indices(message.get("path")), -shape, 2 * shape)
        path = self._grid.to_index(self._upright.grid.to_patient(indices))
        return np.round(path, 6), self._upright.stored_axes[int(axis)]


def load(lesions: LesionSet, contours: Contours) -> LesionSet:
    """Add the contours of a file."""
    masks = read_contours(contours, lesions.image)
    named = {f"Label {name}" if name.isdigit() else name: m for name, m in masks.items() if m}
    if not named:
        raise RefusedError(
            "The file's contours are empty.", *masks.left_out, "Choose another file."
        )
    return steps.load(lesions.with_left_out(masks.left_out), named)


def _require_selected(selected: int | None) -> int:
    if selected is None:
        raise RefusedError("No lesion is selected. Click one first.")
    return selected


def _above(message: Json) -> float | None:
    return None if message.get("above") is None else _number(message["above"])


def _number(value: object) -> float:
    if not (isinstance(value, int | float) and abs(value) < math.inf):
        raise PetvolError(_NOT_UNDERSTOOD)
    return value


def _indices(path: Any) -> Doubles:
    try:
        indices = np.array(path, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise PetvolError(_NOT_UNDERSTOOD) from None
    if indices.shape[1:] != (3,) or not np.isfinite(indices).all():
        raise PetvolError(_NOT_UNDERSTOOD)
    return indices
