"""Reading units, dose and times from a NIfTI file's JSON sidecars, of BIDS or of dcm2niix."""

import json
import math
import re
import unicodedata
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from petvol.core import Unit
from petvol.core.identity import Identity
from petvol.core.tracer import tracer_name
from petvol.io.file_errors import damaged
from petvol.suv.acquisition import ANY_DAY, Acquisition, Times, non_pet
from petvol.suv.body_size import NORMS
from petvol.suv.decay_reference import SAME_TIME_S, clock_gap_s
from petvol.suv.overrides import SEXES, SUV_TYPES, UNITS, Overrides, StoredUnit, normalised

_MBQ = {
    **{"bq": 1e-6, "kbq": 1e-3, "mbq": 1, "gbq": 1e3, "mci": 37, "ci": 37e3},
    **dict.fromkeys(("uci", "\N{GREEK SMALL LETTER MU}ci"), 0.037),
}
_TRACER_KEYS = (
    *("InjectedRadioactivity", "RadionuclideTotalDose", "RadionuclideHalfLife"),
    *("TracerRadionuclide", "InjectionStart", "RadiopharmaceuticalStartTime"),
)
_NO_METHOD = re.compile(r"(no|non|none|not|nac|noac|off|false|uncorrected)(?![a-z])", re.I)
_UNCORRECTED_SERIES = re.compile(r"(?<![a-z])(nac|non?[ _-]?ac|uncorrected)(?![a-z])", re.I)
_KG = {"": 1, "kg": 1, "g": 1e-3, "lb": 0.45359237, "lbs": 0.45359237}
_HALF_LIVES_S = {  # by mass number and first letter, since the element may be written out
    "11c": 1221.8,
    "13n": 597.9,
    "15o": 122.24,
    "18f": 6586.2,
    "44s": 14_292,
    "64c": 45_724,
    "68g": 4062.6,
    "82r": 75.45,
    "89z": 282_276,
    "124i": 360_806,
}


