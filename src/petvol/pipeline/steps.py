"""The steps that build one method's lesions. A click that fails does not stop the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from petvol.core import Mask, Point
from petvol.core.grid import as_point
from petvol.lesions.corrections import Corrections
from petvol.lesions.delineator import PromptKey
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.overlaps import NoLesionError
from petvol.lesions.record import LesionRecord
from petvol.lesions.steps import outline
from petvol.pipeline.request import Clicks

Step = Callable[[LesionSet], LesionSet]


def apply_steps(lesions: LesionSet, steps: Iterable[Step]) -> tuple[LesionSet, list[LesionRecord]]:
    """The lesions after all the steps, and the records of the clicks that added no lesion."""
    empty_records = []
    for step in steps:
        try:
            lesions = step(lesions)
        except NoLesionError as error:
            empty_records.append(lesions.measured(error.row))
            lesions = replace(lesions, next_number=max(lesions.next_number, error.row.number + 1))
    return lesions, empty_records


def click_prompts(clicks: Clicks, box: Mask | None) -> list[PromptKey]:
    """The point, box and corrections of each click. A box with no click gives one prompt."""
    points: Sequence[Point | None] = [as_point(at) for at in clicks.points]
    corrections = chain(clicks.corrections, repeat(Corrections()))
    return list(zip(points or [None], repeat(box), corrections, strict=False))


def click_steps(prompts: Sequence[PromptKey], names: Sequence[str], method: str) -> Iterator[Step]:
    for (at, box, corrections), name in zip(prompts, chain(names, repeat("")), strict=False):
        yield partial(outline, at=at, method=method, name=name, box=box, corrections=corrections)
