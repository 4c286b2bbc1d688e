"""What the JSON sidecars of a NIfTI file say of its values, in BIDS' terms or dcm2niix's."""

import json
import math
import re
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any

from petvol.core import Unit
from petvol.core.identity import Identity
from petvol.core.tracer import tracer_name
from petvol.io.guard import damaged
from petvol.io.suv.facts import ANY_DAY, Facts, Times
from petvol.io.suv.given import UNITS, Given, StoredUnit, plain
from petvol.io.suv.reference import SAME_TIME_S, clock_gap_s

_MBQ = {"bq": 1e-6, "kbq": 1e-3, "mbq": 1, "gbq": 1e3, "uci": 0.037, "µci": 0.037, "mci": 37}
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
                raise damaged(file, "it is no JSON object") from error

    def text(self, key: str) -> str:
        value = self._keys.get(key)
        return value.strip() if isinstance(value, str) and value != "n/a" else ""

    def number(self, key: str, frame: int = 0) -> float | None:
        value = self._keys.get(key)
        with suppress(ValueError, TypeError, IndexError):
            number = float(value[frame] if isinstance(value, list) else value)  # type: ignore[arg-type]
            return number if math.isfinite(number) else None
        return None

    def positive(self, key: str, scale: float | None = 1) -> float | None:
        number = self.number(key)
        return number * scale if number and number > 0 and scale else None

    @property
    def scanner(self) -> str | None:
        return f"{self.text('Manufacturer')} {self.text('ManufacturersModelName')}".strip() or None

    def facts(self, frame: int, given: Given) -> Facts:
        stated, sex = self.text("Units"), self.text("PatientSex").upper()
        unit = UNITS.get(plain(stated).replace("cc", "ml"), StoredUnit(Unit.UNKNOWN))
        to_mbq = _MBQ.get(self.text("InjectedRadioactivityUnits").lower())
        nuclide = self.text("TracerRadionuclide").lower()
        nuclide = re.sub(r"\D", "", nuclide) + re.sub(r"[^a-z]", "", nuclide)[:1]
        uncorrected = re.match(
            r"(no|none|nac|uncorrected)\b", self.text("AttenuationCorrection"), re.I
        )
        return Facts(
            stated_unit=stated,
            unit=unit.unit,
            unit_scale=unit.scale,
            suv_kind=unit.kind,
            attenuation_corrected=not uncorrected,
            weight=self.positive("BodyWeight", _KG.get(self.text("BodyWeightUnits").lower()))
            or self.positive("PatientWeight"),
            height=self.positive("PatientSize"),
            sex=sex if sex in ("M", "F", "O") else None,
            dose=self.positive("RadionuclideTotalDose"),
            dose_mbq=self.positive("InjectedRadioactivity", to_mbq),
            half_life_s=self.positive("RadionuclideHalfLife") or _HALF_LIVES_S.get(nuclide),
            tracer=tracer_name(self.text("TracerName"), self.text("Radiopharmaceutical")),
            times=self._times(frame, given),
            identity=Identity(
                self.text("PatientID"), self.text("PatientBirthDate").replace("-", ""), sex
            ),
        )

    def _clock(self, key: str) -> datetime | None:
        with suppress(ValueError):
            return datetime.combine(ANY_DAY, time.fromisoformat(self.text(key)))
        return None

    def _times(self, frame: int, given: Given) -> Times:
        """BIDS counts seconds from TimeZero. Times of day need that, or else DICOM's own keys."""
        zero = self._clock("TimeZero")
        counted = self.number("InjectionStart") is not None and not given.injection_time
        series, acquired = self._clock("SeriesTime"), self._clock("AcquisitionTime")
        clock = self._clock("RadiopharmaceuticalStartTime")
        # dcm2niix counts from the series time, even where that is of a later reconstruction.
        late = series and acquired and clock_gap_s(series, acquired) > SAME_TIME_S
        late = late and zero in (None, series)
        if late or not (zero or (counted and not given.scan_time)):
            return Times(
                decay_correction=self.text("DecayCorrection"),
                series=series,
                acquisition=acquired,
                injection_clock=clock.time() if clock else None,
            )
        start_of_count = zero or datetime.combine(ANY_DAY, time())

        def moment(key: str) -> datetime | None:
            seconds = self.number(key, frame)
            return None if seconds is None else start_of_count + timedelta(seconds=seconds)

        corrected = self._keys.get("ImageDecayCorrected")
        reference = moment("ImageDecayCorrectionTime") if corrected is not False else None
        injection, start = moment("InjectionStart"), moment("ScanStart")
        acquisition = moment("FrameTimesStart")
        if start and self.number("FrameTimesStart") == 0:  # some count frames from the scan's start
            acquisition = start + timedelta(seconds=self.number("FrameTimesStart", frame) or 0)
        correction = "NONE" if corrected is False else ""
        if reference:
            correction = "ADMIN" if reference == injection else "START"
        return Times(
            decay_correction=correction,
            stated_reference=reference,
            stated_by="the sidecar's ImageDecayCorrectionTime",
            acquisition=acquisition or (start if reference else None),
            duration_s=self.number("FrameDuration", frame),
            injection=injection,
            injection_clock=clock.time() if clock else None,
            relative=True,
        )
