"""The whole-body protocol of Boellaard et al. 2024: preselect, remove normal uptake, add."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from petvol import io, measurement
from petvol.core import Image, Lesion, Mask, NoSuvError, PetvolError, Point, Unit
from petvol.core.errors import advice
from petvol.core.grid import format_point
from petvol.core.settings import Settings
from petvol.io.masks import choose
from petvol.measurement.uptake import values_in
from petvol.methods.growing import hottest_voxel
from petvol.pipeline.clicks import by_method, draw, measured, without
from petvol.pipeline.request import WholeBody
from petvol.pipeline.result import Finding, Percist

_MOST_ORGANS = 20
_LIVER_MARGIN_MM = 20.0


def protocol_method(protocol: WholeBody) -> str:
    return f"suv{protocol.threshold_suv:g}"


def region_name(protocol: WholeBody, number: int) -> str:
    return f"{'Lesion' if protocol.reviewed else 'Candidate'} {number}"


def preselect(image: Image, protocol: WholeBody) -> list[Finding]:
    """Every hot region, not yet measured, numbered from head to feet."""
    method = protocol_method(protocol)
    regions = measurement.preselect(image, protocol.threshold_suv, protocol.min_ml)
    return [
        Finding(n, region_name(protocol, n), method, Lesion(mask, method), at=hottest(image, mask))
        for n, mask in enumerate(regions, 1)
    ]


def review(
    image: Image, protocol: WholeBody, method_names: Sequence[str], settings: Settings
) -> tuple[Mapping[str, list[Finding]], list[Finding]]:
    """Each method's lesions, and the regions removed. Every region keeps its number."""
    percist(image, protocol)  # a liver point that cannot be used is refused before the work
    regions = preselect(image, protocol)
    gone = _to_remove(image, protocol, regions)
    removed = [replace(r, name=f"Region {r.number}") for r in regions if r.number in gone]
    own = protocol_method(protocol)
    others = [method for method in method_names if method != own]
    findings = []
    for region in regions:
        if region.number not in gone:
            findings += [region, *_redraw(image, region, others, settings)]
    for number, at in enumerate(protocol.add_at, len(regions) + 1):
        findings += draw(image, number, region_name(protocol, number), at, method_names, settings)
    findings = [_clear_of(finding, removed) for finding in findings]
    return by_method(image, findings, method_names), [measured(image, r) for r in removed]


def _redraw(
    image: Image, region: Finding, method_names: Sequence[str], settings: Settings
) -> Iterator[Finding]:
    """From the hottest voxel. A method that refuses is confined, so the total lacks no lesion."""
    where = (image, region.number, region.name, region.at)
    for finding in draw(*where, method_names, settings):
        if finding.refusal:
            (confined,) = draw(*where, [finding.method], settings, region.mask)
            if confined.mask:
                note = "Confined to the preselected region: on its own, the method refused."
                lesion = replace(confined.lesion, notes=(note, *confined.lesion.notes))
                finding = replace(confined, lesion=lesion)
        yield finding


def _clear_of(finding: Finding, removed: Sequence[Finding]) -> Finding:
    """Uptake that the reader removed must not come back inside another contour."""
    for region in removed:
        lesion = without(finding.lesion, region.mask, f"Voxels of {region.name} were left out.")
        if finding.mask and not lesion.mask:
            refusal = f"It lies in {region.name}, which is removed. Keep that region instead."
            return replace(finding, lesion=replace(lesion, notes=()), refusal=refusal)
        finding = replace(finding, lesion=lesion)
    return finding


def hottest(image: Image, mask: Mask) -> Point:
    x, y, z = image.grid.to_patient(hottest_voxel(image, mask)).tolist()
    return x, y, z


def percist(image: Image, protocol: WholeBody) -> Percist:
    """Without SUL the burden still stands, but a liver point is refused: it could do nothing."""
    try:
        factor, formula = io.suv_factor(image, protocol.lean_mass)
    except NoSuvError as error:
        if protocol.liver:
            raise
        return Percist(no_sul_reason=error.message)
    if not protocol.liver:
        return Percist(factor, formula)
    centre = tuple(slice(i, i + 1) for i in image.grid.voxel_at(protocol.liver))
    near = image.grid.pad(centre, _LIVER_MARGIN_MM)
    sul = Image(image.array[near] * np.float32(factor), image.grid.crop(near), Unit.SUV_LBM)
    return Percist(factor, formula, measurement.liver_reference(sul, protocol.liver))


def _to_remove(image: Image, protocol: WholeBody, regions: Sequence[Finding]) -> set[int]:
    gone = set(protocol.remove)
    if unknown := gone - {region.number for region in regions}:
        raise PetvolError(
            f"There is no region {min(unknown)} to remove: the preselection has {len(regions)}. "
            "Take the numbers from the report of a run with the same scan and options."
        )
    for at in protocol.remove_at:
        voxel = image.grid.voxel_at(at)
        if not (hit := {region.number for region in regions if voxel in region.mask}):
            raise PetvolError(
                f"No preselected region holds the point {format_point(at)}. "
                "Give a point inside the region, or remove it by its number."
            )
        gone |= hit
    organs = _organs(image, protocol)
    for region in regions:
        if values_in(image, region.mask & organs).sum() > values_in(image, region.mask).sum() / 2:
            gone.add(region.number)
    return gone


def _organs(image: Image, protocol: WholeBody) -> Mask:
    chosen: list[Mask] = []
    for path in protocol.remove_masks:
        masks = io.read_masks(path, image, resample=True)
        if len(masks) > 1:
            if len(masks) > _MOST_ORGANS and not protocol.organs:
                raise PetvolError(
                    f"{path} holds {len(masks)} structures, so removing them all would take "
                    "lesions too.",
                    advice("Name those with normal uptake, with $organs."),
                )
            masks = choose(masks, protocol.organs, path)
        chosen += masks.values()
    return Mask.union(chosen, image.grid)
