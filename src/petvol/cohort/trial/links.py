"""A reader's links from a follow-up's lesions to those of its baseline."""

from dataclasses import replace

from petvol.core import RefusedError
from petvol.lesions import steps
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import NOT_OUTLINED


def link(later: LesionSet, number: int, baseline: LesionSet, choice: object) -> LesionSet:
    """Say what a lesion was at baseline: one or more lesions by number, or else a phrase."""
    numbers = choice if isinstance(choice, list) else [choice]
    kept = [each.number for each in baseline.kept]
    origin: tuple[int, ...] | None
    match choice:
        case "aligned":
            origin = None
        case "new":
            origin = ()
        case "not new":
            origin = NOT_OUTLINED
        case _ if numbers and all(each in kept for each in numbers):
            origin = tuple(each for each in kept if each in numbers)
        case _:
            raise RefusedError("Choose a lesion of the baseline from the list.")
    return steps.set_origin(later, number, origin)


def with_links_to(later: LesionSet, baseline: LesionSet, baseline_key: str) -> LesionSet:
    """The follow-up, whose links now refer to this baseline. Links to another scan are dropped."""
    judgement = later.judgement
    if judgement.baseline not in (None, baseline_key):
        later = later.put(*(replace(r, origin=None) for r in later.records if r.origin is not None))
    grid = baseline.image.grid
    for number, points in judgement.linked_points:
        found = (baseline.record_at(grid.voxel_at(at)) for at in points if grid.covers(at))
        origin = tuple(sorted({each.number for each in found if each and not each.removed}))
        if number in later:
            later = steps.set_origin(later, number, origin or NOT_OUTLINED)
    return replace(later, judgement=replace(judgement, baseline=baseline_key, linked_points=()))
