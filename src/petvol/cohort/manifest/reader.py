"""Reads a manifest into a cohort's scans. Every row is checked, and each error names its row."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

from petvol import io, pipeline
from petvol.cohort.layout import INDEX_FROM_SCAN
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.lesion_columns import LESION_COLUMNS, requested_lesions
from petvol.cohort.manifest.listed_ct import CT_COLUMNS, listed_ct
from petvol.core.errors import Message, PetvolError
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.io.tables import Row, common_value, listed_scan, read_scan_table
from petvol.io.tables.scans import blaming, collecting, first_spelling, rows_by_scan
from petvol.lesions.protocol import LeanMass, WholeBody
from petvol.methods.settings import TsbrCalibration, require_model, tsbr_calibration
from petvol.pipeline import Contours, Request
from petvol.storage.files import StrPath
from petvol.suv.overrides import check_options

_OPTIONAL = ("patient", "time_point", "scan_date", "centre", "method", "tsbr", "lean_mass", "model")
_ALIASES = {
    **dict.fromkeys(("study date", "pet date"), "scan_date"),
    "center": "centre",
    "methods": "method",
    "lesion name": "lesion",
}
_MAX_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Manifest:
    scans: tuple[CohortScan, ...]
    ignored: tuple[str, ...]
    """The headings of columns that petvol does not use."""


def read_manifest(path: StrPath, *, need_models: bool = True, **defaults: Any) -> Manifest:
    """Read a manifest, without opening any scan. Rows with one `id` and `time_point` are a scan.

    The keywords are those of `batch` that hold for every scan whose rows do not say otherwise.
    Without `need_models`, a model's file may be missing, as it may once a cohort is finished.
    """
    given = Defaults(**defaults)
    default_request = Request(
        Path(),
        WholeBody(),
        tuple(given.methods),
        given.settings or {},
        io.with_profile_read(given.reading or {}),
        tuple(sorted({*given.formats})),
        lean_mass=_formula(given.lean_mass),
    )
    pipeline.check(default_request)
    check_options(default_request.reading)
    if need_models:
        require_model(default_request.settings)
    optional = *_OPTIONAL, *LESION_COLUMNS, *CT_COLUMNS
    table = read_scan_table(path, ("id", "scan"), optional, _ALIASES, lists=["region"])

    errors: list[str] = []
    label, scans, conflicts = first_spelling(str.casefold), [], _ConflictChecker()

    def key(row: Row) -> tuple[str, str | None]:
        return row.need(row.text, "id"), label(row, "time_point")

    for rows in rows_by_scan(table.rows, key, errors):
        name, time_point = key(rows[0])
        with collecting(errors):
            patient, centre = (common_value(rows, Row.text, col) for col in ("patient", "centre"))
            request = _request(rows, default_request)
            with blaming(rows[0]):
                require_model(request.settings if need_models else {})
            lines = tuple(row.line for row in rows)
            day = common_value(rows, Row.text, "scan_date")
            scan = CohortScan(name, patient or name, time_point, centre, lines, request, day)
            request = replace(request, label=scan.title, index=INDEX_FROM_SCAN)
            scans.append(replace(scan, request=request, ct=listed_ct(rows)))
            conflicts.add(scans[-1], rows[0])
    if errors:
        more = len(errors) - _MAX_ERRORS_SHOWN
        rest = f"And {more} more." * (more > 0)
        raise PetvolError(Message(*errors[:_MAX_ERRORS_SHOWN], rest, between="\n"))
    return Manifest(tuple(scans), table.ignored)


def _request(rows: Sequence[Row], defaults: Request) -> Request:
    """The rows' request in a normalised form, so that equal requests have equal fingerprints."""
    location, options = listed_scan(rows)
    lesions = requested_lesions(rows)
    reading = cast(ReadOptions, _merged(defaults.reading, options))
    calibration = common_value(rows, _tsbr, "tsbr")
    if not calibration and defaults.settings.get("tsbr"):
        calibration = tsbr_calibration(defaults.settings)
    model = common_value(rows, Row.path, "model") or defaults.settings.get("model")
    model = model and Path(str(model)).expanduser().absolute()
    settings = cast(Settings, _merged(defaults.settings, {"tsbr": calibration, "model": model}))
    methods = common_value(rows, _methods, "method") or defaults.methods
    lean_mass = common_value(rows, _lean_mass, "lean_mass")
    lean_mass = lean_mass or defaults.lean_mass or ("james" if rows[0].text("time_point") else None)
    if lean_mass and isinstance(lesions, WholeBody):
        lesions = replace(lesions, lean_mass=lean_mass)
    request = Request(
        location, lesions, methods, settings, reading, defaults.formats, lean_mass=lean_mass
    )
    if isinstance(lesions, Contours):
        request = replace(request, methods=(), settings={})
    with blaming(rows[0]):
        pipeline.check(request)
    return request


def _merged(*layers: ReadOptions | Settings | dict[str, object]) -> dict[str, object]:
    """The values that are set, in the order of their names. A later layer wins."""
    values = {name: value for layer in layers for name, value in layer.items() if value is not None}
    return dict(sorted(values.items()))


def _formula(name: str | None) -> LeanMass | None:
    if name and name.lower() not in get_args(LeanMass):
        raise PetvolError(f"lean_mass is {name!r}. Choose from {', '.join(get_args(LeanMass))}.")
    return cast(LeanMass, name.lower()) if name else None


def _lean_mass(row: Row, column: str) -> LeanMass | None:
    name = row.text(column)
    with blaming(row):
        return _formula(name)


def _methods(row: Row, column: str) -> tuple[str, ...] | None:
    text = re.sub(r"\s*\+\s*", "+", row.text(column) or "")
    return tuple(re.findall(r"[^\s,;]+", text.lower())) or None


def _tsbr(row: Row, column: str) -> TsbrCalibration | None:
    """A calibration file beside the manifest, a preset, or a and b."""
    if (file := row.path(column)) is None:
        return None
    with blaming(row):
        return tsbr_calibration({"tsbr": file if Path(file).is_file() else row.text(column)})


class _ConflictChecker:
    """Refuses a scan whose id, patient or time point conflicts with those of an earlier scan."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], tuple[str, int]] = {}
        self._ids: dict[str, CohortScan] = {}
        self._visits: dict[tuple[str, str], CohortScan] = {}

    def add(self, scan: CohortScan, row: Row) -> None:
        for column, name in (("id", scan.id), ("patient", scan.patient)):
            first, line = self._names.setdefault((column, name.casefold()), (name, row.line))
            if first != name:
                raise row.error(
                    f"the {column} {name!r} differs only in letter case from {first!r} in row "
                    f"{line}. Spell them the same, or rename one."
                )
        sibling = self._ids.setdefault(scan.id, scan)
        if bool(sibling.time_point) != bool(scan.time_point):
            raise row.error(
                f"the id {scan.id!r} has a time_point in only one of this row and row "
                f"{sibling.row()}. Give it in every row of that id."
            )
        if sibling.patient != scan.patient:
            raise row.error(
                f"the id {scan.id!r} belongs to the patient {scan.patient!r} here, and to "
                f"{sibling.patient!r} in row {sibling.row()}. Give the same patient in both."
            )
        if scan.time_point:
            other = self._visits.setdefault((scan.patient, scan.time_point), scan)
            if other is not scan:
                raise row.error(
                    f"the patient {scan.patient!r} has a scan at {scan.time_point!r} in row "
                    f"{other.row()} already. Give both rows one id, or change a time_point."
                )
