"""The index page: each patient's response, and a tile for each scan, the doubtful ones first."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple

from markupsafe import Markup

from petvol import report
from petvol.cohort.layout import THUMBNAIL
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import Row
from petvol.cohort.scans.qc_flags import Concern, QcFlag, urgency
from petvol.cohort.tables.plots import waterfall, waterfall_bar
from petvol.cohort.tables.rows import Tables
from petvol.cohort.trial.patient_reads import CurrentResult
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.cohort.trial.unsigned import folder_of
from petvol.pipeline import MIXED
from petvol.response import CRITERIA, NOT_EVALUABLE


class MethodTotals(NamedTuple):
    """One method's totals, with their changes from baseline in percent."""

    method: str
    volume_ml: float
    peak: float | None
    volume_change: float | None
    peak_change: float | None


@dataclass(frozen=True, slots=True)
class Tile:
    patient: str
    urgency: list[int]
    html: Markup


@dataclass(frozen=True, slots=True)
class PatientEntry:
    patient: str
    html: Markup
    """The patient's rows in the table of responses."""
    overall: Row | None
    """The best response and its status, if the patient has a follow-up."""
    bar: Row | None
    disputed: bool


def tile(record: PatientRecord, scan: CohortScan, qc_flags: Sequence[QcFlag]) -> Tile:
    result, follow_up = record.results[scan.folder], record.follow_ups.get(scan.folder)
    changes = follow_up["changes"] if follow_up and result else []
    texts = {
        f"Compared with {row['from']}: {row['flags']}.": None for row in changes if row["flags"]
    }
    if result and record.timeline.problem:
        texts[f"The visits are not compared: {record.timeline.problem}."] = None
    flags = sorted([*qc_flags, *((Concern.DOUBTFUL, text) for text in texts)], key=itemgetter(0))
    html = report.render(
        "cohort/templates/tile.html",
        scan=scan,
        result=result,
        flags=flags,
        lines=result and _lines(result, changes),
        caption=result and _caption(result),
        thumbnail=THUMBNAIL,
        Concern=Concern,
    )
    return Tile(scan.patient, urgency(flags), Markup(html))


def _lines(result: CurrentResult, changes: Sequence[Row]) -> list[MethodTotals]:
    lines = []
    for total in result.summary["totals"]:
        methods = total["method"], MIXED
        change = next((row for row in changes if row.get("method") in methods), {})
        if total["lesions"] or not total["refused"]:
            percents = change.get("volume_change_percent"), change.get("peak_change_percent")
            lines.append(
                MethodTotals(total["method"], total["volume_ml"], total["peak"], *percents)
            )
    return lines


def _caption(result: CurrentResult) -> str:
    count = len({row["lesion"] for row in result.summary["lesions"] if row["voxels"]})
    name: str = result.summary["totals"][0]["name"]
    noun = "region" if name == "candidate volume" else "lesion"
    caption = f"{count} {noun}{'s' * (count != 1)}" + f", {name}" * (name != "total volume")
    return caption + (f", signed by {result.signature.reader}" if result.signature else "")


def patient_entry(record: PatientRecord, tables: Tables) -> PatientEntry | None:
    if not (rows := tables["response"]):
        return None
    page = f"{folder_of(record.timeline)}/index.html" if record.follow_up_scans else None
    html = report.render("cohort/templates/response-rows.html", rows=rows, page=page)
    overall = tables["best-response"][0] if page else None
    bar = waterfall_bar(rows, overall, page) if overall and page else None
    return PatientEntry(rows[0]["patient"], Markup(html), overall, bar, record.is_disputed)


def _best_responses(overall: Sequence[Row]) -> dict[str, dict[str, int]]:
    """By the criteria's title: the number of patients with each best response."""
    counts = Counter((row["criteria"], row["best_response"]) for row in overall)
    return {
        CRITERIA[name].title: {
            category: counts[name, category]
            for category in (*CRITERIA[name].categories, NOT_EVALUABLE)
        }
        for name in dict.fromkeys(name for name, _ in counts)
    }


def index_page(tiles: Sequence[Tile], entries: Sequence[PatientEntry], files: Sequence[str]) -> str:
    groups: dict[str, list[Markup]] = {"failed": [], "doubtful": [], "clear": []}
    for one in sorted(tiles, key=attrgetter("urgency")):
        group = "doubtful" if one.urgency[0] < Concern.NOTED else "clear"
        groups["failed" if one.urgency[0] == Concern.FAILED else group].append(one.html)
    overall = [each.overall for each in entries if each.overall]
    bars = [each.bar for each in entries if each.bar]
    return report.render(
        "cohort/templates/index.html",
        **groups,
        scans=len(tiles),
        patients=len({one.patient for one in tiles}),
        files=files,
        responses=sorted(entries, key=lambda each: not each.disputed),
        best_responses=_best_responses(overall),
        statuses=Counter(row["status"] for row in overall),
        disputed=sum(each.disputed for each in entries),
        waterfall=waterfall(bars),
        without_bar=len(overall) - len(bars),
    )
