"""One reader's work on one scan of a cohort. Once signed, it is locked."""

from contextlib import suppress
from dataclasses import replace

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.summary import summarise
from petvol.core import RefusedError
from petvol.lesions import steps, work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.viewer.session import Session


class ReadSession(Session):
    """A session in the reader's own folder. It never loads another reader's work."""

    def __init__(
        self, cohort: Cohort, scan: CohortScan, reader: str, delineator: Delineator
    ) -> None:
        self.cohort, self.scan, self.reader = cohort, scan, reader
        request = replace(scan.request, index=None)
        super().__init__(request, delineator.image, None, self.reads.folder_of(reader))
        self.signature: Signature | None = None
        self.stale = False
        """Whether the scan's data have changed since the reader signed it."""

    @property
    def reads(self) -> ReadLog:
        return ReadLog(self.cohort.out, self.scan)

    def _load_saved(self) -> LesionSet:
        """Load the signed read, or else the reader's latest work, or else the automatic result."""
        delineator = self.lesions.delineator
        signed = self.reads.signatures.get(self.reader.casefold())
        self.stale = bool(signed and signed.reading != reading_key(self.image))
        self.signature = None if self.stale else signed
        if self.signature:
            return self.cohort.lesions(self.scan, self.signature, delineator)
        if self.file.exists():
            return work_file.load(self.file, delineator)
        if files := list(self.out.glob("work-*.json")):
            earlier = max(files, key=lambda file: file.stat().st_mtime)
            with suppress(work_file.OtherGridError):
                return steps.carry_over(work_file.load(earlier, delineator))
        return replace(self.cohort.lesions(self.scan, None, delineator), reviewed=False)

    def _find_earlier_work(self) -> None:
        """Nothing is offered, because `_load_saved` has already carried earlier work over."""

    def reload(self) -> None:
        """Load the saved lesions again, for a baseline that is only displayed."""
        self.lesions = self._load_saved()

    def _commit(self, lesions: LesionSet) -> None:
        if self.signature:
            raise RefusedError("This read is signed, and so locked. Reopen it to change it.")
        super()._commit(lesions)

    def sign(self) -> None:
        with self.locked():
            self._commit(steps.set_reviewed(self.lesions, True))
            self.reads.sign(self.reader, self.lesions, summarise(self.result))
            self.signature, self.stale = self.reads.signatures[self.reader.casefold()], False
            self.undo_stack.clear()
            self.redo_stack.clear()

    def reopen(self, reason: str) -> None:
        with self.locked():
            self.require_signed()
            self.reads.reopen(self.reader, reason)
            self.signature = None
            self._commit(steps.set_reviewed(self.lesions, False))

    def require_signed(self) -> None:
        if not self.signature:
            raise RefusedError("This read is not signed. Sign it first.")
