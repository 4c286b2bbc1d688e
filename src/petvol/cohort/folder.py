"""A folder that is written again and again, and that users put their own files in too.

A record lists the files that petvol wrote, by hash. Only those are ever replaced or removed,
and only while nobody has edited them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from petvol.cohort.fingerprint import file_hash
from petvol.core.errors import PetvolError
from petvol.io.files import new_folder, os_errors, read_json, require_new, write_json

FORMAT_VERSION = 1


class ResultFolder:
    def __init__(self, path: Path, kind: str) -> None:
        self.path, self._kind = path, kind
        self._file = path / f"{kind}.json"
        try:
            saved = read_json(self._file, kind, FORMAT_VERSION) if _has_content(self._file) else {}
        except PetvolError as error:
            raise PetvolError(f"{error} Or remove it, and give --overwrite.") from error
        self.record: dict[str, Any] = saved

    @property
    def _ours(self) -> dict[Path, str]:
        return {self.path / Path(name).name: h for name, h in self.record.get("files", {}).items()}

    def is_whole(self) -> bool:
        return bool(self._ours) and all(map(_has_content, self._ours))

    def edited(self) -> list[Path]:
        with os_errors("read", self.path):
            return [
                f for f, saved in self._ours.items() if _has_content(f) and file_hash(f) != saved
            ]

    def require_replaceable(self, *names: str, overwrite: bool) -> None:
        """Refuse to go on where that would lose a user's edits, or their own files of `names`."""
        if not overwrite and (edited := self.edited()):
            raise PetvolError(
                f"{edited[0]} has been edited since petvol wrote it. "
                "Rename it to keep it, or give --overwrite."
            )
        require_new(*{self.path / name for name in names} - set(self._ours), overwrite=overwrite)

    def update(self, **content: object) -> None:
        self.record |= content
        write_json(self._file, self._kind, FORMAT_VERSION, self.record, overwrite=True)

    @contextmanager
    def replacing(self, *, overwrite: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Yield a draft folder and a new record to fill, which then take the old ones' place.

        The old files go, then the record changes, then the new files come. So whenever this is
        killed, the folder is either whole and true to its record, or plainly not whole.
        """
        record: dict[str, Any] = {}
        with new_folder(self.path, overwrite=overwrite) as draft:
            yield draft, record
            files = {file.name: file_hash(file) for file in sorted(draft.iterdir())}
            self.require_replaceable(*files, overwrite=overwrite)
            for file in {*self._ours, *(self.path / name for name in files)}:
                file.unlink(missing_ok=True)
            self.record = {}
            self.update(files=files, **record)


def _has_content(file: Path) -> bool:
    """A power cut can leave a file empty, and that counts as missing."""
    return file.is_file() and file.stat().st_size > 0
