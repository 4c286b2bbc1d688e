"""Checks and interprets the methods' settings."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path

from petvol.core import Box, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.profile import ScannerProfile
from petvol.core.settings import Settings
from petvol.io.profiles import read_profile, write_profile
from petvol.methods.localiser.network import load_network
from petvol.storage.files import StrPath
from petvol.suv.harmonisation import applied_fwhm_mm

TSBR_PRESETS = {
    "gemini": (40.1, 59.7),
    "gemini-tf": (38.6, 61.4),
    "biograph": (41.7, 57.6),
    "discovery-ls": (42.0, 56.8),
}
"""(a, b) of the four scanners of Hatt et al. 2011."""

_MEAN_PRESET = (40.6, 58.9)


@dataclass(frozen=True)
class TsbrCalibration:
    """TSBR's (a, b), and the profile that they come from, if any."""

    a: float
    b: float
    profile: ScannerProfile | None = None


def check_settings(settings: Settings) -> None:
    """Refuse an unknown setting or a value that makes no sense."""
    if unknown := settings.keys() - Settings.__annotations__.keys():
        raise PetvolError(
            f"There is no setting {min(unknown)!r}. The settings are "
            f"{', '.join(Settings.__annotations__)}."
        )
    seed, classes, factor = (settings.get(key) for key in ("seed", "classes", "nestle_factor"))
    if seed is not None and not (isinstance(seed, Integral) and int(seed) >= 0):
        raise PetvolError(f"The seed is {seed!r}. Give a whole number, from 0 up.")
    if classes not in (None, 2, 3):
        raise PetvolError(f"flab cannot have {classes!r} classes. Give 2 or 3, or let it choose.")
    if factor is not None and not (isinstance(factor, Real) and 0 < float(factor) < 1):
        raise PetvolError(f"nestle's factor is {factor!r}. Give one between 0 and 1, such as 0.3.")
    model = settings.get("model")
    if model is not None and not (isinstance(model, str | PathLike) and str(model)):
        raise PetvolError(
            f"The model is {model!r}. Give the path of a file that petvol train wrote."
        )
    tsbr_parameters(settings)
    background_setting(settings)


def require_model(settings: Settings) -> None:
    """Load the user's model, if there is one, so that a bad file is refused before any work.

    `check_settings` does not, because finished work must open and export without its model.
    """
    if model := settings.get("model"):
        load_network(model)


def tsbr_parameters(settings: Settings, image: Image | None = None) -> tuple[float, float]:
    """The (a, b) of the `tsbr` setting; without it, of the profile that the image was read with."""
    profile = image.source.profile if image else None
    if settings.get("tsbr") is None and profile and profile.tsbr:
        return profile.tsbr
    calibration = tsbr_calibration(settings)
    return calibration.a, calibration.b


def require_calibrated(image: Image, method: str, settings: Settings) -> None:
    """Refuse `tsbr`, alone or in a vote, with the calibration file of another scanner or filter."""
    if "tsbr" not in method.split("+") or not (own := (fit := tsbr_calibration(settings)).profile):
        return
    if (model := image.source.scanner) and not own.fits_model(model):
        cause = f"{' or '.join(own.models) or own.scanner}, and this scan is from {model}"
    elif own.fwhm_mm != applied_fwhm_mm(image):
        cause = f"a harmonising filter of {own.fwhm_mm:g} mm, and this scan has had "
        cause += f"{applied_fwhm_mm(image):g} mm"
    else:
        return
    raise RefusedError(
        f"The tsbr calibration is for {cause}. Give a calibration made for this scan. To use this "
        f"one anyway, give its a and b in place of the file: {fit.a:g},{fit.b:g}."
    )


def tsbr_calibration(settings: Settings) -> TsbrCalibration:
    """The calibration that the `tsbr` setting gives. It has a profile only if read from a file."""
    value: object = settings.get("tsbr")
    if isinstance(value, TsbrCalibration):
        return value
    if value is None:
        return TsbrCalibration(*_MEAN_PRESET)
    if preset := TSBR_PRESETS.get(str(value).strip().lower()):
        return TsbrCalibration(*preset)
    numbers, profile = _numbers(value), None
    if not numbers and isinstance(value, str | Path) and Path(value).is_file():
        profile = read_profile(value)
        numbers = _numbers(profile.tsbr)
    if len(numbers) != 2 or sum(numbers) < 2:  # such small numbers are fractions, not percentages
        raise PetvolError(
            f"The tsbr setting is {str(value)!r}. Give a and b in percent, as in 40.1,59.7; a "
            f"calibration file; or one of {', '.join(TSBR_PRESETS)}."
        )
    a, b = numbers
    return TsbrCalibration(a, b, profile)


def write_calibration(
    path: StrPath, a: float, b: float, *, overwrite: bool = False, **about: object
) -> None:
    """Save a scanner's (a, b), with any facts `about` the fit, as a scanner profile."""
    write_profile(ScannerProfile(tsbr=(a, b)), path, overwrite=overwrite, **about)


def background_setting(settings: Settings) -> float | Point | Box | Mask | None:
    """The `background` setting as an uptake, a point or a region."""
    value = settings.get("background")
    if value is None or isinstance(value, Box | Mask):
        return value
    match _numbers(value):
        case [uptake] if uptake >= 0:
            return uptake
        case [x, y, z]:
            return x, y, z
        case [x, y, z, far_x, far_y, far_z]:
            return Box((x, y, z), (far_x, far_y, far_z))
    raise PetvolError(
        f"The background is {value!r}. Give its uptake, as in 1.5; a point in it, as X,Y,Z; or "
        "a box's two corners."
    )


def _numbers(value: object) -> list[float]:
    """The numbers in text, a sequence or one value. It is empty unless all are finite numbers."""
    if isinstance(value, str):
        value = value.replace(",", " ").split()
    try:
        numbers = [float(n) for n in (value if hasattr(value, "__iter__") else [value])]
    except (TypeError, ValueError):
        return []
    return numbers if all(map(math.isfinite, numbers)) else []
