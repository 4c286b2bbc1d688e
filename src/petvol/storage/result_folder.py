"""A cohort's folders, whose files are replaced unasked as long as nobody has edited them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError, advice
from petvol.storage import run_folder
from petvol.storage.files import draft_of, files_in, os_errors, require_new
from petvol.storage.versioned_json import read_json, write_json

FORMAT_VERSION = 1


class ResultFolder:
    def __init__(self, path: Path, kind: str) -> None:
        self.path, self._layout = path, run_folder.Layout(f"{kind}.json", kind, FORMAT_VERSION)
        self._file = path / self._layout.record
        self.record: dict[str, Any] = {}
        if run_folder.has_content(self._file):
            try:
                self.record = read_json(self._file, kind, FORMAT_VERSION)
            except PetvolError as error:
                raise PetvolError(
                    error.message, advice("Or remove it, and give $overwrite.")
                ) from error
        self._ours = run_folder.listed_in(self.record)

    def is_whole(self) -> bool:
        return bool(self._ours) and all(run_folder.has_content(self.path / n) for n in self._ours)

    def edited(self) -> list[str]:
        return run_folder.edited(self.path, self._ours)

    def require_replaceable(self, *names: str, overwrite: bool) -> None:
        """Refuse to go on where that would lose a user's edits, or their own files of `names`."""
        if not overwrite and (edited := self.edited()):
            raise PetvolError(
                f"{self.path / edited[0]} has been edited since petvol wrote it.",
                advice("Rename it to keep it, or give $overwrite."),
            )
        require_new(*(self.path / n for n in names if n not in self._ours), overwrite=overwrite)

    def withdraw(self) -> None:
        """Remove the files that petvol wrote. The record stays, and is plainly not whole."""
        with os_errors("write", self.path):
            for name in self._ours:
                (self.path / name).unlink(missing_ok=True)

    def remove(self) -> None:
        """Remove the record too, and the folder unless it holds files of the user's."""
        self.withdraw()
        with suppress(OSError):
            self._file.unlink()
            self.path.rmdir()

    def update(self, **content: object) -> None:
        if self.record | content == self.record:
            return
        self.record |= content
        write_json(self._file, self._layout.kind, FORMAT_VERSION, self.record, overwrite=True)

    @contextmanager
    def replacing(self, *, overwrite: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yield a draft folder and a new record to fill, which then take the old ones' place."""
        record: dict[str, Any] = {}
        with draft_of(self.path) as draft:
            yield draft, record
            self.require_replaceable(*files_in(draft), overwrite=overwrite)
            run_folder.replace_run(draft, self.path, self._layout, record, self._ours)
