"""Target volumes: every lesion by every method, its parts and its margins, named by AAPM TG-263."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from petvol.core import Grid, Image, Mask, PetvolError
from petvol.core.errors import advice
from petvol.core.location import parse_location
from petvol.core.planning import Planning
from petvol.core.resampling import on_grid, resample_mask
from petvol.core.structure import Structure, colour
from petvol.lesions.record import AUTOMATIC_NAME, FROM_FILE, LesionRecord
from petvol.radiotherapy.margins import expand

_LONGEST_NAME = 16
_TYPE = re.compile(r"I?(GTV|CTV)|PTV|ITV", re.IGNORECASE)
_KINDS = ("GTV", "CTV", "PTV")
_PARTS = {2: ("cool", "hot"), 3: ("cool", "mid", "hot")}


class _TargetVolume(NamedTuple):
    stem: str
    part: str
    mask: Mask
    kind: str
    remark: str


def target_volumes(
    records: Sequence[LesionRecord], reference: Image, planning: Planning, *, clip: bool = False
) -> list[Structure]:
    """The structures on the grid of `reference`, with names and colours that `add_to` lacks.

    One that reaches off the grid is refused or, with `clip`, cut.
    """
    names: list[str] = []
    colours: list[list[int]] = []
    if add_to := planning.get("add_to"):
        from petvol.io.dicom.rtstruct.existing_set import names_and_colours

        names, colours = names_and_colours(parse_location(add_to), reference)
    targets = [
        (record, target)
        for record in records
        if record.mask
        for target in _targets(record, reference.grid, planning, clip)
    ]
    taken = {name.lower() for name in names}
    return [
        Structure(
            _name(target, "" if record.method == FROM_FILE else record.method, taken),
            target.mask,
            shade,
            target.kind,
            _ascii(f"{record.name}, {record.method}{', edited' * record.edited}{target.remark}"),
            record.number,
        )
        for (record, target), shade in zip(targets, _colours(len(targets), colours), strict=True)
    ]


def _targets(
    record: LesionRecord, grid: Grid, planning: Planning, clip: bool
) -> Iterator[_TargetVolume]:
    whole, parts = on_grid(record.lesion, grid, clip=clip), record.lesion.subvolumes
    stem, kind = _stem(record)
    yield _TargetVolume(stem, "", whole, kind, "")
    if len(parts) > 1:
        words = _PARTS.get(len(parts)) or [f"part{n}" for n, _ in enumerate(parts, 1)]
        for word, part in zip(words, parts, strict=True):
            if inside := resample_mask(part, grid, clip=clip) & whole:
                yield _TargetVolume(stem, word, inside, kind, f", its {word} part")
    total_mm, margins = 0.0, {"CTV": planning.get("ctv_mm"), "PTV": planning.get("ptv_mm")}
    for wider in _KINDS[_KINDS.index(kind or "GTV") + 1 :]:
        if (margin_mm := margins[wider]) is None or not whole:
            continue
        total_mm += margin_mm  # from the contour itself, so that rounding does not add up
        if (grown := expand(whole, total_mm)) is None:
            raise PetvolError(
                f"A margin of {total_mm:g} mm around {record.name} extends outside the image "
                f"({grid}).",
                advice(f"Give a smaller ${wider.lower()}_mm, or a $ct that covers it."),
            )
        wider_stem = _TYPE.sub(wider, stem, count=1) if kind else f"{wider}{record.number}"
        yield _TargetVolume(wider_stem, "", grown, wider, f", plus {total_mm:g} mm")


def _stem(record: LesionRecord) -> tuple[str, str]:
    """The name's stem and the ROI type. Loaded contours keep their names: BODY is not a GTV."""
    own = re.sub(r"[^\w^!+~-]+", "_", _ascii(record.name)).strip("_")
    if stated := _TYPE.match(own):
        kind = (stated[1] or stated[0]).upper().replace("ITV", "CTV")
        return stated[0].upper() + own[stated.end() :], kind
    if record.method == FROM_FILE and not AUTOMATIC_NAME.fullmatch(record.name):
        return own or f"ROI{record.number}", ""
    return f"GTV{record.number}", "GTV"


def _name(target: _TargetVolume, method: str, taken: set[str]) -> str:
    """A unique TG-263 name, with method and part after a caret. The method is shortened first."""
    method = re.sub(r"[^A-Za-z0-9]", "", method.replace(".", "p"))
    for attempt in count(1):
        ending = [word for word in (target.part, str(attempt) * (attempt > 1)) if word]
        room = _LONGEST_NAME - sum(len(word) + 1 for word in ending)
        stem = target.stem[:room]
        words = filter(None, [method[: max(room - len(stem) - 1, 0)], *ending])
        name = ("_" if "^" in stem else "^").join(filter(None, [stem, "_".join(words)]))
        if name.lower() not in taken:
            break
    taken.add(name.lower())
    return name


def _colours(number: int, taken: Sequence[Sequence[int]]) -> list[tuple[int, ...]]:
    """The standard colours, without the nearest one to each colour in `taken`."""
    free = [colour(n + 1) for n in range(number + len(taken))]
    for theirs in taken:
        del free[np.linalg.norm(np.subtract(free, theirs), axis=1).argmin()]
    return free


def _ascii(text: str) -> str:
    """The text in ASCII, which every planning system accepts."""
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
