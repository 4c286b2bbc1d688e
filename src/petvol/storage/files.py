"""Atomic writing of files and folders, which never overwrites a user's file unasked."""

import errno
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from petvol.core.errors import PetvolError, advice

StrPath = str | Path

_DRAFT = ".petvol-draft-"
_NEW, _OLD, _JOURNAL = "new", "old", "journal.json"
_CANNOT_SYNC_FOLDERS = (errno.EACCES, errno.EBADF, errno.EINVAL, errno.ENOTSUP)


class UnavailableError(PetvolError):
    """A disk or an archive could not be read. The data themselves may be intact."""


@contextmanager
def os_errors(action: str, path: StrPath) -> Iterator[None]:
    """Turn an `OSError` into a `PetvolError`, and give every `PetvolError` its `path`."""
    try:
        yield
    except PetvolError as error:
        error.path = error.path or Path(path)
        raise
    except OSError as error:
        checks = "free space and permissions" if action == "write" else "permissions"
        cause = error.strerror or type(error).__name__
        raise (UnavailableError if action == "read" else PetvolError)(
            f"Cannot {action} {path}: {cause}. Check the path and its {checks}.", path=path
        ) from error


def require_new(*paths: StrPath, overwrite: bool = False) -> None:
    """Raise an error if a path already exists. Call it before long work, to fail early."""
    for path in map(Path, paths):
        with os_errors("write", path):
            if path.is_dir():
                raise PetvolError(f"{path} is a folder. Choose another name for the file.")
            if path.exists() and not overwrite:
                raise PetvolError(
                    f"{path} already exists.",
                    advice("Choose another name, or give $overwrite."),
                    path=path,
                )


@contextmanager
def new_folder(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty draft folder, whose files move into `path` if the block succeeds.

    `path` may exist and hold other files, which stay. If a name is taken, nothing moves.
    """
    with draft_of(folder := Path(path)) as draft:
        yield draft
        names = files_in(draft)
        require_new(*(folder / name for name in names), overwrite=overwrite)
        replace_files(draft, folder, names, names)


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """Yield an empty draft of `folder`, after undoing any write that a killed process began."""
    with (
        os_errors("write", folder),
        _draft(folder, "own") if folder.is_dir() else _draft(folder.parent) as root,
    ):
        (draft := root / _NEW).mkdir()
        try:
            yield draft
        except PetvolError as error:  # name the user's folder, not the draft
            raise error.calling(draft, folder) from error


def replace_files(
    draft: Path,
    folder: Path,
    outgoing: Sequence[str],
    incoming: Sequence[str],
    check: Callable[[Path], None] = lambda _: None,
) -> None:
    """Move the `outgoing` files out of `folder`, then the draft's `incoming` files in, in order.

    Until that is done, a journal lets `_discard` put everything back. `check` is given the folder
    that the outgoing files have moved to, where no user can change them any more, and may refuse.
    """
    root = draft.parent
    for name in incoming:
        _sync_file(draft / name)
    if root.parent != folder:
        sync_folders(draft, incoming)
        draft.rename(folder)
        _sync_folder(folder.parent)
        return
    write_text(root / _JOURNAL, json.dumps(incoming))
    for name in outgoing:
        _move(folder / name, root / _OLD / name)
    check(root / _OLD)
    for name in incoming:
        _move(draft / name, folder / name)
    sync_folders(folder, incoming)
    (root / _JOURNAL).unlink()
    _sync_folder(root)  # or a power cut could bring the journal back, which would undo this
    for emptied in {Path(name).parent for name in outgoing} - {Path()}:
        with suppress(OSError):
            (folder / emptied).rmdir()


def files_in(folder: Path) -> list[str]:
    """The relative path of every file under a folder."""
    return sorted(f.relative_to(folder).as_posix() for f in folder.rglob("*") if f.is_file())


def is_inner(name: str) -> bool:
    """Whether a name, read from a file, stays inside the folder that it is joined to."""
    return not Path(name).anchor and ".." not in Path(name).parts


@contextmanager
def new_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft path of the same name, which becomes `path` if the block succeeds."""
    target = Path(path)
    require_new(target, overwrite=overwrite)
    with os_errors("write", target), _draft(target.parent) as draft:
        yield draft / target.name
        require_new(target, overwrite=overwrite)
        _sync_file(draft / target.name)
        (draft / target.name).replace(target)
        _sync_folder(target.parent)


def append_line(path: Path, line: str) -> None:
    """Add a line to a log, and return once it is on the disk. The caller keeps other writers out.

    A last line that a power cut left unfinished is ended with a space, so it never looks whole.
    """
    with os_errors("write", path):
        _make_folder(path.parent)
        with path.open("ab+") as log:
            log.seek(0)
            unfinished = log.read()[-1:] not in (b"", b"\n")
            log.write(b" \n" * unfinished + line.encode() + b"\n")
        _sync_file(path)
        _sync_folder(path.parent)


def sync_folders(top: Path, names: Sequence[str]) -> None:
    """Sync `top`, and every folder between it and the files at the relative paths `names`."""
    for inner in sorted({inner for name in names for inner in Path(name).parents}, reverse=True):
        _sync_folder(top / inner)


def _sync_file(file: Path) -> None:
    with file.open("rb+") as opened:  # Windows syncs only a file that is open for writing
        os.fsync(opened.fileno())


def _sync_folder(folder: Path) -> None:
    """A file's name survives a power cut only once its folder has been synced."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC_FOLDERS:  # as on Windows, and on some shares
            raise


def _make_folder(folder: Path) -> None:
    """Make a folder and any missing parents, and sync the name of each."""
    missing = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for each in missing:
        _sync_folder(each.parent)


@contextmanager
def _draft(parent: Path, name: str = "") -> Iterator[Path]:
    """A hidden folder on the target's own disk, so that moving out of it is atomic."""
    draft = parent / f"{_DRAFT}{name or uuid.uuid4().hex[:8]}"
    _discard(draft)
    _make_folder(parent)
    draft.mkdir()  # not mkdtemp, whose folders colleagues cannot read
    try:
        yield draft
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    """Remove a draft, after undoing any replacement of files that it did not finish."""
    if (journal := draft / _JOURNAL).is_file():
        incoming = list(filter(is_inner, json.loads(journal.read_bytes() or "[]")))
        for name in reversed(incoming):
            _move(draft.parent / name, draft / _NEW / name)
        for name in [*sorted({*files_in(draft / _OLD)} - {*incoming}), *incoming]:
            _move(draft / _OLD / name, draft.parent / name)
        journal.unlink()
    shutil.rmtree(draft, ignore_errors=True)


def _move(source: Path, target: Path) -> None:
    """Move a file, unless it is missing or the target exists."""
    if source.is_file() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)


def remove_drafts(folder: StrPath) -> None:
    """Undo what killed processes left in a folder. Nothing else may be writing to it."""
    with os_errors("write", folder):
        for draft in Path(folder).glob(f"{_DRAFT}*"):
            _discard(draft)


def write_text(path: StrPath, text: str, *, overwrite: bool = False) -> None:
    """Write UTF-8, with line ends as given."""
    with new_file(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")
