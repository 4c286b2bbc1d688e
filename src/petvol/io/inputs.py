"""The files that make up a scan or a mask: listing and hashing them, and redacting their names."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from petvol import io
from petvol.core.errors import Message, PetvolError
from petvol.core.location import URL_START, Location, SeriesAddress
from petvol.io.file_errors import reading
from petvol.io.formats import NIFTI, nifti_pair, volume_format
from petvol.io.volumes.bids import sidecars
from petvol.storage.files import os_errors
from petvol.storage.hashes import file_hash

_DETACHED_HEADERS = (".mhd", ".nhdr")
_UID = re.compile(r"\d+(?:\.\d+){5,}")
_WHOLE_ADDRESS = re.compile(URL_START.pattern + r"\S*\w", re.IGNORECASE)
_OF_THE_SCAN = "<a file of the scan>"


def scan_files(scan: Location) -> list[Path]:
    """Every file that reading the scan may open."""
    if isinstance(scan, SeriesAddress):
        return []
    if scan.name.upper() == "DICOMDIR":
        return list(files_of(scan.parent))
    if volume_format(scan) or scan.is_dir() or scan.suffix.lower() == ".zip":
        return list(files_of(scan))
    from petvol.io.dicom.series.selection import find_series

    with reading(scan):
        return [
            Path(instance.path) for series in find_series(scan) for instance in series.instances
        ]


def files_of(file: Location) -> Iterator[Path]:
    """The files under a folder, or a volume file with its sidecars and detached voxel data."""
    if isinstance(file, SeriesAddress):
        return
    if file.is_dir():
        from petvol.io.dicom.files.instances import files_under

        yield from map(Path, files_under(file, nested=True))
        return
    yield file
    if volume_format(file) == NIFTI:
        yield from filter(Path.is_file, {*(nifti_pair(file) or ()), *sidecars(file)} - {file})
    if file.suffix.lower() in _DETACHED_HEADERS:
        header = file.read_bytes()
        for other in sorted(file.parent.iterdir()):
            if os.fsencode(other.name) in header:
                yield from filter(Path.is_file, other.rglob("*") if other.is_dir() else [other])


def missing_inputs(paths: Iterable[Location]) -> dict[Location, str]:
    """The reason for each input that is missing, or whose archive cannot be reached."""
    absent: dict[Location, str] = {}
    archives: dict[str, str | None] = {}
    for path in paths:
        if isinstance(path, SeriesAddress):
            from petvol.io.dicomweb.metadata import why_unreachable

            if (root := path.root) not in archives:
                archives[root] = why_unreachable(root)
            if reason := archives[root]:
                absent[path] = reason
            continue
        try:
            path.stat()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", error)
            absent[path] = f"Cannot find {path} ({cause}). Check the path."
    return absent


def is_unreadable(path: Location) -> bool:
    """Whether an input has a file that cannot be opened, or no files, as on an unmounted share.

    Libraries report some unreadable files as damaged, so their errors cannot show this.
    """
    if isinstance(path, SeriesAddress):
        return False
    try:
        files = list(files_of(path))
        for file in files:
            with file.open("rb") as opened:
                opened.read(1)
    except OSError:
        return True
    return not files


def redacted(
    message: str, scan: Location | None, masks: Sequence[Location] = (), series: str | None = None
) -> Message:
    """The message without the paths, URLs, descriptions and UIDs that could identify a patient."""
    placeholders = dict.fromkeys(_UID.findall(message), "<UID>")
    placeholders |= {found[0]: "<address>" for found in _WHOLE_ADDRESS.finditer(message)}
    if series:
        placeholders[repr(series)] = "<series>"
    if isinstance(scan, Path):
        placeholders |= _placeholders(scan)
    for mask in (each for each in masks if isinstance(each, Path)):
        with suppress(PetvolError, OSError):
            placeholders |= dict.fromkeys(
                map(str, (*files_of(mask), *_contained_files(mask))), "<mask>"
            )
        placeholders[str(mask)] = "<mask>"
    return Message(message).calling(
        {word: placeholders[word] for word in placeholders if word in message}
    )


def _placeholders(scan: Path) -> dict[str, str]:
    placeholders = {}
    if scan.is_file() and scan.parent.name:  # a message may name a missing companion file
        placeholders[f"{scan.parent}{os.sep}"] = ""
        placeholders[str(scan.with_name(scan.name.partition(".")[0] or scan.name))] = "<scan>"
    with suppress(PetvolError, OSError):
        for file in scan_files(scan):
            placeholders[str(file)] = _OF_THE_SCAN
            if volume_format(file):
                placeholders[file.name] = _OF_THE_SCAN
        placeholders |= dict.fromkeys(map(str, _contained_files(scan)), _OF_THE_SCAN)
        placeholders |= {
            repr(series.description): "<description>" for series in io.list_series(scan)
        }
    return placeholders | {str(scan): "<scan>"}


def _contained_files(path: Path) -> list[Path]:
    """The files of a zip or a DICOMDIR."""
    if not path.is_file() or volume_format(path):
        return []
    from petvol.io.dicom.files.instances import find_instances

    with reading(path):
        return [Path(instance.path) for instance in find_instances(path)]


def input_hash(path: Location) -> str:
    """The SHA-256 of a file, of several files' sorted hashes, or of an archived series' headers."""
    if isinstance(path, SeriesAddress):
        from petvol.io.dicomweb.metadata import series_hash

        return series_hash(path)
    with os_errors("read", path):
        hashes = sorted(map(file_hash, files_of(path)))
    return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
