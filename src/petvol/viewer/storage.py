"""The work on disk: one versioned JSON file. Figures are measured again, not stored."""

import base64
import zlib
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from petvol.core import Estimate, Grid, Image, Lesion, Mask, PetvolError, Point
from petvol.io.files import read_json, write_json
from petvol.pipeline import Corrections, Finding, WholeBody
from petvol.pipeline.clicks import measured
from petvol.viewer.work import Entry, Work

_FORMAT = ("viewer-work", 2)
_RANKING = ("likelihood", "about_ml", "ambiguous")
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
    return _lesion_record(finding.lesion) | {
        "number": finding.number,
        "name": finding.name,
        "method": finding.method,
        "at": finding.at,
        "edited": finding.edited,
        "corrections": asdict(finding.corrections),
    }


def _finding(record: _Record, image: Image) -> Finding:
    lesion = _lesion(record, record["method"], image.grid)
    number, name, at = int(record["number"]), str(record["name"]), _point(record["at"])
    finding = Finding(number, name, lesion.method, lesion, at=at, edited=record["edited"])
    if told := record.get("corrections"):  # version 1 has none
        include, exclude = (tuple(map(tuple, told[key])) for key in ("include", "exclude"))
        finding = replace(finding, corrections=Corrections(include, exclude, told["about_ml"]))
    return measured(image, finding)


def _lesion_record(lesion: Lesion) -> _Record:
    fraction = lesion.fraction
    return {
        "mask": _mask_record(lesion.mask),
        "details": {key: np.asarray(value).item() for key, value in lesion.details.items()},
        "notes": lesion.notes,
        "subvolumes": [_mask_record(part) for part in lesion.subvolumes],
        "fraction": fraction
        and {"affine": fraction.grid.affine.tolist(), **_pack(fraction.array.astype("<f4"))},
        "estimate": lesion.estimate and asdict(lesion.estimate),
        "alternatives": [
            _lesion_record(replace(other, fraction=None)) for other in lesion.alternatives
        ],
        **{key: getattr(lesion, key) for key in _RANKING},
    }


def _lesion(record: _Record, method: str, grid: Grid) -> Lesion:
    share = record["fraction"]
    return Lesion(
        _mask(record["mask"], grid),
        method,
        record["details"],
        tuple(record["notes"]),
        tuple(_mask(part, grid) for part in record["subvolumes"]),
        share and Image(_unpack(share, "<f4"), Grid(share["shape"], share["affine"])),
        record["estimate"] and Estimate(**record["estimate"]),
        tuple(_lesion(other, method, grid) for other in record.get("alternatives", ())),
        **{key: record[key] for key in _RANKING if key in record},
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
