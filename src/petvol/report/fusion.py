"""PET fused on the CT's own slices, for checking where contours lie on the CT."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup

from petvol.core import Floats, Grid, Image, Point
from petvol.core.resampling import resample_image
from petvol.core.units import AIR_HU
from petvol.report.panels import Outline, slice_svg
from petvol.report.pictures import rgb_png, to_rgb
from petvol.report.upright import Plane

_WINDOW_HU = (AIR_HU, 600.0)  # lung, skin and bone all show
_OPACITY = 0.75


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
        uptake = resample_image(pet, grid).array.reshape(values.shape)
        opacity = _OPACITY * np.clip(1.5 * uptake / top, 0, 1)[..., None]
        anatomy, overlay = to_rgb(values, *_WINDOW_HU, "grey"), to_rgb(uptake, -top / 6, top, "hot")
        return rgb_png(anatomy + opacity * (overlay - anatomy))

    return slice_svg(ct, outlines, plane, through, span_mm, paint=paint)


def two_cts_svg(ct: Image, other: Image, plane: Plane, through: Point) -> Markup:
    """`ct` in green and `other` in magenta, which make grey where they agree."""

    def paint(values: Floats, grid: Grid) -> bytes:
        resampled = resample_image(other, grid, outside=AIR_HU).array.reshape(values.shape)
        picture = to_rgb(resampled, *_WINDOW_HU, "grey")
        picture[..., 1] = to_rgb(values, *_WINDOW_HU, "grey")[..., 1]
        return rgb_png(picture)

    return slice_svg(ct, [], plane, through, paint=paint)
