"""One reader's work on one scan of a cohort. Once signed, it is locked."""

from contextlib import suppress
from dataclasses import replace

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.summary import digest
from petvol.core import RefusedError
from petvol.lesions import steps, work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.viewer.session import Session


class ReadSession(Session):
    """It sees no other reader's work."""

    def __init__(
        self, cohort: Cohort, case: CohortScan, reader: str, delineator: Delineator
    ) -> None:
        self.cohort, self.case, self.reader = cohort, case, reader
        request = replace(case.request, index=None)
        super().__init__(request, delineator.image, None, self.reads.folder_of(reader))
        self.signature: Signature | None = None
        self.stale = False
        """Whether the reader signed the scan when it read otherwise."""

    @property
    def reads(self) -> ReadLog:
        return ReadLog(self.cohort.out, self.case)

    def _saved(self) -> LesionSet:
        """The signed read; or the reader's latest work, which is never lost; or the proposal."""
        delineator, signed = (
            self.lesions.delineator,
            self.reads.signatures.get(self.reader.casefold()),
        )
        self.stale = bool(signed and signed.reading != reading_key(self.image))
        self.signature = None if self.stale else signed
        if self.signature:
            return self.cohort.lesions(self.case, self.signature, delineator)
        if self.file.exists():
            return work_file.load(self.file, delineator)
        if earlier := max(
            self.out.glob("work-*.json"), key=lambda f: f.stat().st_mtime, default=None
        ):
            with suppress(work_file.OtherGridError):
                return steps.carry_over(work_file.load(earlier, delineator))
        return replace(self.cohort.lesions(self.case, None, delineator), reviewed=False)

    def _find_earlier_work(self) -> None:
        """There is none to offer: `_saved` has carried it over."""

    def reload(self) -> None:
        """For a session that only looks."""
        self.lesions = self._saved()

    def _adopt(self, lesions: LesionSet) -> None:
        if self.signature:
            raise RefusedError("This read is signed, and so locked. Reopen it to change it.")
        super()._adopt(lesions)

    def sign(self) -> None:
        with self.turn():
            self._adopt(steps.set_reviewed(self.lesions, True))
            self.reads.sign(self.reader, self.lesions, digest(self.result))
            self.signature, self.stale = self.reads.signatures[self.reader.casefold()], False
            self.past.clear()
            self.future.clear()

    def reopen(self, reason: str) -> None:
        with self.turn():
            self.require_signed()
            self.reads.reopen(self.reader, reason)
            self.signature = None
            self._adopt(steps.set_reviewed(self.lesions, False))

    def require_signed(self) -> None:
        if not self.signature:
            raise RefusedError("This read is not signed. Sign it first.")
