"""result.json: what was asked, what was assumed and what was found. It holds no path."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np

from petvol.core import Image, Lesion, Mask, PetvolError
from petvol.core.location import SeriesAddress, parse_location
from petvol.core.registered_ct import RegisteredCt, in_own_frame
from petvol.core.settings import Settings
from petvol.core.structure import Structure
from petvol.core.version import VERSION
from petvol.io.inputs import input_hash
from petvol.lesions.protocol import WholeBody
from petvol.lesions.record import LesionRecord
from petvol.methods.localiser.network import load_network
from petvol.methods.settings import tsbr_parameters
from petvol.pipeline.request import Clicks, Contours
from petvol.pipeline.result import Result
from petvol.pipeline.rows import lesion_row, site_rows, total_rows
from petvol.radiotherapy.options import PLANNING_FILES
from petvol.storage.hashes import image_hash
from petvol.storage.versioned_json import read_json

FORMAT_VERSION = 1
_KINDS = {Clicks: "clicks", Contours: "contours", WholeBody: "whole-body"}


def result_content(result: Result, structures: Sequence[Structure] = ()) -> dict[str, object]:
    request, source = result.request, result.image.source
    content = {
        "petvol_version": VERSION,
        "input": _image(result.image)
        | {
            "scanner": source.scanner,
            "reconstruction": source.reconstruction,
            "tracer": source.tracer.name,
            "derivation": source.derivation,
            "harmonisation": source.harmonisation,
            "no_suv_reason": source.no_suv_reason,
        },
        "ct": result.ct and _image(in_own_frame(result.ct)) | {"has_contours": result.on_ct},
        "no_ct_reason": result.no_ct_reason,
        "registration": _registration(result.ct) if isinstance(result.ct, RegisteredCt) else None,
        "parameters": {
            "kind": _KINDS[type(request.lesions)],
            **vars(request.lesions),
            "methods": [layer.name for layer in result.layers],
            "settings": _settings(request.settings),
            "reading": _options({"series": None, **request.reading}) | {"scanner": source.profile},
            "formats": request.formats,
            "ct_series": _series(request.ct_series),
            "planning": _options(request.planning),
        },
        "weights": result.weights,
        "organ_weights": result.organ_weights,
        "assumptions": source.assumptions,
        "left_out": result.left_out,
        "lesions": [_lesion(result, record) for record in result.records],
        "removed": [_lesion(result, region) for region in result.removed],
        "totals": total_rows(result),
        "sites": site_rows(result),
        "structures": [_structure(structure) for structure in structures],
    }
    return {key: _to_json(value) for key, value in content.items()}


def recorded_preselection(folder: Path) -> str | None:
    """The preselection key of the run in a folder, or None if it is not a whole-body run."""
    stored = read_json(folder / "result.json", "result", FORMAT_VERSION)
    key: str | None = stored["totals"][0].get("preselection")
    return key


def _image(image: Image) -> dict[str, object]:
    return {
        "sha256": image_hash(image),
        "shape": image.grid.shape,
        "affine": image.grid.affine,
        "unit": image.unit,
    }


def _registration(ct: RegisteredCt) -> dict[str, object]:
    names = ("placed_by", "pet_to_ct", "rotation_deg", "correlation", "uptake_in_body")
    return {name: getattr(ct, name) for name in names}


def _structure(structure: Structure) -> dict[str, object]:
    attributes = {name: value for name, value in vars(structure).items() if name != "mask"}
    return attributes | {"volume_ml": structure.mask.volume_ml}


def _lesion(result: Result, record: LesionRecord) -> dict[str, object]:
    return lesion_row(result, record) | {
        "details": record.lesion.details,
        "subvolumes_ml": [part.volume_ml for part in record.lesion.subvolumes],
        "corrections": record.corrections,
        "box": box.grid.crop(box.window).corners[[0, -1]] if (box := record.box) else None,
        **_ranking(record.lesion),
        "likelihood": record.likelihood or record.lesion.likelihood,
        "alternatives": [
            {"volume_ml": other.mask.volume_ml, **_ranking(other)}
            for other in record.lesion.alternatives
        ],
    }


def _ranking(lesion: Lesion) -> dict[str, float | None]:
    return {"likelihood": lesion.likelihood, "about_ml": lesion.about_ml}


def _settings(settings: Settings) -> dict[str, object]:
    """The settings, with a TSBR calibration file's numbers and a model's hash for their paths."""
    stored: dict[str, object] = {**settings}
    if settings.get("tsbr"):
        stored["tsbr"] = tsbr_parameters(settings)
    if settings.get("model"):
        stored["model"] = {"sha256": None}
        with suppress(PetvolError):  # a reader's work is exported even if its model is gone
            stored["model"] = {"sha256": load_network(settings["model"]).sha256}
    return stored


def _options(options: Mapping[str, object]) -> dict[str, object]:
    """The options, with file names turned into paths, so that only their hashes are recorded."""
    files = {
        name: parse_location(str(options[name])) for name in PLANNING_FILES if options.get(name)
    }
    series = {name: _series(options[name]) for name in options if name.endswith("series")}
    return {**options, **files, **series}


def _series(choice: object) -> object:
    """A series number as it is. A description or UID is hidden, as it can identify the patient."""
    return choice if choice is None or str(choice).isdigit() else "(by description or UID)"


def _to_json(value: object) -> object:
    """`value` in JSON's types. A file is named by its hash, since a path may hold a name."""
    match value:
        case Path() | SeriesAddress():
            return {"sha256": input_hash(parse_location(value))}
        case Mask():
            return {"voxels": value.voxels}
        case np.ndarray() | np.generic():
            return value.tolist()
        case Mapping():
            return {key: _to_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_to_json(item) for item in value]
        case _ if is_dataclass(value):
            return {field.name: _to_json(getattr(value, field.name)) for field in fields(value)}
    return value
