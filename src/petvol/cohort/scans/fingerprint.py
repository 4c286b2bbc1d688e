"""What a scan's results depend on: its input, its parameters and petvol's version."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import astuple, replace
from pathlib import Path

from petvol.core import Image
from petvol.core.location import Location, SeriesAddress
from petvol.core.version import VERSION
from petvol.io.inputs import files_of, input_hash, scan_files
from petvol.io.profiles import with_profile_read
from petvol.pipeline import Request
from petvol.storage.files import os_errors
from petvol.storage.hashes import image_hash


def of_metadata(request: Request) -> str:
    """Quick, from sizes and times, or an archive's headers. While it stays, so do the other two."""
    with os_errors("read", request.scan):
        files = [*scan_files(request.scan), *(f for m in request.masks for f in files_of(m))]
        stats = {str(file): file.stat() for file in files}
    marks = sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items())
    archived = [
        input_hash(p) for p in (request.scan, *request.masks) if isinstance(p, SeriesAddress)
    ]
    return _hash(VERSION, _with_profile(request), marks, *archived)


def of_parameters(request: Request) -> str:
    """Masks count by their content, so moving a cohort or touching its files changes nothing."""
    return _hash(VERSION, _described(request, input_hash))


def of_row(request: Request) -> dict[str, str]:
    """Where the inputs are, and what is asked of them. It can be found without reading them."""
    paths = [
        p if isinstance(p, SeriesAddress) else p.absolute() for p in (request.scan, *request.masks)
    ]
    return {
        "location": _hash(*map(os.path.normpath, paths)),
        "options": _hash(_described(request, lambda _: "mask")),
    }


def _described(request: Request, name_of: Callable[[Location], str]) -> str:
    """The request without its scan's path, and with other names for its masks."""
    text = repr(replace(_with_profile(request), scan=Path()))
    for mask in request.masks:
        text = text.replace(repr(mask), name_of(mask))
    return text


def of_image(image: Image) -> str:
    """The voxels as read, and whatever else of the headers reaches the results."""
    dicom = image.source.dicom and replace(image.source.dicom, files=())  # wherever it was read
    source = replace(image.source, path=None, dicom=dicom)
    return _hash(image_hash(image), image.unit, source, astuple(source.identity))


def _with_profile(request: Request) -> Request:
    """A scanner profile counts by its content."""
    return replace(request, reading=with_profile_read(request.reading))


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
