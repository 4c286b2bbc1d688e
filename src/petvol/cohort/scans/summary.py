"""All that the cohort's tables need from one scan. It is kept in the scan's folder."""

from typing import Any, NotRequired

from petvol import pipeline
from petvol.cohort.scans.qc_flags import QcFlag, qc_flags
from petvol.lesions.keys import reading_key
from petvol.pipeline import Result
from petvol.response import Conditions, conditions_of, scan_row


class ScanSummary(Conditions):
    reading: str
    """The scan's `reading_key`, which changes with its data and its reading options."""
    lesions: list[dict[str, Any]]
    totals: list[dict[str, Any]]
    doubts: list[QcFlag]
    sites: NotRequired[list[dict[str, Any]]]
    """Absent from the reads that were signed up to release 0.4.0."""
    deauville: NotRequired[str | None]
    """The score that the first method's lesions suggest, without a baseline."""


def summarise(result: Result) -> ScanSummary:
    return {
        **conditions_of(result.image),
        "reading": reading_key(result.image),
        "lesions": pipeline.lesion_rows(result),
        "totals": pipeline.total_rows(result),
        "sites": pipeline.site_rows(result),
        "deauville": scan_row(result.layers[0].lesions)["deauville"],
        "doubts": qc_flags(result),
    }
