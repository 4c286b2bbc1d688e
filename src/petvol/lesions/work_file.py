"""A lesion set on disk: one versioned JSON file. Figures are measured again, not stored."""

import base64
import json
import zlib
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from petvol.anatomy.organs import TracerChoice
from petvol.core import Estimate, Grid, Image, Lesion, Mask, PetvolError, Point
from petvol.core.grid import as_point
from petvol.lesions.corrections import Corrections
from petvol.lesions.delineator import Delineator
from petvol.lesions.judgement import Judgement, Overruling
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import LesionRecord
from petvol.storage.files import write_text
from petvol.storage.versioned_json import read_json

_KIND, _VERSION = "viewer-work", 5
_RANKING = ("likelihood", "about_ml", "ambiguous")
_SCALARS = (
    *("number", "name", "method", "edited", "open_axis", "preselected", "removed", "organ"),
    *("probable", "site", "confirmed"),
)
_Json = dict[str, Any]
_encoded_records: WeakKeyDictionary[LesionRecord, str] = WeakKeyDictionary()
"""Each record's JSON is cached, because a step changes few records and every step is saved."""


class OtherGridError(PetvolError):
    """The stored lesions were drawn on another grid than the image's."""


def save(path: Path, lesions: LesionSet, scan_key: str | None = None) -> None:
    """Write the set, one lesion per line. `scan_key` identifies the scan; see `keys.scan_key`."""
    grid, protocol = lesions.image.grid, lesions.protocol
    header = {
        "format": f"petvol-{_KIND}",
        "format_version": _VERSION,
        "scan": scan_key,
        "grid": {"shape": grid.shape, "affine": grid.affine.tolist()},
        "next_number": lesions.next_number,
        "protocol": protocol
        and {key: getattr(protocol, key) for key in ("threshold_suv", "min_ml", "sources")},
        "preselection": lesions.preselection,
        "tracer": lesions.tracer and asdict(lesions.tracer),
        "organ_weights": lesions.organ_weights,
        "reviewed": reading_key(lesions.image) if lesions.reviewed else None,
        "liver": lesions.liver,
        "aorta": lesions.aorta,
        "liver_in_view": lesions.liver_in_view,
        "lean_mass": lesions.lean_mass,
        "left_out": lesions.left_out,
        "judgement": asdict(lesions.judgement),
    }
    for record in lesions.records:
        if record not in _encoded_records:
            _encoded_records[record] = json.dumps(_encode_record(record), allow_nan=False)
    lines = ",\n".join(_encoded_records[record] for record in lesions.records)
    text = json.dumps(header, allow_nan=False).removesuffix("}") + f', "lesions": [\n{lines}\n]}}\n'
    write_text(path, text, overwrite=True)


def load(path: Path, delineator: Delineator) -> LesionSet:
    """Open any format version. A review is void if the scan's data have changed since."""
    content, image = read_json(path, _KIND, _VERSION), delineator.image
    try:
        if content["format_version"] < 3:
            content = _from_version_2(content, image)
        if content["format_version"] < 5:
            content = _from_version_4(content)
        if not Grid(**content["grid"]).matches(image.grid):
            raise OtherGridError(f"The lesions in {path} belong to another scan.", path=path)
        protocol = content["protocol"] and WholeBody(**content["protocol"])
        tracer = content.get("tracer")
        empty = LesionSet(delineator, (), int(content["next_number"]))
        records = [_decode_record(stored, empty) for stored in content["lesions"]]
        return replace(
            empty.put(*(record for record in records if record.mask)),
            protocol=protocol and replace(protocol, sources=tuple(protocol.sources)),
            preselection=content.get("preselection"),
            tracer=tracer and TracerChoice(**tracer),
            organ_weights=content.get("organ_weights"),
            reviewed=content["reviewed"] == reading_key(image),
            liver=_point(content["liver"]),
            aorta=_point(content["aorta"]),
            liver_in_view=content["liver_in_view"],
            lean_mass=content["lean_mass"],
            left_out=tuple(content.get("left_out", ())),
            judgement=_decode_judgement(**content["judgement"]),
        )
    except OtherGridError:
        raise
    except (LookupError, TypeError, ValueError, zlib.error, PetvolError) as error:
        raise PetvolError(
            f"The saved work in {path} is damaged. Move that file away to start afresh.", path=path
        ) from error


def saved_scan_key(path: Path, grid: Grid) -> str | None:
    """The scan key stored in a work file, if any. Raises `OtherGridError` for another shape."""
    content = read_json(path, _KIND, _VERSION)
    if content.get("grid", {}).get("shape") != list(grid.shape):
        raise OtherGridError(f"The lesions in {path} belong to another scan.", path=path)
    key: str | None = content.get("scan")
    return key


