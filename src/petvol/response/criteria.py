"""PERCIST 1.0 (Wahl et al. 2009) and the Deauville scale, on figures alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Category = Literal["CMR", "PMR", "SMD", "PMD", "not evaluable"]

_SHARE, _LEAST_SUL, _TLG_SHARE = 0.3, 0.8, 0.75
_MARKED = 2.0  # times the liver


@dataclass(frozen=True)
class Evidence:
    """What two comparable scans show, in SUL."""

    peak_before: float
    peak_after: float
    """Of the hottest lesion, or of what remains where one was."""
    tlg_before: float
    tlg_after: float
    new: Sequence[str] = ()
    """The names of new lesions."""
    risen: Sequence[str] = ()
    """Those of lesions that are up by over 30%."""
    cleared: bool = False
    """Whether every lesion is under the reference's mean, and like its surroundings."""


def has_risen(before: float, after: float) -> bool:
    return round(after - before, 6) > round(_SHARE * before, 6)


def percist_category(seen: Evidence) -> tuple[Category, str]:
    """The category, and its reason."""
    change = seen.peak_after - seen.peak_before
    marked = round(abs(change), 6) >= round(max(_SHARE * seen.peak_before, _LEAST_SUL), 6)
    peak = f"SULpeak changed by {change / seen.peak_before:+.0%} and {change:+.2f}"
    growth = seen.tlg_after / seen.tlg_before - 1
    if seen.new:
        return "PMD", f"New: {', '.join(seen.new)}."
    if marked and change > 0:
        return "PMD", f"{peak}."
    if round(growth, 6) >= _TLG_SHARE:
        return "PMD", f"TLG changed by {growth:+.0%}."
    if seen.cleared:
        return "CMR", "Every lesion is under the reference's mean, and like its surroundings."
    if marked and seen.risen:
        return "SMD", f"{peak}, but {', '.join(seen.risen)} rose by over 30%."
    if marked:
        return "PMR", f"{peak}."
    return "SMD", f"{peak}, short of 30% and 0.8."


def deauville(
    peak: float, liver: float, blood_pool: float | None, *, visible: bool, new: bool
) -> str:
    """A suggestion, since the scale is visual. Without a blood pool, 2 and 3 are not told apart."""
    if new or (visible and peak >= _MARKED * liver):
        return "5"
    if not visible:
        return "1"
    if peak > liver:
        return "4"
    if blood_pool is None:
        return "2 or 3"
    return "2" if peak <= blood_pool else "3"
