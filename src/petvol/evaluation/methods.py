"""What a study tests: petvol's methods, the user's functions, and folders of masks."""

import inspect
import pkgutil
import re
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from petvol import io
from petvol.core import Lesion, Mask, PetvolError
from petvol.core.settings import Settings
from petvol.evaluation.scans.study_scan import StudyLesion, StudyScan
from petvol.io.formats import VOLUME_FORMATS
from petvol.io.inputs import redacted
from petvol.lesions.record import LesionRecord, empty_record, try_outline
from petvol.measurement.morphology import ball, pieces_holding
from petvol.methods import Prompt, method_name, outline

STUDY_METHODS = ("t42", "t50", "tsbr", "fcm", "flab", "fraction")

MethodSpec = str | Callable[..., Any] | Path
"""A built-in method's name, a function or its address (`file.py:function`), or a mask folder."""
Methods = Sequence[MethodSpec] | Mapping[str, MethodSpec]

_READ_BACKGROUND = {"tsbr", "a50p", "nestle", "mv2", "mv3"}
_MASK_FILE = re.compile(
    rf"(.+)({'|'.join(map(re.escape, [*VOLUME_FORMATS, '.dcm']))})", re.IGNORECASE
)
_NEAR_CLICK_MM = 6.0


@dataclass(frozen=True)
class BuiltInMethod:
    name: str
    method: str

    @property
    def reads_background(self) -> bool:
        return not _READ_BACKGROUND.isdisjoint(self.method.split("+"))

    def run(self, prompt: Prompt, settings: Settings) -> LesionRecord:
        return _attempt(self.name, lambda: outline(prompt, self.method, settings), prompt)


@dataclass(frozen=True)
class UserFunction:
    """A user's `function(image, at)`. It also gets `within` and any setting that it accepts.

    It returns a `Lesion`, a `Mask`, or a boolean array of the image's shape.
    """

    name: str
    function: str | Callable[..., Any]

    @property
    def reads_background(self) -> bool:
        return "background" in inspect.signature(self._callable).parameters

    def run(self, prompt: Prompt, settings: Settings) -> LesionRecord:
        return _attempt(self.name, lambda: self._outline(prompt, settings), prompt)

    @property
    def _callable(self) -> Callable[..., Any]:
        return _load(self.function) if isinstance(self.function, str) else self.function

    def _outline(self, prompt: Prompt, settings: Settings) -> Lesion:
        named = inspect.signature(self._callable).parameters
        offered = {"background": None, **settings, "seed": settings.get("seed") or 0}
        offered["within"] = prompt.within
        keywords = {key: value for key, value in offered.items() if key in named}
        result = self._callable(prompt.image, prompt.at, **keywords)
        if isinstance(result, np.ndarray) and np.isin(result, (0, 1)).all():
            result = Mask.from_array(result, prompt.image.grid)
        if isinstance(result, Mask):
            result = Lesion(result)
        if not isinstance(result, Lesion):
            raise PetvolError(
                f"{self.name} returned a {type(result).__name__} that is not a mask. Return a "
                "boolean array of the image's shape, a petvol.Mask or a petvol.Lesion."
            )
        prompt.image.grid.require_same(result.mask.grid)
        mask = result.mask & prompt.within if prompt.within else result.mask
        return Lesion(mask, estimate=result.estimate)


