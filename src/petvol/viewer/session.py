"""One scan's work: every step is saved before it shows, and can be undone."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Self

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
    """A page asked for something on the strength of lesions that have changed since."""


class UnsavedError(PetvolError):
    """A step could not be saved, and so was not taken."""


class Session:
    """Use it in a `with` block, which keeps a second viewer from saving over this one's work.

    Files in `out` are named by the scan's hash, so one folder can serve many scans.
    """

    def __init__(self, request: Request, image: Image, ct: Image | None, out: Path) -> None:
        self.request, self.image, self.ct, self.out = request, image, ct, out
        self._key = image_hash(image)[:12]
        self.file = out / f"work-{self._key}.json"
        self._claim = FileLock(out / f".work-{self._key}.lock", timeout=0, thread_local=False)
        self._turn = threading.RLock()
        self.past: deque[LesionSet] = deque(maxlen=_UNDO_STEPS)
        self.future: list[LesionSet] = []
        self.lesions = LesionSet(Delineator(image, request.settings))
        self._earlier_work: EarlierWork | None = None
        self.revision = time.time_ns() // 1000
        """Goes up with every change, also from one opening of the scan to the next."""

    def __enter__(self) -> Self:
        with os_errors("write", self.out):
            self.out.mkdir(parents=True, exist_ok=True)
            try:
                self._claim.acquire()
            except Timeout:
                raise PetvolError(
                    f"Another viewer has this scan open in {self.out}.",
                    advice("Use or stop that one, or choose another folder with $out."),
                ) from None
        try:
            self.lesions, self._earlier_work = self._saved(), self._find_earlier_work()
        except PetvolError:
            self._claim.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._claim.release()

    def _saved(self) -> LesionSet:
        return (
            work_file.load(self.file, self.lesions.delineator)
            if self.file.exists()
            else self.lesions
        )

    @cached_property
    def _scan_key(self) -> str:
        return scan_key(self.image)

    def _find_earlier_work(self) -> EarlierWork | None:
        return find_earlier_work(self.file, self._scan_key, self.lesions.delineator)

    @property
    def earlier_work(self) -> EarlierWork | None:
        """Work on this scan under other reading options, until the reader has opened it."""
        if not (earlier := self._earlier_work):
            return None
        opened = any(each.records is earlier.lesions.records for each in self.past)
        same = contours_hash(earlier.lesions) == contours_hash(self.lesions)
        return None if opened or same else earlier

    def open_earlier_work(self) -> None:
        """It takes the place of the present work, as a step that can be undone."""
        if not (earlier := self.earlier_work):
            raise RefusedError("There is no earlier work to open.")
        next_number = max(self.lesions.next_number, earlier.lesions.next_number)
        self.change(lambda _: replace(earlier.lesions, next_number=next_number))

    @contextmanager
    def turn(self, revision: object = None) -> Iterator[None]:
        """Keep other pages waiting. One that last saw another `revision` is refused."""
        with self._turn:
            if revision not in (None, self.revision):
                raise StaleError(
                    "The lesions were changed in another tab, so this was not done. "
                    "The page shows them now."
                )
            yield

    def change(self, step: Callable[[LesionSet], LesionSet]) -> None:
        """Take a step. If it is refused or cannot be saved, the work stays as it was."""
        with self.turn():
            old = self.lesions
            if (new := step(old)) != old:
                self._adopt(new)
                self.past.append(old)
                self.future.clear()

    def travel(self, *, forward: bool) -> None:
        """Undo a step, or redo one. The numbers that it used stay used."""
        with self.turn():
            source, target = (self.future, self.past) if forward else (self.past, self.future)
            if not source:
                raise RefusedError(f"There is nothing to {'redo' if forward else 'undo'}.")
            old = self.lesions
            self._adopt(replace(source[-1], next_number=old.next_number))
            target.append(old)
            source.pop()

    def _adopt(self, lesions: LesionSet) -> None:
        try:
            work_file.save(self.file, lesions, self._scan_key)
        except PetvolError as error:
            raise UnsavedError("This step was not taken.", error.message) from error
        self.lesions = lesions
        self.revision += 1

    @property
    def result(self) -> Result:
        """The work as the pipeline's result, from which both the page and the files are made."""
        return pipeline.result_of(self.request, self.lesions, self.ct)

    def export(self, formats: Sequence[Format], *, on_ct: bool) -> Path:
        """Write the work into a new folder, so that no earlier export is lost."""
        with self.turn():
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
            export(replace(result, request=request, ct=self.ct if on_ct else None), folder)
            return folder

    def export_folder(self, number: int) -> Path:
        return self.out / f"export-{self._key}-{number}"
