"""A request as a list of steps. A click that adds no lesion costs one row, never the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from petvol.core import Mask, Point
from petvol.core.grid import as_point
from petvol.lesions import steps
from petvol.lesions.corrections import Corrections
from petvol.lesions.delineator import PromptKey
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.overlaps import NoLesionError
from petvol.lesions.record import LesionRecord
from petvol.pipeline.request import Clicks

Step = Callable[[LesionSet], LesionSet]


def perform(lesions: LesionSet, script: Iterable[Step]) -> tuple[LesionSet, list[LesionRecord]]:
    """The set after every step, and the rows of the clicks that added nothing to it."""
    blanks = []
    for step in script:
        try:
            lesions = step(lesions)
        except NoLesionError as error:
            blanks.append(lesions.measured(error.row))
            lesions = replace(lesions, next_number=max(lesions.next_number, error.row.number + 1))
    return lesions, blanks


def prompts_of(clicks: Clicks, box: Mask | None) -> list[PromptKey]:
    points: Sequence[Point | None] = [as_point(at) for at in clicks.points]
    told = chain(clicks.corrections, repeat(Corrections()))
    return [(at, box, corrections) for at, corrections in zip(points or [None], told, strict=False)]


def clicking(prompts: Sequence[PromptKey], names: Sequence[str], method: str) -> Iterator[Step]:
    for (at, box, told), name in zip(prompts, chain(names, repeat("")), strict=False):
        yield partial(steps.outline, at=at, method=method, name=name, box=box, corrections=told)