@dataclass(frozen=True)
class MaskFolder:
    """Masks made elsewhere: `<id>.nii.gz` for each scan, or repeats `<id>_1`, `<id>_2`...

    Any format of mask will do, and the repeats may instead be the files of a folder `<id>/`.
    """

    name: str
    path: Path

    def files(self, scan: str) -> list[Path]:
        def masks(folder: Path) -> dict[Path, str]:
            named = ((file, _MASK_FILE.fullmatch(file.name)) for file in sorted(folder.iterdir()))
            return {file: m[1].casefold() for file, m in named if m and file.name[0] != "."}

        scan, stems = scan.casefold(), masks(self.path)
        own = [f for f in self.path.iterdir() if f.name.casefold() == scan and f.is_dir()]
        repeat = re.compile(re.escape(scan) + r"_\d+")
        return (
            [file for file, stem in stems.items() if stem == scan][:1]
            or [file for folder in own for file in masks(folder)]
            or [file for file, stem in stems.items() if repeat.fullmatch(stem)]
        )

    def repeats(self, scan: StudyScan, subject: StudyLesion, prompt: Prompt) -> list[LesionRecord]:
        """A record for each of the scan's files, or one failure if there is none."""
        name, empty = scan.condition.scan, empty_record(scan.image.grid, self.name)
        return [
            _attempt(self.name, partial(_lesion_in, file, subject, prompt), prompt, file)
            for file in self.files(name)
        ] or [replace(empty, refusal=f"{self.name} holds no mask named {name}.nii.gz.", fault=True)]


Method = BuiltInMethod | UserFunction | MaskFolder


def resolve_methods(methods: Methods, others: Sequence[Method] = ()) -> tuple[Method, ...]:
    """Check the methods and name them, before any work is done. A mapping gives their names."""
    if isinstance(methods, str | Path) or callable(methods):
        methods = [methods]
    pairs = methods.items() if isinstance(methods, Mapping) else (("", each) for each in methods)
    resolved = (*dict.fromkeys(_resolve(name, method) for name, method in pairs), *others)
    names = [method.name for method in resolved]
    if not names:
        raise PetvolError("There is no method to study. Give at least one.")
    if len(set(names)) < len(names):
        raise PetvolError(f"The methods are named {', '.join(names)}. Give each its own name.")
    return resolved


def _resolve(name: str, method: MethodSpec) -> Method:
    if isinstance(method, Path):
        if not method.is_dir():
            raise PetvolError(f"{method} is not a folder. Give one with a mask for each scan.")
        return MaskFolder(name or method.resolve().name, method.resolve())
    if callable(method):
        return UserFunction(name or getattr(method, "__name__", type(method).__name__), method)
    place, colon, function = method.rpartition(":")
    if not colon:
        return BuiltInMethod(name or method_name(method), method_name(method))
    address = f"{Path(place).resolve() if place.endswith('.py') else place}:{function}"
    _load(address)
    return UserFunction(name or function, address)


@cache
def _load(address: str) -> Callable[..., Any]:
    """Import a function. Each worker does so itself, so the function need not be picklable."""
    place, _, name = address.rpartition(":")
    try:
        if place.endswith(".py"):
            sys.path.append(str(Path(place).parent))
            function: Callable[..., Any] = runpy.run_path(place)[name]
        else:
            function = pkgutil.resolve_name(address)
        inspect.signature(function).bind_partial("image", "at")
    except Exception as error:
        raise PetvolError(
            f"Cannot use {address}: {type(error).__name__}: {error}. Give file.py:function or "
            "module:function, where the function takes an image and a point."
        ) from error
    return function


def _lesion_in(file: Path, subject: StudyLesion, prompt: Prompt) -> Lesion:
    """The pieces that touch the lesion, of the file's structure that overlaps it most."""
    grid = prompt.image.grid
    expected = prompt.within or (
        subject.truth.mask if subject.truth else ball(grid, subject.click, _NEAR_CLICK_MM)
    )
    masks = io.read_masks(file, prompt.image).values()
    mask = max(masks, key=lambda each: (each & expected).voxels, default=Mask.empty(grid))
    if prompt.within or not mask:
        return Lesion(mask & expected)
    pieces = pieces_holding(mask.block, expected.over(mask.window))
    return Lesion(Mask.from_array(pieces, grid, mask.window))


def _attempt(name: str, draw: Callable[[], Lesion], prompt: Prompt, *paths: Path) -> LesionRecord:
    """Run a method, and record any exception as the failure of this run alone."""
    image = prompt.image
    record = try_outline(empty_record(image.grid, name), draw, catching=Exception)
    if record.refusal:
        return record.refused(redacted(record.refusal, image.source.path, paths))
    return record if record.mask else replace(record, refusal="The method returned an empty mask.")
