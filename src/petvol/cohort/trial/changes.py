"""Each patient's change in totals from baseline, and what makes a pair hard to compare."""

from collections.abc import Iterator, Sequence

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import FollowUp, Row
from petvol.cohort.scans.summary import ScanSummary
from petvol.cohort.trial.assessment import MISMATCH
from petvol.cohort.trial.patient_reads import CurrentResult
from petvol.pipeline import MIXED
from petvol.response.conditions import differences, reference_difference, same_suv

PAIR_COLUMNS = ("patient", "from", "to", "id_from", "id_to")
"""The columns that lead every table of a cohort's comparisons.

- `patient`: The patient.
- `from`, `to`: The time points of the baseline and of the follow-up.
- `id_from`, `id_to`: The IDs of those two scans.
"""
_FIGURES = {
    "volume_ml": "volume_change_percent",
    "tlg": "tlg_change_percent",
    "peak": "peak_change_percent",
}
CHANGE_COLUMNS = (
    *(*PAIR_COLUMNS, "method", "total", "unit", "lesions_from", "lesions_to"),
    *(c for name, change in _FIGURES.items() for c in (f"{name}_from", f"{name}_to", change)),
    "flags",
    "unchecked",
)
"""The columns of changes.csv.

- `method`, `total`, `unit`: The method, the kind of total, such as `TMTV`, and the unit of uptake.
- `lesions_from`, `lesions_to`: The number of lesions.
- `volume_ml_from`, `volume_ml_to`, `volume_change_percent`: The total volume, and its change.
- `tlg_from`, `tlg_to`, `tlg_change_percent`: The total TLG, and its change.
- `peak_from`, `peak_to`, `peak_change_percent`: The highest peak, and its change.
- `flags`: What makes the comparison doubtful: differences between the scans, departures from
  PERCIST's protocol, and lesions that are new, out of view or have lost their contour.
- `unchecked`: What could not be compared, because the files do not state it.
- `reader`, `status`: As in response.csv.
"""


def pair_of(first: CohortScan, later: CohortScan) -> Row:
    values = first.patient, first.time_point, later.time_point, first.id, later.id
    return dict(zip(PAIR_COLUMNS, values, strict=True))


def change_rows(
    first: CohortScan,
    was: CurrentResult | None,
    later: CohortScan,
    now: CurrentResult | None,
    follow_up: FollowUp,
) -> Iterator[Row]:
    """A row for each method, or one row if either scan is signed. A failed scan is `None`.

    The first method's figures are those of the comparison, so they agree with the response.
    """
    pair, tracks = pair_of(first, later), follow_up["tracks"]
    if mismatch := follow_up["response"].get(MISMATCH):
        yield pair | {"flags": mismatch.rstrip(".")}
        return
    if was is None or now is None:
        yield pair | {"flags": f"the scan at {(later if was else first).time_point} failed"}
        return
    before, after = was.summary, now.summary
    found, unknown = differences(before, after)
    found += _hidden_changes(before["totals"][0], after["totals"][0], tracks)
    flagged = (follow_up["response"].get("flags") or "").split("; ")
    found += [flag for flag in flagged if flag not in "; ".join(found)]
    counted = [[_counted(scan, total) for total in scan["totals"]] for scan in (before, after)]
    if tracks:
        counted[0][0] |= _as_compared(follow_up, "from", "before")
        counted[1][0] |= _as_compared(follow_up, "to", "after")
    totals = [{total["method"]: total for total in each} for each in counted]
    if was.signature or now.signature:
        methods = {each[0]["method"] for each in counted}
        name = methods.pop() if len(methods) == 1 else MIXED
        totals = [{name: each[0]} for each in counted]
    for method in totals[0] | totals[1]:
        old, new = (by_method.get(method, {}) for by_method in totals)
        flags = list(found)
        if not (old and new):
            flags.append("the method ran at one time point only")
        elif old["refused"] or new["refused"]:
            flags.append("a lesion was refused, so a total is incomplete")
        elif old["name"] != new["name"]:
            flags.append(f"the totals are of different kinds: {old['name']} and {new['name']}")
        complete = len(flags) == len(found)
        row: Row = pair | {
            "method": method,
            "total": (old or new)["name"] if complete else None,
            "unit": before["unit"] if before["unit"] == after["unit"] else None,
            "flags": "; ".join(flags),
            "unchecked": "; ".join(unknown),
        }
        for name in ("lesions", *_FIGURES):
            row[f"{name}_from"], row[f"{name}_to"] = old.get(name), new.get(name)
        for name, change in _FIGURES.items():
            if complete and (same_suv(before, after) or name == "volume_ml"):
                row[change] = _percent_change(old[name], new[name])
        yield row


def _counted(scan: ScanSummary, total: Row) -> Row:
    """A total. A candidate volume loses its regions of normal uptake, as in the response."""
    if total["name"] != "candidate volume":
        return dict(total)
    own = (row for row in scan["lesions"] if row["method"] == total["method"])
    rows = [row for row in own if row["voxels"] and not row.get("organ")]
    sums = {name: sum(row[name] for row in rows) for name in ("volume_ml", "tlg")}
    peak = max((row["peak"] for row in rows if row["peak"]), default=None)
    return total | sums | {"lesions": len(rows), "peak": peak}


def _as_compared(follow_up: FollowUp, end: str, side: str) -> Row:
    response, tracks = follow_up["response"], follow_up["tracks"]
    measured = [track for track in tracks if end == "to" or track[side]]
    return {
        "lesions": sum(len(track[side]) for track in tracks),
        "volume_ml": response[f"tmtv_ml_{end}"],
        "tlg": response[f"tlg_{end}"],
        "peak": max(filter(None, (track[f"peak_{end}"] for track in measured)), default=None),
    }


def _percent_change(old: float | None, new: float | None) -> float | None:
    return 100 * (new - old) / old if old and new is not None else None


def _hidden_changes(old: Row, new: Row, tracks: Sequence[Row]) -> Iterator[str]:
    """Flags for what the totals do not show, such as new lesions or a change in liver uptake."""
    livers = old["liver_sul_mean"], new["liver_sul_mean"]
    if all(livers) and (difference := reference_difference("liver", *livers)):
        yield difference
    for status in ("new", "out of view"):
        if count := sum(track["status"] == status for track in tracks):
            yield f"{count} lesion{'s are' if count > 1 else ' is'} {status}"
    if any(track["status"] == "persisting" and not track["lesions_to"] for track in tracks):
        yield "uptake remains where a lesion has no contour"
