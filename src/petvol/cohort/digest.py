"""All that the cohort's tables need from one scan. It is kept in the scan's folder."""

from typing import Any, NotRequired, TypedDict

from petvol import pipeline
from petvol.cohort.qc_flags import QcFlag, qc_flags
from petvol.pipeline import Result

FACTS = ("unit", "scanner", "reconstruction", "uptake_min")


class Digest(TypedDict):
    unit: str
    suv_kind: NotRequired[str | None]
    scanner: str | None
    reconstruction: str | None
    uptake_min: float | None
    lesions: list[dict[str, Any]]
    totals: list[dict[str, Any]]
    qc_flags: list[QcFlag]


def digest(result: Result) -> Digest:
    source = result.image.source
    return Digest(
        unit=str(result.image.unit),
        suv_kind=source.suv_kind,
        scanner=source.scanner,
        reconstruction=source.reconstruction,
        uptake_min=source.uptake_min,
        lesions=pipeline.lesion_rows(result),
        totals=pipeline.total_rows(result),
        qc_flags=qc_flags(result),
    )
