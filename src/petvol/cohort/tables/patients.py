"""A worker's job: bring one patient's comparisons, and their page, up to date."""

from typing import Any

from petvol import report
from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import PATIENT_LAYOUT, PATIENTS
from petvol.cohort.manifest.cohort_scan import CohortScan, safe_name
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.scans.update import failed, scan_folder
from petvol.cohort.tables.plots import time_plot
from petvol.core.version import VERSION
from petvol.lesions.lesion_set import LesionSet
from petvol.parallel import Failure
from petvol.registration.rigid import align
from petvol.response import Comparison
from petvol.response.matching import Matcher, counted_lesions
from petvol.storage.files import remove_drafts, write_text
from petvol.storage.run_folder import RunFolder

Row = dict[str, Any]
_Pictures = dict[str, object]

PAIR_COLUMNS = ("patient", "from", "to", "id_from", "id_to")
MISMATCH = "mismatch"
"""The key, in a response's row, for why two scans are not compared: patient or tracer differs."""


def patient_folder(cohort: Cohort, timeline: Timeline) -> RunFolder:
    return RunFolder(cohort.out / folder_of(timeline), PATIENT_LAYOUT)


def rows_of(cohort: Cohort, timeline: Timeline, table: str) -> list[Row]:
    """A patient's stored "responses" or "tracks". A patient with no baseline has none."""
    return [] if timeline.problem else patient_folder(cohort, timeline).record[table]


def folder_of(timeline: Timeline) -> str:
    return f"{PATIENTS}/{safe_name(timeline.visits[0].patient)}"


def pair_of(first: CohortScan, later: CohortScan) -> Row:
    values = first.patient, first.time_point, later.time_point, first.id, later.id
    return dict(zip(PAIR_COLUMNS, values, strict=True))


def is_current(cohort: Cohort, timeline: Timeline) -> bool:
    folder = patient_folder(cohort, timeline)
    return folder.is_complete() and folder.record["inputs"] == inputs_of(cohort, timeline)


def update_patient(cohort: Cohort, overwrite: bool) -> None:
    """Update a one-patient cohort. A failed comparison is not evaluable, and is retried later."""
    (timeline,) = cohort.timelines
    first, *others = timeline.visits
    folder, (_, *visits) = patient_folder(cohort, timeline), inputs_of(cohort, timeline)
    inputs: object = [VERSION, *visits]
    pictures: _Pictures = {}
    responses, tracks = [], []
    baseline = None
    for later, visit in zip(others, visits[1:], strict=True):
        scan, pair = first, pair_of(first, later)
        try:
            baseline = baseline or _lesions(cohort, first, pictures)
            row, rows = _compare(baseline, _lesions(cohort, scan := later, pictures))
        except Exception as error:
            status = cohort.statuses[scan.folder]
            inputs = inputs if status.redacted_failure else None
            failure = status if inputs else failed(scan, cohort.out, Failure.of(error).reason)
            reason = f"At {scan.time_point}: {failure.redacted_failure}"
            earlier = (
                _earlier_comparison(folder, [visits[0], visit], pair) if status.unchecked else None
            )
            row, rows = earlier or ({"percist": "not evaluable", "reason": reason}, [])
        responses.append(pair | row)
        tracks += [pair | each for each in rows]
    remove_drafts(folder.path)
    with folder.replacing(overwrite=overwrite) as (draft, record):
        write_text(draft / "index.html", _page(cohort, timeline, pictures, responses, tracks))
        record.update(inputs=inputs, visits=visits, responses=responses, tracks=tracks)


def _compare(baseline: LesionSet, later: LesionSet) -> tuple[Row, list[Row]]:
    """The row of response.csv, and those of tracks.csv."""
    if mismatch := baseline.image.source.why_not_comparable(later.image.source):
        reason = in_manifest_terms(mismatch)
        return {"percist": "not evaluable", "reason": reason, MISMATCH: reason}, []
    matcher = Matcher(align(baseline.image, later.image), later.image.grid)
    comparison = Comparison(baseline, later, matcher)
    row = comparison.row()
    return row | {"reason": in_manifest_terms(row["reason"])}, comparison.track_rows()


def _earlier_comparison(
    folder: RunFolder, visits: list[object], pair: Row
) -> tuple[Row, list[Row]] | None:
    """The last comparison of two visits and its tracks, if neither visit has changed since."""
    known = folder.record.get("visits") or folder.record.get("inputs") or ()
    rows, tracks = (
        [row for row in folder.record.get(name, ()) if pair.items() <= row.items()]
        for name in ("responses", "tracks")
    )
    return (rows[0], tracks) if rows and all(visit in known for visit in visits) else None


def inputs_of(cohort: Cohort, timeline: Timeline) -> list[object]:
    """All that the comparisons depend on, in JSON's types."""
    inputs: list[object] = [VERSION]
    for scan in timeline.visits:
        current = cohort.current_result(scan)
        record = scan_folder(cohort.out, scan).record if current else {}
        source = current.folder if current else cohort.statuses[scan.folder].redacted_failure
        inputs.append([scan.title, source, record.get("image"), record.get("files")])
    return inputs


def _lesions(cohort: Cohort, scan: CohortScan, pictures: _Pictures) -> LesionSet:
    """Load a scan's lesions, and add its picture now so that at most two scans are in memory."""
    delineator, current = cohort.delineator(scan), cohort.current_result(scan)
    lesions = cohort.lesions(scan, current.signature if current else None, delineator)
    outlines = [
        report.Outline(each.mask, label=str(each.number)) for each in counted_lesions(lesions)
    ]
    pictures[scan.folder] = report.mip_svg(lesions.image, outlines)
    return lesions


def _page(
    cohort: Cohort, timeline: Timeline, pictures: _Pictures, rows: list[Row], tracks: list[Row]
) -> str:
    names = [str(scan.time_point) for scan in timeline.visits]
    titles = {"sul_peak": "SULpeak", "tmtv_ml": "Volume, mL", "tlg": "TLG"}
    plots = []
    for figure, title in titles.items():
        start = next((row[f"{figure}_from"] for row in rows if f"{figure}_from" in row), None)
        plots.append(time_plot(title, names, [start, *(row.get(f"{figure}_to") for row in rows)]))
    return report.render(
        "cohort/templates/patient.html",
        patient=timeline.visits[0].patient,
        visits=[
            (scan, cohort.current_result(scan), pictures.get(scan.folder))
            for scan in timeline.visits
        ],
        responses=rows,
        tracks=tracks,
        plots=filter(None, plots),
    )