def sidecars(path: Path) -> list[Path]:
    """The file's own sidecar, after those that it inherits from in a BIDS data set."""
    stem = re.sub(r"\.(nii|hdr|img)(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    own, parts, folders = path.with_name(f"{stem}.json"), set(stem.split("_")), []
    for folder in path.absolute().parents[:4]:  # at most pet, session, subject and root
        folders.append(folder)
        if "pet" in parts and (folder / "dataset_description.json").is_file():
            found = (f for level in folders[::-1] for f in sorted(level.glob("*pet.json")))
            return [file for file in found if set(file.stem.split("_")) <= parts]
    return [own] if own.is_file() else []


class Sidecar:
    """The keys of all of a file's sidecars. A value of the wrong type counts as absent."""

    def __init__(self, files: list[Path]) -> None:
        self._keys: dict[str, Any] = {}
        for file in files:
            try:
                self._keys |= {**json.loads(file.read_bytes())}
            except (ValueError, TypeError) as error:
                raise damaged(file, "it is not a JSON object") from error

    def _listed(self, key: str) -> list[Any]:
        value = self._keys.get(key)
        return value if isinstance(value, list) else [] if value is None else [value]

    def _differs(self, key: str) -> bool:
        values = self._listed(key)
        return any(value != values[0] for value in values)

    def _single(self, key: str) -> Any:
        """A key's value, which may stand in a list. A list of differing values gives none."""
        return None if self._differs(key) else next(iter(self._listed(key)), None)

    def text(self, key: str) -> str:
        value = self._single(key)
        return value.strip() if isinstance(value, str) and value != "n/a" else ""

    def number(self, key: str, frame: int | None = None) -> float | None:
        """The one number of a key, or that of a `frame`."""
        with suppress(ValueError, TypeError, IndexError):
            number = float(self._single(key) if frame is None else self._listed(key)[frame])
            return number if math.isfinite(number) else None
        return None

    def _of_frame(self, key: str, frame: int) -> float | None:
        """A frame's value of a key that has either one number per frame or one for all."""
        return self.number(key, frame if self._differs(key) else None)

    def positive(self, key: str, scale: float | None = 1) -> float | None:
        number = self.number(key)
        return number * scale if number and number > 0 and scale else None

    @property
    def scanner(self) -> str | None:
        return f"{self.text('Manufacturer')} {self.text('ManufacturersModelName')}".strip() or None

    def acquisition(self, frame: int, overrides: Overrides) -> Acquisition:
        sex, born = SEXES.get(self.text("PatientSex").lower()), self.text("PatientBirthDate")
        identity = Identity(self.text("PatientID"), born.replace("-", ""), sex or "")
        if (modality := self.text("Modality").upper()) not in ("", "PT", "PET"):
            return non_pet(modality, self.text("Units"), identity)
        stated, suv_type = self.text("Units"), self.text("SUVType")
        converter = str(self._listed("ConversionSoftware")).lower()
        kind_lost = stated == "GML" and not suv_type and "dcm2niix" in converter
        unit = StoredUnit(Unit.UNKNOWN) if kind_lost else _stored_unit(stated, suv_type)
        to_mbq = _MBQ.get(self.text("InjectedRadioactivityUnits").casefold())
        nuclide = self.text("TracerRadionuclide").lower()
        nuclide = re.sub(r"\D", "", nuclide) + re.sub(r"[^a-z]", "", nuclide)[:1]
        frames = max(len(self._listed(key)) for key in ("FrameDuration", "FrameTimesStart"))
        return Acquisition(
            stated_unit=stated and f"{stated} {suv_type}".strip(),
            unit=unit.unit,
            unit_scale=unit.scale,
            suv_kind=unit.kind,
            suv_kind_lost=kind_lost,
            attenuation_corrected=self._attenuation_corrected(),
            weight=self.positive("BodyWeight", _KG.get(self.text("BodyWeightUnits").lower()))
            or self.positive("PatientWeight"),
            height=self.positive("PatientSize"),
            sex=sex,
            dose=self.positive("RadionuclideTotalDose"),
            dose_mbq=self.positive("InjectedRadioactivity", to_mbq),
            half_life_s=self.positive("RadionuclideHalfLife") or _HALF_LIVES_S.get(nuclide),
            tracer=tracer_name(self.text("TracerName"), self.text("Radiopharmaceutical")),
            ambiguous_tracer=any(map(self._differs, _TRACER_KEYS)),
            static=frames == 1 if frames else None,
            times=self._times(frame, overrides),
            identity=identity,
        )

    def _attenuation_corrected(self) -> bool:
        """dcm2niix drops CorrectedImage, so the series' description may be the only evidence."""
        if corrections := self._listed("CorrectedImage"):
            return "ATTN" in str(corrections).upper()
        methods = [self.text(f"AttenuationCorrection{ending}") for ending in ("", "Method")]
        if self._single("AttenuationCorrection") is False or any(map(_NO_METHOD.match, methods)):
            return False
        return any(methods) or not _UNCORRECTED_SERIES.search(self.text("SeriesDescription"))

    def _clock(self, key: str) -> datetime | None:
        text = re.sub(r"(^|:)(\d)(?!\d)", r"\g<1>0\2", self.text(key))  # dcm2niix wrote 11:00:5.0
        with suppress(ValueError):
            return datetime.combine(ANY_DAY, time.fromisoformat(text))
        return None

    def _times(self, frame: int, overrides: Overrides) -> Times:
        """The frame's times. BIDS counts seconds from TimeZero; dcm2niix also copies DICOM's."""
        zero, series = self._clock("TimeZero"), self._clock("SeriesTime")
        acquired = self._clock("AcquisitionTime")
        clock = self._clock("RadiopharmaceuticalStartTime")
        origin = zero or series or datetime.combine(ANY_DAY, time())
        # dcm2niix counts from the series time, even where that is of a later reconstruction.
        lag_s = clock_gap_s(acquired, origin) if acquired and origin == series else None
        late = lag_s is not None and lag_s < -SAME_TIME_S
        counted = self.number("InjectionStart") is not None
        relative = not late and bool(
            zero or (counted and not (overrides.injection_time or overrides.scan_time))
        )

        def moment(seconds: float | None) -> datetime | None:
            known = seconds is not None and (relative or origin == series)
            return origin + timedelta(seconds=seconds or 0) if known else None

        injection = moment(self.number("InjectionStart"))
        corrected_to = moment(self._of_frame("ImageDecayCorrectionTime", frame))
        reference, stated_by = corrected_to, "the sidecar's ImageDecayCorrectionTime"
        if not (relative and reference):
            confirmed = lag_s is not None and abs(lag_s) <= SAME_TIME_S
            reference, stated_by = series if confirmed else None, "the series time"
        correction = self._decay_correction(corrected_to if relative else None, injection)

        first_s = self.number("FrameTimesStart", 0)
        if lag_s is not None:
            start = moment(lag_s)
        else:  # some count frames from the scan's start, and not from TimeZero
            start = moment(first_s or self.number("ScanStart") or first_s)
            if not relative:
                start = acquired or start or series
            elif zero and not start:
                start = acquired
        return Times(
            decay_correction=correction,
            stated_reference=reference if correction == "START" else None,
            stated_by=stated_by,
            acquisition=self._frame_start(frame, start),
            duration_s=max(self._of_frame("FrameDuration", frame) or 0, 0) or None,
            injection=injection or (corrected_to if correction == "ADMIN" else None),
            injection_clock=clock.time() if clock else None,
            relative=relative,
        )

    def _decay_correction(self, reference: datetime | None, injection: datetime | None) -> str:
        """START, ADMIN or NONE, as in DICOM; empty if the BIDS and DICOM keys conflict."""
        stated = self.text("DecayCorrection").upper()
        corrected = self._single("ImageDecayCorrected")
        if str(corrected).lower() == "false":
            return "NONE" if stated in ("", "NONE") else ""
        if stated == "NONE" and corrected:
            return ""
        if stated in ("", "START") and reference:
            return "ADMIN" if reference == injection else "START"
        return stated

    def _frame_start(self, frame: int, first: datetime | None) -> datetime | None:
        if not (frame and first):
            return first
        first_s, own_s = (self.number("FrameTimesStart", n) for n in (0, frame))
        if first_s is None or own_s is None:
            return None
        return first + timedelta(seconds=own_s - first_s)


def _stored_unit(units: str, suv_type: str) -> StoredUnit:
    """SUVType says which kind of SUV the values are. A unit that contradicts it is unknown."""
    name = re.sub(r"cc|cm3", "ml", normalised(unicodedata.normalize("NFKC", units)))
    unit = UNITS.get(name, StoredUnit(Unit.UNKNOWN))
    if not (name == "cm2ml" or (unit.unit.is_suv and suv_type)):
        return unit
    suv_type = normalised(suv_type).upper().removeprefix("SUV")
    by_area = name == "cm2ml" or (name != "gml" and suv_type == "BSA")
    kind = SUV_TYPES.get(("CM2ML" if by_area else "GML", suv_type))
    if kind and (name in ("gml", "cm2ml", "suv") or NORMS[kind].unit == unit.unit):
        return StoredUnit(NORMS[kind].unit, kind=kind)
    return StoredUnit(Unit.UNKNOWN)
