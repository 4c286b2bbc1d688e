"""Finding the DICOM files at a path or a series address."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path

from petvol.core import PetvolError
from petvol.core.location import Location, SeriesAddress
from petvol.core.source import DicomSeries
from petvol.io.dicom.files.header import Header, HeaderReader, Instance
from petvol.io.dicom.files.members import InMemory, Member, is_zip, locate_headers, members
from petvol.io.dicomweb.retrieval import retrieve
from petvol.io.file_errors import reading
from petvol.io.limits import MAX_FILES

_DICOMDIR = "1.2.840.10008.1.3.10"
_retrieved: ContextVar[dict[str, list[Instance]] | None] = ContextVar("retrieved", default=None)


def find_instances(path: Location, *, nested: bool = True) -> list[Instance]:
    """The DICOM files of a series address, a folder, a zip or a DICOMDIR, or the one file given."""
    if isinstance(path, SeriesAddress):
        return _from_archive(path)
    if is_zip(path):
        return read_instances(path, members(path))
    if path.is_dir():
        return read_instances(path, ((Path(file), None) for file in files_under(path, nested)))
    if (instance := HeaderReader().read(path)) and _is_index(instance):
        return read_instances(path, ((file, None) for file in _listed(instance)))
    return read_instances(path, [(path, None)])


def find_one(path: Location, modalities: tuple[str, ...], otherwise: str = "") -> Instance:
    """The one file of these modalities at `path`. `otherwise` names what else the user may give."""
    found = [i for i in find_instances(path) if i.header.text("Modality") in modalities]
    if not found:
        raise PetvolError(f"There is no {' or '.join(modalities)} in {path}. Give one{otherwise}.")
    if len(found) > 1:
        kind = "registration" if "REG" in modalities else "contour"
        raise PetvolError(
            f"{path} holds {len(found)} {kind} files. Give one, such as {found[0].path}."
        )
    if found[0].broken:
        raise found[0].damage()
    return found[0]


def reread_headers(series: DicomSeries) -> Iterator[Instance]:
    """The instances that an image was read from."""
    with reading(series.files[0]):
        reader, files = HeaderReader(), locate_headers(series)
    for file, member in files.items():
        with reading(file):
            instance = reader.read(file, member)
        yield from filter(None, [instance])


@contextmanager
def retrieving_once() -> Iterator[None]:
    """Within the block, a series is retrieved from its archive only once."""
    token = _retrieved.set({})
    try:
        yield
    finally:
        _retrieved.reset(token)


def _from_archive(address: SeriesAddress) -> list[Instance]:
    cache = {} if (shared := _retrieved.get()) is None else shared
    if address not in cache:
        read, files = HeaderReader().read, retrieve(address)
        instances = (read(f"{address}/instances/{uid}", InMemory(files[uid])) for uid in files)
        cache[address] = list(filter(None, instances))
    return cache[address]


def read_instances(path: Path, files: Iterable[tuple[Path, Member | None]]) -> list[Instance]:
    """The headers of those of the files in `path` that are DICOM, or are named as if they were."""
    files = list(islice(files, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise PetvolError(f"{path} holds over {MAX_FILES:,} files. Give one scan's folder.")
    reader, instances = HeaderReader(), []
    for file, member in sorted(files, key=lambda pair: str(pair[0])):
        if instance := reader.read(file, member):
            if not _is_index(instance):
                instances.append(instance)
        elif file.suffix.lower() in (".dcm", ".ima"):
            instances.append(Instance(file, Header(), broken=True))
    return instances


def _is_index(instance: Instance) -> bool:
    return instance.header.text("MediaStorageSOPClassUID") == _DICOMDIR


def _listed(index: Instance) -> Iterator[Path]:
    """A DICOMDIR's files. A mounted disc may show their names in lower case."""
    if index.broken:
        raise index.damage()
    records, folder = index.header.items("DirectoryRecordSequence"), Path(index.path).parent
    names = {"/".join(record.values("ReferencedFileID")).lower() for record in records}
    for file in map(Path, files_under(folder, nested=True)):
        if file.relative_to(folder).as_posix().lower() in names:
            yield file


def files_under(
    folder: str | Path, nested: bool, on_error: Callable[[OSError], None] | None = None
) -> Iterator[str]:
    """The files that are not hidden. With `on_error`, a folder that cannot be listed is skipped."""
    try:
        entries = os.scandir(folder)
    except OSError as error:
        if not on_error:
            raise
        on_error(error)
        return
    with entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_file():
                yield entry.path
            elif nested and entry.is_dir() and not _leads_back(entry):
                yield from files_under(entry.path, nested, on_error)


def _leads_back(entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return False
    target = Path(entry).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(entry).parents)
