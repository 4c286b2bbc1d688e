"""Finding the series in a folder, and choosing one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydicom.uid import UID

from petvol.core import PetvolError
from petvol.core.errors import NoPetError, advice
from petvol.core.location import Location, SeriesAddress
from petvol.io.dicom.files.header import Header, Instance
from petvol.io.dicom.files.instances import find_instances
from petvol.io.dicom.files.planes import NM_UNSUPPORTED, Plane, planes_of
from petvol.io.dicom.series.pet_attributes import attenuation_corrected
from petvol.io.formats import SUFFIX_LIST, volume_format
from petvol.io.limits import MAX_FILES
from petvol.io.listing import pseudonym

_NOT_SCANS = {"SEG", "RTSTRUCT", "RTDOSE", "RTPLAN", "SR", "PR", "KO", "REG", "RWV", "DOC"}
_UNSTATED = ("OT", "")
_BY_SOP_CLASS = {"CT Image": "CT", "MR Image": "MR"}
_MAX_LISTED = 12


@dataclass(frozen=True)
class SeriesSummary:
    """One image series. Descriptions are free text, and may name the patient."""

    number: str
    description: str
    modality: str
    uid: str
    slices: int
    frames: int
    corrected: bool | None
    """Whether a PET is corrected for attenuation, if it says."""


@dataclass
class Series:
    instances: list[Instance]
    unreadable: list[Instance]
    """Files in the same folder that are too damaged to tell which series they belong to."""

    @cached_property
    def header(self) -> Header:
        """The header with the most elements, in case some files are truncated."""
        return max((i.header for i in self.instances), key=lambda h: len(h.elements))

    @property
    def modality(self) -> str:
        """A CT or MR whose Modality is lost is still known by its SOP class."""
        stated, kind = self.header.text("Modality"), UID(self.header.text("SOPClassUID")).name
        implied = (modality for words, modality in _BY_SOP_CLASS.items() if words in kind)
        return next(implied, stated) if stated in _UNSTATED else stated

    @property
    def code(self) -> str:
        """A name that does not identify the patient, and that a spreadsheet leaves as it is."""
        return pseudonym("S", _series_key(self.header))

    def is_named(self, name: str) -> bool:
        keywords = ("SeriesInstanceUID", "SeriesNumber", "SeriesDescription")
        names = self.code, *map(self.header.text, keywords)
        as_float = f"{self.header.text('SeriesNumber')}.0"  # as pandas saves a column with gaps
        return name.lower() in map(str.lower, (*names, as_float))

    @cached_property
    def planes(self) -> list[Plane]:
        instances = list(_without_copies(self.instances))
        strays = [] if self._declared == len(instances) else self.unreadable
        suspects = [i for i in strays if _may_belong_to(i.header, self.header)]
        suspects += [i for i in instances if i.broken or not i.header.values("BitsAllocated")]
        if suspects:
            raise suspects[0].damage()
        return [plane for instance in instances for plane in planes_of(instance)]

    @property
    def _declared(self) -> float | None:
        """How many images a static PET series says that it has."""
        is_static = self.header.text("SeriesType") in ("STATIC", "WHOLE BODY")
        return self.header.number("NumberOfSlices") if is_static else None

    @property
    def summary(self) -> SeriesSummary:
        places: Counter[object]
        try:
            places = Counter(p.header.numbers("ImagePositionPatient") for p in self.planes)
        except PetvolError:
            frames = sum(i.header.positive("NumberOfFrames") or 1 for i in self.instances)
            places = Counter(range(int(min(frames, MAX_FILES))))
        return SeriesSummary(
            number=self.header.text("SeriesNumber"),
            description=self.header.text("SeriesDescription"),
            modality=self.modality,
            uid=self.header.text("SeriesInstanceUID"),
            slices=len(places),
            frames=max(places.values()),
            corrected=attenuation_corrected(self.header),
        )

    @property
    def is_volume(self) -> bool:
        """Whether the series is a stack of slices, and not a projection, scout or screenshot."""
        kinds = {*self.header.values("ImageType"), *self.header.values("SeriesType")}
        one_frame = (self.header.number("NumberOfFrames") or 1) == 1
        placed = self.header.values("PerFrameFunctionalGroupsSequence") or (
            one_frame and self.header.values("ImagePositionPatient")
        )
        return bool(placed) and not kinds & {"REPROJECTION", "MIP", "LOCALIZER"}


def find_series(path: Location) -> list[Series]:
    """The image series under a folder. One slice's file stands for its series in that folder."""
    instances = find_instances(path)
    if isinstance(path, Path) and instances and instances[0].path == path:
        header = instances[0].header
        uid = header.text("SeriesInstanceUID")
        if uid and not header.values("PerFrameFunctionalGroupsSequence"):
            nearby = find_instances(path.parent, nested=False)
            instances = [
                i for i in nearby if i.header.text("SeriesInstanceUID") == uid
            ] or instances
    series, unreadable = group_series(instances)
    if unreadable and not series:
        raise unreadable[0].damage()
    if not series:
        raise PetvolError(f"There is no DICOM image in {path}. {_hint(path)}")
    return series


