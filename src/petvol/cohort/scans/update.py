"""A worker's job: bring one scan's folder up to date."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from petvol import export, pipeline
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.scans import fingerprint
from petvol.cohort.scans.dates import header_date
from petvol.cohort.scans.summary import digest
from petvol.core.errors import as_flags, options_spelt_by
from petvol.export.lesion_report import thumbnail_svg
from petvol.export.result_json import recorded_preselection
from petvol.io.inputs import is_unreadable, redacted
from petvol.io.tables import in_column_terms
from petvol.lesions import work_file
from petvol.lesions.protocol import WholeBody
from petvol.parallel import Failure
from petvol.pipeline import Request
from petvol.storage.files import UnavailableError, remove_drafts, write_text
from petvol.storage.result_folder import ResultFolder

THUMBNAIL = "thumbnail.svg"
PROPOSAL = "lesions.json"
"""The first method's lesions, from which readers start."""
SCAN_RECORD = "batch-scan"
UNCHECKED = "unchecked"
"""In a scan's record: why the last run could not check the results against the scan."""
_REVIEWED = "reviewed_preselection"


@dataclass(frozen=True, slots=True)
class Outcome:
    reused: bool = False
    edited: tuple[str, ...] = ()
    """Files that someone has changed since they were written."""
    failure: str | None = None
    """For the terminal: it may quote paths and series descriptions, which may name the patient."""
    failure_to_file: str | None = None
    """The same without them."""
    header_date: date | None = None
    lapse: str | None = None
    unavailable: bool = False
    """Whether the failure lies with the disk or the archive, and not with the scan."""
    unchecked: str | None = None
    """Why the earlier results, which stand, could not be checked against the scan."""


def scan_folder(out: Path, case: CohortScan) -> ResultFolder:
    return ResultFolder(out / case.folder, SCAN_RECORD)


def update_scan(case: CohortScan, out: Path, overwrite: bool) -> Outcome:
    try:
        remove_drafts(out / case.folder)
        with options_spelt_by(in_manifest_terms):
            outcome = _update(case.request, scan_folder(out, case), overwrite)
    except Exception as error:
        outcome = failed(case, out, Failure.of(error).reason)
        inputs = case.request.scan, *case.request.masks
        if isinstance(error, UnavailableError) or any(map(is_unreadable, inputs)):
            outcome = replace(outcome, unavailable=True)
    return replace(outcome, header_date=header_date(case.request)) if case.time_point else outcome


def in_manifest_terms(message: str) -> str:
    """Options as a cohort's users give them: in a column, or else by a flag."""
    columns = {name: f"the column {name}" for name in ("preselection", "about_ml")}
    return as_flags(in_column_terms(message, **columns))


def failed(case: CohortScan, out: Path, reason: str) -> Outcome:
    request = case.request
    reason = in_column_terms(
        reason, organs="the column contour", resample="yes in the column resample"
    )
    public = reason.calling({str(out / case.folder): case.folder})
    public = redacted(public, request.scan, request.masks, request.reading.get("series"))
    return Outcome(failure=reason, failure_to_file=as_flags(public))


def _as_reviewed(request: Request, folder: ResultFolder) -> WholeBody | None:
    """A review with no key is of the regions that the folder showed before the manifest had it."""
    protocol = request.lesions
    if not (isinstance(protocol, WholeBody) and (protocol.remove or protocol.reviewed)):
        return None
    key = protocol.preselection or folder.record.get(_REVIEWED)
    if not key and _REVIEWED not in folder.record and (folder.path / "result.json").is_file():
        key = recorded_preselection(folder.path)
    return replace(protocol, preselection=key)


def _image_key(request: Request) -> str:
    return fingerprint.of_image(pipeline.read_scans(request)[0])


def _update(request: Request, folder: ResultFolder, overwrite: bool) -> Outcome:
    # Taken before reading, so that a file which changes meanwhile is read again next time.
    metadata, parameters = fingerprint.of_metadata(request), fingerprint.of_parameters(request)
    edited, row = tuple(folder.edited()), fingerprint.of_row(request)
    if (
        folder.is_whole()
        and folder.record["parameters"] == parameters
        and not (edited and overwrite)
        and (folder.record["metadata"] == metadata or folder.record["image"] == _image_key(request))
    ):
        folder.update(metadata=metadata, row=row, **{UNCHECKED: None})
        return Outcome(reused=True, edited=edited)

    folder.require_replaceable(overwrite=overwrite)
    seen = _as_reviewed(request, folder)
    result = pipeline.run(replace(request, lesions=seen or request.lesions))
    with folder.replacing(overwrite=overwrite) as (draft, record):
        export.export(result, draft)
        write_text(draft / THUMBNAIL, thumbnail_svg(result))
        work_file.save(draft / PROPOSAL, result.layers[0].lesions)
        image = fingerprint.of_image(result.image)
        record.update(metadata=metadata, parameters=parameters, image=image, digest=digest(result))
        record.update(row=row, **{UNCHECKED: None})
        if seen:
            record[_REVIEWED] = seen.preselection or (None if seen.remove else result.preselection)
    return Outcome(
        lapse=result.lapse and in_column_terms(result.lapse, preselection="the column preselection")
    )
