"""The one way to write: whole or not at all, and never over a user's file unasked."""

import json
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError

StrPath = str | Path

_DRAFT = ".petvol-draft-"


@contextmanager
def os_errors(action: str, path: StrPath) -> Iterator[None]:
    """Turn a full disk, a read-only folder or a missing file into one line."""
    try:
        yield
    except OSError as error:
        advice = "free space and permissions" if action == "write" else "permissions"
        cause = error.strerror or type(error).__name__
        raise PetvolError(
            f"Cannot {action} {path}: {cause}. Check the path and its {advice}."
        ) from error


def require_new(*paths: StrPath, overwrite: bool = False) -> None:
    """Refuse paths that are taken. Call it before long work, to fail early."""
    for path in map(Path, paths):
        with os_errors("write", path):
            if path.is_dir():
                raise PetvolError(f"{path} is a folder. Choose another name for the file.")
            if path.exists() and not overwrite:
                raise PetvolError(
                    f"{path} already exists. Choose another name, or give --overwrite."
                )


@contextmanager
def new_folder(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty draft folder, whose files move into `path` if the block succeeds.

    `path` may exist and hold other files, which stay. If a name is taken, nothing moves.
    """
    folder = Path(path)
    with os_errors("write", folder), _draft(folder if folder.is_dir() else folder.parent) as draft:
        try:
            yield draft
        except PetvolError as error:  # name the user's folder, not the draft
            error.args = (str(error).replace(str(draft), str(folder)),)
            raise
        if not folder.exists():
            try:
                draft.rename(folder)
                return
            except OSError:  # another process has just made it
                if not folder.is_dir():
                    raise
        moves = {f: folder / f.relative_to(draft) for f in sorted(draft.rglob("*")) if f.is_file()}
        require_new(*moves.values(), overwrite=overwrite)
        for parent in {target.parent for target in moves.values()}:
            parent.mkdir(parents=True, exist_ok=True)
        for file, target in moves.items():
            file.replace(target)


@contextmanager
def new_file(path: StrPath, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft path of the same name, which becomes `path` if the block succeeds."""
    target = Path(path)
    require_new(target, overwrite=overwrite)
    with os_errors("write", target), _draft(target.parent) as draft:
        yield draft / target.name
        require_new(target, overwrite=overwrite)
        (draft / target.name).replace(target)


@contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    """A hidden folder on the target's own disk, so that moving out of it is atomic."""
    draft = parent / f"{_DRAFT}{uuid.uuid4().hex[:8]}"
    draft.mkdir(parents=True)  # not mkdtemp, whose folders colleagues cannot read
    try:
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def remove_drafts(folder: StrPath) -> None:
    """Clear what killed processes left in a folder. Nothing else may be writing to it."""
    for draft in Path(folder).glob(f"{_DRAFT}*"):
        shutil.rmtree(draft, ignore_errors=True)


def write_text(path: StrPath, text: str, *, overwrite: bool = False) -> None:
    """Write UTF-8, with line ends as given."""
    with new_file(path, overwrite=overwrite) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="")


def write_json(
    path: StrPath, kind: str, version: int, content: Mapping[str, Any], *, overwrite: bool = False
) -> None:
    """Write `content` under the keys `format` ("petvol-<kind>") and `format_version`."""
    document = {"format": f"petvol-{kind}", "format_version": version, **content}
    write_text(path, json.dumps(document, indent=1, allow_nan=False) + "\n", overwrite=overwrite)


def read_json(path: StrPath, kind: str, version: int) -> dict[str, Any]:
    """Read what `write_json` wrote, in any format version up to `version`."""
    with os_errors("read", path):
        raw = Path(path).read_bytes()
    try:
        document: dict[str, Any] = json.loads(raw)
        ours, newer = document["format"] == f"petvol-{kind}", document["format_version"] > version
    except (ValueError, KeyError, TypeError, RecursionError):
        ours = newer = False
    if not ours:
        raise PetvolError(
            f"{path} is damaged, or is no petvol {kind} file. Give one that petvol wrote."
        )
    if newer:
        raise PetvolError(
            f"{path} has format version {document['format_version']}, and this petvol reads up "
            f"to {version}. Upgrade petvol."
        )
    return document
