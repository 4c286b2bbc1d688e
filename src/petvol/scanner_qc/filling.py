"""From a filling as it was recorded to the true uptake in a scan."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from numbers import Real
from typing import Any

from petvol.core import Image, PetvolError, Unit
from petvol.core.errors import Message, advice
from petvol.io.dicom.series.scan_start import F18_HALF_LIFE_S, start_and_half_life
from petvol.scanner_qc.filling_options import CylinderFilling, Filling
from petvol.suv.decay_reference import DAY_S
from petvol.suv.overrides import Moment, cannot_take_effect, parse_option

_SYRINGE = ("mbq", "time", "ml", "residual_mbq", "residual_time")
_LATEST_S = 3600  # a syringe may be measured a little after the scan has begun
_MAX_HALF_LIVES = 10


@dataclass(frozen=True)
class TrueFilling:
    """The true ratio and uptake that follow from a filling. No date is kept, for privacy."""

    ratio: float | None = None
    uptake: float | None = None
    """The true concentration in the hot spheres or the cylinder, in the image's unit."""
    account: tuple[tuple[str, str], ...] = ()
    """What was given and what follows, as (quantity, value) rows for a person to check."""
    notes: tuple[str, ...] = ()


def fill_spheres(image: Image, filling: Filling) -> TrueFilling:
    """The true ratio and the spheres' true uptake, as far as the filling and the image tell."""
    record = _FillingRecord(image, filling, Filling)
    ratio = record.options.get("ratio")
    sphere, background = record.kbq_ml("sphere"), record.kbq_ml("background")
    if sphere and background:
        if ratio:
            raise PetvolError("Both concentrations and their ratio were given. Leave one out.")
        ratio = sphere / background
    elif background:
        if not ratio:
            raise PetvolError("Only the background was given. Add the spheres' concentration.")
        sphere = ratio * background
    account = (*record.account(), *([("Ratio", f"{ratio:.4g}")] if ratio else []))
    if not sphere:
        remedy = advice("Recovery coefficients need the filling: give $ratio or $sphere_kbq_ml.")
        return TrueFilling(ratio, None, account, () if ratio else (remedy,))
    if record.bq_ml_per_unit:
        return TrueFilling(ratio, 1000 * sphere / record.bq_ml_per_unit, account)
    if not ratio:
        remedy = advice("Give the background's concentration too, or $ratio.")
        raise PetvolError(f"{_no_concentration(image)}.", remedy)
    note = f"{_no_concentration(image)}, so recovery is relative to the measured background."
    return TrueFilling(ratio, None, account, (note,))


def fill_cylinder(image: Image, filling: CylinderFilling) -> TrueFilling:
    """The cylinder's true uptake, if its filling is given."""
    record = _FillingRecord(image, filling, CylinderFilling)
    if not (kbq_ml := record.kbq_ml("cylinder")):
        return TrueFilling(account=record.account())
    if not record.bq_ml_per_unit:
        remedy = advice("Give a scan in Bq/mL; for a file that states no unit, give $unit.")
        raise PetvolError(f"{_no_concentration(image)}.", remedy)
    return TrueFilling(None, 1000 * kbq_ml / record.bq_ml_per_unit, record.account())


def _no_concentration(image: Image) -> str:
    return f"The image's unit is {image.unit}, which its header does not relate to Bq/mL"


