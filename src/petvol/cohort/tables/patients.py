"""A worker's job: bring one patient's comparisons, and their page, up to date."""

from typing import Any

from petvol import report
from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import PATIENTS, CohortScan, safe_name
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.scans.update import failed, in_manifest_terms, scan_folder
from petvol.cohort.tables.plots import time_plot
from petvol.core.version import VERSION
from petvol.lesions.lesion_set import LesionSet
from petvol.parallel import Failure
from petvol.registration.rigid import align
from petvol.response import Comparison
from petvol.response.matching import Matcher, counted_lesions
from petvol.storage.files import remove_drafts, write_text
from petvol.storage.result_folder import ResultFolder

Row = dict[str, Any]

PAIR_COLUMNS = ("patient", "from", "to", "id_from", "id_to")
PATIENT_RECORD = "batch-patient"
MISMATCH = "mismatch"
"""In a response's row: why its scans are not compared at all, being of two patients or tracers."""


def patient_folder(cohort: Cohort, course: Timeline) -> ResultFolder:
    return ResultFolder(cohort.out / folder_of(course), PATIENT_RECORD)


def folder_of(course: Timeline) -> str:
    return f"{PATIENTS}/{safe_name(course.visits[0].patient)}"


def pair_of(first: CohortScan, later: CohortScan) -> Row:
    values = first.patient, first.time_point, later.time_point, first.id, later.id
    return dict(zip(PAIR_COLUMNS, values, strict=True))


def is_current(cohort: Cohort, course: Timeline) -> bool:
    folder = patient_folder(cohort, course)
    return folder.is_whole() and folder.record["inputs"] == inputs_of(cohort, course)


def update_patient(cohort: Cohort, overwrite: bool) -> None:
    """For a cohort of one patient. A comparison that fails is not evaluable, and is tried again."""
    (course,) = cohort.courses
    first, *others = course.visits
    folder, (_, *visits) = patient_folder(cohort, course), inputs_of(cohort, course)
    inputs: object = [VERSION, *visits]
    pictures: dict[str, object] = {}
    responses, tracks = [], []
    baseline = None
    for later, visit in zip(others, visits[1:], strict=True):
        case, pair = first, pair_of(first, later)
        try:
            baseline = baseline or _lesions(cohort, first, pictures)
            row, rows = _compare(baseline, _lesions(cohort, case := later, pictures))
        except Exception as error:
            outcome = cohort.outcomes[case.folder]
            inputs = inputs if outcome.failure_to_file else None
            failure = outcome if inputs else failed(case, cohort.out, Failure.of(error).reason)
            reason = f"At {case.time_point}: {failure.failure_to_file}"
            earlier = _earlier(folder, [visits[0], visit], pair) if outcome.unchecked else None
            row, rows = earlier or ({"percist": "not evaluable", "reason": reason}, [])
        responses.append(pair | row)
        tracks += [pair | each for each in rows]
    remove_drafts(folder.path)
    with folder.replacing(overwrite=overwrite) as (draft, record):
        write_text(draft / "index.html", _page(cohort, course, pictures, responses, tracks))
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


def _earlier(folder: ResultFolder, visits: list[object], pair: Row) -> tuple[Row, list[Row]] | None:
    """The last comparison of two visits and its tracks, if neither visit has changed since."""
    known = folder.record.get("visits") or folder.record.get("inputs") or ()
    rows, tracks = (
        [row for row in folder.record.get(name, ()) if pair.items() <= row.items()]
        for name in ("responses", "tracks")
    )
    return (rows[0], tracks) if rows and all(visit in known for visit in visits) else None


def inputs_of(cohort: Cohort, course: Timeline) -> list[object]:
    """All that the comparisons depend on, in JSON's types."""
    inputs: list[object] = [VERSION]
    for case in course.visits:
        standing = cohort.standing(case)
        record = scan_folder(cohort.out, case).record if standing else {}
        source = standing.folder if standing else cohort.outcomes[case.folder].failure_to_file
        inputs.append([case.title, source, record.get("image"), record.get("files")])
    return inputs


def _lesions(cohort: Cohort, case: CohortScan, pictures: dict[str, object]) -> LesionSet:
    """Its picture is made now, so that no more than two scans are held at once."""
    delineator, standing = cohort.delineator(case), cohort.standing(case)
    lesions = cohort.lesions(case, standing.signature if standing else None, delineator)
    outlines = [
        report.Outline(each.mask, label=str(each.number)) for each in counted_lesions(lesions)
    ]
    pictures[case.folder] = report.mip_svg(lesions.image, outlines)
    return lesions


def _page(
    cohort: Cohort,
    course: Timeline,
    pictures: dict[str, object],
    rows: list[Row],
    tracks: list[Row],
) -> str:
    names = [str(case.time_point) for case in course.visits]
    titles = {"sul_peak": "SULpeak", "tmtv_ml": "Volume, mL", "tlg": "TLG"}
    plots = []
    for figure, title in titles.items():
        start = next((row[f"{figure}_from"] for row in rows if f"{figure}_from" in row), None)
        plots.append(time_plot(title, names, [start, *(row.get(f"{figure}_to") for row in rows)]))
    return report.render(
        "cohort/templates/patient.html",
        patient=course.visits[0].patient,
        visits=[(case, cohort.standing(case), pictures.get(case.folder)) for case in course.visits],
        responses=rows,
        tracks=tracks,
        plots=filter(None, plots),
    )
