"""From a manifest to cases. All of it is checked, and every error names its row."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast, get_args

from petvol import io, pipeline
from petvol.cohort.manifest.cohort_scan import INDEX_FROM_SCAN, CohortScan
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.lesion_columns import LESION_COLUMNS, lesions_asked
from petvol.core.errors import Message, PetvolError
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.io.tables import Row, common_value, in_column_terms, listed_scan, read_scan_table
from petvol.lesions.protocol import LeanMass, WholeBody
from petvol.methods.settings import TsbrCalibration, tsbr_calibration
from petvol.pipeline import Contours, Request
from petvol.storage.files import StrPath
from petvol.suv.overrides import check_options

_OPTIONAL = (
    "patient",
    "time_point",
    "scan_date",
    "centre",
    "method",
    "tsbr",
    "lean_mass",
    *LESION_COLUMNS,
)
_ALIASES = {
    **dict.fromkeys(("patient id", "subject", "subject id"), "patient"),
    **{f"{axis} mm": axis for axis in "xyz"},
    "visit": "time_point",
    **dict.fromkeys(("study date", "pet date"), "scan_date"),
    "center": "centre",
    "methods": "method",
    "lesion name": "lesion",
}
_MOST_ERRORS_SHOWN = 10


@dataclass(frozen=True)
class Manifest:
    cases: tuple[CohortScan, ...]
    ignored: tuple[str, ...]
    """Headings that mean nothing to petvol."""


def read_manifest(path: StrPath, **defaults: Any) -> Manifest:
    """Rows that share an `id` and a `time_point` make one case. No scan is opened.

    The keywords are those of `batch` that hold for every scan whose rows do not say otherwise.
    """
    return cases_of(path, Defaults(**defaults))


def cases_of(path: StrPath, given: Defaults) -> Manifest:
    defaults = Request(
        Path(),
        WholeBody(),
        tuple(given.methods),
        given.settings or {},
        io.with_profile_read(given.reading or {}),
        tuple(sorted({*given.formats})),
        lean_mass=_formula(given.lean_mass),
    )
    pipeline.check(defaults)
    check_options(defaults.reading)
    table = read_scan_table(path, ("id", "scan"), _OPTIONAL, _ALIASES, lists=["region"])

    errors: list[str] = []
    scans: dict[tuple[str, str | None], list[Row]] = {}
    first_spellings: dict[str, str] = {}
    for row in table.rows:
        with _collecting(errors):
            label = row.text("time_point")
            label = label and first_spellings.setdefault(label.casefold(), label)
            scans.setdefault((row.need(row.text, "id"), label), []).append(row)
    cases, register = [], _Register()
    for (name, time_point), rows in scans.items():
        with _collecting(errors):
            patient, centre = (
                common_value(rows, Row.text, column) for column in ("patient", "centre")
            )
            request = _request(rows, defaults)
            lines = tuple(row.line for row in rows)
            day = common_value(rows, Row.text, "scan_date")
            case = CohortScan(name, patient or name, time_point, centre, lines, request, day)
            request = replace(request, label=case.title, index=INDEX_FROM_SCAN)
            cases.append(replace(case, request=request))
            register.add(cases[-1], rows[0])
    if errors:
        more = len(errors) - _MOST_ERRORS_SHOWN
        rest = f"And {more} more." * (more > 0)
        raise PetvolError(Message(*errors[:_MOST_ERRORS_SHOWN], rest, between="\n"))
    return Manifest(tuple(cases), table.ignored)


def _request(rows: Sequence[Row], defaults: Request) -> Request:
    """The request in one spelling, so that its fingerprint changes only with its meaning."""
    scan, given = listed_scan(rows)
    lesions = lesions_asked(rows)
    reading = cast(ReadOptions, _given(defaults.reading, given))
    calibration = common_value(rows, _tsbr, "tsbr")
    if not calibration and defaults.settings.get("tsbr"):
        calibration = tsbr_calibration(defaults.settings)
    settings = cast(Settings, _given(defaults.settings, {"tsbr": calibration}))
    methods = common_value(rows, _methods, "method") or defaults.methods
    lean_mass = common_value(rows, _lean_mass, "lean_mass")
    lean_mass = lean_mass or defaults.lean_mass or ("james" if rows[0].text("time_point") else None)
    if lean_mass and isinstance(lesions, WholeBody):
        lesions = replace(lesions, lean_mass=lean_mass)
    request = Request(
        scan, lesions, methods, settings, reading, defaults.formats, lean_mass=lean_mass
    )
    if isinstance(lesions, Contours):
        request = replace(request, methods=(), settings={})
    with _blaming(rows[0]):
        pipeline.check(request)
    return request


def _given(*layers: ReadOptions | Settings | dict[str, object]) -> dict[str, object]:
    """The values that are set, in the order of their names. A later layer wins."""
    values = {name: value for layer in layers for name, value in layer.items() if value is not None}
    return dict(sorted(values.items()))


def _formula(name: str | None) -> LeanMass | None:
    if name and name.lower() not in get_args(LeanMass):
        raise PetvolError(f"lean_mass is {name!r}. Choose from {', '.join(get_args(LeanMass))}.")
    return cast(LeanMass, name.lower()) if name else None


def _lean_mass(row: Row, column: str) -> LeanMass | None:
    name = row.text(column)
    with _blaming(row):
        return _formula(name)


def _methods(row: Row, column: str) -> tuple[str, ...] | None:
    text = re.sub(r"\s*\+\s*", "+", row.text(column) or "")
    return tuple(re.findall(r"[^\s,;]+", text.lower())) or None


def _tsbr(row: Row, column: str) -> TsbrCalibration | None:
    """A calibration file beside the manifest, a preset, or a and b."""
    if (file := row.path(column)) is None:
        return None
    with _blaming(row):
        return tsbr_calibration({"tsbr": file if Path(file).is_file() else row.text(column)})


class _Register:
    """Refuses a case that could be taken for an earlier one."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], tuple[str, int]] = {}
        self._ids: dict[str, CohortScan] = {}
        self._visits: dict[tuple[str, str], CohortScan] = {}

    def add(self, case: CohortScan, row: Row) -> None:
        for column, name in (("id", case.id), ("patient", case.patient)):
            first, line = self._names.setdefault((column, name.casefold()), (name, row.line))
            if first != name:
                raise row.error(
                    f"the {column} {name!r} differs only in letter case from {first!r} in row "
                    f"{line}. Spell them alike, or rename one."
                )
        sibling = self._ids.setdefault(case.id, case)
        if bool(sibling.time_point) != bool(case.time_point):
            raise row.error(
                f"the id {case.id!r} has a time_point in only one of this row and row "
                f"{sibling.row()}. Give it in every row of that id."
            )
        if sibling.patient != case.patient:
            raise row.error(
                f"the id {case.id!r} is of the patient {case.patient!r} here, and of "
                f"{sibling.patient!r} in row {sibling.row()}. Give the same patient in both."
            )
        if case.time_point:
            other = self._visits.setdefault((case.patient, case.time_point), case)
            if other is not case:
                raise row.error(
                    f"the patient {case.patient!r} has a scan at {case.time_point!r} in row "
                    f"{other.row()} already. Give both rows one id, or change a time_point."
                )


@contextmanager
def _blaming(row: Row) -> Iterator[None]:
    try:
        yield
    except PetvolError as error:
        raise row.error(in_column_terms(error.message)) from error


@contextmanager
def _collecting(errors: list[str]) -> Iterator[None]:
    try:
        yield
    except PetvolError as error:
        errors.append(error.message)
