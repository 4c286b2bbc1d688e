"""The report's part on radiotherapy: how the CT was placed, and the structures on it."""

from collections.abc import Sequence
from itertools import groupby

from markupsafe import Markup

from petvol.core import Image, Mask, Point
from petvol.core.registered_ct import RegisteredCt
from petvol.core.structure import Structure
from petvol.lesions.record import LesionRecord
from petvol.report.close_ups import frame_masks, highest_uptake
from petvol.report.fusion import fusion_svg, two_cts_svg
from petvol.report.panels import Outline, slice_svg
from petvol.report.pictures import default_top, round_up
from petvol.report.upright import PLANES

_MAX_PICTURED = 20


def planning_section(
    pet: Image, ct: Image | None, records: Sequence[LesionRecord], structures: Sequence[Structure]
) -> dict[str, object]:
    """The values for the template. The structures lie on the CT's grid if there is a CT."""
    groups = [list(group) for _, group in groupby(structures, key=lambda each: each.lesion)]
    drawn = sorted((g for g in groups if g[0].mask), key=lambda group: -group[0].mask.voxels)
    pictured = {group[0].lesion for group in drawn[:_MAX_PICTURED]}
    section: dict[str, object] = {
        "lesions": [
            (group, _close_ups(pet, ct, records, group) if group[0].lesion in pictured else [])
            for group in groups
        ],
        "most": _MAX_PICTURED if len(drawn) > _MAX_PICTURED else None,
        **dict.fromkeys(("facts", "fused", "both"), ()),
    }
    if not ct:
        return section
    top, (x, y, z) = default_top(pet), ct.grid.corners.mean(axis=0).tolist()
    largest = max(
        (each.mask for each in records if each.mask), key=lambda m: m.voxels, default=None
    )
    through = frame_masks([largest], top).through if largest else (x, y, z)
    outlines = _outlines([group[0] for group in drawn])
    section["fused"] = [fusion_svg(ct, pet, outlines, p, through, None, top) for p in PLANES]
    section["facts"] = _registration_rows(ct, through)
    if isinstance(ct, RegisteredCt) and ct.pet_ct:
        section["both"] = [two_cts_svg(ct, ct.pet_ct, plane, through) for plane in PLANES]
    return section


def _close_ups(
    pet: Image, ct: Image | None, records: Sequence[LesionRecord], structures: Sequence[Structure]
) -> list[Markup]:
    number = structures[0].lesion
    top = round_up(highest_uptake([record for record in records if record.number == number]))
    first = structures[0].mask
    view = frame_masks([first, Mask.union((each.mask for each in structures), first.grid)], top)
    outlines = _outlines(structures)
    if ct:
        return [fusion_svg(ct, pet, outlines, plane, *view) for plane in PLANES]
    return [slice_svg(pet, outlines, plane, *view) for plane in PLANES]


def _outlines(structures: Sequence[Structure]) -> list[Outline]:
    """The outlines in reverse order, so that a lesion's parts do not hide its whole contour."""
    return [Outline(each.mask, f"#{bytes(each.colour).hex()}") for each in reversed(structures)]


def _registration_rows(ct: Image, point: Point) -> list[tuple[str, str]]:
    if not isinstance(ct, RegisteredCt):
        return [("Aligned by", "The two scans' own coordinates"), ("Grid", str(ct.grid))]
    shift = ", ".join(f"{round(mm, 1) + 0:g}" for mm in ct.own_point(point) - point)
    agreement = (
        [] if ct.correlation is None else [("Correlation of the CTs", f"{ct.correlation:.3f}")]
    )
    return [
        ("Aligned by", ct.placed_by),
        ("From PET to CT", f"{shift} mm (LPS) where these slices meet; {ct.rotation_deg:.1f}°"),
        *agreement,
        ("Uptake inside the patient", f"{ct.uptake_in_body:.0%}"),
        ("Grid", str(ct.own_grid)),
    ]
