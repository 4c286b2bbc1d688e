"""Pictures for a notebook. Like the reports, they name no patient and no path."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from petvol.core import Image, Lesion, Mask, MaskLike, PetvolError, mask_of
from petvol.core.formatting import format_value
from petvol.measurement.uptake import values_in
from petvol.report.close_ups import frame_masks
from petvol.report.page import render
from petvol.report.palette import COLOURS
from petvol.report.panels import Outline, colour_bar_svg, mip_svg, slice_svg
from petvol.report.pictures import default_top, round_up
from petvol.report.projection import Projector
from petvol.report.upright import PLANES

_BARE_MASK_TOP = 4.0  # shows a bare mask's voxels, which are 1, in light grey
_BARE_MASK_MARGIN_MM = 200.0


@dataclass(frozen=True)
class Picture:
    """A piece of HTML that needs no other file, and that a notebook shows."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return self.html


def show(volume: Image | Mask | Lesion, *masks: MaskLike) -> Picture:
    """A picture for a notebook: a scan with contours, or a mask or a lesion by itself.

    Parameters
    ----------
    volume
        An image, a mask or a lesion. Each gives this picture when it ends a cell.
    *masks
        For an image: masks, lesions or arrays as for `measure`, each drawn in its own colour.

    Returns
    -------
    Picture
        Three planes through the first contour. An image also gets its projections, with every
        contour. `html` holds it as text.

    Raises
    ------
    PetvolError
        If a mask is not on the image's grid, or masks are given with no image.

    Examples
    --------
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> lesion = petvol.delineate(image, at=(57.2, 0, 0), method="t50")
    >>> "t50" in petvol.show(image, lesion, image.array > 4).html
    True
    """
    if isinstance(volume, Image):
        return _scan(volume, masks)
    if masks or not isinstance(volume, Mask | Lesion):
        raise PetvolError("There is no image to draw on. Give it first: petvol.show(image, mask).")
    lesion = volume if isinstance(volume, Lesion) else Lesion(volume)
    rows = [_close_up(lesion)] if lesion.mask else []
    return _picture(rows, " ".join(lesion.notes), [(COLOURS[0], _caption(lesion, lesion.mask))])


def _scan(image: Image, masks: Sequence[MaskLike]) -> Picture:
    outlines = [
        Outline(mask_of(mask, image), colour, str(n + 1), layer=n % 3)
        for n, (mask, colour) in enumerate(zip(masks, cycle(COLOURS)))
    ]
    projector, top = Projector(image), default_top(image)
    views = [mip_svg(projector, outlines, angle, top) for angle in (0, 90)]
    rows: list[Sequence[str]] = [[*views, colour_bar_svg(top, image.unit)]]
    if drawn := [outline for outline in outlines if outline.mask]:
        rows.append(_planes(image, drawn))
    legend = [
        (outline.colour, f"{outline.label}: {_caption(mask, outline.mask)}")
        for mask, outline in zip(masks, outlines, strict=True)
    ]
    return _picture(rows, f"{image.grid}. Unit: {image.unit}.", legend)


def _close_up(lesion: Lesion) -> list[str]:
    """Three planes on the lesion's stored surroundings or, without those, of its mask alone."""
    mask, grid = lesion.mask, lesion.mask.grid
    if part := lesion.surroundings:
        inside = mask.over(grid.window_of(part.grid))
        if (cropped := Mask.from_array(inside, part.grid)).voxels == mask.voxels:
            return _planes(part, [Outline(cropped)])
    window = grid.pad(mask.window, _BARE_MASK_MARGIN_MM)
    shape = Image(mask.over(window).astype(np.float32), grid.crop(window))
    return _planes(shape, [Outline(Mask.from_array(shape.array, shape.grid))], _BARE_MASK_TOP)[:-1]


def _planes(image: Image, outlines: Sequence[Outline], top: float | None = None) -> list[str]:
    first = outlines[0].mask
    top = top or round_up(float(values_in(image, first).max(initial=0)))
    view = frame_masks([first], top)
    planes = (slice_svg(image, outlines, plane, *view) for plane in PLANES)
    return [*planes, colour_bar_svg(top, image.unit)]


def _caption(item: MaskLike, mask: Mask) -> str:
    name = item.method if isinstance(item, Lesion) and item.method else "mask"
    return f"{name}, {format_value(mask.volume_ml)} mL"


def _picture(
    rows: Sequence[Sequence[str]], note: str, legend: Sequence[tuple[str, str]]
) -> Picture:
    return Picture(render("report/templates/notebook.html", rows=rows, note=note, legend=legend))
