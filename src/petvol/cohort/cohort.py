"""A cohort's folder as `batch` left it: its scans, their proposed lesions, and their reads."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from petvol import pipeline
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import cases_of
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.summary import ScanSummary
from petvol.cohort.scans.update import PROPOSAL, Outcome, scan_folder
from petvol.core import Image, PetvolError
from petvol.core.errors import advice
from petvol.lesions import work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.pipeline import Read
from petvol.storage.files import StrPath
from petvol.storage.hashes import file_hash
from petvol.storage.result_folder import ResultFolder

RECORD = "batch"


@dataclass(frozen=True)
class CurrentResult:
    """What counts for one scan: its final read, or else what `batch` proposed."""

    digest: ScanSummary
    folder: str
    """Of its report and contours, from the cohort's folder."""
    reads: ReadLog
    signature: Signature | None
    reading: str


@dataclass(frozen=True)
class Cohort:
    out: Path
    cases: Sequence[CohortScan]
    outcomes: Mapping[str, Outcome]
    """By the case's folder."""
    courses: Sequence[Timeline]
    origin: Mapping[str, Any]
    """The manifest's place and hash, and the options that it was run with."""

    @classmethod
    def open(cls, folder: StrPath, manifest: StrPath | None = None) -> Self:
        """The folder holds no path of a scan, so its manifest must still be as it was run."""
        out = Path(folder).absolute()
        if not (stored := ResultFolder(out, RECORD).record.get("cohort")):
            raise PetvolError(
                f"{folder} is no folder that this petvol's batch has finished. Run batch into it."
            )
        origin = stored["origin"]
        path = Path(manifest or out.resolve() / origin["manifest"])
        if not path.is_file():
            raise PetvolError(f"The cohort's manifest is not at {path}.", advice("Give $manifest."))
        if file_hash(path) != origin["sha256"]:
            raise PetvolError(f"{path} has changed since batch ran. Run batch again first.")
        cases = {case.folder: case for case in cases_of(path, Defaults.restored(origin)).cases}
        outcomes = dict.fromkeys(cases, Outcome())
        for name, (failure, edited) in stored["outcomes"].items():
            outcomes[name] = Outcome(edited=tuple(edited), failure=failure, failure_to_file=failure)
        courses = [
            Timeline(tuple(cases[name] for name in names), problem)
            for names, problem in stored["courses"]
        ]
        return cls(out, list(cases.values()), outcomes, courses, origin)

    def stored(self) -> dict[str, object]:
        """What `open` needs."""
        outcomes = {
            name: (o.failure_to_file, o.edited) for name, o in sorted(self.outcomes.items())
        }
        return {
            "origin": self.origin,
            "outcomes": {name: each for name, each in outcomes.items() if any(each)},
            "courses": [([v.folder for v in each.visits], each.problem) for each in self.courses],
        }

    def only(self, course: Timeline) -> "Cohort":
        """Small enough to send to a worker."""
        outcomes = {case.folder: self.outcomes[case.folder] for case in course.visits}
        return replace(self, cases=course.visits, outcomes=outcomes, courses=[course])

    def proposed(self, case: CohortScan) -> ScanSummary | None:
        """None for a scan that failed."""
        if self.outcomes[case.folder].failure:
            return None
        digest: ScanSummary | None = scan_folder(self.out, case).record.get("digest")
        if digest is None:
            raise PetvolError(
                f"The results of {case.title} are not in {self.out}. Give a folder that this "
                "machine and every worker see under the same path."
            )
        return digest

    def standing(self, case: CohortScan) -> CurrentResult | None:
        if not (digest := self.proposed(case)):
            return None
        reads, reading = ReadLog(self.out, case), digest["reading"]
        if not (final := reads.final(reading)):
            return CurrentResult(digest, case.folder, reads, None, reading)
        return CurrentResult(reads.figures(final), final.name, reads, final, reading)

    def delineator(self, case: CohortScan) -> Delineator:
        """On the scan, which must still read as it did for `batch`."""
        image, digest = pipeline.read_scans(case.request)[0], self.proposed(case)
        if not digest or digest["reading"] != reading_key(image):
            raise PetvolError(
                f"The scan {case.title} has changed. Run batch again, and restart the review."
            )
        return Delineator(image, case.request.settings)

    def lesions(
        self, case: CohortScan, signature: Signature | None, delineator: Delineator
    ) -> LesionSet:
        """Of a signed read, or else as proposed."""
        if signature:
            return ReadLog(self.out, case).lesions(signature, delineator)
        return work_file.load(self.out / case.folder / PROPOSAL, delineator)


def origin_of(manifest: Path, out: Path, defaults: Defaults) -> dict[str, Any]:
    place = str(manifest.absolute())
    with suppress(ValueError):  # on another drive
        place = Path(os.path.relpath(place, out.resolve())).as_posix()
    return {"manifest": place, "sha256": file_hash(manifest), **defaults.stored()}


def signed_reads(folder: StrPath, manifest: StrPath | None = None) -> Iterator[Read]:
    """Every signed read of a cohort that is not stale, scan by scan.

    Parameters
    ----------
    folder
        The output folder of `batch`.
    manifest
        Where its manifest is, if that has moved.

    Yields
    ------
    Read
        As `petvol.studies.agreement` takes it.

    Raises
    ------
    PetvolError
        If the manifest or a scan has changed since `batch` ran.
    """
    cohort = Cohort.open(folder, manifest)
    for case in cohort.cases:
        if (standing := cohort.standing(case)) and (
            valid := standing.reads.valid(standing.reading)
        ):
            delineator = cohort.delineator(case)
            for signature in valid.values():
                yield _read(
                    case, signature, cohort.lesions(case, signature, delineator), delineator.image
                )


def _read(case: CohortScan, signature: Signature, lesions: LesionSet, image: Image) -> Read:
    masks = {f"{f.number} {f.name}".strip(): f.mask for f in lesions.kept}
    return Read(case.name, case.patient, case.time_point, signature.reader, masks, image)
