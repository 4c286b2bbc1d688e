"""A comparison as rows of response.csv and tracks.csv, with a category by each of the criteria."""

from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import NOT_FOR_PSMA, percist_references
from petvol.response.comparison import Comparison
from petvol.response.criteria import CRITERIA, RULES_VERSION
from petvol.response.criteria.deauville import deauville
from petvol.response.measurements import (
    NOT_EVALUABLE,
    Assessment,
    Measurements,
    Row,
    ScanMeasurements,
)
from petvol.response.sites import counted_lesions
from petvol.response.totals import reference_means
from petvol.response.tracks import outlined

_ENDS = ("from", "to")
_ORDER = (
    *("percist", "provisional", "reason", "sul_peak_from", "sul_peak_to", "sul_peak_change"),
    *("sul_peak_change_percent", "liver_from", "liver_to", "blood_pool_from", "blood_pool_to"),
    *("threshold", "tmtv_ml_from", "tmtv_ml_to", "tlg_from", "tlg_to", "dmax_mm_from"),
    *("dmax_mm_to", "new_lesions", "lesion_to_liver", "lesion_to_blood_pool", "deauville"),
    *("suv_max_from", "suv_max_to", "suv_max_change_percent", "sul_formula", "unchecked", "flags"),
    *("sul_peak_nadir", "percist_tlg_from", "percist_tlg_to", "tumour_ml_from", "tumour_ml_to"),
    *("tumour_ml_change_percent", "deauville_suggested", "deauville_reason", "rules"),
)
RESPONSE_COLUMNS = tuple(
    dict.fromkeys(
        (*_ORDER, *(c for name, it in CRITERIA.items() for c in (name, it.reason_column)))
    )
)
"""The columns of response.csv.

- `provisional`: Whether the category still needs a reader. It is false only if the status is
  `signed`, or if both scans are reviewed in the manifest and no new focus was found.
- `percist`, `reason`: The category by PERCIST 1.0, and the rule that decided it.
- `lugano`, `lugano_reason`: The category by Lugano 2014, and the rule that decided it.
- `recip`, `recip_reason`: The category by RECIP 1.0, for PSMA, and the rule that decided it.
- `deauville`: The reader's Deauville score, or else the suggested one.
- `deauville_suggested`, `deauville_reason`: The score that petvol suggests, and why.
- `new_lesions`: The number of new lesions.
- `sul_peak_from`, `sul_peak_to`: The SULpeak of the hottest lesion on each scan.
- `sul_peak_change`, `sul_peak_change_percent`: Its change from the baseline. Both are empty if
  PERCIST cannot evaluate the pair.
- `sul_peak_nadir`: Its lowest value at the baseline and at the earlier evaluable follow-ups.
- `threshold`: The lowest baseline SULpeak that PERCIST counts as measurable.
- `sul_formula`: The formula that gave the lean body mass.
- `liver_from`, `liver_to`, `blood_pool_from`, `blood_pool_to`: The mean SUL of the liver and of the
  blood pool.
- `lesion_to_liver`, `lesion_to_blood_pool`: The follow-up's highest lesion peak, divided by each of
  those means.
- `percist_tlg_from`, `percist_tlg_to`: PERCIST's own TLG, in SUL times mL.
- `tmtv_ml_from`, `tmtv_ml_to`, `tlg_from`, `tlg_to`, `dmax_mm_from`, `dmax_mm_to`: The total
  volume, TLG and Dmax of the contours that count as disease. TLG is in the scan's own kind of SUV.
- `suv_max_from`, `suv_max_to`, `suv_max_change_percent`: The highest SUVmax and its change, which
  Lugano uses. It includes lesions' sites that have no contour.
- `tumour_ml_from`, `tumour_ml_to`, `tumour_ml_change_percent`: The tumour volume and its change,
  which RECIP uses. It too includes sites that have no contour.
- `flags`: Differences between the two scans, and departures from PERCIST's protocol.
- `unchecked`: What could not be compared, because the files do not state it.
- `rules`: The version of petvol's response rules.
"""
TRACK_COLUMNS = (
    *("status", "lesions_from", "lesions_to", "volume_ml_from", "volume_ml_to"),
    *("sul_peak_from", "sul_peak_to", "peak_from", "peak_to", "by_reader"),
)
"""The columns of tracks.csv.

- `status`: `persisting`, `split`, `merged`, `resolved`, `new` or `out of view`.
- `lesions_from`, `lesions_to`: The lesion's numbers on each scan, joined by `and`.
- `volume_ml_from`, `volume_ml_to`: Its volume.
- `peak_from`, `peak_to`, `sul_peak_from`, `sul_peak_to`: Its peak, in the scan's unit and in SUL.
- `by_reader`: Whether a reader, rather than the alignment, said what the lesion was at baseline.
- `reader`: The reader who signed the follow-up.
"""


