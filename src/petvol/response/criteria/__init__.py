"""Response criteria. Each is a function from `Measurements` to a category and its reason."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from petvol.lesions.lesion_set import LesionSet
from petvol.response.criteria import lugano, percist, recip
from petvol.response.measurements import NOT_EVALUABLE, Assessment, Measurements

RULES_VERSION = 2
"""Raise it with any change that can alter a category. The rules up to release 0.4.0 were 1."""


class Criteria(NamedTuple):
    title: str
    reason_column: str
    categories: tuple[str, ...]
    """From the best to the worst, which is progression."""
    assess: Callable[[Measurements], Assessment]


CRITERIA = {
    "percist": Criteria("PERCIST 1.0", "reason", ("CMR", "PMR", "SMD", "PMD"), percist.percist),
    "lugano": Criteria("Lugano 2014", "lugano_reason", ("CMR", "PMR", "NMR", "PMD"), lugano.lugano),
    "recip": Criteria("RECIP 1.0", "recip_reason", ("CR", "PR", "SD", "PD"), recip.recip),
}
"""Each set of criteria, under the column of response.csv that holds its category."""


def default_criteria(lesions: LesionSet) -> str:
    return "recip" if lesions.is_psma else "percist"


def first_progression(criteria: str, categories: Sequence[str | None]) -> int | None:
    """The index of the first progression among a patient's categories, which are oldest first."""
    progression = CRITERIA[criteria].categories[-1]
    return categories.index(progression) if progression in categories else None


def best_response(criteria: str, categories: Sequence[str | None]) -> str:
    """The best of a patient's categories, up to and including the first progression."""
    end = first_progression(criteria, categories)
    counted = categories if end is None else categories[: end + 1]
    return next((each for each in CRITERIA[criteria].categories if each in counted), NOT_EVALUABLE)
