"""PET fused with CT: close-ups of lesions, and the CT's own slices for checking its placement."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from petvol.core import Floats, Grid, Image, Mask, Point
from petvol.core.resampling import resample_image
from petvol.core.units import AIR_HU
from petvol.report.close_ups import CloseUp
from petvol.report.panels import SLICE_PX, Outline, slice_svg
from petvol.report.pictures import jpeg, to_rgb
from petvol.report.upright import PLANES, Plane, Upright


class CtWindow(NamedTuple):
    level: int
    width: int


CT_WINDOWS = {
    "soft tissue": CtWindow(40, 400),
    "lung": CtWindow(-600, 1500),
    "bone": CtWindow(400, 1800),
    "liver": CtWindow(60, 160),
    "brain": CtWindow(40, 80),
}
_WIDE = CtWindow(-200, 1600)  # lung, skin and bone all show
_OPACITY = 0.6
_LUNG_HU, _BONE_HU = (-950, -500), 200
_MARGIN_MM = 10


def window_for(ct: Image, lesion: Mask) -> str:
    """The name of the window that suits a lesion: that for lung or bone if much of it is near."""
    near = resample_image(ct, lesion.grid.crop(lesion.grid.pad(lesion.window, _MARGIN_MM))).array
    if np.mean((near > _LUNG_HU[0]) & (near < _LUNG_HU[1])) > 0.3:
        return "lung"
    inside = resample_image(ct, lesion.grid.crop(lesion.window)).array[lesion.block]
    return "bone" if np.mean(inside > _BONE_HU) > 0.3 else "soft tissue"


def fused_close_up_svg(
    pet: Image,
    ct: Image,
    outlines: Sequence[Outline],
    plane: Plane,
    view: CloseUp,
    window: CtWindow,
) -> Markup:
    """A PET slice and its outlines, over the CT in pixels as fine as its own or the page's."""
    pixel_mm = np.maximum(Upright(ct.grid).grid.spacing_mm, view.span_mm / SLICE_PX)

    def paint(_: Floats, voxels: Grid) -> bytes:
        shape = np.ceil(voxels.shape * voxels.spacing_mm / pixel_mm).astype(int)
        shape[axis := PLANES.index(plane)] = 1
        to_voxels = np.diag([*(step := voxels.shape / shape), 1])
        to_voxels[:3, 3] = (step - 1) / 2
        grid = Grid(tuple(shape.tolist()), voxels.affine @ to_voxels)
        hu = resample_image(ct, grid, outside=2 * AIR_HU).array.squeeze(axis)
        return _fused(hu, resample_image(pet, grid).array.squeeze(axis), view.top, window)

    return slice_svg(pet, outlines, plane, *view, paint=paint)


def fusion_svg(
    ct: Image,
    pet: Image,
    outlines: Sequence[Outline],
    plane: Plane,
    through: Point,
    span_mm: float | None,
    top: float,
) -> Markup:
    """A CT slice with the PET in hot colours. The outlines must be on the CT's grid."""

    def paint(values: Floats, grid: Grid) -> bytes:
        return _fused(values, resample_image(pet, grid).array.reshape(values.shape), top, _WIDE)

    return slice_svg(ct, outlines, plane, through, span_mm, paint=paint)


def two_cts_svg(ct: Image, other: Image, plane: Plane, through: Point) -> Markup:
    """`ct` in green and `other` in magenta, which make grey where they agree."""

    def paint(values: Floats, grid: Grid) -> bytes:
        resampled = resample_image(other, grid, outside=AIR_HU).array.reshape(values.shape)
        picture = _grey(resampled, _WIDE)
        picture[..., 1] = _grey(values, _WIDE)[..., 1]
        return jpeg(picture)

    return slice_svg(ct, [], plane, through, paint=paint)


def _grey(hu: Floats, window: CtWindow) -> Floats:
    return to_rgb(hu, window.level - window.width / 2, window.level + window.width / 2, "grey")


def _fused(hu: Floats, uptake: Floats, top: float, window: CtWindow) -> bytes:
    opacity = _OPACITY * np.clip(1.5 * uptake / top, 0, 1)[..., None]
    anatomy, overlay = _grey(hu, window), to_rgb(uptake, -top / 6, top, "hot")
    return jpeg(anatomy + opacity * (overlay - anatomy))
