"""A worker's job: bring one scan's folder up to date."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path

from petvol import export, pipeline
from petvol.cohort.layout import PROPOSAL, SCAN_LAYOUT, THUMBNAIL
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms, with_column_names
from petvol.cohort.scans import fingerprint
from petvol.cohort.scans.ct import ReportCt
from petvol.cohort.scans.dates import header_date
from petvol.cohort.scans.summary import summarise
from petvol.core.errors import Message, advice, as_flags, options_spelt_by
from petvol.export.lesion_report import thumbnail_svg
from petvol.export.result_json import recorded_preselection
from petvol.io.inputs import is_unreadable, redacted
from petvol.lesions import work_file
from petvol.lesions.protocol import WholeBody
from petvol.parallel import Failure
from petvol.pipeline import Request
from petvol.storage.files import UnavailableError, remove_drafts, write_text
from petvol.storage.run_folder import RunFolder

UNCHECKED = "unchecked"
"""In a scan's record: why the last run could not check the results against the scan."""
CT_PROBLEM = "ct_problem"
"""In a scan's record: why the last run could not read its CT."""
_REVIEWED = "reviewed_preselection"


@dataclass(frozen=True, slots=True)
class ScanStatus:
    """What a run of `batch` did with one scan."""

    reused: bool = False
    edited: tuple[str, ...] = ()
    """Files that someone has changed since they were written."""
    failure: str | None = None
    """For the terminal: it may quote paths and series descriptions, which may name the patient."""
    redacted_failure: str | None = None
    """The failure without paths and series descriptions, for the tables."""
    header_date: date | None = None
    review_warning: str | None = None
    unavailable: bool = False
    """Whether the failure lies with the disk or the archive, and not with the scan."""
    unchecked: str | None = None
    """Why the earlier results, which are kept, could not be checked against the scan."""
    ct_problem: str | None = None
    """Why its report does not show the CT that the manifest gives."""


def scan_folder(out: Path, scan: CohortScan) -> RunFolder:
    return RunFolder(out / scan.folder, SCAN_LAYOUT)


def update_scan(scan: CohortScan, out: Path, overwrite: bool) -> ScanStatus:
    try:
        remove_drafts(out / scan.folder)
        with options_spelt_by(in_manifest_terms):
            status = _update(scan, scan_folder(out, scan), overwrite)
    except Exception as error:
        status = failed(scan, out, Failure.of(error).reason)
        if isinstance(error, UnavailableError) or any(map(is_unreadable, scan.inputs)):
            status = replace(status, unavailable=True)
    return replace(status, header_date=header_date(scan.request)) if scan.time_point else status


def failed(scan: CohortScan, out: Path, reason: str) -> ScanStatus:
    request, reason = scan.request, with_column_names(reason)
    public = reason.calling({str(out / scan.folder): scan.folder})
    public = redacted(public, request.scan, request.masks, request.reading.get("series"))
    return ScanStatus(failure=reason, redacted_failure=as_flags(public))


def _as_reviewed(request: Request, folder: RunFolder) -> WholeBody | None:
    """A reviewed protocol with its preselection key: by default, that of the earlier results."""
    protocol = request.lesions
    if not (isinstance(protocol, WholeBody) and (protocol.remove or protocol.reviewed)):
        return None
    key = protocol.preselection or folder.record.get(_REVIEWED)
    if not key and _REVIEWED not in folder.record and (folder.path / "result.json").is_file():
        key = recorded_preselection(folder.path)
    return replace(protocol, preselection=key)


def _ct_record(ct: ReportCt, metadata: str | None) -> dict[str, object]:
    """A CT that could not be read gets no metadata, so that the next run tries it again."""
    return {"ct_metadata": ct.image and metadata, "ct": ct.key, CT_PROBLEM: ct.redacted_problem}


def _update(scan: CohortScan, folder: RunFolder, overwrite: bool) -> ScanStatus:
    request, earlier = scan.request, folder.record
    # Taken before reading, so that a file which changes meanwhile is read again next time.
    metadata, parameters = fingerprint.of_metadata(request), fingerprint.of_parameters(request)
    ct_metadata = fingerprint.of_ct_metadata(scan.ct)
    edited, row = tuple(folder.edited()), fingerprint.of_row(request)
    pet, ct = cache(lambda: pipeline.read_scans(request)[0]), None
    if (
        folder.is_complete()
        and earlier["parameters"] == parameters
        and not (edited and overwrite)
        and (earlier["metadata"] == metadata or earlier["image"] == fingerprint.of_image(pet()))
    ):
        folder.update(metadata=metadata, row=row, **{UNCHECKED: None})
        if ct_metadata and ct_metadata == earlier.get("ct_metadata"):
            return ScanStatus(reused=True, edited=edited)
        ct = ReportCt.read(scan.ct, pet()) if scan.ct else ReportCt()
        if ct.key == earlier.get("ct"):
            folder.update(**_ct_record(ct, ct_metadata))
            return ScanStatus(reused=True, edited=edited, ct_problem=ct.problem)
        if edited:  # a new CT is no reason to fail a scan
            folder.update(ct_metadata=None, **{CT_PROBLEM: ct.redacted_problem})
            cause = f"The CT has changed, but the report is kept, since {edited[0]} was edited."
            problem = Message(ct.problem, cause, advice("Rename that file, or give $overwrite."))
            return ScanStatus(reused=True, edited=edited, ct_problem=problem)

    folder.require_replaceable(overwrite=overwrite)
    review = _as_reviewed(request, folder)
    result = pipeline.run(replace(request, lesions=review or request.lesions))
    ct = ct or ReportCt.read(scan.ct, result.image)
    with folder.replacing(overwrite=overwrite) as (draft, record):
        export.export(ct.added_to(result), draft)
        write_text(draft / THUMBNAIL, thumbnail_svg(result))
        work_file.save(draft / PROPOSAL, result.layers[0].lesions)
        image = fingerprint.of_image(result.image)
        record.update(
            metadata=metadata, parameters=parameters, image=image, digest=summarise(result)
        )
        record.update(row=row, **{UNCHECKED: None}, **_ct_record(ct, ct_metadata))
        if review:
            record[_REVIEWED] = review.preselection or (
                None if review.remove else result.preselection
            )
    lapse = result.lapse and with_column_names(result.lapse)
    return ScanStatus(review_warning=lapse, ct_problem=ct.problem)
