"""The user's read options, checked and parsed."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any, NamedTuple, Self

from petvol.core import PetvolError, Unit
from petvol.core.errors import Message, advice
from petvol.core.profile import RESOLUTION_RANGE_MM, ScannerProfile
from petvol.core.read_options import ReadOptions, SuvKind
from petvol.core.tracer import tracer_name
from petvol.suv.body_size import NORMS

Moment = datetime | time


class StoredUnit(NamedTuple):
    unit: Unit
    scale: float = 1.0
    """The factor from the stored values to `unit`: 1000 for kBq/mL."""
    kind: SuvKind | None = None


UNITS = {
    **{f"suv{kind}": StoredUnit(norm.unit, kind=kind) for kind, norm in NORMS.items()},
    **dict.fromkeys(("suv", "gml"), StoredUnit(Unit.SUV_BW, kind="bw")),
    **dict.fromkeys(("suvlbm", "sul"), StoredUnit(Unit.SUV_LBM)),  # by no formula in particular
    **dict.fromkeys(("counts", "cnts"), StoredUnit(Unit.COUNTS)),
    "suvjanma": StoredUnit(Unit.SUV_LBM, kind="lbm"),
    "bqml": StoredUnit(Unit.BQ_ML),
    "kbqml": StoredUnit(Unit.BQ_ML, 1e3),
    "mbqml": StoredUnit(Unit.BQ_ML, 1e6),
    "hu": StoredUnit(Unit.HU),
}
"""By `normalised` name."""

SUV_TYPES: dict[tuple[str, str], SuvKind] = {
    ("GML", ""): "bw",
    ("GML", "BW"): "bw",
    ("GML", "LBM"): "james",
    ("GML", "LBMJAMES128"): "james128",
    ("GML", "LBMJANMA"): "lbm",
    ("GML", "IBW"): "ibw",
    ("CM2ML", ""): "bsa",
    ("CM2ML", "BSA"): "bsa",
}
"""By DICOM's Units and SUVType, which sidecars copy."""

SEXES = {"m": "M", "male": "M", "f": "F", "female": "F", "o": "O", "other": "O"}
_YES_OR_NO = {"true": True, "false": False}, "True or False"
_CHOICES: dict[str, tuple[Mapping[str, object], str]] = {
    "suv": ({kind: kind for kind in NORMS}, ", ".join(NORMS)),
    "unit": (UNITS, "SUVbw, SUVjanma, SUVjames, SUVibw, SUVbsa, Bq/mL, kBq/mL or counts"),
    "sex": (SEXES, "M, F or O"),
    "force_scanner": _YES_OR_NO,
    "same_patient": _YES_OR_NO,
}
_RANGES = {
    "frame": (1, 1e6),
    "weight_kg": (0.001, 999),
    "height_cm": (3, 300),
    "dose_mbq": (0.001, 50_000),
    "half_life_s": (5, 1e9),
    "resolution_mm": RESOLUTION_RANGE_MM,
}


def normalised(name: str) -> str:
    return re.sub(r"[\s/_^-]", "", name.lower())


def cannot_take_effect(options: Sequence[str]) -> Message:
    return advice(", ".join(f"${name}" for name in options) + " cannot take effect.")


@dataclass(frozen=True)
class Overrides:
    series: str | None = None
    frame: int | None = None
    suv: SuvKind = "bw"
    unit: StoredUnit | None = None
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None
    dose_mbq: float | None = None
    injection_time: Moment | None = None
    scan_time: Moment | None = None
    half_life_s: float | None = None
    tracer: str | None = None
    same_patient: bool = False
    scanner: ScannerProfile | None = None
    force_scanner: bool = False
    resolution_mm: float | None = None

    @classmethod
    def parse(cls, options: ReadOptions) -> Self:
        values: dict[str, Any] = {}
        for name, value in options.items():
            if name not in ReadOptions.__annotations__:
                known = ", ".join(ReadOptions.__annotations__)
                raise PetvolError(f"There is no read option {name!r}. Choose from {known}.")
            if value is not None:
                values[name] = (
                    value if name == "scanner" else parse_option(name, str(value).strip())
                )
        return cls(**values)

    def given_among(self, *names: str) -> list[str]:
        """The options among `names` that the user gave."""
        return [name for name in names if getattr(self, name) is not None]


def check_options(options: ReadOptions) -> None:
    """Refuse options that no scan could accept, without reading one."""
    Overrides.parse(options)


def parse_option(name: str, text: str) -> object:
    if name in _RANGES:
        low, high = _RANGES[name]
        expected = f"a {'whole ' * (name == 'frame')}number from {low:g} to {high:g}"
        with suppress(ValueError):
            number = int(text) if name == "frame" else float(text)
            if low <= number <= high:
                return number
    elif name.endswith(("_time", "_start")):
        expected = "HH:MM, HH:MM:SS or YYYY-MM-DD HH:MM:SS, on the scanner's clock"
        with suppress(ValueError):
            return _moment(text)
    elif name == "series":
        return text
    elif name == "tracer":
        expected = "a radiopharmaceutical's name, such as FDG or PSMA-11"
        if tracer := tracer_name(text):
            return tracer
    else:
        choices, expected = _CHOICES[name]
        if (choice := choices.get(normalised(text))) is not None:
            return choice
    raise PetvolError(advice(f"${name}"), f"cannot be {text!r}. Give {expected}.")


def _moment(text: str) -> Moment:
    text = re.sub(r"(^|[ T])(\d:\d\d)", r"\g<1>0\2", text)
    if re.fullmatch(r"\d\d:\d\d(:\d\d(\.\d+)?)?|\d{6}(\.\d+)?", text):
        return time.fromisoformat(text)
    text = re.sub(r"^(\d{8})(\d{4})", r"\1T\2", text)
    moment = datetime.fromisoformat(text)
    if len(text) <= len("YYYY-MM-DD") or moment.tzinfo:
        raise ValueError("no time of day on the scanner's clock")
    return moment
