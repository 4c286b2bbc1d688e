"""Files in a zip, read where they lie: nothing is unpacked, so nothing can be left behind."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import BinaryIO, Protocol
from zipfile import BadZipFile, ZipFile, ZipInfo

from petvol.core import PetvolError
from petvol.core.source import DicomSeries
from petvol.io.guard import damaged, unsupported
from petvol.io.limits import MAX_ZIP_BYTES
from petvol.storage.files import StrPath

_ENCRYPTED = 1


class Member(Protocol):
    """A file that has no path of its own on disk."""

    def start(self) -> BinaryIO: ...

    def whole(self) -> BinaryIO: ...


@dataclass(frozen=True, slots=True)
class InMemory:
    content: bytes = field(repr=False)

    def whole(self) -> BinaryIO:
        return BytesIO(self.content)

    start = whole


@dataclass(frozen=True, slots=True)
class _Zipped:
    archive: ZipFile
    entry: ZipInfo

    def start(self) -> BinaryIO:
        """Unpacks only as far as it is read."""
        with self._errors():
            file = BufferedReader(self.archive.open(self.entry), 2**15)  # type: ignore[type-var]
            file.peek()
            return file

    def whole(self) -> BinaryIO:
        """Checked against the zip's checksum."""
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
            raise unsupported(path, "it is compressed by a rare method", remedy) from error
        except BadZipFile as error:  # its words quote a name, which may be the patient's
            raise damaged(path, "a file in it fails its checksum") from error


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
    named = ((Path(entry.filename.strip("/")), entry) for entry in entries)
    return [
        (path / name, _Zipped(archive, entry))
        for name, entry in named
        if not any(part.startswith(".") for part in name.parts)
    ]


def locate_headers(series: DicomSeries) -> dict[StrPath, Member | None]:
    """`locate`, for a series that may have come from an archive."""
    if series.headers:
        return {url: InMemory(series.headers[url]) for url in series.files}
    return locate(series.files)


def locate(paths: Sequence[StrPath]) -> dict[StrPath, Member | None]:
    """A series' files, each once, with its place in a zip if it lies in one."""
    archive = next(filter(is_zip, Path(paths[0]).parents), None)
    zipped = dict(members(archive)) if archive else {}
    return {path: zipped.get(Path(path)) for path in paths}
