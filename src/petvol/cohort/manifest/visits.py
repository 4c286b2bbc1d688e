"""Orders a patient's visits by their names, numbers and dates, never by the order of rows."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from datetime import date
from itertools import combinations, permutations, product
from typing import Any, TypeVar

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.io.tables.datetimes import date_readings

_Key = TypeVar("_Key", float, date)

_BASELINE = re.compile(
    r"base[\W_]?line|bl|bsl|screening|staging|before|pre([\W_]?(treatment|therapy|tx))?"
)
_PRE_OR_POST = re.compile(r"(?:(pre|before)|post|after)[\W_]*(.*)")
# A count, a year or a spreadsheet's day number. 140324 and 03.2024 are dates, and sort otherwise.
_NUMBERED = re.compile(r"(\D*?)((?:(?<!\w)-)?\d{1,5}(?:[.,]\d)?)(\D*)")
_COUNTDOWN = re.compile(r".*(pre|before|prior|ago)")
_INTERIM = re.compile(r"(interim|mid)\b.*|ipet")
_END = re.compile(r"(end|eot|final)\b.*")


@dataclass(frozen=True)
class Timeline:
    """One patient's visits."""

    visits: tuple[CohortScan, ...]
    """The baseline first, unless there is a `problem`."""
    problem: str | None = None
    """Why no visit can be taken for the baseline, with the remedy."""
    unordered: frozenset[tuple[str, str]] = frozenset()
    """The folders of each two follow-ups, as listed, of which nothing tells the order."""

    def before(self, scan: CohortScan) -> list[CohortScan]:
        """The visits that are known to precede a scan, in order. The first is the baseline."""
        listed = [] if self.problem else self.visits[: self.visits.index(scan)]
        return [each for each in listed if (each.folder, scan.folder) not in self.unordered]


def by_patient(scans: Sequence[CohortScan]) -> list[list[CohortScan]]:
    """The scans of each patient who has more than one time point."""
    visits: dict[str, list[CohortScan]] = {}
    for scan in scans:
        if scan.time_point:
            visits.setdefault(scan.patient, []).append(scan)
    return [group for group in visits.values() if len(group) > 1]


def order_visits(visits: Sequence[CohortScan], dates: Mapping[str, date | None]) -> Timeline:
    """Put one patient's visits in order. `dates` are the DICOM dates, by scan folder."""
    visits = tuple(sorted(visits, key=_label))
    later: dict[str, set[str]] = {scan.folder: set() for scan in visits}
    for a, b in combinations(visits, 2):
        typed = _by_date(a.scan_date or "", b.scan_date or "")
        by_scans = typed or _sign(dates.get(a.folder), dates.get(b.folder))
        signs = {*_signs(_label(a), _label(b)), by_scans}
        if {-1, 1} <= signs:
            return Timeline(
                visits,
                f"the order of the time points {a.time_point} and {b.time_point} contradicts "
                "their scans' dates. Correct the rows, or give each a scan_date",
            )
        if signs - {0}:
            early, late = (a, b) if -1 in signs else (b, a)
            later[early.folder].add(late.folder)
    ordered = tuple(sorted(visits, key=lambda scan: -len(later[scan.folder])))
    if len(later[ordered[0].folder]) < len(visits) - 1:
        names = ", ".join(str(scan.time_point) for scan in visits)
        return Timeline(
            visits,
            f"it is not known which of {names} came first. Name one time_point baseline, or give "
            "each scan a scan_date, year first",
        )
    for a, b in permutations(ordered[1:], 2):
        if _INTERIM.fullmatch(_label(a)) and _END.fullmatch(_label(b)):
            later[a.folder] |= set() if a.folder in later[b.folder] else {b.folder}
    ordered = (ordered[0], *sorted(ordered[1:], key=lambda scan: -len(later[scan.folder])))
    pairs = combinations((scan.folder for scan in ordered), 2)
    return Timeline(ordered, None, frozenset((a, b) for a, b in pairs if b not in later[a]))


def unordered_in(record: Mapping[str, Any]) -> frozenset[tuple[str, str]] | None:
    """All the `unordered` pairs in a cohort's record. Release 0.4.0 did not record them."""
    return frozenset(map(tuple, record["unordered"])) if "unordered" in record else None


def stored_timeline(
    visits: Sequence[CohortScan], problem: str | None, unordered: Set[tuple[str, str]] | None
) -> Timeline:
    """A timeline from a cohort's record. Without `unordered`, only the manifest tells the order."""
    pairs = frozenset(combinations((scan.folder for scan in visits[1:]), 2))
    if unordered is not None:
        return Timeline(tuple(visits), problem, frozenset(p for p in pairs if p in unordered))
    by_labels = order_visits(visits, {})
    if by_labels.problem or by_labels.visits[0] != visits[0]:
        return Timeline(tuple(visits), problem, pairs)
    return replace(by_labels, problem=problem)


def _label(scan: CohortScan) -> str:
    return (scan.time_point or "").casefold()


def _signs(a: str, b: str) -> Iterator[int]:
    """Each rule's verdict on two labels: -1 if `a` is earlier, 1 if later, 0 if unknown."""
    if named := _sign(not _BASELINE.fullmatch(a), not _BASELINE.fullmatch(b)):
        yield named
        return
    yield _by_date(a, b)
    yield _by_number(a, b)
    yield _by_prefix(a, b)


def _by_date(a: str, b: str) -> int:
    """Order two dates, if every possible reading of them gives the same order."""
    first, second = date_readings(a), date_readings(b)
    alike = [(first[spelling], second[spelling]) for spelling in first.keys() & second.keys()]
    signs = {_sign(*pair) for pair in alike or product(first.values(), second.values())}
    return signs.pop() if len(signs) == 1 else 0


def _by_number(a: str, b: str) -> int:
    """Order two labels that differ only in a number, as `week 2` and `Weeks 12` do."""
    first, second = _NUMBERED.fullmatch(a), _NUMBERED.fullmatch(b)
    if not (first and second) or _COUNTDOWN.match(first[3]):
        return 0
    if len({re.sub(r"s\b|[\W_]", "", match[1] + match[3]) for match in (first, second)}) > 1:
        return 0
    return _sign(*(float(match[2].replace(",", ".")) for match in (first, second)))


def _by_prefix(a: str, b: str) -> int:
    """`pre-chemo` comes before `post-chemo` and `post`, but may come after `post-surgery`."""
    first, second = _PRE_OR_POST.fullmatch(a), _PRE_OR_POST.fullmatch(b)
    if not (first and second) or len({first[2], second[2]} - {""}) > 1:
        return 0
    return _sign(not first[1], not second[1])


def _sign(a: _Key | None, b: _Key | None) -> int:
    return 0 if a is None or b is None else (a > b) - (a < b)
