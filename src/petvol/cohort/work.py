"""A worker's job: bring one scan's folder up to date."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from petvol import export, io, pipeline, report
from petvol.cohort import fingerprint
from petvol.cohort.case import Case
from petvol.cohort.dates import header_date
from petvol.cohort.digest import digest
from petvol.cohort.folder import ResultFolder
from petvol.core.errors import PetvolError
from petvol.io.files import remove_drafts, write_text
from petvol.io.formats import volume_format
from petvol.io.guard import reading
from petvol.io.tables import in_column_terms
from petvol.parallel import Failure
from petvol.pipeline import Request

THUMBNAIL = "thumbnail.svg"
SCAN_RECORD = "batch-scan"

_COLUMNS_FOR_FLAGS = {"--organ": "the column contour", "--resample": "yes in the column resample"}
_UID = re.compile(r"\d+(\.\d+){5,}")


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


def scan_folder(out: Path, case: Case) -> ResultFolder:
    return ResultFolder(out / case.folder, SCAN_RECORD)


def update_scan(case: Case, out: Path, overwrite: bool) -> Outcome:
    try:
        remove_drafts(out / case.folder)
        outcome = _update(case.request, scan_folder(out, case), overwrite)
    except Exception as error:
        outcome = failed(case, out, Failure.of(error).reason)
    return replace(outcome, header_date=header_date(case.request)) if case.time_point else outcome


def failed(case: Case, out: Path, reason: str) -> Outcome:
    reason = in_column_terms(reason)
    for flag, column in _COLUMNS_FOR_FLAGS.items():
        reason = reason.replace(flag, column)
    stand_ins = _private_words(case.request) | {str(out / case.folder): case.folder}
    public = reason
    for words in sorted(stand_ins, key=len, reverse=True):
        public = public.replace(words, stand_ins[words])
    return Outcome(failure=reason, failure_to_file=_UID.sub("<UID>", public))


def _update(request: Request, folder: ResultFolder, overwrite: bool) -> Outcome:
    # Taken before reading, so that a file which changes meanwhile is read again next time.
    metadata, parameters = fingerprint.of_metadata(request), fingerprint.of_parameters(request)
    edited = tuple(folder.edited())
    if (
        folder.is_whole()
        and folder.record["parameters"] == parameters
        and not (edited and overwrite)
    ):
        if folder.record["metadata"] == metadata:
            return Outcome(reused=True, edited=edited)
        if folder.record["image"] == fingerprint.of_image(pipeline.read_scans(request)[0]):
            folder.update(metadata=metadata)
            return Outcome(reused=True, edited=edited)

    folder.require_replaceable(overwrite=overwrite)
    result = pipeline.run(request)
    with folder.replacing(overwrite=overwrite) as (draft, record):
        export.export(result, draft)
        write_text(draft / THUMBNAIL, report.thumbnail_svg(result))
        image = fingerprint.of_image(result.image)
        record.update(metadata=metadata, parameters=parameters, image=image, digest=digest(result))
    return Outcome()


def _private_words(request: Request) -> dict[str, str]:
    """What an error may quote of the input, and what stands for it in a file."""
    scan = request.scan
    words = {}
    with suppress(PetvolError, OSError):
        for file in scan.parent.iterdir() if scan.is_file() else fingerprint.scan_files(scan):
            words[str(file)] = "<a file of the scan>"
            if volume_format(file):
                words[file.name] = "<a file of the scan>"
        words |= dict.fromkeys(map(str, _held_by(scan)), "<a file of the scan>")
        words |= {repr(series.description): "<description>" for series in io.list_series(scan)}
    if series := request.reading.get("series"):
        words[repr(series)] = "<series>"
    for mask in request.masks:
        words[str(mask)] = "<mask>"
        with suppress(PetvolError, OSError):
            words |= dict.fromkeys(
                map(str, (*fingerprint.files_of(mask), *_held_by(mask))), "<mask>"
            )
    return words | {str(scan): "<scan>"}


def _held_by(path: Path) -> list[Path]:
    """The files of a zip or a DICOMDIR."""
    from petvol.io.dicom.instances import find_instances

    with reading(path):
        return [instance.path for instance in find_instances(path)] if path.is_file() else []
