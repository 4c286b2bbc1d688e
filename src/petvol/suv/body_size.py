"""What SUV is normalised by: weight, lean mass, ideal weight or surface area."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from petvol.core import Image, NoSuvError, Unit
from petvol.core.errors import advice
from petvol.core.read_options import SuvKind

_Formula = Callable[[float, float], float]
"""From weight in kg and height in cm to a mass in kg, or to 10 times the surface area in m²."""


class Norm(NamedTuple):
    name: str
    unit: Unit
    male: _Formula
    female: _Formula | None = None


def _james(linear: float, square: float) -> _Formula:
    return lambda kg, cm: linear * kg - square * (kg / cm) ** 2


def _janmahasatian(base: float, slope: float) -> _Formula:
    return lambda kg, cm: 9270 * kg / (base + slope * kg / (cm / 100) ** 2)


def _ideal(base: float, slope: float) -> _Formula:
    return lambda _, cm: base + slope * (cm - 152)


NORMS: dict[SuvKind, Norm] = {
    "bw": Norm("body weight", Unit.SUV_BW, lambda kg, _: kg),
    "lbm": Norm(
        "lean body mass (Janmahasatian)",
        Unit.SUV_LBM,
        _janmahasatian(6680, 216),
        _janmahasatian(8780, 244),
    ),
    "james": Norm("lean body mass (James)", Unit.SUV_LBM, _james(1.1, 120), _james(1.07, 148)),
    "james128": Norm(
        "lean body mass (James, 128)", Unit.SUV_LBM, _james(1.1, 128), _james(1.07, 148)
    ),
    "ibw": Norm("ideal body weight", Unit.SUV_IBW, _ideal(48, 1.06), _ideal(45.5, 0.91)),
    "bsa": Norm(
        "body surface area (Du Bois)", Unit.SUV_BSA, lambda kg, cm: 0.07184 * cm**0.725 * kg**0.425
    ),
}
LEAN = {kind for kind, norm in NORMS.items() if norm.unit == Unit.SUV_LBM}


def missing_value(what: str, tag: str, option: str) -> NoSuvError:
    return NoSuvError(
        f"The {what} is missing or invalid ({tag}).", advice(f"Give it with ${option}.")
    )


@dataclass(frozen=True)
class BodySize:
    weight_kg: float | None = None
    height_cm: float | None = None
    sex: str | None = None

    def size(self, kind: SuvKind) -> float:
        """The mass in kg that this kind of SUV is normalised by."""
        norm = NORMS[kind]
        if not self.weight_kg:
            raise missing_value("weight", "PatientWeight, 0010,1030", "weight_kg")
        if kind == "bw":
            return self.weight_kg
        if not self.height_cm:
            raise missing_value("height", "PatientSize, 0010,1020", "height_cm")
        if norm.female and not self.sex:
            raise missing_value("sex", "PatientSex, 0010,0040", "sex")
        female = norm.female or norm.male
        formulas = {"M": [norm.male], "F": [female]}.get(self.sex or "", [norm.male, female])
        size = fmean(formula(self.weight_kg, self.height_cm) for formula in formulas)
        if size <= 0:
            raise NoSuvError(
                f"The {norm.name} comes to {size:.1f} kg at {self.weight_kg:g} kg and "
                f"{self.height_cm:g} cm.",
                advice("Check both, or set $suv to lbm."),
            )
        return size

    def ratio(self, kind: SuvKind, stored: SuvKind) -> float:
        """The factor from SUV of the `stored` kind to SUV of `kind`."""
        return 1.0 if kind == stored else self.size(kind) / self.size(stored)


def default_suv_kind(unit: Unit) -> SuvKind | None:
    """The kind of SUV that a unit means when no formula is named."""
    return next((kind for kind, norm in NORMS.items() if norm.unit == unit), None)


def suv_factor(image: Image, kind: SuvKind = "lbm") -> tuple[float, str]:
    """What to multiply an SUV image by to get another kind of SUV.

    Parameters
    ----------
    image
        In any kind of SUV. Its source gives the weight, height and sex.
    kind
        "bw", "lbm", "james", "james128", "ibw" or "bsa".

    Returns
    -------
    factor : float
        The multiplier.
    name : str
        What that kind is called.

    Raises
    ------
    NoSuvError
        If the image is not in SUV, or the patient's size or sex is needed and unknown.

    Examples
    --------
    >>> import petvol
    >>> from petvol import io
    >>> image = petvol.read("scan", height_cm=175, sex="M")
    >>> 0.7 < io.suv_factor(image, "lbm")[0] < 0.9
    True
    """
    source = image.source
    stored = source.suv_kind or default_suv_kind(image.unit)
    if not stored:
        raise NoSuvError(
            source.no_suv_reason or advice(f"The unit is {image.unit}, not SUV. Give $unit.")
        )
    body = BodySize(source.weight_kg, source.height_cm, source.sex)
    return body.ratio(kind, stored), NORMS[kind].name
