"""How a scan's headers differ from its patient's baseline, and from PERCIST's protocol."""

from collections.abc import Iterator

from petvol.core import Source
from petvol.intake.checked import CheckedVisit
from petvol.intake.header_suv import HeaderScan
from petvol.response.conditions import Conditions, differences, dose_deviation, uptake_deviation

_WEIGHT_CHANGE, _COVERAGE_CHANGE, _VOXEL_CHANGE = 0.1, 0.15, 0.05


def _conditions(source: Source) -> Conditions:
    return Conditions(
        unit="SUVbw",
        suv_kind=None,
        scanner=source.scanner,
        reconstruction=source.reconstruction,
        uptake_min=source.uptake_min,
        dose_mbq=source.dose_mbq,
    )


def compare_with_baseline(result: CheckedVisit, scan: HeaderScan, baseline: HeaderScan) -> None:
    before, after = _conditions(baseline.source), _conditions(scan.source)
    found = differences(before, after)[0]
    if scan.source.tracer.name in (None, "FDG"):
        found += [*uptake_deviation(after), *dose_deviation(before, after)]
    found += _changes(baseline, scan)
    result.differences += (f"{text[0].upper()}{text[1:]}." for text in found)
    if reason := baseline.source.why_not_comparable(scan.source):
        result.need(result.to_do, "It cannot be compared with the baseline.", reason)
    names = {baseline.pet.patient_name, scan.pet.patient_name} - {""}
    if len(names) > 1 and not scan.source.identity.same_patient:
        result.ask_site.append(
            "The patient's name differs from the baseline's. Ask whose scan this is."
        )


def _changes(baseline: HeaderScan, scan: HeaderScan) -> Iterator[str]:
    pairs = [("weight", baseline.source.weight_kg, scan.source.weight_kg, "kg", _WEIGHT_CHANGE)]
    if (old := baseline.pet.geometry) and (new := scan.pet.geometry):
        pairs += [
            ("coverage", old.length_mm / 10, new.length_mm / 10, "cm", _COVERAGE_CHANGE),
            ("pixel size", old.spacing_mm[2], new.spacing_mm[2], "mm", _VOXEL_CHANGE),
            ("slice spacing", old.spacing_mm[0], new.spacing_mm[0], "mm", _VOXEL_CHANGE),
        ]
    for name, before, after, unit, allowed in pairs:
        if before and after and abs(after / before - 1) > allowed:
            yield f"{name} differs: {before:.3g} and {after:.3g} {unit}"
