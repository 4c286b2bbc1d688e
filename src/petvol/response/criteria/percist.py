"""PERCIST 1.0 (Wahl et al. 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from petvol.core.errors import Message
from petvol.lesions.reference_regions import NOT_FOR_PSMA
from petvol.response.conditions import reference_difference
from petvol.response.measurements import Measurements
from petvol.response.tracks import SIGNIFICANT_CHANGE, Uptake, has_risen

Category = Literal["CMR", "PMR", "SMD", "PMD", "not evaluable"]

_MIN_SUL_CHANGE, _TLG_PROGRESSION = 0.8, 0.75
_WHEN = ("at baseline", "at follow-up")
_LIVER_LIKE = 0.8
"""Surroundings above this fraction of the reference are liver, whose peak exceeds its mean."""


@dataclass(frozen=True)
class Evidence:
    """What two comparable scans show, in SUL."""

    peak_before: float
    peak_after: float
    """SULpeak of the hottest lesion, or of the residual uptake at a baseline lesion's site."""
    tlg_before: float
    tlg_after: float
    new: Sequence[str] = ()
    """The names of new lesions."""
    risen: Sequence[str] = ()
    """The names of lesions whose SULpeak rose by over 30%."""
    cleared: bool = False
    """Whether every lesion is under the reference's mean, and like its surroundings."""


def percist(measured: Measurements) -> tuple[Category, str]:
    """The category and its reason, after checking that the scans can be compared."""
    if measured.is_psma:
        return "not evaluable", NOT_FOR_PSMA
    for when, scan in zip(_WHEN, measured.sul, strict=True):
        if not scan.factor:
            return "not evaluable", Message(f"No SUL {when}.", scan.no_sul_reason)
    if obstacles := _obstacles(measured):
        text = "; ".join(each.rstrip(".") for each in obstacles)
        return "not evaluable", f"{text[0].upper()}{text[1:]}."
    assert measured.references
    (old, new), (before, after), tracks = measured.references, measured.figures, measured.tracks
    if before["sul_peak"] < old.threshold:
        peaks = f"SULpeak {before['sul_peak']:.2f} is under {old.threshold:.2f}"
        return "not evaluable", f"Not measurable at baseline: {peaks}."
    old_factor, new_factor = (each.factor or 0 for each in measured.sul)
    risen = [
        measured.name_of(track)
        for track in tracks
        if track.before.peak and track.after.peak
        if has_risen(track.before.peak * old_factor, track.after.peak * new_factor)
    ]
    cleared = all(_is_cleared(track.after, new.mean / new_factor) for track in tracks)
    tlg = before["tlg"] * old_factor, after["tlg"] * new_factor
    seen = Evidence(before["sul_peak"], after["sul_peak"] or 0, *tlg, measured.new, risen, cleared)
    category, reason = percist_category(seen)
    unseen = [measured.name_of(track) for track in tracks if track.status == "out of view"]
    if unseen and category != "PMD":
        return "not evaluable", f"In view on one scan only: {', '.join(unseen)}."
    if organs := ", ".join(measured.probable_organs):
        reason += f" This leaves out uptake that is probably normal: {organs}."
    return category, reason


def percist_category(seen: Evidence) -> tuple[Category, str]:
    """Apply PERCIST's thresholds, and return the category and its reason."""
    change = seen.peak_after - seen.peak_before
    required = max(SIGNIFICANT_CHANGE * seen.peak_before, _MIN_SUL_CHANGE)
    significant = round(abs(change), 6) >= round(required, 6)
    peak = f"SULpeak changed by {change / seen.peak_before:+.0%} and {change:+.2f}"
    growth = seen.tlg_after / seen.tlg_before - 1
    if seen.new:
        return "PMD", f"New: {', '.join(seen.new)}."
    if significant and change > 0:
        return "PMD", f"{peak}."
    if round(growth, 6) >= _TLG_PROGRESSION:
        return "PMD", f"TLG changed by {growth:+.0%}."
    if seen.cleared:
        return "CMR", "Every lesion is under the reference's mean, and like its surroundings."
    if significant and seen.risen:
        return "SMD", f"{peak}, but {', '.join(seen.risen)} rose by over 30%."
    if significant:
        return "PMR", f"{peak}."
    return "SMD", f"{peak}, short of 30% and 0.8."


def _obstacles(measured: Measurements) -> list[str]:
    """Why the two scans' uptake cannot be compared."""
    found = list(measured.differences[0])
    if measured.sul[0].formula != measured.sul[1].formula:
        found.append("the formulas for lean mass differ")
    if not measured.matcher.alignment.trusted:
        found.append("the scans could not be aligned")
    elif not measured.figures[0]["sul_peak"]:
        found.append("the baseline has no lesion")
    if not measured.references:
        when, scan = next((w, s) for w, s in zip(_WHEN, measured.sul, strict=True) if not s.liver)
        return [*found, f"no liver reference {when}: {scan.no_liver_reason}"]
    old, new = measured.references
    return [*found, *filter(None, [reference_difference(old.organ, old.mean, new.mean)])]


def _is_cleared(after: Uptake, reference: float) -> bool:
    in_the_liver = (after.surroundings or 0) >= _LIVER_LIKE * reference
    return not after.visible and ((after.peak or 0) < reference or in_the_liver)
