"""A folder that holds one run, and that users put their own files in too.

The run's record lists its files by hash, which tells them from the user's. The record is the
first file to leave and the last to arrive, so a folder that has one holds the whole of that run.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError, advice
from petvol.storage.files import StrPath, draft_of, files_in, is_inner, os_errors, require_new, swap
from petvol.storage.hashes import file_hash
from petvol.storage.versioned_json import write_json

Hashes = Mapping[str, str | None]
"""Files by their names in a folder. `None` stands for a hash that was never recorded."""

_LOCK = ".petvol-lock"


@dataclass(frozen=True)
class Layout:
    """What one kind of run writes."""

    record: str
    kind: str
    version: int
    patterns: tuple[str, ...] = ()
    """The names that its files can have, for a folder whose record does not list them."""


SIMULATION = Layout("simulation.json", "simulation", 1)


@contextmanager
def run_folder(
    path: StrPath, layout: Layout, *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield a draft folder and a record to fill, which then replace the earlier run in `path`.

    The earlier run must not hold any of the new one's `inputs`.
    """
    folder = Path(path)
    with claim(folder) if folder.is_dir() else nullcontext(), draft_of(folder) as draft:
        earlier = _listed(folder / layout.record)
        require_new(*(folder / name for name in (*earlier, layout.record)), overwrite=overwrite)
        for file in inputs:
            if file.resolve() in ((folder / name).resolve() for name in earlier):
                raise PetvolError(
                    f"{file} is part of the run that this one would replace.",
                    advice("Choose another $out, or copy the file elsewhere."),
                    path=file,
                )
        record: dict[str, Any] = {}
        yield draft, record
        targets = [folder / name for name in files_in(draft)]
        require_new(*targets, overwrite=overwrite)
        if not earlier and any(map(Path.exists, targets)):
            found = (file for pattern in layout.patterns for file in folder.glob(pattern))
            earlier = {file.relative_to(folder).as_posix(): None for file in sorted(found)}
        replace_run(draft, folder, layout, record, earlier)


def replace_run(
    draft: Path, folder: Path, layout: Layout, record: Mapping[str, Any], earlier: Hashes
) -> None:
    """Put `draft` and its record in place of the `earlier` files, and of any of the same names."""
    files = {name: file_hash(draft / name) for name in files_in(draft)}
    left = {name: saved for name, saved in earlier.items() if name not in {*files, layout.record}}
    if changed := edited(folder, left):
        raise PetvolError(
            f"{folder} holds files of an earlier run that may have been edited since: "
            f"{', '.join(changed)}.",
            advice("Move them away or delete them, or choose another $out."),
            path=folder,
        )
    write_json(draft / layout.record, layout.kind, layout.version, {**record, "files": files})
    swap(draft, folder, [layout.record, *files, *left], [*files, layout.record])


def edited(folder: Path, files: Hashes) -> list[str]:
    """Those of `files` that are there, and are not as they were written."""
    return [
        name
        for name, saved in files.items()
        if has_content(folder / name) and file_hash(folder / name) != saved
    ]


def has_content(file: Path) -> bool:
    """A power cut can leave a file empty, and that counts as missing."""
    return file.is_file() and file.stat().st_size > 0


@contextmanager
def claim(folder: Path, *, wait: bool = False) -> Iterator[None]:
    """Keep other runs out. The system frees the lock when this process ends, however it does.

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


def listed_in(record: Mapping[str, Any]) -> Hashes:
    return {name: saved for name, saved in record.get("files", {}).items() if is_inner(name)}


def _listed(record: Path) -> Hashes:
    """The files of the run that wrote `record`, of whatever kind; none if it does not tell."""
    with suppress(FileNotFoundError, ValueError, AttributeError):
        return listed_in(json.loads(record.read_bytes()))
    return {}
