"""The protocol of Boellaard et al. 2024 as steps: preselect, remove normal uptake, add."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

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
from petvol.pipeline.script import Step

_MOST_ORGANS = 20
_ORGAN = re.compile(r"brain|heart|kidney|(?<!gall)(?<!gall[ _])bladder")


def lapse(image: Image, protocol: WholeBody) -> Message | None:
    """Why the region numbers and the review in a request do not count for this scan."""
    key, given = protocol_key(image, protocol), (protocol.preselection or "").strip().lower()
    if given == key or not (protocol.remove or (given and protocol.reviewed)):
        return None
    return Message(
        "The review has lapsed: it was of other candidates, as after a change of weight or dose."
        if given
        else "Region numbers count only for the candidates that they were read from.",
        "So no region was removed by its number. Check the numbers in this run's report, and",
        advice(f"give {key} for $preselection."),
    )


def candidates(lesions: LesionSet, protocol: WholeBody) -> LesionSet:
    """The preselected regions, less those that the request removes."""
    lesions = steps.find_liver(steps.preselect(lesions, protocol), protocol.lean_mass)
    for organ, mask in _named_organs(lesions.image, protocol).items():
        lesions = lesions.put(*(replace(each, organ=organ) for each in _inside(lesions, mask)))
    lesions = steps.remove(lesions, *_to_remove(lesions, protocol))
    if protocol.remove_organs:
        lesions = steps.remove_organs(lesions)
    if protocol.liver or protocol.no_liver:
        lesions = steps.set_reference(lesions, "liver", protocol.liver)
    return steps.set_reference(lesions, "aorta", protocol.aorta)


def script(lesions: LesionSet, protocol: WholeBody, method: str) -> Iterator[Step]:
    """From the `candidates` to one method's lesions. Every region keeps its number."""
    if method != protocol.method:
        yield lambda each: each.drop(*(region.number for region in lesions.kept))
        yield from (partial(_redraw, region=region, method=method) for region in lesions.kept)
    yield from (partial(steps.outline, at=at, method=method) for at in protocol.add_at)
    yield partial(steps.set_reviewed, reviewed=protocol.reviewed)


def _redraw(lesions: LesionSet, region: LesionRecord, method: str) -> LesionSet:
    """From the hottest voxel. A method that refuses is confined, so the total lacks no lesion."""
    drawn = lesions.delineator.draw(region, method)
    if drawn.refusal:
        confined = lesions.delineator.draw(replace(region, box=region.mask), method)
        if confined.mask:
            note = "Confined to the preselected region: on its own, the method refused."
            drawn = confined.holding(replace(confined.lesion, notes=(note, *confined.lesion.notes)))
    return overlaps.add_contour(lesions, drawn, asked=False)


def _to_remove(lesions: LesionSet, protocol: WholeBody) -> Sequence[int]:
    image, gone = lesions.image, set(protocol.remove)
    if unknown := [number for number in gone if number not in lesions]:
        raise PetvolError(
            f"There is no region {min(unknown)} to remove: the preselection has "
            f"{len(lesions.records)}. Take the numbers from its report."
        )
    for at in protocol.remove_at:
        if not (region := lesions.holding(image.grid.voxel_at(at))):
            raise PetvolError(
                f"No preselected region holds the point {format_point(at)}. "
                "Give a point inside the region, or remove it by its number."
            )
        gone.add(region.number)
    return sorted(gone | {each.number for each in _inside(lesions, _organs(image, protocol))})


def _inside(lesions: LesionSet, organ: Mask) -> list[LesionRecord]:
    """The regions that have most of their uptake in an organ."""

    def uptake(mask: Mask) -> float:
        return float(values_in(lesions.image, mask).sum())

    return [
        each
        for each in lesions.overlapping(organ)
        if uptake(each.mask & organ) > uptake(each.mask) / 2
    ]


def _named_organs(image: Image, protocol: WholeBody) -> dict[str, Mask]:
    """A contour's name says which organ it is; in a file of one contour, the file's name may."""
    found: dict[str, list[Mask]] = {}
    for path in protocol.organ_masks:
        masks = io.read_masks(path, image, resample=True)
        names = {name: f"{name} {path.name if len(masks) == 1 else ''}" for name in masks}
        organs = {name: _ORGAN.search(words.lower()) for name, words in names.items()}
        if not any(organs.values()):
            raise PetvolError(
                f"Nothing in {path} is named brain, heart, kidney or bladder.",
                advice("Name the file or its contours so, or remove by it with $remove_masks."),
            )
        for name, organ in organs.items():
            if organ:
                found.setdefault(organ[0], []).append(masks[name])
    return {organ: Mask.union(masks, image.grid) for organ, masks in found.items()}


def _organs(image: Image, protocol: WholeBody) -> Mask:
    chosen: list[Mask] = []
    for path in protocol.remove_masks:
        masks: dict[str, Mask] = io.read_masks(path, image, resample=True)
        if len(masks) > 1:
            if len(masks) > _MOST_ORGANS and not protocol.organs:
                raise PetvolError(
                    f"{path} holds {len(masks)} structures, so removing them all would take "
                    "lesions too.",
                    advice("Name those with normal uptake, with $organs."),
                )
            masks = choose_masks(masks, protocol.organs, path)
        chosen += masks.values()
    return Mask.union(chosen, image.grid)
