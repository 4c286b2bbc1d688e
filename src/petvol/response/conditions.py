"""What must be alike in two scans for their uptake to be compared."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

from petvol.core import Image, Unit
from petvol.core.profile import STANDARD_NAMES

UPTAKE_TOLERANCE_MIN = 15
_UPTAKE_MIN = (50, 70)
_MAX_DOSE_CHANGE = 0.2
_MAX_REFERENCE_CHANGE, _MAX_REFERENCE_CHANGE_SUL = 0.2, 0.3


class Conditions(TypedDict):
    unit: str
    suv_kind: str | None
    scanner: str | None
    reconstruction: str | None
    uptake_min: float | None
    harmonised: NotRequired[str | None]
    """The standard, such as EARL 1, to which the image was harmonised."""
    dose_mbq: NotRequired[float | None]


def conditions_of(image: Image) -> Conditions:
    source, by = image.source, image.source.harmonisation
    standard = by and (f"a forced filter of {by.fwhm_mm:g} mm" if by.forced else by.standard)
    return Conditions(
        unit=str(image.unit),
        suv_kind=source.suv_kind,
        scanner=source.scanner,
        reconstruction=source.reconstruction,
        uptake_min=source.uptake_min,
        harmonised=str(standard) if standard else None,
        dose_mbq=source.dose_mbq,
    )


def same_suv(before: Conditions, after: Conditions) -> bool:
    """Whether both scans have the same kind of SUV. SUVlbm has three formulas."""
    kinds = {before["suv_kind"], after["suv_kind"]} - {None}
    return before["unit"] == after["unit"] and Unit(before["unit"]).is_suv and len(kinds) < 2


def differences(before: Conditions, after: Conditions) -> tuple[list[str], list[str]]:
    """Return the conditions that differ between two scans, and those that are not recorded."""
    found, unknown = [], []
    early, late = before["uptake_min"], after["uptake_min"]
    if early is None or late is None:
        unknown.append("uptake time")
    elif abs(late - early) > UPTAKE_TOLERANCE_MIN:
        found.append(f"uptake time differs: {early:.0f} and {late:.0f} min")
    old, new = before.get("harmonised"), after.get("harmonised")
    if old != new:
        found.append(f"harmonisation differs: {old or 'none'} and {new or 'none'}")
    one_standard = old == new and old in STANDARD_NAMES
    for name in () if one_standard else ("scanner", "reconstruction"):
        if not (before[name] and after[name]):
            unknown.append(name)
        elif before[name] != after[name]:
            found.append(f"{name} differs: {before[name]} and {after[name]}")
    if before["unit"] != after["unit"]:
        found.append(f"unit differs: {before['unit']} and {after['unit']}")
    elif not Unit(before["unit"]).is_suv:
        found.append("not in SUV, so TLG and peak cannot be compared")
    elif not same_suv(before, after):
        found.append(f"lean mass differs: {before['suv_kind']} and {after['suv_kind']}")
    return found, unknown


def deviations(before: Conditions, after: Conditions) -> list[str]:
    """The departures from PERCIST's protocol that are flagged, but do not prevent a category."""
    return [
        *uptake_deviation(before, "uptake time at baseline"),
        *uptake_deviation(after, "uptake time at follow-up"),
        *dose_deviation(before, after),
    ]


def uptake_deviation(scan: Conditions, subject: str = "uptake time") -> Iterator[str]:
    earliest, latest = _UPTAKE_MIN
    if (minutes := scan["uptake_min"]) is not None and not earliest <= round(minutes) <= latest:
        yield f"{subject} is {minutes:.0f} min, outside PERCIST's {earliest} to {latest} min"


def dose_deviation(before: Conditions, after: Conditions) -> Iterator[str]:
    old, new = before.get("dose_mbq"), after.get("dose_mbq")
    if old and new and round(abs(new / old - 1), 6) > _MAX_DOSE_CHANGE:
        yield f"dose differs by over 20%: {old:.0f} and {new:.0f} MBq"


def reference_difference(organ: str, before: float, after: float) -> str | None:
    """Describe the difference if two mean SULs are over 20% of the larger, or 0.3, apart."""
    allowed = min(_MAX_REFERENCE_CHANGE * max(before, after), _MAX_REFERENCE_CHANGE_SUL)
    if round(abs(after - before), 6) <= allowed:
        return None
    return f"the {organ} differs: SUL {before:.2f} and {after:.2f}"
