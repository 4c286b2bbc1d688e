"""The HTML report of one scan. It shows no patient's name, and no path, which could hold one."""

from collections.abc import Sequence
from itertools import cycle, groupby

from markupsafe import Markup

from petvol.core import Image, Lesion
from petvol.core.structure import Structure
from petvol.lesions.record import LesionRecord
from petvol.lesions.reference_regions import ReferenceRegion
from petvol.measurement.coverage import coverage
from petvol.models.runtime import shipped_hash
from petvol.pipeline.result import Result
from petvol.radiotherapy.report_section import planning_section
from petvol.report.close_ups import (
    MAX_CLOSE_UPS,
    CloseUp,
    close_up,
    frame_masks,
    highest_uptake,
    largest_lesions,
)
from petvol.report.fusion import CT_WINDOWS, fused_close_up_svg, window_for
from petvol.report.page import render
from petvol.report.palette import COLOURS
from petvol.report.panels import Outline, axial_mip_svg, colour_bar_svg, mip_svg, slice_svg
from petvol.report.pictures import default_top, round_up
from petvol.report.projection import Projector
from petvol.report.upright import PLANES

_GREY = "#7d8b99"
_REFERENCE_COLOUR = "#d98a00"
_MAX_OVERLAID = 2
_REFERENCE_SPAN_MM = 260.0


def lesion_report(result: Result, structures: Sequence[Structure] = ()) -> str:
    """The report, as one self-contained page. `structures` are those of its rtstruct.dcm."""
    image = result.image
    colours = dict(zip((layer.name for layer in result.layers), cycle(COLOURS)))
    layer_of = {id(r): i for i, layer in enumerate(result.layers) for r in layer.records}
    palette, pictured = list(colours.values()), largest_lesions(result.records)
    labels = {number: str(number) for number in pictured | largest_lesions(result.removed)}
    lesions, marks = [], []
    for number, group in groupby(result.records, key=lambda record: record.number):
        rows = [(r, Outline(r.mask, palette[layer_of[id(r)]], "", layer_of[id(r)])) for r in group]
        drawn = [outline for _, outline in rows if outline.mask]
        marks += [*drawn[:0:-1], *(o._replace(label=labels.get(number, "")) for o in drawn[:1])]
        lesions.append({"rows": rows, "pictures": number in pictured and _pictures(result, rows)})
    marks += [Outline(r.mask, _GREY, labels.get(r.number, "")) for r in result.removed]
    references = [each for each in (result.percist.liver, result.percist.aorta) if each]
    marks += [
        Outline(each.region, _REFERENCE_COLOUR, each.organ.capitalize()) for each in references
    ]
    projector, top = Projector(image), _projection_top(result)
    height_mm, _, width_mm = projector.upright.grid.shape * projector.upright.grid.spacing_mm
    short_scan = height_mm < width_mm / 2
    side = axial_mip_svg(image, marks, top) if short_scan else mip_svg(projector, marks, 90, top)
    return render(
        "export/templates/lesions.html",
        result=result,
        source=image.source,
        coverage=coverage(image).description,
        colours=colours,
        models=_models(result),
        lesions=lesions,
        close_up_limit=MAX_CLOSE_UPS
        if max(len(lesions), len(result.removed)) > MAX_CLOSE_UPS
        else None,
        projections=[mip_svg(projector, marks, 0, top), side, colour_bar_svg(top, image.unit)],
        short_scan=short_scan,
        references=[(each, _reference_pictures(image, each)) for each in references],
        planning=planning_section(image, result.ct, result.records, structures),
    )


def thumbnail_svg(result: Result) -> Markup:
    """An axial slice through the largest lesion; for the whole body, a projection of them all."""
    records = sorted(result.records, key=lambda record: -record.mask.voxels)
    if not result.whole_body and (view := close_up(result.image, records[:1])):
        return slice_svg(result.image, [Outline(records[0].mask)], "axial", *view)
    outlines = [Outline(record.mask) for record in result.layers[0].records]
    return mip_svg(result.image, outlines, top=_projection_top(result))


def _models(result: Result) -> list[tuple[str, str]]:
    """The name and the hash of each model that had a part in the result."""
    models = [
        ("Localiser network" if each == shipped_hash("localiser") else "Custom localiser", each)
        for each in result.weights
    ]
    return models + ([("Organ network", result.organ_weights)] if result.organ_weights else [])


def _pictures(result: Result, rows: Sequence[tuple[LesionRecord, Outline]]) -> dict[str, object]:
    """One lesion in three planes. A contour that is crowded or missed there gets its own slice."""
    image, (records, outlines) = result.image, zip(*rows, strict=True)
    if not (view := close_up(image, records)):
        return {"planes": [], "fused": None, "per_method": [], "alternatives": []}
    planes = [slice_svg(image, outlines, plane, *view) for plane in PLANES]
    per_method = []
    for record, outline in (row for row in rows if row[0].mask):
        in_planes = image.grid.voxel_at(view.through) in record.mask
        if len(rows) > _MAX_OVERLAID or not in_planes:
            own = view if in_planes else frame_masks([record.mask], view.top)
            per_method.append(
                (record, slice_svg(image, [outline._replace(layer=0)], "axial", *own))
            )
    return {
        "planes": [*planes, colour_bar_svg(view.top, image.unit)],
        "fused": result.ct and _fused(image, result.ct, outlines, view),
        "per_method": per_method,
        "alternatives": _alternatives(image, *rows[0], view.top),
    }


def _fused(
    image: Image, ct: Image, outlines: Sequence[Outline], view: CloseUp
) -> dict[str, object]:
    """The same three slices over the CT, unless the lesion lies outside that."""
    drawn = [outline.mask for outline in outlines if outline.mask]
    name = window_for(ct, drawn[0]) if drawn else "soft tissue"
    planes = PLANES if ct.grid.covers(view.through) else ()
    pictures = [fused_close_up_svg(image, ct, outlines, p, view, CT_WINDOWS[name]) for p in planes]
    return {"planes": pictures, "name": name, "window": CT_WINDOWS[name]}


def _alternatives(
    image: Image, record: LesionRecord, outline: Outline, top: float
) -> list[tuple[Lesion, Markup]]:
    """A picture of each alternative outline, with the lesion's own contour in grey."""
    own, pictures = Outline(record.mask, _GREY), []
    for other in record.lesion.alternatives:
        view = frame_masks([mask for mask in (other.mask, record.mask) if mask], top)
        outlines = [own, Outline(other.mask, outline.colour)]
        pictures.append((other, slice_svg(image, outlines, "coronal", *view)))
    return pictures


def _reference_pictures(image: Image, reference: ReferenceRegion) -> list[Markup]:
    outlines = [Outline(reference.region, _REFERENCE_COLOUR)]
    view = (reference.at, _REFERENCE_SPAN_MM, default_top(image))
    return [slice_svg(image, outlines, plane, *view) for plane in PLANES]


def _projection_top(result: Result) -> float:
    """The top of the grey scale: the lesions' maximum, capped so that the body stays visible."""
    usual = default_top(result.image)
    return round_up(min(highest_uptake(result.records) or usual, 1.5 * usual))
