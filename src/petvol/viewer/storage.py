"""The work on disk: one versioned JSON file. Figures are measured again, not stored."""

import base64
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from petvol.core import Estimate, Grid, Image, Lesion, Mask, PetvolError, Point
from petvol.io.files import read_json, write_json
from petvol.pipeline import Finding, WholeBody
from petvol.pipeline.clicks import measured
from petvol.viewer.work import Entry, Work

_FORMAT = ("viewer-work", 1)
_Record = dict[str, Any]
_records: WeakKeyDictionary[Entry, _Record] = WeakKeyDictionary()
"""A step changes one entry, so the others are not packed again."""


def save(path: Path, work: Work) -> None:
    for entry in work.entries:
        if entry not in _records:
            _records[entry] = _entry_record(entry)
    protocol = work.protocol and {"reviewed": work.protocol.reviewed, "liver": work.protocol.liver}
    content = {"whole_body": protocol, "lesions": [_records[entry] for entry in work.entries]}
    write_json(path, *_FORMAT, content, overwrite=True)


def load(path: Path, image: Image) -> Work:
    content = read_json(path, *_FORMAT)
    try:
        review = content["whole_body"]
        protocol = review and WholeBody(liver=_point(review["liver"]), reviewed=review["reviewed"])
        return Work(tuple(_entry(record, image) for record in content["lesions"]), protocol)
    except (LookupError, TypeError, ValueError, zlib.error, PetvolError) as error:
        raise PetvolError(
            f"The saved work in {path} is damaged. Move that file away to start afresh."
        ) from error


def _entry_record(entry: Entry) -> _Record:
    return _finding_record(entry.finding) | {
        "box": _mask_record(entry.box) if entry.box else None,
        "overlays": [_finding_record(overlay) for overlay in entry.overlays],
        "preselected": entry.preselected,
        "removed": entry.removed,
    }


def _entry(record: _Record, image: Image) -> Entry:
    return Entry(
        _finding(record, image),
        _mask(record["box"], image.grid) if record["box"] else None,
        tuple(_finding(overlay, image) for overlay in record["overlays"]),
        bool(record["preselected"]),
        bool(record["removed"]),
    )


def _finding_record(finding: Finding) -> _Record:
    lesion, fraction = finding.lesion, finding.lesion.fraction
    return {
        "number": finding.number,
        "name": finding.name,
        "method": finding.method,
        "at": finding.at,
        "edited": finding.edited,
        "mask": _mask_record(lesion.mask),
        "details": {key: np.asarray(value).item() for key, value in lesion.details.items()},
        "notes": lesion.notes,
        "subvolumes": [_mask_record(part) for part in lesion.subvolumes],
        "fraction": fraction
        and {"affine": fraction.grid.affine.tolist(), **_pack(fraction.array.astype("<f4"))},
        "estimate": lesion.estimate and asdict(lesion.estimate),
    }


def _finding(record: _Record, image: Image) -> Finding:
    share = record["fraction"]
    lesion = Lesion(
        _mask(record["mask"], image.grid),
        record["method"],
        record["details"],
        tuple(record["notes"]),
        tuple(_mask(part, image.grid) for part in record["subvolumes"]),
        share and Image(_unpack(share, "<f4"), Grid(share["shape"], share["affine"])),
        record["estimate"] and Estimate(**record["estimate"]),
    )
    number, name, at = int(record["number"]), str(record["name"]), _point(record["at"])
    return measured(
        image, Finding(number, name, lesion.method, lesion, at=at, edited=record["edited"])
    )


def _mask_record(mask: Mask) -> _Record:
    return {"start": [int(span.start) for span in mask.window], **_pack(mask.block)}


def _mask(record: _Record, grid: Grid) -> Mask:
    window = grid.clip(record["start"], np.add(record["start"], record["shape"]))
    return Mask.from_array(_unpack(record, "u1"), grid, window)


def _pack(array: NDArray[Any]) -> _Record:
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode("ascii")
    return {"shape": array.shape, "values": packed}


def _unpack(record: _Record, dtype: str) -> NDArray[Any]:
    values = zlib.decompress(base64.b64decode(record["values"]))
    return np.frombuffer(values, dtype).reshape(record["shape"])


def _point(numbers: list[float] | None) -> Point | None:
    if numbers is None:
        return None
    x, y, z = map(float, numbers)
    return x, y, z
