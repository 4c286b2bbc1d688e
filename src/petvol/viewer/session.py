"""The work on one scan. Every step is saved before it is shown, and can be undone."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from petvol import pipeline
from petvol.core import Image, PetvolError, RefusedError
from petvol.core.errors import advice
from petvol.export import export
from petvol.lesions import work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import contours_hash, scan_key
from petvol.lesions.lesion_set import LesionSet
from petvol.pipeline import Format, Request, Result
from petvol.radiotherapy.options import without_ct
from petvol.storage.files import os_errors
from petvol.storage.hashes import image_hash
from petvol.viewer.earlier_work import EarlierWork, find_earlier_work

_UNDO_STEPS = 200


class StaleError(PetvolError):
    """A page sent a request that was based on lesions which have changed since."""


class UnsavedError(PetvolError):
    """A step could not be saved, so it was not applied."""


class _Step(NamedTuple):
    """An entry of the undo or redo history."""

    before: LesionSet
    tab: object
    """The browser tab that took the step. Any tab may undo the command's own steps."""


class Session:
    """The lesions of one scan, with undo. A `with` block locks its file against other viewers.

    Files in `out` are named by the scan's hash, so one folder can serve many scans.
    """

    def __init__(self, request: Request, image: Image, ct: Image | None, out: Path) -> None:
        self.request, self.image, self.ct, self.out = request, image, ct, out
        self._key = image_hash(image)[:12]
        self.file = out / f"work-{self._key}.json"
        self._file_lock = FileLock(out / f".work-{self._key}.lock", timeout=0, thread_local=False)
        self._lock = threading.RLock()
        self.undo_stack: deque[_Step] = deque(maxlen=_UNDO_STEPS)
        self.redo_stack: list[_Step] = []
        self._tab: object = None
        self.lesions = LesionSet(Delineator(image, request.settings))
        self._earlier_work: EarlierWork | None = None
        self.revision = time.time_ns() // 1000
        """Increases with every change, and from one session to the next."""

    def __enter__(self) -> Self:
        with os_errors("write", self.out):
            self.out.mkdir(parents=True, exist_ok=True)
            try:
                self._file_lock.acquire()
            except Timeout:
                raise PetvolError(
                    f"Another viewer has this scan open in {self.out}.",
                    advice("Use or stop that one, or choose another folder with $out."),
                ) from None
        try:
            self.lesions, self._earlier_work = self._load_saved(), self._find_earlier_work()
        except PetvolError:
            self._file_lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._file_lock.release()

    def _load_saved(self) -> LesionSet:
        if not self.file.exists():
            return self.lesions
        return work_file.load(self.file, self.lesions.delineator)

    @cached_property
    def scan_key(self) -> str:
        return scan_key(self.image)

    def _find_earlier_work(self) -> EarlierWork | None:
        return find_earlier_work(self.file, self.scan_key, self.lesions.delineator)

    @property
    def earlier_work(self) -> EarlierWork | None:
        """Work on this scan under other reading options, until the reader has opened it."""
        if not (earlier := self._earlier_work):
            return None
        opened = any(each.before.records is earlier.lesions.records for each in self.undo_stack)
        same = contours_hash(earlier.lesions) == contours_hash(self.lesions)
        return None if opened or same else earlier

    def open_earlier_work(self) -> None:
        """Replace the current work by the earlier work, as a step that can be undone."""
        if not (earlier := self.earlier_work):
            raise RefusedError("There is no earlier work to open.")
        next_number = max(self.lesions.next_number, earlier.lesions.next_number)
        self.change(lambda _: replace(earlier.lesions, next_number=next_number))

    @contextmanager
    def locked(self, revision: object = None) -> Iterator[None]:
        """Hold the session's lock. Raises `StaleError` if `revision` is not the current one."""
        with self._lock:
            if revision not in (None, self.revision):
                raise StaleError(
                    "The lesions were changed in another tab, so this step was not applied. "
                    "The page now shows the current lesions."
                )
            yield

    @contextmanager
    def acting_for(self, tab: object, revision: object = None) -> Iterator[None]:
        """As `locked`. The steps in the block are those of one tab, and only it can undo them."""
        with self.locked(revision):
            self._tab = tab
            try:
                yield
            finally:
                self._tab = None

    def change(self, step: Callable[[LesionSet], LesionSet]) -> None:
        """Apply a step. If it is refused or cannot be saved, the work stays as it was."""
        with self.locked():
            old = self.lesions
            if (new := step(old)) != old:
                self._commit(new)
                self.undo_stack.append(_Step(old, self._tab))
                self.redo_stack.clear()

    def undo_or_redo(self, *, forward: bool) -> None:
        """Undo a step, or redo one if `forward`. Lesion numbers are never used again."""
        with self.locked():
            undo, redo = self.undo_stack, self.redo_stack
            source, target = (redo, undo) if forward else (undo, redo)
            verb, done = ("redo", "undone") if forward else ("undo", "taken")
            if not source:
                raise RefusedError(f"There is nothing to {verb}.")
            if source[-1].tab not in (None, self._tab):
                raise RefusedError(
                    f"The last step was {done} in another tab, so only that tab can {verb} it."
                )
            old = self.lesions
            self._commit(replace(source[-1].before, next_number=old.next_number))
            target.append(_Step(old, self._tab))
            source.pop()

    def _commit(self, lesions: LesionSet) -> None:
        try:
            work_file.save(self.file, lesions, self.scan_key)
        except PetvolError as error:
            raise UnsavedError(
                "This step could not be saved, so it was not applied.", error.message
            ) from error
        self.lesions = lesions
        self.revision += 1

    @property
    def result(self) -> Result:
        """The work as the pipeline's result, from which both the page and the files are made."""
        return pipeline.result_of(self.request, self.lesions, self.ct)

    def export(self, formats: Sequence[Format], *, on_ct: bool) -> Path:
        """Write the work into a new folder, so that no earlier export is lost."""
        with self.locked():
            if not (self.lesions.records or self.lesions.protocol):
                raise RefusedError("There is nothing to export yet. Click a lesion first.")
            result = self.result
            request = replace(result.request, formats=tuple(formats))
            if not on_ct:
                request = replace(
                    request, ct=None, ct_series=None, planning=without_ct(request.planning)
                )
            pipeline.check(request)
            folder = next(f for f in map(self.export_folder, count(1)) if not f.exists())
            export(self._with_ct(replace(result, request=request, on_ct=on_ct)), folder)
            return folder

    def _with_ct(self, result: Result) -> Result:
        """The result as it is exported. A session that does not hold its CT adds that here."""
        return result

    def export_folder(self, number: int) -> Path:
        return self.out / f"export-{self._key}-{number}"
