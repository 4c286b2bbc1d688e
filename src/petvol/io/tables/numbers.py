"""Parsing numbers as people type them. A number such as 1,234 or 1.234 is ambiguous."""

import math
import re
from collections.abc import Iterable

# The typographic minus and dash, no-break spaces, and the Swiss apostrophe.
_PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019'E", "--     e")
_SPELLINGS = {
    mark: re.compile(
        rf"[+-]?(?=\{mark}?\d)(\d*|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)(\{mark}\d*)?(e[+-]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_RANGE = re.compile(r"(\d{1,4})(?:-(\d{1,4}))?")


def readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark for which it is a valid number."""
    text = text.translate(_PLAIN)
    found = {
        mark: float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(text)
    }
    return {mark: number for mark, number in found.items() if math.isfinite(number)}


def whole_numbers(text: str) -> tuple[int, ...] | None:
    """The numbers of a list such as "1, 3-5", or `None` if it is not one."""
    text = re.sub(r"\s*-\s*", "-", text.translate(_PLAIN))
    numbers: list[int] = []
    for part in re.findall(r"[^\s,;]+", re.sub(r"^(\d+)[.,]0+$", r"\1", text)):
        if not (ends := _RANGE.fullmatch(part)):
            return None
        if not (span := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            return None
        numbers += span
    return tuple(numbers) or None


def decimal_mark(cells: Iterable[str], usual: str) -> str | None:
    """The decimal mark that a table's unambiguous numbers use, or `None` if they use both."""
    seen = {mark for found in map(readings, cells) if len(found) == 1 for mark in found}
    return None if len(seen) > 1 else next(iter(seen), usual)
