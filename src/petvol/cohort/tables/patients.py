"""A patient's page: the final timeline's response, pictures and lesions."""

import hashlib
import json
from contextlib import suppress

from markupsafe import Markup

from petvol import report
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.tables.plots import time_plot
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.cohort.trial.unsigned import COMPARISONS, projection_svg
from petvol.core import PetvolError
from petvol.core.version import VERSION
from petvol.response import CRITERIA
from petvol.storage.files import write_text

_PLOTS = {"sul_peak": "SULpeak", "tmtv_ml": "Volume, mL", "tlg": "TLG"}


def has_current_page(record: PatientRecord) -> bool:
    if not record.follow_up_scans:
        return True
    folder = record.unsigned.folder
    return folder.is_complete() and folder.record.get("page") == page_key(record)


def write_page(record: PatientRecord, *, overwrite: bool) -> None:
    visits, folder = record.timeline.visits, record.unsigned.folder
    rows = [each["response"] for each in record.follow_ups.values()]
    names, plots = [str(scan.time_point) for scan in visits], []
    for figure, title in _PLOTS.items():
        start = next(filter(None, (row.get(f"{figure}_from") for row in rows)), None)
        plots.append(time_plot(title, names, [start, *(row.get(f"{figure}_to") for row in rows)]))
    shown = [(scan, record.results[scan.folder], _picture(record, scan)) for scan in visits]
    page = report.render(
        "cohort/templates/patient.html",
        overall=record.overall,
        criteria=CRITERIA[record.overall["criteria"]].title,
        visits=shown,
        responses=rows,
        tracks=[row for each in record.follow_ups.values() for row in each["tracks"]],
        plots=filter(None, plots),
    )
    whole = all(picture or not result for _, result, picture in shown)
    comparisons = folder.record[COMPARISONS]
    with folder.replacing(overwrite=overwrite) as (draft, stored):
        write_text(draft / "index.html", page)
        stored.update({COMPARISONS: comparisons, "page": page_key(record) if whole else None})


def page_key(record: PatientRecord) -> str:
    """A hash of all that the page shows."""
    reader = record.reads.final_reader
    sources = [record.unsigned.source(scan, reader) for scan in record.timeline.visits]
    return hashlib.sha256(json.dumps([VERSION, sources, record.follow_ups]).encode()).hexdigest()


def _picture(record: PatientRecord, scan: CohortScan) -> Markup | None:
    """A scan's projection. That of `batch`'s comparison also shows the new foci that it counted."""
    if not (result := record.results[scan.folder]):
        return None
    compared = None if result.signature else record.unsigned.stored[""].get(scan.folder)
    if compared and compared["picture"]:
        return Markup(compared["picture"])
    with suppress(PetvolError):  # its disk or archive cannot be read
        return Markup(projection_svg(record.unsigned.lesions(scan, record.reads.final_reader)))
    return None
