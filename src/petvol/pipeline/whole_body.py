"""The protocol of Boellaard et al. 2024 as steps: preselect, remove normal uptake, add."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from petvol import io
from petvol.core import Image, Mask, PetvolError
from petvol.core.errors import Message, advice
from petvol.core.grid import format_point
from petvol.io.masks import choose_masks
from petvol.lesions import overlaps, steps
from petvol.lesions.keys import protocol_key
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import LesionRecord
from petvol.measurement.uptake import values_in
from petvol.pipeline.steps import Step

_MAX_ORGANS = 20
_ORGAN = re.compile(r"brain|heart|kidney|(?<!gall)(?<!gall[ _])bladder")


def why_review_lapsed(image: Image, protocol: WholeBody) -> Message | None:
    """Why the request's region numbers and review do not apply to this scan; None if they do."""
    key, reviewed_key = protocol_key(image, protocol), (protocol.preselection or "").strip().lower()
    if reviewed_key == key or not (protocol.remove or (reviewed_key and protocol.reviewed)):
        return None
    return Message(
        "The review has lapsed: the candidate regions have changed, as with a new weight or dose."
        if reviewed_key
        else "Region numbers are valid only for the preselection that they were read from.",
        "So no region was removed by its number. Check the numbers in this run's report, and",
        advice(f"give {key} for $preselection."),
    )


def candidates(lesions: LesionSet, protocol: WholeBody) -> LesionSet:
    """The preselected regions, without those that the request removes."""
    lesions = steps.find_liver(steps.preselect(lesions, protocol), protocol.lean_mass)
    for organ, mask in _labelling_masks(lesions.image, protocol).items():
        lesions = lesions.put(*(replace(each, organ=organ) for each in _regions_in(lesions, mask)))
    lesions = steps.remove(lesions, *_to_remove(lesions, protocol))
    if protocol.remove_organs:
        lesions = steps.remove_organs(lesions)
    if protocol.liver or protocol.no_liver:
        lesions = steps.set_reference(lesions, "liver", protocol.liver)
    return steps.set_reference(lesions, "aorta", protocol.aorta)


def method_steps(lesions: LesionSet, protocol: WholeBody, method: str) -> Iterator[Step]:
    """The steps that turn the `candidates` into one method's lesions, with the same numbers."""
    if method != protocol.method:
        yield lambda each: each.drop(*(region.number for region in lesions.kept))
        yield from (partial(_redraw, region=region, method=method) for region in lesions.kept)
    yield from (partial(steps.outline, at=at, method=method) for at in protocol.add_at)
    yield partial(steps.set_reviewed, reviewed=protocol.reviewed)


def _redraw(lesions: LesionSet, region: LesionRecord, method: str) -> LesionSet:
    """Delineate a region from its hottest voxel. If the method refuses, retry inside the region."""
    drawn = lesions.delineator.draw(region, method)
    if drawn.refusal:
        confined = lesions.delineator.draw(replace(region, box=region.mask), method)
        if confined.mask:
            note = (
                "Confined to the preselected region, because the method refused without that limit."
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


def _labelling_masks(image: Image, protocol: WholeBody) -> dict[str, Mask]:
    """Each organ's mask, recognised by the contour's name, or the file's if it has only one."""
    found: dict[str, list[Mask]] = {}
    for path in protocol.organ_masks:
        masks = io.read_masks(path, image, resample=True)
        file_name = Path(path).name if len(masks) == 1 else ""
        organs = {name: _ORGAN.search(f"{name} {file_name}".lower()) for name in masks}
        if not any(organs.values()):
            raise PetvolError(
                f"Nothing in {path} is named brain, heart, kidney or bladder.",
                advice("Rename the file or its contours, or give it as $remove_masks."),
            )
        for name, organ in organs.items():
            if organ:
                found.setdefault(organ[0], []).append(masks[name])
    return {organ: Mask.union(masks, image.grid) for organ, masks in found.items()}


def _removal_mask(image: Image, protocol: WholeBody) -> Mask:
    selected: list[Mask] = []
    for path in protocol.remove_masks:
        masks: dict[str, Mask] = io.read_masks(path, image, resample=True)
        if len(masks) > 1:
            if len(masks) > _MAX_ORGANS and not protocol.organs:
                raise PetvolError(
                    f"{path} holds {len(masks)} structures, so removing them all would take "
                    "lesions too.",
                    advice("Name those with normal uptake, with $organs."),
                )
            masks = choose_masks(masks, protocol.organs, path)
        selected += masks.values()
    return Mask.union(selected, image.grid)
