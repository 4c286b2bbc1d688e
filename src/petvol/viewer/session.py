"""One scan's work: every step is saved before it shows, and can be undone."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from petvol import pipeline
from petvol.core import Image, PetvolError, RefusedError
from petvol.core.errors import advice
from petvol.export import export
from petvol.io.files import os_errors
from petvol.io.hashes import image_hash
from petvol.pipeline import Clicks, Format, Request, Result
from petvol.viewer import storage
from petvol.viewer.work import Work

_UNDO_STEPS = 200


class Session:
    """Use it in a `with` block, which keeps a second viewer from saving over this one's work.

    Files in `out` are named by the scan's hash, so one folder can serve many scans.
    """

    def __init__(self, request: Request, image: Image, ct: Image | None, out: Path) -> None:
        self.request, self.image, self.ct, self.out = request, image, ct, out
        self._key = image_hash(image)[:12]
        self.file = out / f"work-{self._key}.json"
        self._claim = FileLock(out / f".work-{self._key}.lock", timeout=0, thread_local=False)
        self.turn = threading.RLock()
        self.past: deque[Work] = deque(maxlen=_UNDO_STEPS)
        self.future: list[Work] = []
        self.work = Work()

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
            if self.file.exists():
                self.work = storage.load(self.file, self.image)
        except PetvolError:
            self._claim.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._claim.release()

    def change(self, step: Callable[[Work], Work]) -> Result:
        """Take a step. If it is refused or cannot be saved, the work stays as it was."""
        with self.turn:
            old, new = self.work, step(self.work)
            result = self.result(new)
            if (new.entries, new.protocol) != (old.entries, old.protocol):
                storage.save(self.file, new)
                self.past.append(old)
                self.future.clear()
            self.work = new
            return result

    def travel(self, *, forward: bool) -> Result:
        """Undo a step, or redo one."""
        with self.turn:
            source, target = (self.future, self.past) if forward else (self.past, self.future)
            if not source:
                raise RefusedError(f"There is nothing to {'redo' if forward else 'undo'}.")
            storage.save(self.file, source[-1])
            target.append(self.work)
            self.work = source.pop()
            return self.result(self.work)

    def result(self, work: Work) -> Result:
        """The work as the pipeline's result, from which both the page and the files are made."""
        kept, removed = (
            [replace(e.finding, name=work.name_of(e)) for e in work.entries if e.removed == gone]
            for gone in (False, True)
        )
        drawn = [e.finding for e in work.kept if not e.preselected]
        told = [(finding.at, finding.corrections) for finding in drawn if finding.at]
        clicked = tuple(at for at, _ in told)
        lesions = (
            replace(work.protocol, remove=tuple(f.number for f in removed), add_at=clicked)
            if work.protocol
            else Clicks(clicked, corrections=tuple(each for _, each in told))
        )
        names = {"final" if finding.edited else finding.method for finding in kept}
        layer = names.pop() if len(names) == 1 else "final"
        request = replace(self.request, lesions=lesions)
        return pipeline.assemble(request, self.image, {layer: kept}, removed, self.ct)

    def export(self, formats: Sequence[Format], *, on_ct: bool) -> Path:
        """Write the work into a new folder, so that no earlier export is lost."""
        with self.turn:
            if not (self.work.entries or self.work.protocol):
                raise RefusedError("There is nothing to export yet. Click a lesion first.")
            result = self.result(self.work)
            request = replace(result.request, formats=tuple(formats))
            if not on_ct:
                request = replace(request, ct=None, ct_series=None)
            pipeline.check(request)
            folder = next(f for f in map(self.export_folder, count(1)) if not f.exists())
            export(replace(result, request=request, ct=self.ct if on_ct else None), folder)
            return folder

    def export_folder(self, number: int) -> Path:
        return self.out / f"export-{self._key}-{number}"
