"""Checking the radiotherapy options."""

from numbers import Integral

from petvol.core.errors import PetvolError, advice
from petvol.core.planning import Planning

PLANNING_FILES = ("transform", "pet_ct", "add_to")

_MAX_MARGIN_MM = 50


def asks_for_targets(planning: Planning) -> bool:
    """Whether any option needs an RTSTRUCT to be written."""
    return any(planning.get(option) is not None for option in ("ctv_mm", "ptv_mm", "add_to"))


def without_ct(planning: Planning) -> Planning:
    """The options that still apply to contours on the PET's own grid."""
    return {"ctv_mm": planning.get("ctv_mm"), "ptv_mm": planning.get("ptv_mm")}


def check_planning(planning: Planning, *, has_ct: bool) -> None:
    """Refuse options that cannot take effect, without reading a file."""
    if unknown := planning.keys() - Planning.__annotations__.keys():
        raise PetvolError(
            f"There is no planning option {min(unknown)!r}. "
            f"Choose from {', '.join(Planning.__annotations__)}."
        )
    for option, mm in (("ctv_mm", planning.get("ctv_mm")), ("ptv_mm", planning.get("ptv_mm"))):
        if mm is not None and not 0 <= mm <= _MAX_MARGIN_MM:
            raise PetvolError(
                f"A margin of {mm:g} mm is out of range.",
                advice(f"Give ${option} from 0 to {_MAX_MARGIN_MM}."),
            )
    for option in ("transform", "pet_ct"):
        if planning.get(option) and not has_ct:
            raise PetvolError(advice(f"${option} places the PET on a planning CT. Give $ct too."))
    if planning.get("ct_aligned") and not has_ct:
        raise PetvolError(advice("$ct_aligned needs a CT. Give $ct too."))
    if planning.get("ct_aligned") and planning.get("transform") and not planning.get("pet_ct"):
        raise PetvolError(
            advice("$ct_aligned and $transform both say how the CT is aligned. Give only one.")
        )
    if planning.get("pet_ct_series") and not planning.get("pet_ct"):
        raise PetvolError(advice("$pet_ct_series chooses a series of $pet_ct. Give that too."))
    for ct, is_given in (("ct", has_ct), ("pet_ct", planning.get("pet_ct"))):
        if (phase := planning.get(f"{ct}_phase")) is None:
            continue
        if not is_given:
            raise PetvolError(advice(f"${ct}_phase chooses a phase of ${ct}. Give that too."))
        if not (isinstance(phase, Integral) and int(phase) >= 1):
            raise PetvolError(advice(f"Give ${ct}_phase as a whole number, counted from 1."))
