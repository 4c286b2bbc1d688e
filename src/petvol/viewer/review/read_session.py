"""One reader's work on one scan of a cohort. Once signed, it is locked."""

from contextlib import suppress
from dataclasses import replace

from petvol import pipeline
from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import Assessment, ReadLog, Signature
from petvol.cohort.scans import fingerprint
from petvol.cohort.scans.ct import ReportCt
from petvol.cohort.scans.summary import ScanSummary
from petvol.cohort.trial.patient_reads import PatientReads, State
from petvol.core import PetvolError, RefusedError
from petvol.lesions import steps, work_file
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.viewer.session import Session


class ReadSession(Session):
    """A session in the reader's own folder. It never loads another reader's work."""

    def __init__(self, cohort: Cohort, scan: CohortScan, reader: str) -> None:
        self.cohort, self.scan, self.reader = cohort, scan, reader
        self._metadata = fingerprint.of_metadata(scan.request)  # before reading, in case it changes
        image, request = cohort.delineator(scan).image, replace(scan.request, index=None)
        super().__init__(request, image, None, self.log.folder_of(reader))
        self.state = State.UNSIGNED
        self.signature: Signature | None = None
        """The signature that locks this read. A stale one does not."""
        self._saved: tuple[object, LesionSet] | None = None
        """The lesions on the disk, after the signature or stamp of their file."""

    @property
    def log(self) -> ReadLog:
        return ReadLog(self.cohort.out, self.scan)

    def patient_reads(self) -> PatientReads:
        """The patient's reads as they are now."""
        return PatientReads(self.cohort, self.cohort.unit_of(self.scan))

    @property
    def saved_stamp(self) -> object:
        """A value that changes whenever the work file is written."""
        with suppress(FileNotFoundError):
            status = self.file.stat()
            return status.st_mtime_ns, status.st_size, status.st_ino
        return None

    def _load_saved(self) -> LesionSet:
        reads, reader = self.patient_reads(), self.reader.casefold()
        self.state, signature = reads.state(self.scan, reader), reads.signature(self.scan, reader)
        self.signature = signature if self.state is State.SIGNED else None
        source = self.signature or self.saved_stamp
        if not self._saved or self._saved[0] != source:
            self._saved = source, self._read_saved(signature)
        return self._saved[1]

    def _read_saved(self, signature: Signature | None) -> LesionSet:
        """Read the signed lesions, or else the reader's latest work, or else those of `batch`."""
        delineator = self.lesions.delineator
        if self.signature:
            return self.cohort.lesions(self.scan, signature, delineator)
        if self.file.exists():
            return replace(work_file.load(self.file, delineator), reviewed=False)
        if not signature and (files := list(self.out.glob("work-*.json"))):
            earlier = max(files, key=lambda file: file.stat().st_mtime)
            with suppress(work_file.OtherGridError):
                return steps.carry_over(work_file.load(earlier, delineator))
        return replace(self.cohort.lesions(self.scan, signature, delineator), reviewed=False)

    def _find_earlier_work(self) -> None:
        """Nothing is offered, because `_load_saved` has already carried earlier work over."""

    def _with_ct(self, result: pipeline.Result) -> pipeline.Result:
        return ReportCt.read(self.scan.ct, self.image).added_to(result)

    def reload(self) -> None:
        """Start again from what is saved. A page that shows the old lesions is then out of date."""
        self.lesions = replace(self._load_saved(), given_map=self.lesions.given_map)
        self.undo_stack.clear()
        self.redo_stack.clear()
        self.revision += 1

    def require_unlocked(self) -> None:
        if self.signature:
            raise RefusedError("This read is signed and locked. Reopen it to change it.")

    def require_signed(self) -> None:
        if not self.signature:
            raise RefusedError("This read is not signed. Sign it first.")
        self.require_in_place()

    def require_in_place(self) -> None:
        if not self.out.is_dir():
            raise PetvolError(
                f"{self.scan.title} has been renamed since this review began. "
                "Start the review again."
            )

    def require_same_scan(self) -> None:
        """Refuse if the scan's files, or the results of `batch`, are no longer those on show."""
        proposed, request = self.cohort.proposed(self.scan), self.scan.request
        same = proposed and proposed["reading"] == reading_key(self.image)
        if same and fingerprint.of_metadata(request) != self._metadata:
            now = pipeline.read_scans(request)[0]
            same = fingerprint.of_image(now) == fingerprint.of_image(self.image)
        if not same:
            raise PetvolError(
                f"The scan {self.scan.title} has changed since it was opened. Your work is saved. "
                "Run petvol batch, and then restart the review."
            )

    def _commit(self, lesions: LesionSet) -> None:
        if not self._file_lock.is_locked:
            raise RefusedError("This read can only be viewed here, not changed.")
        self.require_unlocked()
        self.require_in_place()
        super()._commit(lesions)
        self._saved = self.saved_stamp, lesions

    def sign(self, lesions: LesionSet, figures: ScanSummary, assessment: Assessment) -> None:
        self._commit(replace(lesions, reviewed=False))  # so that reopening starts from these
        self.log.sign(self.reader, lesions, figures, assessment)
        self._saved = self.log.signatures[self.reader.casefold()], lesions

    def reopen(self, reason: str) -> None:
        self.require_signed()
        work_file.save(self.file, self.lesions, self.scan_key)
        self.log.reopen(self.reader, reason)
