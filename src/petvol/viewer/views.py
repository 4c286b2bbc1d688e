"""The pictures and outlines that the page draws. Voxel indices are those of `Upright`."""

import base64
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from petvol.core import Floats, Image, Mask
from petvol.lesions.record import LesionRecord
from petvol.report.pictures import ColourMap, default_top, edge_path, png, slice_area, slice_path
from petvol.report.projection import Projection, Projector

Json = dict[str, Any]


class Shading(NamedTuple):
    low: float
    top: float
    colours: ColourMap


class Views:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.projector = Projector(image)
        self.upright = self.projector.upright
        self.others: Sequence[Mask] = ()
        """Other readers' contours, for an adjudicator."""

    def geometry(self) -> Json:
        """The upright grid, and the patient's bounding box on it."""
        grid, top = self.upright.grid, default_top(self._image)
        side, front = (Projection(self.projector, angle).body(top) for angle in (90, 0))
        start, stop = [0, side.start, front.start], [grid.shape[0], side.stop, front.stop]
        body = grid.clip(start * self.projector.block, stop * self.projector.block)
        return {
            "shape": grid.shape,
            "spacing_mm": grid.spacing_mm.tolist(),
            "body": [(span.start, span.stop) for span in body],
            "top": top,
        }

    def slice(
        self, records: Sequence[LesionRecord], axis: int, index: int, shading: Shading
    ) -> Json:
        values = np.moveaxis(self.projector.array, axis, 0)[index]
        outlines = []
        for label, stored in _masks(records, self.others):
            mask = self.upright.mask(stored)
            if path := slice_path(mask, axis, index):
                area = slice_area(mask, axis, index) if label["kind"] == "lesion" else ""
                outlines.append(label | {"path": path, "area": area})
        return {"image": _picture(values, shading), "outlines": outlines}

    def projection(
        self, records: Sequence[LesionRecord], angle_deg: float, shading: Shading
    ) -> Json:
        projection = Projection(self.projector, angle_deg)
        outlines = []
        for label, mask in _masks(records, self.others):
            if label["kind"] in ("lesion", "removed", "other"):
                covered, top, left = projection.silhouette(mask)
                corner = (top, left + covered.shape[1])
                outlines.append(label | {"path": edge_path(covered, top, left), "corner": corner})
        return {
            "image": _picture(projection.values, shading),
            "pixel_mm": projection.pixel_mm,
            "letters": projection.letters,
            "outlines": outlines,
            "to_pixel": projection.voxel_to_pixel(),
        }

    def probe(self, voxel: list[int]) -> Json:
        """A voxel's position and value."""
        at = self.upright.grid.to_patient(voxel)
        return {"voxel": voxel, "at": at.tolist(), "value": self.projector.array.item(*voxel)}


def _picture(values: Floats, shading: Shading) -> str:
    return base64.b64encode(png(values, *shading)).decode("ascii")


def _masks(records: Sequence[LesionRecord], others: Sequence[Mask]) -> Iterator[tuple[Json, Mask]]:
    yield from (({"kind": "other"}, mask) for mask in others)
    for record in records:
        label = {"number": record.number}
        if record.box:
            yield label | {"kind": "box"}, record.box
        for overlay in record.overlays:
            yield label | {"kind": "overlay", "method": overlay.method}, overlay.mask
        yield label | {"kind": "removed" if record.removed else "lesion"}, record.mask