class _FillingRecord:
    """The validated filling options, and the report's rows that show the calculation."""

    def __init__(self, image: Image, options: Mapping[str, object], known: type) -> None:
        if unknown := options.keys() - known.__annotations__.keys():
            names = ", ".join(known.__annotations__)
            raise PetvolError(f"A filling has no {min(unknown)!r}. Choose from {names}.")
        self.options = {key: _parse(key, cell) for key, cell in options.items() if cell is not None}
        self.image, self.rows = image, list[tuple[str, str]]()
        as_stored = image.unit == Unit.BQ_ML and not image.source.dicom
        self.bq_ml_per_unit = image.source.bq_ml_per_unit or float(as_stored)

    def kbq_ml(self, part: str) -> float | None:
        """The concentration in a compartment at the start of the scan."""
        names = [f"{part}_{suffix}" for suffix in _SYRINGE]
        kbq_ml: float | None = self.options.get(f"{part}_kbq_ml")
        if stated := [name for name in names if name in self.options]:
            if kbq_ml:
                raise PetvolError(
                    cannot_take_effect(stated),
                    advice(f"Give either the syringe's record or ${part}_kbq_ml, not both."),
                )
            needed = names[:3] + names[3:4] * (names[4] in stated)
            if absent := [f"${name}" for name in needed if name not in stated]:
                raise PetvolError(
                    advice(f"The syringe's record lacks {', '.join(absent)}. Add it.")
                )
            kbq_ml = self._from_syringe(part)
            if not self.start:
                return kbq_ml
        if kbq_ml:
            self.rows.append((f"{part.capitalize()} at the scan's start", f"{kbq_ml:.4g} kBq/mL"))
        return kbq_ml

    def account(self) -> tuple[tuple[str, str], ...]:
        if any(name.endswith("_mbq") for name in self.options):
            start = [("Scan's start", f"{self.start:%H:%M:%S}")] if self.start else []
            return (*start, ("Half-life", f"{self.half_life_s:g} s"), *self.rows)
        if unused := [
            name for name in ("scan_start", "nuclide_half_life_s") if name in self.options
        ]:
            raise PetvolError(
                cannot_take_effect(unused), "It is only used to decay-correct a syringe's activity."
            )
        return tuple(self.rows)

    @cached_property
    def _header(self) -> tuple[datetime | None, float | None]:
        return start_and_half_life(self.image)

    @cached_property
    def start(self) -> Moment | None:
        """The scan's start. It may be unknown if only the ratio of two syringes is needed."""
        start: Moment | None = self.options.get("scan_start") or self._header[0]
        absolute = self.bq_ml_per_unit or any(name.endswith("_kbq_ml") for name in self.options)
        if start is None and absolute:
            raise PetvolError(advice("The scan does not say when it started. Give $scan_start."))
        return start

    @property
    def half_life_s(self) -> float:
        return self.options.get("nuclide_half_life_s") or self._header[1] or F18_HALF_LIFE_S

    def _from_syringe(self, part: str) -> float:
        mbq, time, ml, residual_mbq, residual_time = (f"{part}_{suffix}" for suffix in _SYRINGE)
        options = self.options
        left, left_at = (
            options.get(residual_mbq, 0),
            residual_time if residual_time in options else time,
        )
        net: float = options[mbq] * self._decay(time) - left * self._decay(left_at)
        if net <= 0:
            raise PetvolError(
                advice(
                    f"${residual_mbq} is at least as large as ${mbq}, after decay correction. "
                    "Check both."
                )
            )
        words = f"{options[mbq]:g} MBq at {options[time]:%H:%M:%S}"
        words += f", less {left:g} MBq at {options[left_at]:%H:%M:%S}" if left else ", no residual"
        self.rows.append((f"{part.capitalize()} syringe", f"{words}, in {options[ml]:g} mL"))
        return 1000 * net / float(options[ml])

    def _decay(self, name: str) -> float:
        """The decay factor from the time in the option `name` to the scan's start."""
        times = [value for key, value in sorted(self.options.items()) if key.endswith("_time")]
        then, start = self.options[name], self.start or max(times, key=str)
        if isinstance(then, datetime) and isinstance(start, datetime):
            seconds = (start - then).total_seconds()
        elif self.half_life_s > DAY_S / 2:
            raise PetvolError(
                f"With a half-life of {self.half_life_s / 3600:.0f} h, each time needs its date.",
                advice(f"Give ${name} and $scan_start as YYYY-MM-DD HH:MM."),
            )
        else:
            seconds = (_clock_s(start) - _clock_s(then) + DAY_S / 2) % DAY_S - DAY_S / 2
        limit_s = _MAX_HALF_LIVES * self.half_life_s
        if not (-_LATEST_S if self.start else -limit_s) <= seconds <= limit_s:
            raise PetvolError(
                advice(f"${name}"),
                f"is {abs(seconds) / 60:,.0f} min {'before' if seconds > 0 else 'after'} the "
                f"scan's start at {start:%H:%M}.",
                advice("Give it on the scanner's 24-hour clock, or give $scan_start."),
            )
        return float(2 ** (-seconds / self.half_life_s))


def _clock_s(moment: Moment) -> int:
    return 3600 * moment.hour + 60 * moment.minute + moment.second


def _parse(name: str, value: object) -> Any:
    if name.endswith(("_time", "_start")):
        return parse_option(name, str(value).strip())
    if isinstance(value, Real) and (0 < float(value) < math.inf or (not value and "resid" in name)):
        return float(value)
    raise PetvolError(Message(advice(f"${name}"), f"is given as {value}. Give a number above 0."))
