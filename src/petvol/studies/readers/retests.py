"""Which two scans are the test and the retest of one patient."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from petvol.core import PetvolError
from petvol.core.errors import advice
from petvol.evaluation.statistics import grouped
from petvol.io.tables import Row, common_value, read_table
from petvol.io.tables.scans import aliases_of, folded, rows_by_scan
from petvol.storage.files import StrPath

Retests = Mapping[str, tuple[str | None, str | None]]
"""By patient: the names of the test scan and of the retest scan, or `None` for a missing one."""

_COLUMNS = ("id", "patient", "time_point")


class Visit(NamedTuple):
    scan: str
    patient: str
    time_point: str | None


def read_retests(table: StrPath, time_points: Sequence[str]) -> Retests:
    """Each patient's test and retest, from a study's table of scans.

    Parameters
    ----------
    table
        A CSV or xlsx table with the columns `id`, `patient` and `time_point`.
    time_points
        The time points of the test and of the retest, in any letter case.

    Returns
    -------
    dict
        The two ids by patient, for `repeatability`. One that the table lacks is `None`.

    Raises
    ------
    PetvolError
        If no scan has one of the time points, or a patient has two scans at one.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import studies
    >>> rows = ["id,patient,time_point", "a,007,day 1", "b,007,day 3", "c,008,day 1"]
    >>> _ = Path("scans.csv").write_text("\\n".join(rows))
    >>> studies.read_retests("scans.csv", ("day 1", "day 3"))
    {'007': ('a', 'b'), '008': ('c', None)}
    """
    rows = read_table(table, _COLUMNS, aliases=aliases_of(_COLUMNS)).rows
    visits = (
        Visit(
            group[0].need(group[0].text, "id"),
            common_value(group, Row.text, "patient") or group[0].need(group[0].text, "patient"),
            common_value(group, Row.text, "time_point"),
        )
        for group in rows_by_scan(rows)
    )
    return paired(visits, time_points)


def paired(visits: Iterable[Visit], time_points: Sequence[str]) -> Retests:
    """Pair each patient's scans. A patient who lacks one is kept, to be counted as left out."""
    visits, wanted = list(visits), [folded(name) for name in require_two(time_points)]
    known = {folded(visit.time_point): visit.time_point for visit in visits if visit.time_point}
    for name in time_points:
        if folded(name) not in known:
            raise PetvolError(
                f"No scan has the time point {name!r}. They have: "
                f"{', '.join(known.values()) or 'none'}.",
                advice("Give $retest two of the scans' time points."),
            )
    retests = {}
    for group in grouped(visits, lambda visit: folded(visit.patient)).values():
        test, retest = ([v.scan for v in group if folded(v.time_point) == name] for name in wanted)
        for scans, name in zip((test, retest), time_points, strict=True):
            if len(scans) > 1:
                raise PetvolError(
                    f"Patient {group[0].patient} has the scans {', '.join(scans)} at {name!r}. "
                    "Give each a time point of its own."
                )
        retests[group[0].patient] = next(iter(test), None), next(iter(retest), None)
    return retests


def require_two(time_points: Sequence[str]) -> Sequence[str]:
    if (
        isinstance(time_points, str)
        or not len(time_points) == len(set(map(folded, time_points))) == 2
    ):
        raise PetvolError(advice("Give $retest two time points: the test's, then the retest's."))
    return time_points


def require_listed(retests: Retests, scans: Sequence[str]) -> None:
    """Check that every scan in `retests` is one of `scans`, and is used only once."""
    unused = set(scans)
    for scan in filter(None, (scan for pair in retests.values() for scan in pair)):
        if scan not in unused:
            raise PetvolError(
                f"The scan {scan!r} is not one of the study's, or is paired twice.",
                advice("In $retest, give each patient the ids of two scans."),
            )
        unused.remove(scan)
