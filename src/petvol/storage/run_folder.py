"""A folder that holds the results of one run, and that users may put their own files in too.

The run's record lists its files with their hashes, which distinguishes them from the user's. The
record is removed first and written last, so a folder that has one holds the whole of that run.
"""

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError, advice
from petvol.storage.files import (
    StrPath,
    draft_of,
    files_in,
    is_inner,
    os_errors,
    replace_files,
    require_new,
)
from petvol.storage.hashes import file_hash
from petvol.storage.versioned_json import read_json, write_json

_LOCK = ".petvol-lock"


@dataclass(frozen=True)
class Layout:
    """The files that one kind of run writes: the name, kind and format version of its record."""

    record: str
    kind: str
    version: int
    patterns: tuple[str, ...] = ()
    """The names that its files can have, for a folder whose record does not list them."""
    resumable: bool = False
    """Whether a later run reads the record, and replaces unedited files without `overwrite`."""


SIMULATION = Layout("simulation.json", "simulation", 1)


class RunFolder:
    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self._layout, self._record_file = path, layout, path / layout.record
        self._read_record()

    def _read_record(self) -> None:
        self.record: dict[str, Any] = {}
        self._hashes: Mapping[str, str | None] = {}
        if not self._layout.resumable:  # the earlier run may be of any kind, or damaged
            unreadable = suppress(FileNotFoundError, ValueError, AttributeError)
            with os_errors("write", self.path), unreadable:
                self._hashes = _listed_files(json.loads(self._record_file.read_bytes()))
        elif _has_content(self._record_file):
            try:
                self.record = read_json(self._record_file, self._layout.kind, self._layout.version)
            except PetvolError as error:
                remedy = advice("Or remove it, and give $overwrite.")
                raise PetvolError(error.message, remedy) from error
            self._hashes = _listed_files(self.record)

    def is_complete(self) -> bool:
        return bool(self._hashes) and all(_has_content(self.path / name) for name in self._hashes)

    def edited(self, *, besides: Container[str] = (), moved_to: Path | None = None) -> list[str]:
        """The run's files that have changed since it wrote them."""
        folder = moved_to or self.path
        files = ((name, folder / name) for name in self._hashes if name not in besides)
        return [n for n, file in files if _has_content(file) and file_hash(file) != self._hashes[n]]

    def require_replaceable(self, *names: str, overwrite: bool) -> None:
        """Raise an error if replacing the run, with files of these `names`, needs `overwrite`."""
        self._require_unedited(self.path, overwrite=overwrite)
        if self._layout.resumable:
            protected = [name for name in names if name not in self._hashes]
        else:
            protected = [*self._hashes, self._layout.record, *names]
        require_new(*(self.path / name for name in protected), overwrite=overwrite)

    def _require_unedited(self, folder: Path, *, overwrite: bool) -> None:
        if self._layout.resumable and not overwrite and (edited := self.edited(moved_to=folder)):
            raise PetvolError(
                f"{self.path / edited[0]} has been edited since petvol wrote it.",
                advice("Rename it to keep it, or give $overwrite."),
            )

    def remove_results(self) -> None:
        """Remove the run's files but keep its record, which then shows the run as incomplete."""
        with os_errors("write", self.path):
            for name in self._hashes:
                (self.path / name).unlink(missing_ok=True)

    def remove(self) -> None:
        """Remove the run's files and record, and the folder unless it holds the user's files."""
        self.remove_results()
        with suppress(OSError):
            self._record_file.unlink()
            self.path.rmdir()

    def update(self, **content: object) -> None:
        """Change some entries of the record."""
        if self.record | content != self.record:
            self.record |= content
            self._write_record(self.path, self.record, overwrite=True)

    @contextmanager
    def replacing(
        self, *, overwrite: bool, inputs: Iterable[Path] = ()
    ) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yield a draft folder and a record to fill, which then replace the earlier run."""
        with draft_of(self.path) as draft:
            self._read_record()  # `draft_of` may have restored it after a killed run
            self.require_replaceable(overwrite=overwrite)
            for file in inputs:
                if file.resolve() in ((self.path / name).resolve() for name in self._hashes):
                    raise PetvolError(
                        f"{file} is part of the run that this one would replace.",
                        advice("Choose another $out, or copy the file elsewhere."),
                        path=file,
                    )
            record: dict[str, Any] = {}
            yield draft, record
            self.require_replaceable(*files_in(draft), overwrite=overwrite)
            self._move_in(draft, record, overwrite=overwrite)

    def _move_in(self, draft: Path, record: Mapping[str, Any], *, overwrite: bool) -> None:
        files = {name: file_hash(draft / name) for name in files_in(draft)}
        if not self._hashes and any((self.path / name).exists() for name in files):
            found = sorted(file for each in self._layout.patterns for file in self.path.glob(each))
            self._hashes = {file.relative_to(self.path).as_posix(): None for file in found}
        incoming = [*files, self._layout.record]
        if edited := self.edited(besides=set(incoming)):
            raise PetvolError(
                f"{self.path} holds files of an earlier run that may have been edited since: "
                f"{', '.join(edited)}.",
                advice("Move them away or delete them, or choose another $out."),
                path=self.path,
            )
        self._write_record(draft, {**record, "files": files}, overwrite=False)
        outgoing = dict.fromkeys([self._layout.record, *files, *self._hashes])
        check = partial(self._require_unedited, overwrite=overwrite)
        replace_files(draft, self.path, list(outgoing), incoming, check)

    def _write_record(self, folder: Path, record: Mapping[str, Any], *, overwrite: bool) -> None:
        layout = self._layout
        write_json(folder / layout.record, layout.kind, layout.version, record, overwrite=overwrite)


@contextmanager
def run_folder(
    path: StrPath, layout: Layout, *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Lock the folder and replace its run, which must not hold any of the new run's `inputs`."""
    with (
        lock_folder(Path(path)) if Path(path).is_dir() else nullcontext(),
        RunFolder(Path(path), layout).replacing(overwrite=overwrite, inputs=inputs) as new_run,
    ):
        yield new_run


@contextmanager
def lock_folder(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Lock a folder against other runs. The system frees the lock even if the process is killed.

    The lock file is removed while it is still held. That is safe only because filelock gives up
    a lock on a file that has been removed, and does not remove the file again on release.
    """
    import filelock

    lock = filelock.FileLock(folder / _LOCK, blocking=wait)
    with os_errors("write", folder):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise PetvolError(
                f"Another run is writing to {folder}.",
                advice("Wait for it, or choose another $out."),
                path=folder,
            ) from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and there the release removes it
            (folder / _LOCK).unlink()
        lock.release()


def _listed_files(record: Mapping[str, Any]) -> dict[str, str]:
    return {name: saved for name, saved in record.get("files", {}).items() if is_inner(name)}


def _has_content(file: Path) -> bool:
    """A power cut can leave a file empty, and that counts as missing."""
    return file.is_file() and file.stat().st_size > 0
