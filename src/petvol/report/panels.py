"""Slices and projections with their contours, as SVG that stands alone or inside a page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from petvol.core import Floats, Grid, Image, Mask, Point
from petvol.report.page import render
from petvol.report.pictures import default_top, edge_path, png, round_up, slice_path
from petvol.report.projection import Projection, Projector
from petvol.report.upright import LETTERS, PLANES, Plane, Upright

COLOURS = ("#e6194b", "#0a84ff", "#12a150", "#f58700", "#b045d9", "#00a9b7", "#b59a00", "#ff6fb5")
"""Contour colours that can be told apart, on both white and black."""

SLICE_PX = 300
_PROJECTION_PX = (460, 340)
_GUTTER_PX = 36
_LABEL_PX = 19


class Outline(NamedTuple):
    mask: Mask
    colour: str = COLOURS[0]
    label: str = ""
    """Shown beside the outline on a projection."""
    layer: int = 0
    """Each layer is offset by a pixel, so that identical contours do not hide each other."""
    offset: int | None = None
    """The layer whose offset to use in place of its own, where few layers are shown at once."""


def slice_svg(
    image: Image,
    outlines: Sequence[Outline],
    plane: Plane,
    through: Point,
    span_mm: float | None = None,
    top: float | None = None,
    *,
    paint: Callable[[Floats, Grid], bytes] | None = None,
) -> Markup:
    """Draw a square of `span_mm` centred on a point or, without a span, the whole slice.

    `top` is the top of the colour map. `paint` can make a JPEG from the values and their grid.
    """
    upright = Upright(image.grid)
    grid, axis = upright.grid, PLANES.index(plane)
    centre = grid.to_index(through)
    index = int(np.clip(np.rint(centre[axis]), 0, grid.shape[axis] - 1))
    if span_mm is None:
        centre = (np.array(grid.shape) - 1) / 2
        span_mm = float(np.delete(grid.shape * grid.spacing_mm, axis).max())
    reach = span_mm / 2 / grid.spacing_mm
    window = grid.clip(np.floor(centre - reach), np.ceil(centre + reach) + 1)
    rows, columns = (span for i, span in enumerate(window) if i != axis)
    values = np.moveaxis(upright.array(image.array), axis, 0)[index, rows, columns]
    shown = grid.crop((*window[:axis], slice(index, index + 1), *window[axis + 1 :]))
    mime = "image/jpeg" if paint else "image/png"
    paint = paint or (lambda values, _: png(values, 0, top or default_top(image)))
    scale = np.delete(grid.spacing_mm, axis) * SLICE_PX / span_mm
    ruler_mm = round_up(span_mm / 8)
    return _svg(
        "panel",
        title=f"{plane.capitalize()} slice",
        size=(SLICE_PX, SLICE_PX),
        scale=scale,
        shift=SLICE_PX / 2 - (np.delete(centre, axis) + 0.5) * scale,
        picture=paint(values, shown) if values.size else b"",
        mime=mime,
        rows=rows,
        columns=columns,
        paths=[(each, slice_path(upright.mask(each.mask), axis, index)) for each in outlines],
        letters=LETTERS[plane],
        labels=(),
        ruler=(ruler_mm, ruler_mm * SLICE_PX / span_mm),
    )


def mip_svg(
    image: Image | Projector,
    outlines: Sequence[Outline],
    angle_deg: float = 0,
    top: float | None = None,
    letters: str | None = None,
) -> Markup:
    """A maximum-intensity projection. For several of one image, make its Projector once."""
    projector = image if isinstance(image, Projector) else Projector(image)
    top = top or default_top(projector.image)
    projection = Projection(projector, angle_deg)
    silhouettes = [(each, projection.silhouette(each.mask)) for each in outlines if each.mask]
    body = projection.body(top)
    edges = [body.start, body.stop - 1, *np.flatnonzero(projection.values.max(axis=0) > top / 20)]
    edges += [
        left + side for _, (covered, _, left) in silhouettes for side in (0, covered.shape[1] - 1)
    ]
    rows, columns = slice(0, len(projection.values)), slice(min(edges), max(edges) + 1)
    values = projection.values[rows, columns]
    height_mm, *sides_mm = projector.upright.grid.shape * projector.upright.grid.spacing_mm
    zoom = np.divide(_PROJECTION_PX, (height_mm, max(sides_mm))).min()  # the same at every angle
    scale = np.multiply(projection.pixel_mm, zoom)
    margin = np.array([_LABEL_PX, _GUTTER_PX])
    size = np.ceil(values.shape * scale + 2 * margin)
    shift = margin - scale * (0, columns.start)
    anchors = [
        (each, (np.argwhere(covered).mean(axis=0) + 0.5 + corner) * scale + shift)
        for each, (covered, *corner) in silhouettes
        if each.label
    ]
    labels = _place_labels(anchors, width=size[1])
    size[0] = max([size[0], *(y + _LABEL_PX for _, _, (y, _) in labels)])
    return _svg(
        "panel",
        title="Maximum-intensity projection",
        size=size,
        scale=scale,
        shift=shift,
        picture=png(values, 0, top),
        mime="image/png",
        rows=rows,
        columns=columns,
        paths=[(each, edge_path(*silhouette)) for each, silhouette in silhouettes],
        letters=letters or projection.letters,
        labels=labels,
        ruler=None,
    )


def axial_mip_svg(image: Image, outlines: Sequence[Outline], top: float | None = None) -> Markup:
    """The projection seen from the feet, made by tilting the grid and projecting from the front."""
    grid = Grid(image.grid.shape, image.grid.affine[[0, 2, 1, 3]] * [[1], [1], [-1], [1]])
    turned = [each._replace(mask=replace(each.mask, grid=grid)) for each in outlines]
    return mip_svg(replace(image, grid=grid), turned, 0, top, LETTERS["axial"])


def colour_bar_svg(top: float, unit: str) -> Markup:
    return _svg("colour-bar", top=top, unit=unit)


def _place_labels(
    anchors: Sequence[tuple[Outline, Sequence[float]]], width: float
) -> list[tuple[Outline, Sequence[float], tuple[float, float]]]:
    """Position each label at (y, x) in the nearer margin, clear of the label above it."""
    placed = []
    lowest = {False: float(_LABEL_PX), True: float(_LABEL_PX)}
    for outline, anchor in sorted(anchors, key=lambda item: item[1][0]):
        right = bool(anchor[1] > width / 2)
        lowest[right] = max(anchor[0], lowest[right] + _LABEL_PX)
        x = width - _GUTTER_PX / 2 if right else _GUTTER_PX / 2
        placed.append((outline, anchor, (lowest[right], x)))
    return placed


def _svg(name: str, **context: object) -> Markup:
    return Markup(render(f"report/templates/{name}.svg", **context))
