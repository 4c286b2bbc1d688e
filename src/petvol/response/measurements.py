"""The plain numbers and names from which every set of criteria gives its category."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

NOT_EVALUABLE = "not evaluable"

Row = dict[str, Any]
Assessment = tuple[str | None, str]
"""A category, or None if the criteria do not apply to the tracer, and the reason."""


@dataclass(frozen=True)
class ScanMeasurements:
    """One scan's totals, over every site that holds a lesion on either scan."""

    sul_peak: float | None = None
    suv_max: float | None = None
    percist_tlg: float | None = None
    """In SUL times mL, of the tissue above this scan's reference mean + 2 SD."""
    tumour_ml: float = 0.0
    """The contours' volume, and at a site with none the volume above the other scan's edge."""
    threshold: float | None = None
    """The lowest SULpeak that PERCIST can measure."""
    lesion_to_liver: float | None = None
    """The highest peak of the lesions that remain, over the liver's mean."""
    lesion_to_blood_pool: float | None = None
    remaining: Sequence[str] = ()
    """The names of the lesions that can still be told from their surroundings."""


@dataclass(frozen=True)
class Measurements:
    """What a baseline and a follow-up show. Lesions are given by their names."""

    before: ScanMeasurements
    after: ScanMeasurements
    new: Sequence[str] = ()
    risen: Sequence[str] = ()
    """The lesions whose SULpeak rose by over 30%."""
    unseen: Sequence[str] = ()
    """The lesions that are in view on one scan only."""
    is_psma: bool = False
    same_suv: bool = True
    """Whether both scans are in the same kind of SUV."""
    obstacles: Sequence[str] = ()
    """Why no criteria can be applied."""
    percist_obstacles: Sequence[str] = ()
    """Why the two scans' SULs cannot be compared."""
    deauville: str | None = None
    """The follow-up's score: the reader's, or else the suggestion."""
    earlier: Sequence[Mapping[str, Any]] = ()
    """The rows of the follow-ups between these two scans, oldest first."""

    def evaluated(self, criteria: str) -> list[Mapping[str, Any]]:
        """The earlier follow-ups that have a category by these criteria."""
        return [row for row in self.earlier if row.get(criteria) not in (None, NOT_EVALUABLE)]

    def lowest(self, criteria: str, figure: str) -> float:
        """The nadir of a figure: its lowest value at baseline and at those follow-ups."""
        earlier = (row.get(f"{figure}_to") for row in self.evaluated(criteria))
        values = (getattr(self.before, figure), *earlier)
        return float(min(value for value in values if value is not None))


def not_evaluable(causes: Sequence[str]) -> Assessment:
    if len(causes) == 1 and causes[0].endswith("."):
        return NOT_EVALUABLE, causes[0]  # it may be a `Message`, which names options
    text = "; ".join(each.rstrip(".") for each in causes)
    return NOT_EVALUABLE, f"{text[0].upper()}{text[1:]}."


def out_of_view(measured: Measurements) -> Assessment:
    return NOT_EVALUABLE, f"In the field of view of only one scan: {listed(measured.unseen)}."


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def reaches(value: float, limit: float) -> bool:
    """Whether a value is at least a limit, regardless of floating-point rounding."""
    return round(value - limit, 6) >= 0
