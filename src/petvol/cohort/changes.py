"""Each patient's change from baseline, and what makes a pair hard to compare."""

from collections.abc import Iterator
from typing import Any

from petvol.cohort.case import Case
from petvol.cohort.digest import Digest
from petvol.core.units import Unit

UPTAKE_TOLERANCE_MIN = 15
"""PERCIST's limit on the difference in uptake time."""

_FIGURES = {
    "volume_ml": "volume_change_percent",
    "tlg": "tlg_change_percent",
    "peak": "peak_change_percent",
}
CHANGE_COLUMNS = (
    *("patient", "from", "to", "id_from", "id_to", "method", "total", "unit"),
    *("lesions_from", "lesions_to"),
    *(c for name, change in _FIGURES.items() for c in (f"{name}_from", f"{name}_to", change)),
    "flags",
    "unchecked",
)


def change_rows(
    first: Case, before: Digest | None, later: Case, after: Digest | None
) -> Iterator[dict[str, Any]]:
    """A row for each method. A scan that failed has no digest."""
    pair = {
        "patient": first.patient,
        "from": first.time_point,
        "to": later.time_point,
        "id_from": first.id,
        "id_to": later.id,
    }
    if before is None or after is None:
        yield pair | {"flags": f"the scan at {(later if before else first).time_point} failed"}
        return
    differences, unknown = _compare_protocols(before, after)
    totals = [{total["method"]: total for total in scan["totals"]} for scan in (before, after)]
    for method in totals[0] | totals[1]:
        old, new = (by_method.get(method, {}) for by_method in totals)
        flags = list(differences)
        if not (old and new):
            flags.append("the method ran at one time point only")
        elif old["refused"] or new["refused"]:
            flags.append("a lesion was refused, so a total is incomplete")
        elif old["name"] != new["name"]:
            flags.append(f"{old['name']} against {new['name']}")
        complete = len(flags) == len(differences)
        same_unit = before["unit"] == after["unit"]
        same_suv = same_unit and Unit(before["unit"]).is_suv and len(_formulas(before, after)) < 2
        row: dict[str, Any] = pair | {
            "method": method,
            "total": (old or new)["name"] if complete else None,
            "unit": before["unit"] if same_unit else None,
            "flags": "; ".join(flags),
            "unchecked": "; ".join(unknown),
        }
        for name in ("lesions", *_FIGURES):
            row[f"{name}_from"], row[f"{name}_to"] = old.get(name), new.get(name)
        for name, change in _FIGURES.items():
            if complete and (same_suv or name == "volume_ml"):
                row[change] = _percent_change(old[name], new[name])
        yield row


def _percent_change(old: float | None, new: float | None) -> float | None:
    return 100 * (new - old) / old if old and new is not None else None


def _formulas(*scans: Digest) -> list[str]:
    """The kinds of SUV that are known. Three formulas share the unit SUVlbm."""
    return list(dict.fromkeys(kind for scan in scans if (kind := scan.get("suv_kind"))))


def _compare_protocols(before: Digest, after: Digest) -> tuple[list[str], list[str]]:
    """What differs between two scans, and what their files do not tell."""
    differences, unknown = [], []
    early, late = before["uptake_min"], after["uptake_min"]
    if early is None or late is None:
        unknown.append("uptake time")
    elif abs(late - early) > UPTAKE_TOLERANCE_MIN:
        differences.append(f"uptake time differs: {early:.0f} and {late:.0f} min")
    for name in ("scanner", "reconstruction", "unit"):
        if not (before[name] and after[name]):
            unknown.append(name)
        elif before[name] != after[name]:
            differences.append(f"{name} differs: {before[name]} and {after[name]}")
    if before["unit"] == after["unit"] and not Unit(before["unit"]).is_suv:
        differences.append("not in SUV, so TLG and peak cannot be compared")
    if before["unit"] == after["unit"] and len(formulas := _formulas(before, after)) > 1:
        differences.append(f"lean mass differs: {' and '.join(formulas)}")
    return differences, unknown