def _from_version_2(content: _Json, image: Image) -> _Json:
    """Upgrade version 2, or version 1, which only lacks some keys. Both may have empty lesions."""
    review = content["whole_body"] or {}
    return content | {
        "grid": {"shape": image.grid.shape, "affine": image.grid.affine},
        "next_number": max((each["number"] for each in content["lesions"]), default=0) + 1,
        "protocol": {"threshold_suv": 4.0, "min_ml": 3.0} if review else None,
        "reviewed": review.get("reviewed") and reading_key(image),
        "liver": review.get("liver"),
        "aorta": None,
        "liver_in_view": True,
        "lean_mass": "lbm" if review else None,
    }


def _from_version_4(content: _Json) -> _Json:
    """Set aside the links that are points, until the baseline tells which lesions they mean."""
    linked = [each for each in content["lesions"] if each.get("origin")]
    points = [(each["number"], each.pop("origin")) for each in linked]
    return content | {"judgement": asdict(Judgement()) | {"linked_points": points}}


def _decode_judgement(overruling: _Json | None, linked_points: list[Any], **rest: Any) -> Judgement:
    return Judgement(
        overruling=Overruling(**overruling) if overruling else None,
        linked_points=tuple((number, tuple(map(as_point, at))) for number, at in linked_points),
        **rest,
    )


def _encode_record(record: LesionRecord) -> _Json:
    return _encode_lesion(record.lesion) | {
        **{key: getattr(record, key) for key in _SCALARS},
        "at": record.at,
        "proposal_likelihood": record.likelihood,
        "origin": record.origin,
        "traced": record.traced,
        "corrections": asdict(record.corrections),
        "box": _encode_mask(record.box) if record.box else None,
        "overlays": [_encode_record(overlay) for overlay in record.overlays],
    }


def _decode_record(stored: Mapping[str, Any], lesions: LesionSet) -> LesionRecord:
    grid, origin = lesions.image.grid, stored.get("origin")
    record = LesionRecord(
        lesion=_decode_lesion(stored, stored["method"], grid),
        at=_point(stored["at"]),
        likelihood=stored.get("proposal_likelihood"),
        origin=None if origin is None else tuple(map(int, origin)),
        traced=tuple((int(axis), int(index)) for axis, index in stored.get("traced", ())),
        corrections=Corrections(**stored.get("corrections", {})),
        box=_decode_mask(stored["box"], grid) if stored.get("box") else None,
        overlays=tuple(_decode_record(overlay, lesions) for overlay in stored.get("overlays", ())),
        **{key: stored[key] for key in _SCALARS if key in stored},
    )
    return lesions.measured(record)


def _encode_lesion(lesion: Lesion) -> _Json:
    fraction = lesion.fraction
    return {
        "mask": _encode_mask(lesion.mask),
        "details": {key: np.asarray(value).item() for key, value in lesion.details.items()},
        "notes": lesion.notes,
        "subvolumes": [_encode_mask(part) for part in lesion.subvolumes],
        "fraction": fraction
        and {"affine": fraction.grid.affine.tolist(), **_pack(fraction.array.astype("<f4"))},
        "estimate": lesion.estimate and asdict(lesion.estimate),
        "alternatives": [
            _encode_lesion(replace(other, fraction=None)) for other in lesion.alternatives
        ],
        **{key: getattr(lesion, key) for key in _RANKING},
    }


def _decode_lesion(stored: Mapping[str, Any], method: str, grid: Grid) -> Lesion:
    fraction = stored["fraction"]
    return Lesion(
        _decode_mask(stored["mask"], grid),
        method,
        stored["details"],
        tuple(stored["notes"]),
        tuple(_decode_mask(part, grid) for part in stored["subvolumes"]),
        fraction and Image(_unpack(fraction, "<f4"), Grid(fraction["shape"], fraction["affine"])),
        stored["estimate"] and Estimate(**stored["estimate"]),
        tuple(_decode_lesion(other, method, grid) for other in stored.get("alternatives", ())),
        **{key: stored[key] for key in _RANKING if key in stored},
    )


def _encode_mask(mask: Mask) -> _Json:
    return {"start": [int(span.start) for span in mask.window], **_pack(mask.block)}


def _decode_mask(stored: _Json, grid: Grid) -> Mask:
    window = grid.clip(stored["start"], np.add(stored["start"], stored["shape"]))
    return Mask.from_array(_unpack(stored, "u1"), grid, window)


def _pack(array: NDArray[Any]) -> _Json:
    packed = base64.b64encode(zlib.compress(array.tobytes(), 1)).decode("ascii")
    return {"shape": array.shape, "values": packed}


def _unpack(stored: _Json, dtype: str) -> NDArray[Any]:
    values = zlib.decompress(base64.b64decode(stored["values"]))
    return np.frombuffer(values, dtype).reshape(stored["shape"])


def _point(numbers: list[float] | None) -> Point | None:
    return None if numbers is None else as_point(numbers)
