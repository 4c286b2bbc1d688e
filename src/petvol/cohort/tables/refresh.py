"""Updates everything that depends on the reads: their folders, the responses and the tables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from petvol import export, pipeline
from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import COHORT_LAYOUT, PATIENTS, SCANS, THUMBNAIL
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.record import cohort_record, open_cohort
from petvol.cohort.tables import patients
from petvol.cohort.tables.gather import CohortTables
from petvol.core.errors import Message, PetvolError, advice, options_spelt_by
from petvol.export.lesion_report import thumbnail_svg
from petvol.parallel import Failure, Runner
from petvol.storage.files import new_folder, remove_drafts, write_text
from petvol.storage.run_folder import RunFolder, lock_folder

log = logging.getLogger(__name__)


@contextmanager
def lock_results(out: Path) -> Iterator[None]:
    """Wait until no viewer or `batch` is writing the results, and remove any abandoned drafts."""
    with lock_folder(out / SCANS, wait=True):
        for folder in (out, out / PATIENTS):
            remove_drafts(folder)
        yield


def refresh(out: Path, manifest: Path | None = None) -> None:
    """Rewrite a cohort's results in this process, after reads have changed."""
    with lock_results(out):
        write_results(open_cohort(out, manifest), Runner(jobs=0, progress=False), overwrite=False)


def name_final(folder: Path, reader: str, manifest: Path | None = None) -> int:
    """Name each of a reader's signed reads final, and return how many there are."""
    cohort = open_cohort(folder, manifest)
    results = filter(None, map(cohort.current_result, cohort.scans))
    theirs = [it.reads for it in results if reader.casefold() in it.reads.valid(it.reading)]
    if not theirs:
        raise PetvolError(f"{reader} has no signed read in {folder}.", advice("Check $reader."))
    for reads in theirs:
        reads.name_final(reader)
    refresh(cohort.out, manifest)
    return len(theirs)


def write_results(cohort: Cohort, runner: Runner, *, overwrite: bool) -> int:
    """Write the reads, responses and tables. Return the number of refusals in lesions.csv."""
    due = [cohort.only(Timeline((scan,))) for scan in cohort.scans if _unwritten(cohort, scan)]
    for result in runner.map(_write_reads, due, "Reads"):
        if isinstance(result, Failure):
            log.warning(Message("The files of a signed read were not written.", result.reason))
    timelines = [each for each in cohort.timelines if not each.problem]
    due = [cohort.only(each) for each in timelines if not patients.is_current(cohort, each)]
    update = partial(patients.update_patient, overwrite=overwrite)
    for result in runner.map(update, due, "Patients"):
        if isinstance(result, Failure):
            raise PetvolError("A patient's response was not written.", result.reason)
    for timeline in timelines:
        for row in patients.rows_of(cohort, timeline, "responses"):
            if mismatch := row.get(patients.MISMATCH):
                log.warning(
                    "No change is given for %s at %s. %s", row["patient"], row["to"], mismatch
                )
    with RunFolder(cohort.out, COHORT_LAYOUT).replacing(overwrite=overwrite) as (draft, record):
        record["cohort"] = cohort_record(cohort)
        return CohortTables(cohort).write(draft)


def _unwritten(cohort: Cohort, scan: CohortScan) -> list[Signature]:
    reads = ReadLog(cohort.out, scan)
    summary = cohort.proposed(scan) if reads.signatures else None
    valid = reads.valid(summary and summary["reading"]).values()
    return [each for each in valid if not (cohort.out / each.name).exists()]


def _write_reads(cohort: Cohort) -> None:
    """Write the folders of a one-scan cohort's signed reads. They are never rewritten."""
    (scan,) = cohort.scans
    delineator = cohort.delineator(scan)
    for signature in _unwritten(cohort, scan):
        label = f"{scan.title}, read by {signature.reader}"
        request = replace(scan.request, label=label, index=f"../../{scan.request.index}")
        result = pipeline.result_of(request, cohort.lesions(scan, signature, delineator))
        with new_folder(cohort.out / signature.name) as draft, options_spelt_by(in_manifest_terms):
            export.export(result, draft)
            write_text(draft / THUMBNAIL, thumbnail_svg(result))
