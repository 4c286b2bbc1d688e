"""The index page: a tile for each scan, with those that need a look first."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from petvol import report
from petvol.cohort.cohort import CurrentResult
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.scans.qc_flags import Concern, QcFlag, urgency
from petvol.cohort.scans.update import THUMBNAIL
from petvol.cohort.tables.plots import waterfall


class Line(NamedTuple):
    """One method's totals, with their changes from baseline in percent."""

    method: str
    volume_ml: float
    peak: float | None
    volume_change: float | None
    peak_change: float | None


@dataclass(frozen=True, slots=True)
class Tile:
    case: CohortScan
    qc_flags: Sequence[QcFlag]
    lines: Sequence[Line] = ()
    caption: str = ""
    unit: str = ""
    folder: str = ""


def tile(
    case: CohortScan,
    standing: CurrentResult | None,
    qc_flags: Sequence[QcFlag],
    changes: Sequence[dict[str, Any]],
) -> Tile:
    if standing is None:
        return Tile(case, qc_flags)
    digest = standing.digest
    flags = {f"Against {row['from']}: {row['flags']}.": None for row in changes if row["flags"]}
    qc_flags = sorted([*qc_flags, *((Concern.DOUBTFUL, flag) for flag in flags)], key=itemgetter(0))
    lines = []
    for total in digest["totals"]:
        change = next(
            (row for row in changes if row.get("method") in (total["method"], "final")), {}
        )
        if total["lesions"] or not total["refused"]:
            percents = change.get("volume_change_percent"), change.get("peak_change_percent")
            lines.append(Line(total["method"], total["volume_ml"], total["peak"], *percents))
    count = len({row["lesion"] for row in digest["lesions"] if row["voxels"]})
    name = digest["totals"][0]["name"]
    noun = "region" if name == "candidate volume" else "lesion"
    caption = f"{count} {noun}{'s' * (count != 1)}" + f", {name}" * (name != "total volume")
    if standing.signature:
        caption += f", signed by {standing.signature.reader}"
    return Tile(case, qc_flags, lines, caption, digest["unit"], standing.folder)


def index_page(
    tiles: Sequence[Tile], files: Sequence[str], responses: Sequence[dict[str, Any]]
) -> str:
    best: dict[str, dict[str, Any]] = {}
    for row in (each for each in responses if each["percist"] != "not evaluable"):
        best[row["patient"]] = min(
            best.get(row["patient"], row), row, key=itemgetter("sul_peak_change_percent")
        )
    groups: dict[str, list[Tile]] = {"failed": [], "doubtful": [], "clear": []}
    for one in sorted(tiles, key=lambda each: urgency(each.qc_flags)):
        worst = urgency(one.qc_flags)[0]
        group = (
            "failed"
            if worst == Concern.FAILED
            else "doubtful"
            if worst < Concern.NOTED
            else "clear"
        )
        groups[group].append(one)
    return report.render(
        "cohort/templates/index.html",
        **groups,
        scans=len(tiles),
        patients=len({one.case.patient for one in tiles}),
        files=files,
        responses=responses,
        waterfall=waterfall(list(best.values())),
        thumbnail=THUMBNAIL,
        Concern=Concern,
    )
