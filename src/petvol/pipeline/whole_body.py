"""The whole-body protocol as steps: find candidates, remove normal uptake, add lesions.

With a threshold as the source of the candidates, it is the protocol of Boellaard et al. 2024.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from petvol import io, methods
from petvol.core import Image, Mask, PetvolError
from petvol.core.errors import Message, advice
from petvol.core.grid import format_point
from petvol.core.location import Location
from petvol.io.masks import choose_masks
from petvol.lesions import overlaps, steps
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.measurement.uptake import values_in
from petvol.pipeline.organ_masks import read_organs
from petvol.pipeline.result import Layer
from petvol.pipeline.steps import Step, apply_steps

_MAX_ORGANS = 20


def default_method(protocol: WholeBody) -> str:
    """The method of the candidates' contours, unless another is asked for."""
    if protocol.proposal_mask:
        return FROM_FILE
    return protocol.method if protocol.thresholds else methods.DEFAULT_METHOD


def layers(
    start: LesionSet, protocol: WholeBody, names: Sequence[str]
) -> tuple[list[Layer], Message | None]:
    """Each method's lesions, and why the request's review has lapsed, if it has."""
    first = candidates(start, protocol, names[0])
    if lapse := _why_review_lapsed(first, protocol):
        protocol = replace(protocol, remove=(), reviewed=False)
    removed = _to_remove(first, protocol)
    start = replace(start, given_map=first.given_map)
    is_drawn = protocol.proposes and not protocol.proposal_mask
    found: list[Layer] = []
    for name in names:
        lesions = candidates(start, protocol, name) if is_drawn and found else first
        lesions = steps.remove(lesions, *(number for number in removed if number in lesions))
        lesions = _with_references(
            steps.remove_organs(lesions) if protocol.remove_organs else lesions, protocol
        )
        found.append(Layer(name, *apply_steps(lesions, _method_steps(lesions, protocol, name))))
    return found, lapse


def candidates(lesions: LesionSet, protocol: WholeBody, method: str) -> LesionSet:
    """Add the protocol's candidates, and place the references. `method` draws any proposals."""
    image, lesions = lesions.image, with_organs(lesions, protocol.organ_masks)
    if protocol.thresholds:
        lesions = steps.preselect(lesions, protocol)
    if protocol.proposal_mask:
        masks = io.read_masks(protocol.proposal_mask, image, resample=True)
        lesions = steps.load_proposals(lesions.with_left_out(masks.left_out), masks.values())
    elif protocol.proposes:
        lesions = steps.propose(lesions, method)
    return steps.find_references(lesions, protocol.lean_mass)


def with_organs(lesions: LesionSet, paths: Sequence[Location]) -> LesionSet:
    """The set with the user's organ masks in use. They are read only once."""
    if lesions.given_map:
        return lesions
    return steps.use_organs(lesions, read_organs(paths, lesions.image))


def _why_review_lapsed(lesions: LesionSet, protocol: WholeBody) -> Message | None:
    """Why the request's region numbers and review do not apply to these candidates."""
    key, reviewed_key = lesions.preselection, (protocol.preselection or "").strip().lower()
    if reviewed_key == key or not (protocol.remove or (reviewed_key and protocol.reviewed)):
        return None
    return Message(
        "The earlier review no longer applies, because the candidate regions have changed. This "
        "can follow a new weight, dose, tracer, organ mask or release of petvol."
        if reviewed_key
        else "Region numbers can change between runs, so they need their preselection code.",
        "No region was removed by its number. Check the numbers in this run's report, and",
        advice(f"give {key} for $preselection."),
    )


def _with_references(lesions: LesionSet, protocol: WholeBody) -> LesionSet:
    if protocol.liver or protocol.no_liver:
        lesions = steps.set_reference(lesions, "liver", protocol.liver)
    return steps.set_reference(lesions, "aorta", protocol.aorta) if protocol.aorta else lesions


def _method_steps(lesions: LesionSet, protocol: WholeBody, method: str) -> Iterator[Step]:
    """The steps that turn the candidates into one method's lesions, with the same numbers."""
    regions = [each for each in lesions.kept if each.method != method]
    lesions.delineator.prepare([(each.at, None, each.corrections) for each in regions], [method])
    yield lambda each: each.drop(*(region.number for region in regions))
    for region in regions:
        unlike = [each for each in lesions.records if each.normal != region.normal]
        yield partial(_redraw, region=region, method=method, unlike=unlike)
    clicked = methods.DEFAULT_METHOD if method == FROM_FILE else method
    yield from (partial(steps.outline, at=at, method=clicked) for at in protocol.add_at)
    yield partial(steps.set_reviewed, reviewed=protocol.reviewed)


def _redraw(
    lesions: LesionSet, region: LesionRecord, method: str, unlike: Sequence[LesionRecord]
) -> LesionSet:
    """Delineate a region from its hottest voxel, or inside the region if that fails.

    It fails if the method refuses, or joins a lesion and an organ: the region and one of `unlike`.
    """
    drawn, grid = lesions.delineator.draw(region, method), lesions.image.grid
    joined = any(each.at and grid.voxel_at(each.at) in drawn.mask for each in unlike)
    if drawn.refusal or joined:
        confined = lesions.delineator.draw(replace(region, box=region.mask), method)
        if confined.mask:
            fault = "joined a lesion to an organ" if joined else "refused"
            note = (
                "The contour was confined to the preselected region, because otherwise the method "
                f"{fault}."
            )
            drawn = confined.with_lesion(
                replace(confined.lesion, notes=(note, *confined.lesion.notes))
            )
    return overlaps.add_contour(lesions, drawn, asked=False)


def _to_remove(lesions: LesionSet, protocol: WholeBody) -> Sequence[int]:
    image, numbers = lesions.image, set(protocol.remove)
    if unknown := [number for number in numbers if number not in lesions]:
        raise PetvolError(
            f"There is no region {min(unknown)} to remove: the preselection has "
            f"{len(lesions.records)}. Take the numbers from its report."
        )
    for at in protocol.remove_at:
        if not (region := lesions.record_at(image.grid.voxel_at(at))):
            raise PetvolError(
                f"No preselected region holds the point {format_point(at)}. "
                "Give a point inside the region, or remove it by its number."
            )
        numbers.add(region.number)
    return sorted(
        numbers | {each.number for each in _regions_in(lesions, _removal_mask(image, protocol))}
    )


def _regions_in(lesions: LesionSet, organ: Mask) -> list[LesionRecord]:
    """The regions that have most of their uptake in an organ."""

    def uptake(mask: Mask) -> float:
        return float(values_in(lesions.image, mask).sum())

    return [r for r in lesions.overlapping(organ) if uptake(r.mask & organ) > uptake(r.mask) / 2]


def _removal_mask(image: Image, protocol: WholeBody) -> Mask:
    selected: list[Mask] = []
    for path in protocol.remove_masks:
        masks: dict[str, Mask] = io.read_masks(path, image, resample=True)
        if len(masks) > 1:
            if len(masks) > _MAX_ORGANS and not protocol.organs:
                raise PetvolError(
                    f"{path} holds {len(masks)} structures, so removing them all would take "
                    "lesions too.",
                    advice("Use $organs to name those that are normal uptake."),
                )
            masks = choose_masks(masks, protocol.organs, path)
        selected += masks.values()
    return Mask.union(selected, image.grid)
