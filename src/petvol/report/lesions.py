"""The report of one scan. It names no patient, and no path, which might."""

from collections.abc import Sequence
from itertools import cycle, groupby
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from petvol.core import Image, Lesion, Mask, Point
from petvol.pipeline import Finding, Result
from petvol.report.page import render
from petvol.report.panels import COLOURS, Outline, axial_mip_svg, colour_bar_svg, mip_svg, slice_svg
from petvol.report.pictures import round_up, usual_top
from petvol.report.projection import Projector
from petvol.report.upright import PLANES

_REMOVED = "#7d8b99"
_MOST_OVERLAID = 2
_SURROUNDINGS_MM = 25.0
_LEAST_SPAN_MM = 90.0


class _CloseUp(NamedTuple):
    """Where and how brightly a lesion is shown."""

    through: Point
    span_mm: float
    top: float


def lesion_report(result: Result) -> str:
    """One page that needs no other file."""
    image = result.image
    colours = dict(zip((layer.name for layer in result.layers), cycle(COLOURS)))
    layer_of = {id(f): i for i, layer in enumerate(result.layers) for f in layer.findings}
    palette = list(colours.values())
    lesions, marks = [], []
    for number, group in groupby(result.findings, key=lambda finding: finding.number):
        findings = list(group)
        layers = [layer_of[id(finding)] for finding in findings]
        outlines = [
            Outline(finding.mask, palette[layer], str(number), layer)
            for finding, layer in zip(findings, layers, strict=True)
        ]
        marks += [outline for outline in outlines if outline.mask][:1]
        lesions.append(_section(image, findings, outlines))
    marks += [Outline(region.mask, _REMOVED, str(region.number)) for region in result.removed]
    projector, top = Projector(image), _projection_top(result)
    height_mm, _, width_mm = projector.upright.grid.shape * projector.upright.grid.spacing_mm
    short = height_mm < width_mm / 2
    second = axial_mip_svg(image, marks, top) if short else mip_svg(projector, marks, 90, top)
    return render(
        "report/templates/lesions.html",
        result=result,
        source=image.source,
        colours=colours,
        crowded=len(colours) > _MOST_OVERLAID,
        lesions=lesions,
        projections=[mip_svg(projector, marks, 0, top), second, colour_bar_svg(top, image.unit)],
        short=short,
    )


def thumbnail_svg(result: Result) -> Markup:
    """An axial slice through the largest lesion; for the whole body, a projection of them all."""
    findings = sorted(result.findings, key=lambda finding: -finding.mask.voxels)
    if not result.whole_body and (view := _close_up(result.image, findings[:1])):
        return slice_svg(result.image, [Outline(findings[0].mask)], "axial", *view)
    outlines = [Outline(finding.mask) for finding in result.layers[0].findings]
    return mip_svg(result.image, outlines, top=_projection_top(result))


def _section(
    image: Image, findings: Sequence[Finding], outlines: Sequence[Outline]
) -> dict[str, object]:
    """One lesion in three planes; and each method by itself, where together they would crowd."""
    rows = list(zip(findings, outlines, strict=True))
    if not (view := _close_up(image, findings)):
        return {"rows": rows, "planes": [], "singles": [], "others": []}
    planes = [slice_svg(image, outlines, plane, *view) for plane in PLANES]
    singles = [
        (finding, slice_svg(image, [outline._replace(layer=0)], "axial", *view))
        for finding, outline in rows
        if finding.mask and len(rows) > _MOST_OVERLAID
    ]
    return {
        "rows": rows,
        "planes": [*planes, colour_bar_svg(view.top, image.unit)],
        "singles": singles,
        "others": _alternatives(image, *rows[0], view),
    }


def _alternatives(
    image: Image, finding: Finding, outline: Outline, view: _CloseUp
) -> list[tuple[Lesion, Markup]]:
    """What else the click could mean, each with the lesion's own contour in grey."""
    own, pictures = Outline(finding.mask, _REMOVED), []
    for other in finding.lesion.alternatives:
        through = _middle(other.mask & finding.mask or other.mask)
        wide = _CloseUp(through, _span_mm([finding.mask, other.mask], through), view.top)
        outlines = [own, Outline(other.mask, outline.colour)]
        pictures.append((other, slice_svg(image, outlines, "coronal", *wide)))
    return pictures


def _close_up(image: Image, findings: Sequence[Finding]) -> _CloseUp | None:
    """Through the lesion's most central voxel, or through a refused click on the image."""
    drawn = [finding for finding in findings if finding.mask]
    if not drawn:
        at = findings[0].at if findings and findings[0].refusal else None
        index = np.rint(image.grid.to_index(at)) if at else -np.ones(3)
        on_image = ((index >= 0) & (index < image.grid.shape)).all()
        return _CloseUp(at, 2 * _LEAST_SPAN_MM, usual_top(image)) if at and on_image else None
    through = _middle(drawn[0].mask)
    span_mm = _span_mm([finding.mask for finding in drawn], through)
    return _CloseUp(through, span_mm, round_up(_maximum(drawn)))


def _middle(mask: Mask) -> Point:
    points = mask.points
    x, y, z = points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist()
    return x, y, z


def _span_mm(masks: Sequence[Mask], centre: Point) -> float:
    corners = np.concatenate([mask.grid.crop(mask.window).corners for mask in masks])
    return max(2 * (float(np.abs(corners - centre).max()) + _SURROUNDINGS_MM), _LEAST_SPAN_MM)


def _projection_top(result: Result) -> float:
    """Follow the lesions, but not so far up that the body fades away."""
    usual = usual_top(result.image)
    return round_up(min(_maximum(result.findings) or usual, 1.5 * usual))


def _maximum(findings: Sequence[Finding]) -> float:
    return max((f.figures.max or 0 for f in findings if f.figures), default=0)
