"""The index page: a tile for each scan, with those that need a look first."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, NamedTuple

from petvol import report
from petvol.cohort.layout import THUMBNAIL
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import CurrentResult
from petvol.cohort.scans.qc_flags import Concern, QcFlag, urgency
from petvol.cohort.tables.plots import waterfall
from petvol.pipeline import MIXED


class MethodTotals(NamedTuple):
    """One method's totals, with their changes from baseline in percent."""

    method: str
    volume_ml: float
    peak: float | None
    volume_change: float | None
    peak_change: float | None


@dataclass(frozen=True, slots=True)
class Tile:
    scan: CohortScan
    qc_flags: Sequence[QcFlag]
    lines: Sequence[MethodTotals] = ()
    caption: str = ""
    unit: str = ""
    folder: str = ""


def tile(
    scan: CohortScan,
    current: CurrentResult | None,
    qc_flags: Sequence[QcFlag],
    changes: Sequence[dict[str, Any]],
) -> Tile:
    if current is None:
        return Tile(scan, qc_flags)
    summary = current.summary
    flags = {f"Against {row['from']}: {row['flags']}.": None for row in changes if row["flags"]}
    qc_flags = sorted([*qc_flags, *((Concern.DOUBTFUL, flag) for flag in flags)], key=itemgetter(0))
    lines = []
    for total in summary["totals"]:
        methods = total["method"], MIXED
        change = next((row for row in changes if row.get("method") in methods), {})
        if total["lesions"] or not total["refused"]:
            percents = change.get("volume_change_percent"), change.get("peak_change_percent")
            lines.append(
                MethodTotals(total["method"], total["volume_ml"], total["peak"], *percents)
            )
    count = len({row["lesion"] for row in summary["lesions"] if row["voxels"]})
    name = summary["totals"][0]["name"]
    noun = "region" if name == "candidate volume" else "lesion"
    caption = f"{count} {noun}{'s' * (count != 1)}" + f", {name}" * (name != "total volume")
    if current.signature:
        caption += f", signed by {current.signature.reader}"
    return Tile(scan, qc_flags, lines, caption, summary["unit"], current.folder)


def index_page(
    tiles: Sequence[Tile], files: Sequence[str], responses: Sequence[dict[str, Any]]
) -> str:
    best: dict[str, dict[str, Any]] = {}
    for row in (each for each in responses if each["percist"] != "not evaluable"):
        so_far = best.get(row["patient"], row)
        best[row["patient"]] = min(so_far, row, key=itemgetter("sul_peak_change_percent"))
    groups: dict[str, list[Tile]] = {"failed": [], "doubtful": [], "clear": []}
    for one in sorted(tiles, key=lambda each: urgency(each.qc_flags)):
        worst = urgency(one.qc_flags)[0]
        group = "doubtful" if worst < Concern.NOTED else "clear"
        groups["failed" if worst == Concern.FAILED else group].append(one)
    return report.render(
        "cohort/templates/index.html",
        **groups,
        scans=len(tiles),
        patients=len({one.scan.patient for one in tiles}),
        files=files,
        responses=responses,
        waterfall=waterfall(list(best.values())),
        thumbnail=THUMBNAIL,
        Concern=Concern,
    )
