"""Finding the DICOM files that a path stands for."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from petvol.core import PetvolError
from petvol.io.dicom.header import Header, HeaderReader, Instance
from petvol.io.dicom.zips import Member, is_zip, members
from petvol.io.dicomweb.address import is_address
from petvol.io.dicomweb.retrieval import retrieve
from petvol.io.guard import MAX_FILES

_DICOMDIR = "1.2.840.10008.1.3.10"


def find_instances(path: Path, *, nested: bool = True) -> list[Instance]:
    """The DICOM files in a folder or a zip, those that a DICOMDIR lists, or the one file given."""
    if is_address(path):
        return retrieve(path)
    if is_zip(path):
        return _read(path, members(path))
    if path.is_dir():
        return _read(path, ((Path(file), None) for file in files_under(path, nested)))
    if (instance := HeaderReader().read(path)) and _is_index(instance):
        return _read(path, ((file, None) for file in _listed(instance)))
    return _read(path, [(path, None)])


def _read(path: Path, files: Iterable[tuple[Path, Member | None]]) -> list[Instance]:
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
    records, folder = index.header.items("DirectoryRecordSequence"), index.path.parent
    names = {"/".join(record.values("ReferencedFileID")).lower() for record in records}
    for file in map(Path, files_under(folder, nested=True)):
        if file.relative_to(folder).as_posix().lower() in names:
            yield file


def files_under(folder: str | Path, nested: bool) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith("."):
                continue
            if entry.is_file():
                yield entry.path
            elif nested and entry.is_dir() and not _leads_back(entry):
                yield from files_under(entry.path, nested)


def _leads_back(entry: os.DirEntry[str]) -> bool:
    if not entry.is_symlink():
        return False
    target = Path(entry).resolve()
    return any(parent.resolve().is_relative_to(target) for parent in Path(entry).parents)
