"""What a scan's results depend on: its input, its parameters and petvol's version."""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

from petvol.cohort.manifest.listed_ct import ListedCt
from petvol.core import Image, PetvolError
from petvol.core.location import Location, SeriesAddress
from petvol.core.version import VERSION
from petvol.io.inputs import files_of, input_hash, scan_files
from petvol.io.profiles import with_profile_read
from petvol.methods.localiser.network import load_network
from petvol.pipeline import Request
from petvol.storage.files import os_errors
from petvol.storage.hashes import image_hash


def of_metadata(request: Request) -> str:
    """A quick hash of file sizes and times, or archive headers. Any change of input alters it."""
    return _hash(VERSION, _with_contents(request), *_file_marks(request.scan, request.masks))


def of_ct_metadata(ct: ListedCt | None) -> str | None:
    """The same for a CT. `None` if there is none, or its files cannot be listed."""
    with suppress(PetvolError):
        return _hash(ct, *_file_marks(ct.path)) if ct else None
    return None


def _file_marks(scan: Location, masks: Sequence[Location] = ()) -> list[object]:
    with os_errors("read", scan):
        files = [*scan_files(scan), *(file for mask in masks for file in files_of(mask))]
        stats = {str(file): file.stat() for file in files}
    marks = sorted((name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items())
    return [marks, *(input_hash(p) for p in (scan, *masks) if isinstance(p, SeriesAddress))]


def of_parameters(request: Request) -> str:
    """A hash of the options and the masks' contents. Moving the cohort does not change it."""
    return _hash(VERSION, _described(request, input_hash))


def of_row(request: Request) -> dict[str, str]:
    """Hashes of the inputs' locations and of the options. No scan or mask is read."""
    paths = [
        p if isinstance(p, SeriesAddress) else p.absolute() for p in (request.scan, *request.masks)
    ]
    return {
        "location": _hash(*map(os.path.normpath, paths)),
        "options": _hash(_described(request, lambda _: "mask")),
    }


def _described(request: Request, name_of: Callable[[Location], str]) -> str:
    """The request without its scan's path, and with other names for its masks."""
    text = repr(replace(_with_contents(request), scan=Path()))
    for mask in request.masks:
        text = text.replace(repr(mask), name_of(mask))
    return text


def of_image(image: Image) -> str:
    """A hash of the voxels, and of the header values that affect the results."""
    dicom = image.source.dicom and replace(image.source.dicom, files=())  # wherever it was read
    source = replace(image.source, path=None, dicom=dicom)
    return _hash(image_hash(image), image.unit, source, astuple(source.identity))


def _with_contents(request: Request) -> Request:
    """The request with its scanner profile's contents and its model's hash for their paths."""
    settings = request.settings
    if model := settings.get("model"):
        settings = settings | {"model": load_network(model).sha256}
    return replace(request, reading=with_profile_read(request.reading), settings=settings)


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()
