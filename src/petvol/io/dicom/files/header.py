"""DICOM headers, read quickly.

The files of a series share nearly all of their elements byte for byte, so an element is parsed,
and its value converted, once for all of them. pydicom parses any element of an unusual form.
That is what makes a series load five times as fast as with SimpleITK: see the benchmarks.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, Self

from pydicom import DataElement, Dataset, dcmread
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_has_tag, dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.filereader import data_element_generator
from pydicom.multival import MultiValue
from pydicom.tag import BaseTag
from pydicom.uid import DeflatedExplicitVRLittleEndian, ExplicitVRBigEndian, ImplicitVRLittleEndian
from pydicom.valuerep import EXPLICIT_VR_LENGTH_16

from petvol.core import PetvolError
from petvol.core.identity import Identity
from petvol.io.dicom.files.members import Member
from petvol.io.file_errors import damaged
from petvol.storage.files import StrPath

Key = str | int
"""A keyword, or a private tag."""

_PREAMBLE = 132
_HEAD_BYTES = 16384
_UNDEFINED_LENGTH = 0xFFFF_FFFF
_AFTER_META = 0x0003_0000
_PIXEL_GROUP = 0x7FE0_0008
_ASCII_VRS = {"CS", "DA", "DS", "DT", "IS", "TM", "UI", "UN"}
_SHORT_VRS = {vr.encode(): vr.value for vr in EXPLICIT_VR_LENGTH_16}


@cache
def _standard_vr(tag: int) -> str:
    return dictionary_VR(tag) if dictionary_has_tag(tag) else "UN"


@cache
def _creator_tags(group: int) -> frozenset[int]:
    return frozenset(range(group + 0x10, group + 0x100))


def _tag(opening: bytes) -> int:
    return opening[1] << 24 | opening[0] << 16 | opening[3] << 8 | opening[2]


class _Element:
    """One element, converted on first use."""

    __slots__ = ("raw", "values")

    def __init__(self, raw: RawDataElement | DataElement) -> None:
        self.raw = raw
        self.values: tuple[Any, ...] | None = None

    def convert(self, header: "Header") -> tuple[Any, ...]:
        raw = self.raw
        vr = raw.VR if raw.VR not in (None, "UN") else _standard_vr(int(raw.tag))
        if isinstance(raw.value, bytes) and vr in _ASCII_VRS:
            text = raw.value.decode("latin-1").strip("\0 ")
            return tuple(map(str.strip, text.split("\\"))) if text else ()
        if isinstance(raw, RawDataElement):
            raw = convert_raw_data_element(raw, encoding=convert_encodings(header.charset))
        if raw.VR == "SQ":
            return tuple(Header.of(item, header.charset) for item in raw.value)
        if raw.is_empty:
            return ()
        return tuple(raw.value) if isinstance(raw.value, MultiValue | list) else (raw.value,)


@dataclass(slots=True)
class Header:
    """A DICOM data set. An absent, empty or unreadable attribute gives `None` or an empty value."""

    elements: dict[int, _Element] = field(default_factory=dict)
    charset: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, dataset: Dataset, charset: list[str]) -> Self:
        return cls({int(tag): _Element(raw) for tag, raw in dataset.items()}, charset)

    def values(self, key: Key) -> tuple[Any, ...]:
        element = self.elements.get(keyword_dict[key] if isinstance(key, str) else key)
        if element is None:
            return ()
        if element.values is None:
            element.values = element.convert(self)
        return element.values

    def text(self, key: Key) -> str:
        values = self.values(key)
        text = str(values[0]).strip() if values else ""
        return text if text.isprintable() else "".join(filter(str.isprintable, text))

    def numbers(self, key: Key) -> tuple[float, ...]:
        try:
            numbers = tuple(map(float, self.values(key)))
        except (ValueError, TypeError):
            return ()
        return numbers if math.isfinite(sum(numbers)) else ()

    def number(self, key: Key) -> float | None:
        numbers = self.numbers(key)
        return numbers[0] if numbers else None

    def positive(self, key: Key) -> float | None:
        number = self.number(key)
        return number if number and number > 0 else None

    def items(self, key: Key) -> "tuple[Header, ...]":
        return self.values(key)

    def item(self, key: Key) -> "Header":
        return next(iter(self.items(key)), None) or Header()

    @property
    def identity(self) -> Identity:
        sex = self.text("PatientSex").upper()
        return Identity(self.text("PatientID"), self.text("PatientBirthDate"), sex)

    def private(self, tag: int, creator: str) -> int:
        """The tag in this file of a private attribute, given as in block 0x10; or 0 if absent.

        A block without a creator is assumed to match, since anonymisers remove creators.
        """
        group = tag >> 16 << 16
        for owner in self.elements.keys() & _creator_tags(group):
            if self.text(owner).lower() == creator.lower():
                return group | (owner & 0xFF) << 8 | tag & 0xFF
        return 0 if self.text(group | 0x10) else tag

    def merged(self, others: "Iterable[Header]") -> "Header":
        elements = self.elements.copy()
        for other in others:
            elements.update(other.elements)
        return Header(elements, self.charset)

    def without(self, keywords: Iterable[str]) -> "Header":
        tags = {keyword_dict[keyword] for keyword in keywords}
        return Header({tag: e for tag, e in self.elements.items() if tag not in tags}, self.charset)

    def inner(self) -> "list[Header]":
        """The first item of each public sequence."""
        known = (tag for tag in self.elements if _standard_vr(tag) == "SQ")
        return [self.item(tag) for tag in known]


@dataclass(slots=True)
class Instance:
    """One DICOM file."""

    path: StrPath
    """A path, or the URL of an instance in an archive."""
    header: Header
    member: Member | None = None
    """Its bytes, if it is in a zip or in memory."""
    pixels: tuple[int, int] | None = None
    """The offset and length of little-endian pixels that can be read straight from the file."""
    broken: bool = False

    def open(self) -> BinaryIO:
        return self.member.whole() if self.member else Path(self.path).open("rb", buffering=0)

    @property
    def size(self) -> int:
        return self.member.size if self.member else os.path.getsize(self.path)  # noqa: PTH202

    @property
    def absolute_path(self) -> StrPath:
        return self.path.absolute() if isinstance(self.path, Path) else self.path

    def damage(self) -> PetvolError:
        return damaged(self.path, "its header cannot be read to the end")


class HeaderReader:
    """Reads the headers of many files, and reuses the elements that they have in common."""

    def __init__(self) -> None:
        # By its first eight bytes: an element's encoding, its tag, and the element.
        self._seen: dict[bytes, tuple[bytes, int, _Element]] = {}
        # The same for elements that have recurred side by side, with the last one's tag.
        self._runs: dict[bytes, tuple[bytes, int, dict[int, _Element]]] = {}
        # By all of its bytes, for folders in which the files of several series alternate.
        self._short: dict[bytes, _Element] = {}

    def read(self, path: StrPath, member: Member | None = None) -> Instance | None:
        """The file's header, as far as it can be read, or `None` if it is not DICOM."""
        instance = Instance(path, Header(), member)
        with member.start() if member else open(path, "rb") as file:  # noqa: PTH123
            head = file.read(_HEAD_BYTES)
            marked = head[_PREAMBLE - 4 : _PREAMBLE] == b"DICM"
            if not marked and head[:2] not in (b"\x02\0", b"\x08\0"):
                return None
            try:
                if not (marked and self._read_plain(file, head, instance)):
                    file.seek(0)
                    dataset = dcmread(file, force=True, stop_before_pixels=True)
                    instance.header = Header.of(dataset.file_meta, []).merged(
                        [Header.of(dataset, [])]
                    )
                instance.header.charset = list(instance.header.values("SpecificCharacterSet"))
            except MemoryError:
                raise
            except Exception:  # reported only if the file's series is the one that is read
                instance.broken = True
        return instance if marked or instance.header.text("SOPClassUID") else None

    def _read_plain(self, file: BinaryIO, head: bytes, instance: Instance) -> bool:
        """Read a little-endian file that matches its transfer syntax. Return `False` otherwise."""
        header = instance.header
        start = self._read_elements(file, head, _PREAMBLE, False, _AFTER_META, header)
        syntax = header.text("TransferSyntaxUID")
        implicit = syntax == ImplicitVRLittleEndian
        looks_explicit = head[start + 4 : start + 6].isalpha()
        if syntax in ("", ExplicitVRBigEndian, DeflatedExplicitVRLittleEndian):
            return False
        if implicit == looks_explicit:
            return False
        end = self._read_elements(file, head, start, implicit, _PIXEL_GROUP, header)
        last = next(reversed(header.elements.values())).raw
        if isinstance(last, RawDataElement):
            instance.broken = len(last.value or b"") < last.length < _UNDEFINED_LENGTH
        file.seek(end)
        opening = file.read(8 if implicit else 12)
        if opening.startswith(b"\xe0\x7f\x10\0") and not opening.endswith(b"\xff" * 4):
            instance.pixels = end + len(opening), int.from_bytes(opening[-4:], "little")
        return True

    def _read_elements(
        self, file: BinaryIO, head: bytes, at: int, implicit: bool, stop: int, header: Header
    ) -> int:
        """Add the elements from offset `at` up to the tag `stop`; return where they end."""
        seen, runs, elements = self._seen, self._runs, header.elements
        parser = data_element_generator(file, implicit, True, lambda tag, *_: int(tag) >= stop)
        run: dict[int, _Element] = {}  # the known elements that lie between `start` and `at`
        start = at
        while True:
            whole = runs.get(opening := head[at : at + 8])
            if not (whole and whole[1] < stop and head.startswith(whole[0], at)):
                whole, known = None, seen.get(opening)
                if known and known[1] < stop and head.startswith(known[0], at):
                    encoded, tag, run[tag] = known
                    at += len(encoded)
                    continue
            if run:
                runs[head[start : start + 8]] = head[start:at], max(run), run
                elements.update(run)
                run = {}
            if whole:
                elements.update(whole[2])
                start = at = at + len(whole[0])
                continue
            if len(opening) == 8 and _tag(opening) >= stop:
                return at
            if not (parsed := self._short_element(head, at, implicit)):
                file.seek(at)
                if (raw := next(parser, None)) is None:
                    return at
                parsed = int(raw.tag), _Element(raw), file.tell()
            tag, element, end = parsed
            elements[tag] = element
            if end < len(head):  # so it was not cut short
                seen[opening] = head[at:end], tag, element
            start = at = end

    def _short_element(
        self, head: bytes, at: int, implicit: bool
    ) -> tuple[int, _Element, int] | None:
        """The tag, the element and its end, if it has the usual form and lies within `head`."""
        if len(opening := head[at : (body := at + 8)]) < 8:
            return None
        if implicit:
            vr, length = None, int.from_bytes(opening[4:], "little")
        else:
            vr, length = _SHORT_VRS.get(opening[4:6]), opening[7] << 8 | opening[6]
        tag, end = _tag(opening), body + length
        if not body < end <= len(head) or not (vr or implicit):
            return None
        if not (element := self._short.get(encoded := head[at:end])):
            raw = RawDataElement(BaseTag(tag), vr, length, encoded[8:], body, implicit, True)
            element = self._short[encoded] = _Element(raw)
        return tag, element, end
