"""DICOM files in a zip or in memory. Nothing is unpacked, so no patient data is left on disk."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile, ZipInfo

from petvol.core import PetvolError
from petvol.core.source import DicomSeries
from petvol.io.file_errors import damaged, unsupported
from petvol.io.limits import MAX_ZIP_BYTES
from petvol.storage.files import StrPath

_ENCRYPTED = 1
_HIDDEN = re.compile(r"(^|[/\\])\.(?![/\\])")  # a name that starts with a dot, other than ./


@dataclass(frozen=True, slots=True)
class InMemory:
    content: bytes = field(repr=False)

    def whole(self) -> BinaryIO:
        return BytesIO(self.content)

    start = whole

    @property
    def size(self) -> int:
        return len(self.content)


@dataclass(frozen=True, slots=True)
class _Zipped:
    archive: ZipFile
    entry: ZipInfo

    @property
    def size(self) -> int:
        return self.entry.file_size

    def start(self) -> BinaryIO:
        """Open the file for reading its header. Only what is read is unpacked."""
        with self._errors():
            file = BufferedReader(self.archive.open(self.entry), 2**14)  # type: ignore[type-var]
            file.peek()
            return file

    def whole(self) -> BinaryIO:
        """Unpack the whole file, and verify its checksum."""
        with self._errors():
            return BytesIO(self.archive.read(self.entry))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        path, remedy = str(self.archive.filename), "Unpack it, and give the folder."
        if self.entry.flag_bits & _ENCRYPTED:
            raise unsupported(path, "it needs a password", remedy)
        try:
            yield
        except NotImplementedError as error:
            raise unsupported(
                path, "its compression method is unknown to petvol", remedy
            ) from error
        except BadZipFile as error:  # its message quotes a file name, which may be the patient's
            raise damaged(path, "a file in it fails its checksum") from error


Member = InMemory | _Zipped
"""A file that has no path of its own on disk."""


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def members(path: Path) -> list[tuple[Path, Member]]:
    """Each file that is not hidden, under the path that it would have if the zip were a folder."""
    archive = ZipFile(path)  # closed with its last member
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if (size := sum(entry.file_size for entry in entries)) > MAX_ZIP_BYTES:
        raise PetvolError(
            f"{path} unpacks to {size / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_ZIP_BYTES // 2**30} GiB. Give one study's zip, or a folder."
        )
    return [
        (path / entry.filename.strip("/"), _Zipped(archive, entry))
        for entry in entries
        if not _HIDDEN.search(entry.filename)
    ]


def locate_headers(series: DicomSeries) -> dict[StrPath, Member | None]:
    """Each file of a series, with its `Member` if it is in a zip or came from an archive."""
    if series.headers:
        return {url: InMemory(series.headers[url]) for url in series.files}
    archive = next(filter(is_zip, Path(series.files[0]).parents), None)
    zipped = dict(members(archive)) if archive else {}
    return {path: zipped.get(Path(path)) for path in series.files}
