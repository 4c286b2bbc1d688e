"""Updates everything that depends on the reads: the tables, the patients' pages and the reports."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from petvol import export, pipeline
from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import (
    COHORT_LAYOUT,
    LOG,
    PATIENT_LAYOUT,
    PATIENTS,
    READS,
    SCAN_LAYOUT,
    SCANS,
    THUMBNAIL,
)
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import Signature
from petvol.cohort.record import cohort_record, open_cohort, require_unchanged
from petvol.cohort.scans.ct import ReportCt
from petvol.cohort.tables.gather import FILES, PatientPart, write_tables
from petvol.cohort.tables.patients import has_current_page, write_page
from petvol.cohort.trial.assessment import MISMATCH
from petvol.cohort.trial.patient_reads import PatientReads
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.cohort.trial.unsigned import folder_of
from petvol.core.errors import Message, PetvolError, advice, options_spelt_by
from petvol.export.lesion_report import thumbnail_svg
from petvol.parallel import Failure, Runner
from petvol.storage.files import new_folder, os_errors, remove_drafts, write_text
from petvol.storage.run_folder import RunFolder, lock_folder

log = logging.getLogger(__name__)


@contextmanager
def lock_results(out: Path) -> Iterator[None]:
    """Wait until no viewer or `batch` is writing the results, and remove any abandoned drafts."""
    with lock_folder(out / SCANS, wait=True):
        for folder in (out, out / PATIENTS):
            remove_drafts(folder)
        yield


def write_results(cohort: Cohort, runner: Runner, *, overwrite: bool) -> int:
    """Write all that follows from the scans' results. Return the refusals in lesions.csv."""
    due = [cohort.only(each) for each in cohort.units if _is_due(PatientRecord(cohort, each))]
    for result in runner.map(partial(_write_patient, overwrite=overwrite), due, "Patients"):
        if isinstance(result, Failure):
            raise PetvolError("A patient's response was not written.", result.reason)
    parts = []
    for record in (PatientRecord(cohort, each) for each in cohort.units):
        parts.append(PatientPart.of(record))
        for row in (each["response"] for each in record.follow_ups.values()):
            if reason := row.get(MISMATCH):
                log.warning(
                    "%s at %s is not compared with baseline. %s", row["patient"], row["to"], reason
                )
    _replace_tables(cohort, parts, overwrite=overwrite)
    return sum(part.refused for part in parts)


class Refresher:
    """Keeps a cohort's results up to date while it is read. Only changed patients are redone."""

    def __init__(self, out: Path, manifest: Path | None = None) -> None:
        self._out, self._manifest = out, manifest
        self._record: object = None
        self._parts: dict[str, tuple[object, PatientPart]] = {}
        self._due: dict[str, Timeline] = {}

    def write_tables(self) -> list[str]:
        """Write the tables and the index. Return the new names of any that a user had edited."""
        with lock_results(self._out):
            folder = RunFolder(self._out, COHORT_LAYOUT)
            if not self._record or self._record != folder.record.get("cohort"):  # batch has run
                self._cohort = open_cohort(self._out, self._manifest)
                self._record, self._parts, self._due = folder.record["cohort"], {}, {}
            require_unchanged(self._cohort, self._manifest)
            parts = [self._part(each) for each in self._cohort.units]
            renamed = _set_aside(folder)
            _replace_tables(self._cohort, parts, overwrite=False)
            return renamed

    def write_next_reports(self) -> bool:
        """Write the slower files, reports and page, of one patient. Return whether more are due."""
        with lock_results(self._out):
            if self._due and self._record == RunFolder(self._out, COHORT_LAYOUT).record.get(
                "cohort"
            ):
                _write_patient(self._cohort.only(self._due.popitem()[1]), overwrite=False)
                return bool(self._due)
        return False

    def _part(self, timeline: Timeline) -> PatientPart:
        name, stamp = timeline.visits[0].folder, list(self._stamps(timeline))
        if name not in self._parts or self._parts[name][0] != stamp:
            record = PatientRecord(self._cohort, timeline)
            if not record.unsigned.are_current():
                record.unsigned.update()
            if _is_due(record):
                self._due[name] = timeline
            self._parts[name] = stamp, PatientPart.of(record)
        return self._parts[name][1]

    def _stamps(self, timeline: Timeline) -> Iterator[object]:
        """What changes when any reader signs or `batch` redoes a result. No file is read."""
        names = [f"{folder_of(timeline)}/{PATIENT_LAYOUT.record}"]
        for scan in (each.name for each in timeline.visits):
            names += f"{READS}/{scan}/{LOG}", f"{SCANS}/{scan}/{SCAN_LAYOUT.record}"
        for name in names:
            try:
                status = os.stat(f"{self._out}/{name}")  # noqa: PTH116 (a Path takes longer)
                yield status.st_size, status.st_mtime_ns
            except FileNotFoundError:
                yield None


