"""Run a method for a lesion record. Each click is localised once, and shared by all methods."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from petvol import methods
from petvol.core import Image, Lesion, Mask, PetvolError, Point
from petvol.core.grid import as_point
from petvol.core.settings import Settings
from petvol.lesions.corrections import Corrections
from petvol.lesions.record import LesionRecord, try_outline
from petvol.lesions.strokes import box_mask, with_span
from petvol.methods.growing import hottest_voxel

_CACHED_PROMPTS = 8
_CLEARANCE_MM = 10.0
"""The minimum gap between a contour and a face of its box that the reader did not draw."""

PromptKey = tuple[Point | None, Mask | None, Corrections]
"""The click, box and corrections from which a `methods.Prompt` is made, in hashable form."""


class Delineator:
    """Outlines lesions on one image with fixed settings, and caches the last `memory` contours."""

    def __init__(self, image: Image, settings: Settings, memory: int | None = 32) -> None:
        @lru_cache(_CACHED_PROMPTS)
        def prompt(key: PromptKey) -> methods.Prompt:
            at, box, corrections = key
            return methods.Prompt(image, at, box, **vars(corrections), model=settings.get("model"))

        @lru_cache(memory)
        def outline(key: PromptKey, method: str) -> Lesion:
            return methods.outline(prompt(key), method, settings)

        self.image, self._prompt, self._outline = image, prompt, outline
        self.settings = settings

    def prompt(self, record: LesionRecord) -> methods.Prompt:
        return self._prompt(_prompt_key(record))

    def prepare(self, prompts: Sequence[PromptKey], method_names: Sequence[str]) -> None:
        """Fill the cache with these contours in advance, using one thread per click."""

        def draw_all(key: PromptKey) -> None:
            for name in method_names:
                with suppress(PetvolError):
                    self._outline(key, name)

        if method_names and len(prompts) > 1:
            from threadpoolctl import threadpool_limits

            threads = min(os.cpu_count() or 1, _CACHED_PROMPTS)
            with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
                list(pool.map(draw_all, prompts))

    def draw(self, record: LesionRecord, method: str) -> LesionRecord:
        """Outline `record` from its click, box and corrections. A failure becomes its refusal."""
        name = methods.method_name(method)
        fresh = replace(record, method=name, edited=False, traced=(), refusal=None, figures=None)
        while True:
            drawn = try_outline(fresh, partial(self._outline, _prompt_key(fresh), name))
            if not (deeper := _deeper_box(drawn)):
                return drawn if record.likelihood is None else with_network_credited(drawn)
            fresh = replace(fresh, box=deeper)

    def redraw(self, record: LesionRecord, method: str) -> LesionRecord:
        """Outline the same lesion again: from its click or box, or else to match its contour."""
        at, box, corrections = _prompt_key(record)
        if box and at and self.image.grid.voxel_at(at) not in box:
            at = None
        if record.by_hand or not (at or box):
            corrections = replace(corrections, about_ml=record.mask.volume_ml)
        if not (at or box):
            at = hottest_point(self.image, record.mask)
        return self.draw(replace(record, at=at, corrections=corrections), method)


def hottest_point(image: Image, mask: Mask) -> Point:
    return as_point(image.grid.to_patient(hottest_voxel(image, mask)))


def with_network_credited(proposal: LesionRecord) -> LesionRecord:
    """The organ network chose a proposal's point and box, whichever method then drew its edge."""
    if not proposal.mask:
        return proposal
    details = {**proposal.lesion.details, "network": "yes"}
    return proposal.with_lesion(replace(proposal.lesion, details=details))


def _prompt_key(record: LesionRecord) -> PromptKey:
    return record.at, record.box, record.corrections


def _deeper_box(drawn: LesionRecord) -> Mask | None:
    """A box extended along its open axis, or None if the contour is clear of both ends."""
    box, axis = drawn.box, drawn.open_axis
    if not (box and drawn.mask) or axis is None:
        return None
    grid, current = box.grid, box.window[axis]
    needed = grid.pad(drawn.mask.window, _CLEARANCE_MM)[axis]
    if current.start <= needed.start and needed.stop <= current.stop:
        return None
    growth = (current.stop - current.start) // 4
    start = (
        min(needed.start, current.start - growth) if needed.start < current.start else current.start
    )
    stop = max(needed.stop, current.stop + growth) if needed.stop > current.stop else current.stop
    return box_mask(
        grid, with_span(box.window, axis, slice(max(start, 0), min(stop, grid.shape[axis])))
    )
