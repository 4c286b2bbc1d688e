"""Bring all that follows from the reads up to date: their folders, the responses, the tables."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from petvol import export, pipeline
from petvol.cohort.cohort import RECORD, Cohort
from petvol.cohort.manifest.cohort_scan import PATIENTS, SCANS, CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.update import THUMBNAIL, in_manifest_terms
from petvol.cohort.tables import patients
from petvol.cohort.tables.gather import Gathering
from petvol.core.errors import Message, PetvolError, advice, options_spelt_by
from petvol.export.lesion_report import thumbnail_svg
from petvol.parallel import Failure, Runner
from petvol.storage.files import new_folder, remove_drafts, write_text
from petvol.storage.result_folder import ResultFolder
from petvol.storage.run_folder import claim

log = logging.getLogger(__name__)


@contextmanager
def holding_results(out: Path) -> Iterator[None]:
    """Readers' servers and `batch` take turns, and clear up after any that was killed."""
    with claim(out / SCANS, wait=True):
        for folder in (out, out / PATIENTS):
            remove_drafts(folder)
        yield


def refresh(out: Path, manifest: Path | None = None) -> None:
    """Rewrite a cohort's results in this process, after reads have changed."""
    with holding_results(out):
        write_results(Cohort.open(out, manifest), Runner(jobs=0, progress=False), overwrite=False)


def name_final(folder: Path, reader: str, manifest: Path | None = None) -> int:
    """Name each of a reader's signed reads final, and say how many there are."""
    cohort = Cohort.open(folder, manifest)
    standings = filter(None, map(cohort.standing, cohort.cases))
    theirs = [it.reads for it in standings if reader.casefold() in it.reads.valid(it.reading)]
    if not theirs:
        raise PetvolError(f"{reader} has no signed read in {folder}.", advice("Check $reader."))
    for reads in theirs:
        reads.name_final(reader)
    refresh(cohort.out, manifest)
    return len(theirs)


def write_results(cohort: Cohort, runner: Runner, *, overwrite: bool) -> int:
    """Returns how many rows of the lesions' table are refusals."""
    unwritten = [
        cohort.only(Timeline((case,))) for case in cohort.cases if _unwritten(cohort, case)
    ]
    for outcome in runner.map(_write_reads, unwritten, "Reads"):
        if isinstance(outcome, Failure):
            log.warning(Message("The files of a signed read were not written.", outcome.reason))
    courses = [each for each in cohort.courses if not each.problem]
    due = [cohort.only(each) for each in courses if not patients.is_current(cohort, each)]
    for outcome in runner.map(
        partial(patients.update_patient, overwrite=overwrite), due, "Patients"
    ):
        if isinstance(outcome, Failure):
            raise PetvolError("A patient's response was not written.", outcome.reason)
    for course in courses:
        for row in patients.patient_folder(cohort, course).record["responses"]:
            if mismatch := row.get(patients.MISMATCH):
                log.warning(
                    "No change is given for %s at %s. %s", row["patient"], row["to"], mismatch
                )
    with ResultFolder(cohort.out, RECORD).replacing(overwrite=overwrite) as (draft, record):
        record["cohort"] = cohort.stored()
        return Gathering(cohort).write(draft)


def _unwritten(cohort: Cohort, case: CohortScan) -> list[Signature]:
    reads = ReadLog(cohort.out, case)
    digest = cohort.proposed(case) if reads.signatures else None
    valid = reads.valid(digest and digest["reading"]).values()
    return [each for each in valid if not (cohort.out / each.name).exists()]


def _write_reads(cohort: Cohort) -> None:
    """For a cohort of one scan. A read's folder is written once, and then never touched."""
    (case,) = cohort.cases
    delineator = cohort.delineator(case)
    for signature in _unwritten(cohort, case):
        label = f"{case.title}, read by {signature.reader}"
        request = replace(case.request, label=label, index=f"../../{case.request.index}")
        result = pipeline.result_of(request, cohort.lesions(case, signature, delineator))
        with new_folder(cohort.out / signature.name) as draft, options_spelt_by(in_manifest_terms):
            export.export(result, draft)
            write_text(draft / THUMBNAIL, thumbnail_svg(result))
