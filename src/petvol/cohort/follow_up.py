"""A worker's job: bring one patient's comparisons, and their page, up to date."""

from typing import Any

from petvol import anatomy, report
from petvol.cohort.case import PATIENTS, Case, safe_name
from petvol.cohort.cohort import Cohort
from petvol.cohort.folder import ResultFolder
from petvol.cohort.plots import time_plot
from petvol.cohort.visits import Course
from petvol.cohort.work import failed, in_manifest_terms, scan_folder
from petvol.core.version import VERSION
from petvol.io.files import remove_drafts, write_text
from petvol.parallel import Failure
from petvol.pipeline import LesionSet
from petvol.response import Comparison
from petvol.response.matching import Matcher, counted

Row = dict[str, Any]

PAIR_COLUMNS = ("patient", "from", "to", "id_from", "id_to")
PATIENT_RECORD = "batch-patient"
MISMATCH = "mismatch"
"""In a response's row: why its scans are not compared at all, being of two patients or tracers."""


def patient_folder(cohort: Cohort, course: Course) -> ResultFolder:
    return ResultFolder(cohort.out / folder_of(course), PATIENT_RECORD)


def folder_of(course: Course) -> str:
    return f"{PATIENTS}/{safe_name(course.visits[0].patient)}"


def pair_of(first: Case, later: Case) -> Row:
    values = first.patient, first.time_point, later.time_point, first.id, later.id
    return dict(zip(PAIR_COLUMNS, values, strict=True))


def is_current(cohort: Cohort, course: Course) -> bool:
    folder = patient_folder(cohort, course)
    return folder.is_whole() and folder.record["inputs"] == inputs_of(cohort, course)


def update_patient(cohort: Cohort, overwrite: bool) -> None:
    """For a cohort of one patient. A comparison that fails is not evaluable, and is tried again."""
    (course,) = cohort.courses
    first, *others = course.visits
    inputs: object = inputs_of(cohort, course)
    pictures: dict[str, object] = {}
    responses, tracks = [], []
    baseline = None
    for later in others:
        case = first
        try:
            baseline = baseline or _lesions(cohort, first, pictures)
            lesions = _lesions(cohort, case := later, pictures)
            if mismatch := baseline.image.source.why_not_comparable(lesions.image.source):
                why = in_manifest_terms(mismatch)
                refusal = {"percist": "not evaluable", "reason": why, MISMATCH: why}
                responses.append(pair_of(first, later) | refusal)
                continue
            matcher = Matcher(anatomy.align(baseline.image, lesions.image), lesions.image.grid)
            comparison = Comparison(baseline, lesions, matcher)
            row, rows = comparison.row(), comparison.track_rows()
            row["reason"] = in_manifest_terms(row["reason"])
        except Exception as error:
            reason = cohort.outcomes[case.folder].failure_to_file
            inputs = inputs if reason else None
            reason = reason or failed(case, cohort.out, Failure.of(error).reason).failure_to_file
            row = {"percist": "not evaluable", "reason": f"At {case.time_point}: {reason}"}
            rows = []
        responses.append(pair_of(first, later) | row)
        tracks += [pair_of(first, later) | each for each in rows]
    folder = patient_folder(cohort, course)
    remove_drafts(folder.path)
    with folder.replacing(overwrite=overwrite) as (draft, record):
        write_text(draft / "index.html", _page(cohort, course, pictures, responses, tracks))
        record.update(inputs=inputs, responses=responses, tracks=tracks)


def inputs_of(cohort: Cohort, course: Course) -> list[object]:
    """All that the comparisons depend on, in JSON's types."""
    inputs: list[object] = [VERSION]
    for case in course.visits:
        standing = cohort.standing(case)
        record = scan_folder(cohort.out, case).record if standing else {}
        source = standing.folder if standing else cohort.outcomes[case.folder].failure_to_file
        inputs.append([case.title, source, record.get("image"), record.get("files")])
    return inputs


def _lesions(cohort: Cohort, case: Case, pictures: dict[str, object]) -> LesionSet:
    """Its picture is made now, so that no more than two scans are held at once."""
    outliner, standing = cohort.outliner(case), cohort.standing(case)
    lesions = cohort.lesions(case, standing.signature if standing else None, outliner)
    outlines = [report.Outline(each.mask, label=str(each.number)) for each in counted(lesions)]
    pictures[case.folder] = report.mip_svg(lesions.image, outlines)
    return lesions


def _page(
    cohort: Cohort, course: Course, pictures: dict[str, object], rows: list[Row], tracks: list[Row]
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