def group_series(instances: Iterable[Instance]) -> tuple[list[Series], list[Instance]]:
    """The image series, and the files that are too damaged to tell which they belong to."""
    groups: dict[str, list[Instance]] = {}
    unreadable = []
    for instance in instances:
        header = instance.header
        if header.text("Modality") in _NOT_SCANS:
            continue
        if header.values("Rows"):
            groups.setdefault(_series_key(header), []).append(instance)
        elif not _is_non_image(header):
            unreadable.append(instance)
    return [Series(members, unreadable) for members in groups.values()], unreadable


def _without_copies(instances: Iterable[Instance]) -> Iterator[Instance]:
    """Leave out each file that repeats an earlier one byte for byte."""
    firsts: dict[str, Instance] = {}
    for instance in instances:
        uid = instance.header.text("SOPInstanceUID")
        first = firsts.setdefault(uid, instance) if uid else instance
        if first is instance or _content(first) != _content(instance):
            yield instance


def _content(instance: Instance) -> bytes:
    with instance.open() as file:
        return file.read()


def _series_key(header: Header) -> str:
    """The series' UID, or its study, modality, number and description if the UID was removed."""
    names = ("StudyInstanceUID", "StudyDate", "Modality", "SeriesNumber", "SeriesDescription")
    return header.text("SeriesInstanceUID") or str([header.text(name) for name in names])


def _is_non_image(stray: Header) -> bool:
    """Whether a file without an image is meant to have none, like raw data or a protocol."""
    kind = UID(stray.text("SOPClassUID"))
    return bool(stray.text("Modality")) and "Image Storage" not in kind.name


def _may_belong_to(stray: Header, series: Header) -> bool:
    """Whether a truncated header is consistent with a series. Its last value may be cut off."""
    keys = ("MediaStorageSOPClassUID", "Modality", "SeriesInstanceUID")
    return all(series.text(key).startswith(stray.text(key)) for key in keys)


def _hint(path: Location) -> str:
    files = path.iterdir() if isinstance(path, Path) and path.is_dir() else ()
    if volumes := sorted(filter(volume_format, files)):
        return f"To read {volumes[0].name}, give that file."
    return f"Give a DICOM folder or its zip, or an unzipped {SUFFIX_LIST} file."


def choose_series(path: Location, wanted: str | None, modality: str) -> Series:
    """The series that the user named, or else the only one that fits.

    A CT or an MR serves as the scan, whose `modality` is PT, only if the user names it.
    """
    option = "$ct_series" if modality == "CT" else "$series"
    found = choices = find_series(path)
    if isinstance(path, SeriesAddress):  # there, `wanted` can only confirm that a CT or MR is meant
        only = found[0]
        if wanted is not None and not (modality == "PT" != only.modality and only.is_named(wanted)):
            raise PetvolError(
                f"{path} is the address of a single series.", advice(f"Leave {option} out.")
            )
        if modality == "CT" != only.modality:
            raise PetvolError(f"{path} is not a CT. Give a CT series.")
    if wanted is not None:
        choices = [series for series in found if series.is_named(wanted)]
        if not choices:
            raise PetvolError(
                f"{path} has no series {wanted!r}.",
                advice(f"For {option},"),
                f"{_listing(path, found)}.",
            )
    fitting = [s for s in choices if s.modality == modality]
    if modality == "CT" and not fitting:
        raise PetvolError(
            f"There is no such CT in {path}: {_listing(path, found)}. Give a CT series."
        )
    if wanted is None and not fitting:
        fitting = _other_emission_scans(path, found)
    choices = fitting or choices
    choices = [s for s in choices if s.is_volume] or choices
    choices = [s for s in choices if attenuation_corrected(s.header)] or choices
    if len(choices) > 1:
        raise PetvolError(
            f"{path} holds {len(choices)} series to choose from.",
            advice(f"Choose with {option}:"),
            f"{_listing(path, choices)}.",
        )
    return choices[0]


def _other_emission_scans(path: Location, found: list[Series]) -> list[Series]:
    """Candidates where there is no PET: a SPECT in slices, or else series without a modality."""
    if spects := [s for s in found if s.modality == "NM" and s.is_volume]:
        return spects
    if all(series.modality in _UNSTATED for series in found):
        return found
    raise NoPetError(
        f"There is no PET in {path}: {_listing(path, found)}.",
        NM_UNSUPPORTED if any(series.modality == "NM" for series in found) else None,
        advice("Give a PET series. A CT or MR is used as the scan only if $series names it."),
    )


def _listing(path: Location, choices: list[Series]) -> str:
    """List series for a message. An archive's descriptions are omitted: they cannot be redacted."""
    summaries = [series.summary for series in choices[:_MAX_LISTED]]
    numbers = Counter(series.header.text("SeriesNumber") for series in choices)
    described = isinstance(path, Path)
    rows = (
        f"{s.number if s.number and numbers[s.number] == 1 else s.uid} "
        f"({s.modality}{f' {s.description!r}' * described}, {s.slices} slices)"
        for s in summaries
    )
    more = "; `petvol info` lists the rest" * (len(choices) > _MAX_LISTED)
    return "there is " + "; ".join(rows) + more
