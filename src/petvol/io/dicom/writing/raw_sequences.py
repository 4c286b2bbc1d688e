"""Encoding DICOM sequences straight to bytes (PS3.5), for files with thousands of items.

Building a pydicom object for each element, as rt-utils does, takes 14 to 57 times as long for an
RTSTRUCT: see the benchmarks. pydicom writes the rest of the file, and copies these bytes.
"""

from collections.abc import Sequence
from functools import cache
from struct import Struct, pack
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.charset import convert_encodings
from pydicom.datadict import dictionary_VR, keyword_dict
from pydicom.dataelem import RawDataElement
from pydicom.tag import BaseTag

_BINARY = {"US": "H", "UL": "I", "FD": "d"}
_LONG = {"SQ", "UT", "UC"}
_ITEM, _LENGTH = b"\xfe\xff\x00\xe0", Struct("<I")


class Code(NamedTuple):
    value: str
    scheme: str
    meaning: str


def item(*parts: bytes, implicit: bool = False, **attributes: Any) -> bytes:
    """One item: any `encoded` parts, whose tags must come first, and then the attributes."""
    body = b"".join(parts) + encoded(implicit=implicit, **attributes)
    return _ITEM + _LENGTH.pack(len(body)) + body


def encoded(*, implicit: bool = False, **attributes: Any) -> bytes:
    """Elements, little-endian. Text is in UTF-8 unless it is bytes, and `None` is left out.

    A sequence is a list of items, or a `Code`.
    """
    parts = []
    for keyword, vr, opening, length in _layout(tuple(attributes), implicit):
        if (value := attributes[keyword]) is not None:
            content = _content(vr, value)
            parts += [opening, length.pack(len(content)), content]
    return b"".join(parts)


def with_sequences(ds: Dataset, *, implicit: bool = False, **sequences: Sequence[bytes]) -> Dataset:
    """Add sequences of encoded items to a data set, and return it."""
    for keyword, items in sequences.items():
        tag, content = BaseTag(keyword_dict[keyword]), b"".join(items)
        ds[tag] = RawDataElement(tag, "SQ", len(content), content, 0, implicit, True)
    charset = ds.get("SpecificCharacterSet")
    encoding = convert_encodings(charset) if charset else convert_encodings(None)[0]
    ds.set_original_encoding(implicit, True, encoding)
    return ds


@cache
def coded(code: Code) -> bytes:
    key = "CodeValue" if len(code.value) <= 16 else "LongCodeValue"
    attributes: dict[str, Any] = {key: code.value}
    return item(**attributes, CodingSchemeDesignator=code.scheme, CodeMeaning=code.meaning)


@cache
def _layout(keywords: tuple[str, ...], implicit: bool) -> list[tuple[str, str, bytes, Struct]]:
    """Each element's keyword, VR, encoded tag and VR, and length format, in tag order."""
    layout = []
    for keyword in sorted(keywords, key=keyword_dict.__getitem__):
        vr = dictionary_VR(keyword)
        stated = b"" if implicit else vr.encode() + bytes(2 * (vr in _LONG))
        length = _LENGTH if implicit or vr in _LONG else Struct("<H")
        layout.append((keyword, vr, _tag(keyword) + stated, length))
    return layout


def _tag(keyword: str) -> bytes:
    return pack("<HH", *divmod(keyword_dict[keyword], 2**16))


def _content(vr: str, value: Any) -> bytes:
    if vr == "SQ":
        return coded(value) if isinstance(value, Code) else b"".join(value)
    values = value if isinstance(value, list) else [value]
    if vr == "AT":
        return _tag(value)
    if vr in _BINARY:
        return pack(f"<{len(values)}{_BINARY[vr]}", *values)
    text = value if isinstance(value, bytes) else "\\".join(map(str, values)).encode()
    return text + (b"\0" if vr == "UI" else b" ") * (len(text) % 2)
