"""Running a method for a record. What a click means is worked out once, for every method."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from petvol import methods
from petvol.core import Image, Lesion, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point
from petvol.core.settings import Settings
from petvol.lesions.corrections import Corrections
from petvol.lesions.record import LesionRecord, attempt
from petvol.lesions.strokes import along, solid
from petvol.methods.growing import hottest_voxel

_TARGETS = 8
_CLEARANCE_MM = 10.0
"""Between a contour and a face of its box that the reader did not draw."""

PromptKey = tuple[Point | None, Mask | None, Corrections]
"""A click, a box and corrections: all that says which lesion is meant."""


class Delineator:
    """Draws on one image, with one choice of settings. It remembers its last `memory` contours."""

    def __init__(self, image: Image, settings: Settings, memory: int | None = 32) -> None:
        self.image = image
        self._target = lru_cache(_TARGETS)(partial(_target, image))
        self._lesion = lru_cache(memory)(partial(_lesion, self._target, settings))

    def prompt(self, record: LesionRecord) -> methods.Prompt:
        return self._target(_prompt(record))

    def prepare(self, prompts: Sequence[PromptKey], method_names: Sequence[str]) -> None:
        """Draw these contours ahead of the steps that will ask for them, a click to a thread."""

        def draw_all(prompt: PromptKey) -> None:
            for name in method_names:
                with suppress(PetvolError):
                    self._lesion(prompt, name)

        if method_names and len(prompts) > 1:
            from threadpoolctl import threadpool_limits

            threads = min(os.cpu_count() or 1, _TARGETS)
            with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
                list(pool.map(draw_all, prompts))

    def draw(self, record: LesionRecord, method: str) -> LesionRecord:
        """`record` as `method` draws it from its click, box and corrections, or with a refusal."""
        name = methods.method_name(method)
        fresh = replace(record, method=name, edited=False, refusal=None, figures=None)
        while True:
            drawn = attempt(fresh, partial(self._lesion, _prompt(fresh), name))
            if not (deeper := _deeper_box(drawn)):
                return drawn
            fresh = replace(fresh, box=deeper)

    def redraw(self, record: LesionRecord, method: str) -> LesionRecord:
        """The same lesion: from the same points, or else the one most like its contour."""
        at, box, told = record.at, record.box, record.corrections
        if box and at and self.image.grid.voxel_at(at) not in box:
            at = None
        if record.by_hand or not (at or box):
            told = replace(told, about_ml=record.mask.volume_ml)
        if not (at or box):
            at = hottest(self.image, record.mask)
        return self.draw(replace(record, at=at, corrections=told), method)


def hottest(image: Image, mask: Mask) -> Point:
    return as_point(image.grid.to_patient(hottest_voxel(image, mask)))


def require_voxels(record: LesionRecord) -> LesionRecord:
    if not record.mask:
        raise RefusedError(
            record.refusal or f"{record.method} finds nothing in the box. Choose another method."
        )
    return record


def _prompt(record: LesionRecord) -> PromptKey:
    return record.at, record.box, record.corrections


def _target(image: Image, prompt: PromptKey) -> methods.Prompt:
    at, box, corrections = prompt
    return methods.Prompt(image, at, box, **vars(corrections))


def _lesion(
    target: Callable[[PromptKey], methods.Prompt],
    settings: Settings,
    prompt: PromptKey,
    method: str,
) -> Lesion:
    return methods.outline(target(prompt), method, settings)


def _deeper_box(drawn: LesionRecord) -> Mask | None:
    """A box drawn in one plane grows until the contour lies clear of its guessed ends."""
    box, axis = drawn.box, drawn.open_axis
    if not (box and drawn.mask) or axis is None:
        return None
    grid, have = box.grid, box.window[axis]
    need = grid.pad(drawn.mask.window, _CLEARANCE_MM)[axis]
    if have.start <= need.start and need.stop <= have.stop:
        return None
    more = (have.stop - have.start) // 4
    start = min(need.start, have.start - more) if need.start < have.start else have.start
    stop = max(need.stop, have.stop + more) if need.stop > have.stop else have.stop
    return solid(grid, along(box.window, axis, slice(max(start, 0), min(stop, grid.shape[axis]))))
