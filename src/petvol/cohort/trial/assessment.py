"""From a scan's lesions to its category. The viewer, a signature and `batch` all use this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import ALIGNMENTS
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.reads import Assessment, FollowUp, Row
from petvol.core import Image
from petvol.lesions import steps
from petvol.lesions.judgement import Overruling
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.protocol import WholeBody
from petvol.pipeline.whole_body import with_organs
from petvol.response import (
    CRITERIA,
    NOT_EVALUABLE,
    RULES_VERSION,
    Comparison,
    ScanPair,
    default_criteria,
    not_evaluable_row,
    response_row,
    scan_row,
    track_rows,
    with_new_foci,
)
from petvol.storage.hashes import image_hash

MISMATCH = "mismatch"
"""The key, in a response's row, for why two scans are not compared: patient or tracer differs."""
_OTHERS = "by_other_criteria"
"""The key for the categories that an overruled row hides. Later visits need them for a nadir."""


@dataclass(frozen=True)
class History:
    """What precedes a follow-up in one reader's timeline."""

    baseline: LesionSet
    pair: ScanPair | None
    """None if the scans are of two patients or tracers."""
    follow_ups: Sequence[FollowUp] = ()
    compared: Mapping[str, str] = field(default_factory=dict)


def scan_pair(cohort: Cohort, baseline: Image, later: Image) -> ScanPair | None:
    """Align a follow-up, if it can be compared. Every reader gets the same stored alignment."""
    if baseline.source.why_not_comparable(later.source):
        return None
    name = "-".join(image_hash(image)[:12] for image in (baseline, later))
    return ScanPair.cached(baseline, later, cohort.out / ALIGNMENTS / f"{name}.npz")


def with_foci(scan: CohortScan, later: LesionSet, baseline: LesionSet, pair: ScanPair) -> LesionSet:
    """A follow-up with its new foci as candidates. The search uses the manifest's organ masks."""
    if isinstance(protocol := scan.request.lesions, WholeBody):
        later = with_organs(later, protocol.organ_masks)
    return with_new_foci(pair, baseline, later)


def as_signed(lesions: LesionSet) -> LesionSet:
    """A reader's work as it can be signed: reviewed, and without the regions still labelled."""
    return steps.set_reviewed(steps.remove_labelled(lesions), True)


def assess(lesions: LesionSet, history: History | None, criteria: str | None) -> Assessment:
    """Score a scan, and compare it with its history. The reader's judgement is applied."""
    criteria = criteria or default_criteria(history.baseline if history else lesions)
    follow_up = _compare(lesions, history, criteria) if history else None
    score = follow_up["response"] if follow_up and follow_up["tracks"] else scan_row(lesions)
    deauville = lesions.judgement.deauville or score["deauville"]
    if follow_up and MISMATCH not in follow_up["response"]:
        follow_up["response"]["deauville"] = deauville  # a failed alignment leaves the scan's own
    return {
        "criteria": criteria,
        "rules": RULES_VERSION,
        "deauville": deauville,
        "deauville_suggested": score["deauville_suggested"],
        "deauville_reason": in_manifest_terms(score["deauville_reason"] or ""),
        "compared": dict(history.compared) if history else {},
        "follow_up": follow_up,
    }


def not_compared(reason: str, criteria: str) -> FollowUp:
    row = _with_category(not_evaluable_row(reason), criteria)
    return {"response": row, "tracks": [], "changes": []}


def _compare(lesions: LesionSet, history: History, criteria: str) -> FollowUp:
    baseline, judgement = history.baseline, lesions.judgement
    if not history.pair:
        reason = in_manifest_terms(
            baseline.image.source.why_not_comparable(lesions.image.source) or ""
        )
        refused = not_compared(reason, criteria)
        refused["response"][MISMATCH] = reason
        return refused
    earlier = [
        {**each["response"], **each["response"].get(_OTHERS, {}), "tracks": each["tracks"]}
        for each in history.follow_ups
    ]
    comparison = Comparison(history.pair, baseline, lesions, earlier, judgement.deauville)
    row = _with_category(response_row(comparison), criteria)
    if judgement.overruling and judgement.overruling.instead_of == row["category"]:
        row = _overruled(row, judgement.overruling)
    return {"response": row, "tracks": track_rows(comparison), "changes": []}


def _with_category(row: Row, criteria: str) -> Row:
    """The row with the category and reason of the trial's criteria in columns of their own."""
    columns = (each.reason_column for each in CRITERIA.values())
    row = row | {column: in_manifest_terms(row[column]) for column in columns if row.get(column)}
    chosen = CRITERIA[criteria]
    reason = row.get(chosen.reason_column) or f"{chosen.title} does not apply to this tracer."
    category = row.get(criteria) or NOT_EVALUABLE
    return row | {"criteria": criteria, "category": category, "category_reason": reason}


def _overruled(row: Row, overruling: Overruling) -> Row:
    """The row with the reader's category. The other criteria would repeat what was overruled."""
    cleared = {column: None for n, each in CRITERIA.items() for column in (n, each.reason_column)}
    criteria, reason = row["criteria"], f"By the reader: {overruling.reason}"
    return {
        **row,
        **cleared,
        **dict.fromkeys((criteria, "category"), overruling.category),
        **dict.fromkeys((CRITERIA[criteria].reason_column, "category_reason"), reason),
        _OTHERS: {name: row[name] for name in CRITERIA if name != criteria},
        "overruled": row["category"],
        "overruled_reason": row["category_reason"],
    }