def response_row(comparison: Comparison) -> Row:
    measured, scans = comparison.measurements, (comparison.baseline, comparison.later)
    row: Row = dict.fromkeys(RESPONSE_COLUMNS) | _figures(comparison)
    row |= _deauville_row(measured.after, comparison.suggested_score, comparison.deauville)
    if comparison.misses_a_lesion:
        row["lesion_to_liver"] = row["lesion_to_blood_pool"] = None
    unreviewed = [scan for scan in scans if not scan.reviewed]
    probable = sorted({str(r.organ) for scan in unreviewed for r in scan.kept if r.probable})
    for name, criteria in CRITERIA.items():
        row[name], reason = criteria.assess(measured)
        if probable and row[name] in criteria.categories:
            reason += f" This leaves out uptake that is probably normal: {', '.join(probable)}."
        row[criteria.reason_column] = reason
    return {
        **row,
        **_changes(measured, by_percist=row["percist"] != NOT_EVALUABLE),
        "provisional": bool(unreviewed),
        "flags": "; ".join(comparison.comparability.flags),
        "unchecked": "; ".join(comparison.comparability.unchecked),
    }


def _figures(comparison: Comparison) -> Row:
    measured = comparison.measurements
    row: Row = {
        "threshold": measured.before.threshold,
        "sul_formula": comparison.totals[0].sul.formula,
        "new_lesions": len(measured.new) if comparison.tracks else None,
    }
    scans = measured.before, measured.after
    for end, totals, scan in zip(_ENDS, comparison.totals, scans, strict=True):
        row[f"liver_{end}"] = totals.sul.liver and totals.sul.liver.mean
        row[f"blood_pool_{end}"] = totals.sul.aorta and totals.sul.aorta.mean
        row[f"tmtv_ml_{end}"], row[f"tlg_{end}"] = totals.burden.volume_ml, totals.burden.tlg
        row[f"dmax_mm_{end}"] = totals.burden.dmax_mm
        for name in ("sul_peak", "suv_max", "percist_tlg", "tumour_ml"):
            row[f"{name}_{end}"] = getattr(scan, name) if comparison.pair.trusted else None
    return row


def _changes(measured: Measurements, *, by_percist: bool) -> Row:
    """The changes in those figures that can be compared."""
    row: Row = {}
    names = [] if measured.obstacles else ["tumour_ml"]
    if names and not measured.unseen and measured.same_suv:
        names.append("suv_max")
    if by_percist:
        row["sul_peak_change"] = (measured.after.sul_peak or 0) - (measured.before.sul_peak or 0)
        row["sul_peak_nadir"] = measured.lowest("percist", "sul_peak")
        names.append("sul_peak")
    for name in names:
        if was := getattr(measured.before, name):
            row[f"{name}_change_percent"] = 100 * ((getattr(measured.after, name) or 0) / was - 1)
    return row


def track_rows(comparison: Comparison) -> list[Row]:
    rows, undecided = [], set(comparison.undecided)
    seen = [t.after.uptake.at for t in comparison.tracks if t.after.uptake.at]
    origins = iter(comparison.pair.deformation.to_baseline(seen).tolist() if seen else ())
    for track in comparison.tracks:
        at = track.after.uptake.at
        row: Row = {
            "status": track.status,
            "by_reader": any(each.origin is not None for each in track.after.lesions),
            "undecided": any(each.number in undecided for each in track.after.lesions),
            "at": at and list(at),
            "baseline_at": at and next(origins),
        }
        if not at and track.after.sites:
            row["at"] = track.after.sites[0].points.mean(axis=0).tolist()
        sides = {"before": track.before, "after": track.after}
        for end, (key, side), totals in zip(_ENDS, sides.items(), comparison.totals, strict=True):
            row[key] = [each.number for each in side.lesions]
            row[f"lesions_{end}"] = " and ".join(map(str, row[key])) or None
            row[f"volume_ml_{end}"], row[f"peak_{end}"] = side.volume_ml, side.uptake.peak
            row[f"sul_peak_{end}"] = totals.to_sul(side.uptake.peak)
        rows.append(row)
    return rows


def scan_row(lesions: LesionSet) -> Row:
    """The Deauville score of one scan by itself, and the ratios on which it rests."""
    if lesions.is_psma:
        return _deauville_row(ScanMeasurements(), (None, NOT_FOR_PSMA), None)
    counted = counted_lesions(lesions)
    means = reference_means(lesions, percist_references(lesions)) if counted else {}
    ratios = {organ: (outlined(counted).uptake.peak or 0) / mean for organ, mean in means.items()}
    measured = ScanMeasurements(
        lesion_to_liver=ratios.get("liver"),
        lesion_to_blood_pool=ratios.get("aorta"),
        remaining=[lesions.name_of(each) for each in counted],
    )
    return _deauville_row(measured, deauville(measured), None)


def _deauville_row(scan: ScanMeasurements, suggestion: Assessment, confirmed: str | None) -> Row:
    return {
        "deauville": confirmed or suggestion[0],
        "deauville_suggested": suggestion[0],
        "deauville_reason": suggestion[1],
        "lesion_to_liver": scan.lesion_to_liver,
        "lesion_to_blood_pool": scan.lesion_to_blood_pool,
        "rules": RULES_VERSION,
    }


def not_evaluable_row(reason: str) -> Row:
    """The row of two scans that could not be compared at all."""
    reasons = {criteria.reason_column: reason for criteria in CRITERIA.values()}
    return dict.fromkeys(CRITERIA, NOT_EVALUABLE) | reasons | {"rules": RULES_VERSION}
