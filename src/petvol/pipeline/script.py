"""A request as a list of steps. A click that adds no lesion costs one row, never the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, repeat

from petvol.core import Mask, Point
from petvol.core.grid import as_point
from petvol.pipeline import steps
from petvol.pipeline.finding import Finding
from petvol.pipeline.lesion_set import LesionSet
from petvol.pipeline.outliner import Prompt
from petvol.pipeline.overlaps import NoLesionError
from petvol.pipeline.request import Clicks, Corrections

Step = Callable[[LesionSet], LesionSet]


def perform(lesions: LesionSet, script: Iterable[Step]) -> tuple[LesionSet, list[Finding]]:
    """The set after every step, and the rows of the clicks that added nothing to it."""
    blanks = []
    for step in script:
        try:
            lesions = step(lesions)
        except NoLesionError as error:
            blanks.append(lesions.measured(error.row))
            lesions = replace(lesions, next_number=max(lesions.next_number, error.row.number + 1))
    return lesions, blanks


def prompts_of(clicks: Clicks, box: Mask | None) -> list[Prompt]:
    points: Sequence[Point | None] = [as_point(at) for at in clicks.points]
    told = chain(clicks.corrections, repeat(Corrections()))
    return [(at, box, corrections) for at, corrections in zip(points or [None], told, strict=False)]


def clicking(prompts: Sequence[Prompt], names: Sequence[str], method: str) -> Iterator[Step]:
    for (at, box, told), name in zip(prompts, chain(names, repeat("")), strict=False):
        yield partial(steps.outline, at=at, method=method, name=name, box=box, corrections=told)
