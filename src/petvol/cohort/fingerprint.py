"""What a scan's results depend on: its input, its parameters and petvol's version."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from petvol.core import Image
from petvol.core.version import VERSION
from petvol.export.record import fingerprint
from petvol.io.files import os_errors
from petvol.io.folders import file_hash
from petvol.io.formats import NIFTI, nifti_pair, volume_format
from petvol.io.guard import reading
from petvol.io.suv.bids import sidecars
from petvol.pipeline import Request

_DETACHED_HEADERS = (".mhd", ".nhdr")


def of_metadata(request: Request) -> str:
    """Quick, from sizes and times. While it stays the same, so do the other two."""
    with os_errors("read", request.scan):
        files = [*scan_files(request.scan), *(f for m in request.masks for f in files_of(m))]
        stats = {str(file): file.stat() for file in files}
    marks = sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items())
    return _hash(VERSION, request, marks)


def of_parameters(request: Request) -> str:
    """Masks count by their content, so moving a cohort or touching its files changes nothing."""
    text = repr(replace(request, scan=Path()))
    for mask in request.masks:
        with os_errors("read", mask):
            text = text.replace(repr(mask), str(sorted(map(file_hash, files_of(mask)))))
    return _hash(VERSION, text)


def of_image(image: Image) -> str:
    """The voxels as read, and whatever else of the headers reaches the results."""
    dicom = image.source.dicom and replace(image.source.dicom, files=())
    return _hash(fingerprint(image), image.unit, replace(image.source, path=None, dicom=dicom))


def scan_files(scan: Path) -> list[Path]:
    """Every file that reading the scan may open."""
    if scan.name.upper() == "DICOMDIR":
        return list(files_of(scan.parent))
    if volume_format(scan) or scan.is_dir() or scan.suffix.lower() == ".zip":
        return list(files_of(scan))
    from petvol.io.dicom.series import find_series

    with reading(scan):
        return [instance.path for series in find_series(scan) for instance in series.instances]


def files_of(file: Path) -> Iterator[Path]:
    """A folder's files; or a file with its sidecar, and with its voxels if they lie beside it."""
    if file.is_dir():
        from petvol.io.dicom.instances import files_under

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


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
