"""Listing every series under a folder, however it is laid out, from headers alone.

Only one folder's or one zip's headers are in memory at a time.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from petvol.core import PetvolError
from petvol.io.dicom.files.header import Instance
from petvol.io.dicom.files.instances import files_under, read_instances
from petvol.io.dicom.files.members import Member, is_zip, members
from petvol.io.dicom.series.inspection import inspect
from petvol.io.dicom.series.selection import Series, group_series
from petvol.io.file_errors import reading
from petvol.io.listing import ListedSeries, pseudonym, with_patient_codes

_PACKED = (".zip", ".7z", ".rar", ".tar", ".tgz", ".tar.gz", ".iso")


@dataclass
class Survey:
    series: list[ListedSeries] = field(default_factory=list)
    unread: dict[Path, str] = field(default_factory=dict)
    """The files and folders that may hold a scan and could not be read, with the reason."""
    other_files: int = 0
    """How many files are not DICOM images."""


@dataclass(frozen=True)
class _Part:
    """The files of a series that lie in one folder or zip."""

    series: ListedSeries
    files: list[str]
    places: frozenset[int]
    """A hash of each image's position and time, which a new export keeps."""
    contents: frozenset[int]
    """A hash of each image's UID and scale."""

    @property
    def folder(self) -> Path:
        return Path(self.series.scan)

    def repeats(self, other: "_Part") -> bool:
        ours, theirs = self.series, other.series
        alike = theirs.fault or {*ours.acquisitions} <= {*theirs.acquisitions}
        return bool(alike) and self.contents <= other.contents


def survey(root: Path) -> Survey:
    """Every image series in a folder, its subfolders and its zips, or in one zip."""
    found = Survey()
    parts: dict[object, list[_Part]] = defaultdict(list)
    damaged: dict[Path, list[Instance]] = defaultdict(list)  # by each folder that holds them
    for folder, names in _folders(root, found.unread).items():
        try:
            with reading(folder):
                files = _files(folder, names)
                series, unreadable = group_series(read_instances(folder, files))
                own = [_part(each, folder) for each in series]
        except PetvolError as error:
            found.unread[folder] = error.message
            continue
        for part in own:
            parts[part.series.code, part.series.person, part.series.day].append(part)
        for instance in unreadable:
            found.unread[Path(instance.path)] = instance.damage().message
            for parent in (folder, *folder.parents) if names else ():
                damaged[parent].append(instance)
        packed = [path for path, _ in files if path.name.lower().endswith(_PACKED)]
        found.unread |= {
            path: f"{path} is a compressed archive. Unpack it, and run again." for path in packed
        }
        images = sum(len(part.files) for part in own)
        found.other_files += len(files) - images - len(unreadable) - len(packed)
    with reading(root):
        versions = [each for same in parts.values() for each in _versions(same, damaged)]
    found.series = with_patient_codes(_with_distinct_codes(versions))
    return found


def _folders(root: Path, unread: dict[Path, str]) -> dict[Path, list[str]]:
    """Each folder with its own files, and each zip with none."""

    def note(error: OSError) -> None:
        unread[Path(error.filename)] = f"Cannot read {error.filename}: {error.strerror}."

    if is_zip(root):
        return {root: []}
    if not root.is_dir():
        raise PetvolError(
            f"{root} is not a folder. Give the folder or the zip that holds the scans."
        )
    folders: dict[str, list[str]] = defaultdict(list)
    for file in files_under(root, nested=True, on_error=note):
        if file.lower().endswith(".zip"):
            folders[file] = []
        else:
            folders[file.rpartition(os.sep)[0]].append(file)
    return {Path(folder): folders[folder] for folder in sorted(folders)}


def _files(folder: Path, names: Sequence[str]) -> Sequence[tuple[Path, Member | None]]:
    return members(folder) if is_zip(folder) else [(Path(name), None) for name in names]


def _part(series: Series, folder: Path) -> _Part:
    def hashes(*keywords: str) -> frozenset[int]:
        return frozenset(hash(tuple(map(i.header.values, keywords))) for i in series.instances)

    return _Part(
        inspect(series, folder),
        [str(instance.path) for instance in series.instances],
        hashes("ImagePositionPatient", "AcquisitionTime", "InstanceNumber"),
        hashes("SOPInstanceUID", "RescaleSlope"),
    )


def _versions(
    parts: Sequence[_Part], damaged: Mapping[Path, list[Instance]]
) -> Iterator[ListedSeries]:
    """Join the parts of one series. A part that holds the same slices differently is a version."""
    groups: list[list[_Part]] = []
    covered: list[set[int]] = []
    repeated: dict[int, list[_Part]] = defaultdict(list)
    for part in sorted(parts, key=_best_first):
        holders = [n for n, places in enumerate(covered) if part.places <= places]
        same = [n for n in holders if len(groups[n]) > 1 or part.repeats(groups[n][0])]
        if same:
            repeated[same[0]].append(part)
        elif groups and not holders:
            groups[0].append(part)
            covered[0] |= part.places
        else:
            groups.append([part])
            covered.append({*part.places})
    for n, group in enumerate(groups):
        whole = [p.folder for p in repeated[n] if p.places == covered[n] and not p.series.fault]
        series = _joined(group, damaged)
        pieces = (*group, *repeated[n]) if len(group) > 1 else repeated[n]
        others = (p.folder for p in pieces if p.folder not in (series.scan, *whole))
        yield replace(series, copies=tuple(whole), fragments=tuple(others))


def _best_first(part: _Part) -> tuple[object, ...]:
    return -len(part.places), bool(part.series.fault), is_zip(part.folder), part.folder


def _joined(parts: Sequence[_Part], damaged: Mapping[Path, list[Instance]]) -> ListedSeries:
    """The series as it would be read from the folder that holds its parts, with its subfolders."""
    first, folder = parts[0], Path(os.path.commonpath([part.folder for part in parts]))
    unreadable = damaged.get(folder, [])
    if len(parts) == 1 and not unreadable:
        return first.series
    if any(is_zip(part.folder) for part in parts):
        return replace(
            first.series, fault="Its slices are spread over several zip files. Unpack them."
        )
    files = [(Path(file), None) for part in parts for file in part.files]
    instances = read_instances(folder, files)
    series = inspect(Series(instances, unreadable), folder)
    if series.fault and len(parts) == 1 and series.uid:
        # One slice's file stands for its series alone, so files with no header at all cost nothing.
        identified = [each for each in unreadable if each.header.elements]
        alone = inspect(Series(instances, identified), folder)
        if alone.geometry and (len(files) == 1 or alone.geometry.slices <= len(files)):
            return replace(alone, scan=files[0][0], by_file=True)
    return series


def _with_distinct_codes(series: Sequence[ListedSeries]) -> Iterator[ListedSeries]:
    """Give a suffix to series that share a UID, made from where each one lies."""
    counts = Counter(each.code for each in series)
    for each in series:
        suffix = pseudonym("-", ascii((each.scan, each.person, each.day)))[:5]
        yield replace(each, code=each.code + suffix) if counts[each.code] > 1 else each
