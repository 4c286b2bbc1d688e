"""One reader's work on one scan of a cohort. Once signed, it is locked."""

from contextlib import suppress
from dataclasses import replace

from petvol.cohort.case import Case
from petvol.cohort.cohort import Cohort
from petvol.cohort.digest import digest
from petvol.cohort.reads import Reads, Signature
from petvol.core import RefusedError
from petvol.pipeline import LesionSet, Outliner, steps, storage
from petvol.pipeline.keys import reading_key
from petvol.viewer.session import Session


class ReadSession(Session):
    """It sees no other reader's work."""

    def __init__(self, cohort: Cohort, case: Case, reader: str, outliner: Outliner) -> None:
        self.cohort, self.case, self.reader = cohort, case, reader
        request = replace(case.request, index=None)
        super().__init__(request, outliner.image, None, self.reads.folder_of(reader))
        self.signature: Signature | None = None
        self.stale = False
        """Whether the reader signed the scan when it read otherwise."""

    @property
    def reads(self) -> Reads:
        return Reads(self.cohort.out, self.case)

    def _saved(self) -> LesionSet:
        """The signed read; or the reader's latest work, which is never lost; or the proposal."""
        outliner, signed = self.lesions.outliner, self.reads.signatures.get(self.reader.casefold())
        self.stale = bool(signed and signed.reading != reading_key(self.image))
        self.signature = None if self.stale else signed
        if self.signature:
            return self.cohort.lesions(self.case, self.signature, outliner)
        if self.file.exists():
            return storage.load(self.file, outliner)
        if earlier := max(
            self.out.glob("work-*.json"), key=lambda f: f.stat().st_mtime, default=None
        ):
            with suppress(storage.OtherGridError):
                return steps.carry_over(storage.load(earlier, outliner))
        return replace(self.cohort.lesions(self.case, None, outliner), reviewed=False)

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