def refresh(out: Path, manifest: Path | None = None) -> None:
    """Rewrite a cohort's results in this process, after reads have changed."""
    refresher = Refresher(out, manifest)
    for name in refresher.write_tables():
        log.warning("A table that you edited is kept as %s.", name)
    while refresher.write_next_reports():
        pass


def name_final(folder: Path, reader: str, manifest: Path | None = None) -> int:
    """Name a reader's timelines final, and return how many signed reads are final by that."""
    cohort, counts = open_cohort(folder, manifest), []
    for reads in (PatientReads(cohort, each) for each in cohort.units):
        if signed := sum(bool(reads.signature(scan, reader.casefold())) for scan in reads.visits):
            counts.append(signed if reads.name_final(reader) else 0)
    if not counts:
        raise PetvolError(f"{reader} has no signed read in {folder}.", advice("Check $reader."))
    refresh(cohort.out, manifest)
    return sum(counts)


def _replace_tables(cohort: Cohort, parts: list[PatientPart], *, overwrite: bool) -> None:
    with RunFolder(cohort.out, COHORT_LAYOUT).replacing(overwrite=overwrite) as (draft, record):
        record["cohort"] = cohort_record(cohort)
        write_tables(cohort, parts, draft)


def _set_aside(folder: RunFolder) -> list[str]:
    """Rename the tables that a user has edited or written, so that current ones can be written."""
    unlisted = (name for name in FILES if name not in folder.record["files"])
    renamed = []
    for name in [*folder.edited(), *(each for each in unlisted if (folder.path / each).is_file())]:
        file = folder.path / name
        names = (file.with_stem(f"{file.stem}-edited-{number}") for number in count(1))
        with os_errors("write", file):
            renamed.append(file.rename(next(each for each in names if not each.exists())).name)
    return renamed


def _is_due(record: PatientRecord) -> bool:
    reads = record.reads
    current = record.unsigned.are_current() and has_current_page(record)
    return not current or any(_without_report(reads, scan) for scan in reads.visits)


def _write_patient(cohort: Cohort, overwrite: bool) -> None:
    """A worker's job: the comparisons, the page and the signed reports of a one-patient cohort."""
    (timeline,) = cohort.timelines
    record = PatientRecord(cohort, timeline)
    if not record.unsigned.are_current():
        record.unsigned.update()
    for scan in timeline.visits:
        try:
            _write_reports(record.reads, scan)
        except PetvolError as error:
            log.warning(Message("The files of a signed read were not written.", error.message))
    if not has_current_page(record):
        write_page(record, overwrite=overwrite)


def _without_report(reads: PatientReads, scan: CohortScan) -> list[Signature]:
    signatures = (reads.signature(scan, reader) for reader in reads.readers)
    return [each for each in signatures if each and not (reads.cohort.out / each.name).exists()]


def _write_reports(reads: PatientReads, scan: CohortScan) -> None:
    """Write the folders of a scan's signed reads. They are never rewritten."""
    if not (signatures := _without_report(reads, scan)):
        return
    cohort, delineator = reads.cohort, reads.cohort.delineator(scan)
    ct = ReportCt.read(scan.ct, delineator.image)
    for signature in signatures:
        label = f"{scan.title}, read by {signature.reader}"
        request = replace(scan.request, label=label, index=f"../../{scan.request.index}")
        result = pipeline.result_of(request, cohort.lesions(scan, signature, delineator))
        with new_folder(cohort.out / signature.name) as draft, options_spelt_by(in_manifest_terms):
            export.export(ct.added_to(result), draft)
            write_text(draft / THUMBNAIL, thumbnail_svg(result))
