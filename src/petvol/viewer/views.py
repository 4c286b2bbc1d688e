"""The pictures and outlines that the page draws. Voxel indices are those of `Upright`."""

import base64
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from petvol.core import Floats, Image, Mask
from petvol.core.units import AIR_HU
from petvol.lesions.record import LesionRecord
from petvol.report.pictures import ColourMap, default_top, edge_path, png, slice_area, slice_path
from petvol.report.projection import Projection, Projector

Json = dict[str, Any]

_MAX_CT_PIXELS = 400_000


class Shading(NamedTuple):
    low: float
    top: float
    colours: ColourMap = "grey"


class Views:
    def __init__(self, image: Image, ct: Image | None) -> None:
        self._image, self._ct = image, ct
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
        self,
        records: Sequence[LesionRecord],
        axis: int,
        index: int,
        shading: Shading,
        ct_shading: Shading | None,
    ) -> Json:
        values = np.moveaxis(self.projector.array, axis, 0)[index]
        outlines = []
        for label, stored in _masks(records, self.others):
            mask = self.upright.mask(stored)
            if path := slice_path(mask, axis, index):
                area = slice_area(mask, axis, index) if label["kind"] == "lesion" else ""
                outlines.append(label | {"path": path, "area": area})
        ct = self._ct and ct_shading and _picture(self._ct_slice(self._ct, axis, index), ct_shading)
        return {"image": _picture(values, shading), "ct": ct, "outlines": outlines}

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
        """A voxel's position and value, and the CT number there."""
        at = self.upright.grid.to_patient(voxel)
        found = {"voxel": voxel, "at": at.tolist(), "value": self.projector.array.item(*voxel)}
        if self._ct and self._ct.grid.covers(at):
            found["hu"] = self._ct.array.item(*self._ct.grid.voxel_at(at))
        return found

    def _ct_slice(self, ct: Image, axis: int, index: int) -> Floats:
        """The CT over exactly the area of a PET slice, in pixels nearly as fine as its own."""
        from scipy import ndimage

        grid = self.upright.grid
        sides = [i for i in range(3) if i != axis]
        size_mm = (grid.shape * grid.spacing_mm)[sides]
        pixel_mm = max(ct.grid.spacing_mm.min(), math.sqrt(size_mm.prod() / _MAX_CT_PIXELS))
        shape = np.ceil(size_mm / pixel_mm).astype(int)
        to_voxel = np.eye(4)[:, [axis, *sides, 3]]
        to_voxel[sides, [1, 2]] = step = np.take(grid.shape, sides) / shape
        to_voxel[[axis, *sides], 3] = index, *(step / 2 - 0.5)
        to_ct = np.linalg.inv(ct.grid.affine) @ grid.affine @ to_voxel
        sampled: Floats = ndimage.affine_transform(
            ct.array, to_ct, output_shape=(1, *shape), order=1, cval=AIR_HU
        )[0]
        return sampled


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
