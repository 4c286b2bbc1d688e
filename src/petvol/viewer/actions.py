"""The page's messages, each turned into one step on the work.

Positions arrive as continuous indices of the upright image, and `axis` is a view's upright axis.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from petvol.core import Doubles, Image, PetvolError, Point, RefusedError
from petvol.core.settings import Settings
from petvol.report.upright import Upright
from petvol.viewer import reviewing, sculpting
from petvol.viewer.outlining import Outliner
from petvol.viewer.work import Entry, Work

_LARGEST_BRUSH_MM = 50
_NOT_UNDERSTOOD = "The server did not understand the page. Reload it."


class Actions:
    def __init__(self, image: Image, settings: Settings) -> None:
        self._image = image
        self._upright = Upright(image.grid)
        self._outliner = Outliner(image, settings)

    def apply(self, work: Work, message: Mapping[str, Any]) -> Work:
        image, outliner = self._image, self._outliner
        selected = next((e for e in work.kept if e.number == message.get("selected")), None)
        match message:
            case {"action": "outline", "voxel": voxel, "method": str(method)}:
                return outliner.click(work, self._point(voxel), method)
            case {"action": "include" | "exclude" as action, "voxel": voxel}:
                at = self._point(voxel)
                return outliner.correct(work, selected, at, include=action == "include")
            case {"action": "larger" | "smaller" as action}:
                return outliner.resize(work, selected, larger=action == "larger")
            case {"action": "method", "number": int(number), "method": str(method)}:
                return outliner.switch(work, work.get(number), method)
            case {"action": "overlay", "number": int(number), "method": str(method)}:
                return outliner.overlay(work, work.get(number), method)
            case {"action": "box", "path": path, "axis": 0 | 1 | 2, "method": str(method)}:
                return outliner.box(work, selected, self._path(path), self._axis(message), method)
            case {"action": "unbox", "number": int(number)}:
                return outliner.confine(work, work.get(number), None)
            case {
                "action": "brush" | "eraser" as tool,
                "path": path,
                "axis": 0 | 1 | 2,
                "radius_mm": int(radius_mm) | float(radius_mm),
            } if 0 <= radius_mm <= _LARGEST_BRUSH_MM:
                flat_axis = None if message.get("ball") else self._axis(message)
                swept = sculpting.stroke(image.grid, self._path(path), radius_mm, flat_axis)
                step = sculpting.paint if tool == "brush" else sculpting.erase
                return step(image, work, selected, swept)
            case {"action": "split", "path": path, "axis": 0 | 1 | 2}:
                return sculpting.split(image, work, selected, self._path(path), self._axis(message))
            case {"action": "merge"}:
                other = self._meant(work, message)
                if other.removed:
                    raise RefusedError("This region was removed. Restore it first.")
                if selected is None:
                    return work.put(other)
                return sculpting.merge(image, work, selected, other)
            case {"action": "remove"}:
                return reviewing.remove(work, self._meant(work, message))
            case {"action": "rename", "number": int(number), "name": str(name)}:
                return reviewing.rename(work, work.get(number), name)
            case {"action": "preselect"}:
                return reviewing.preselect(image, work)
            case {"action": "liver", "voxel": voxel}:
                return reviewing.set_liver(work, self._point(voxel))
            case {"action": "review", "reviewed": bool(reviewed)}:
                return reviewing.set_reviewed(work, reviewed)
        raise PetvolError(_NOT_UNDERSTOOD)

    def _meant(self, work: Work, message: Mapping[str, Any]) -> Entry:
        """The entry that was clicked, in the list or in a view."""
        if isinstance(number := message.get("number"), int):
            return work.get(number)
        if entry := work.holding(self._image.grid.voxel_at(self._point(message.get("voxel")))):
            return entry
        raise RefusedError("There is no lesion here. Click inside a contour.")

    def _axis(self, message: Mapping[str, Any]) -> int:
        return self._upright.stored_axis(int(message["axis"]))

    def _point(self, voxel: object) -> Point:
        grid = self._upright.grid
        index = np.rint(_indices([voxel])[0])
        if (index < 0).any() or (index >= grid.shape).any():
            raise RefusedError("This is outside the image. Click on the scan.")
        x, y, z = grid.to_patient(index).tolist()
        return x, y, z

    def _path(self, path: object) -> Doubles:
        """As indices of the stored array. A drag may leave the image, but not by far."""
        shape = np.array(self._upright.grid.shape)
        points = self._upright.grid.to_patient(np.clip(_indices(path), -shape, 2 * shape))
        return np.round(self._image.grid.to_index(points), 6)


def _indices(path: Any) -> Doubles:
    try:
        indices = np.array(path, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        raise PetvolError(_NOT_UNDERSTOOD) from None
    if indices.shape[1:] != (3,) or not np.isfinite(indices).all():
        raise PetvolError(_NOT_UNDERSTOOD)
    return indices
