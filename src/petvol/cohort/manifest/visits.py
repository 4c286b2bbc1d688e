"""The order of a patient's visits, from their names, numbers and dates. Rows have no say in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import combinations, product
from typing import TypeVar

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.io.tables.datetimes import date_readings

_Key = TypeVar("_Key", float, date)

_BASELINE = re.compile(
    r"base[\W_]?line|bl|bsl|screening|staging|before|pre([\W_]?(treatment|therapy|tx))?"
)
_SIDE = re.compile(r"(?:(pre|before)|post|after)[\W_]*(.*)")
# A count, a year or a spreadsheet's day number. 140324 and 03.2024 are dates, and sort otherwise.
_NUMBERED = re.compile(r"(\D*?)((?:(?<!\w)-)?\d{1,5}(?:[.,]\d)?)(\D*)")
_COUNTDOWN = re.compile(r".*(pre|before|prior|ago)")


@dataclass(frozen=True)
class Timeline:
    """One patient's visits."""

    visits: tuple[CohortScan, ...]
    """The baseline first, unless there is a `problem`."""
    problem: str | None = None
    """Why no visit can be taken for the baseline, with the remedy."""


def by_patient(cases: Sequence[CohortScan]) -> list[list[CohortScan]]:
    """The scans of each patient who has more than one time point."""
    visits: dict[str, list[CohortScan]] = {}
    for case in cases:
        if case.time_point:
            visits.setdefault(case.patient, []).append(case)
    return [scans for scans in visits.values() if len(scans) > 1]


def course(visits: Sequence[CohortScan], dates: Mapping[str, date | None]) -> Timeline:
    """Put one patient's visits in order. `dates` are the headers', by the cases' folders."""
    visits = tuple(sorted(visits, key=_label))
    later: dict[str, set[str]] = {case.folder: set() for case in visits}
    for a, b in combinations(visits, 2):
        typed = _by_date(a.scan_date or "", b.scan_date or "")
        by_scans = typed or _sign(dates.get(a.folder), dates.get(b.folder))
        signs = {*_signs(_label(a), _label(b)), by_scans}
        if {-1, 1} <= signs:
            return Timeline(
                visits,
                f"{a.time_point} and {b.time_point} are in one order by their time_point, and in "
                "the other by their scans' dates. Correct the rows, or give each true scan_date",
            )
        if signs - {0}:
            early, late = (a, b) if -1 in signs else (b, a)
            later[early.folder].add(late.folder)
    ordered = tuple(sorted(visits, key=lambda case: -len(later[case.folder])))
    if len(later[ordered[0].folder]) < len(visits) - 1:
        names = ", ".join(str(case.time_point) for case in visits)
        return Timeline(
            visits,
            f"nothing tells which of {names} is the first. "
            "Call one time_point baseline, or give each scan a scan_date, year first",
        )
    return Timeline(ordered)


def _label(case: CohortScan) -> str:
    return (case.time_point or "").casefold()


def _signs(a: str, b: str) -> Iterator[int]:
    """What two labels tell: -1 if `a` is the earlier, 1 if it is the later, 0 if they do not."""
    if named := _sign(not _BASELINE.fullmatch(a), not _BASELINE.fullmatch(b)):
        yield named
        return
    yield _by_date(a, b)
    yield _by_number(a, b)
    yield _by_side(a, b)


def _by_date(a: str, b: str) -> int:
    """Only if every way to read the two dates gives one order."""
    ours, theirs = date_readings(a), date_readings(b)
    alike = [(ours[spelling], theirs[spelling]) for spelling in ours.keys() & theirs.keys()]
    signs = {_sign(*pair) for pair in alike or product(ours.values(), theirs.values())}
    return signs.pop() if len(signs) == 1 else 0


def _by_number(a: str, b: str) -> int:
    """Only if they differ in nothing but the number, as `week 2` and `Weeks 12` do."""
    ours, theirs = _NUMBERED.fullmatch(a), _NUMBERED.fullmatch(b)
    if not (ours and theirs) or _COUNTDOWN.match(ours[3]):
        return 0
    if len({re.sub(r"s\b|[\W_]", "", match[1] + match[3]) for match in (ours, theirs)}) > 1:
        return 0
    return _sign(*(float(match[2].replace(",", ".")) for match in (ours, theirs)))


def _by_side(a: str, b: str) -> int:
    """`pre-chemo` comes before `post-chemo` and `post`, but may come after `post-surgery`."""
    ours, theirs = _SIDE.fullmatch(a), _SIDE.fullmatch(b)
    if not (ours and theirs) or len({ours[2], theirs[2]} - {""}) > 1:
        return 0
    return _sign(not ours[1], not theirs[1])


def _sign(a: _Key | None, b: _Key | None) -> int:
    return 0 if a is None or b is None else (a > b) - (a < b)
