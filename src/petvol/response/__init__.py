"""A follow-up against its baseline: which lesion is which, and PERCIST's category."""

from petvol.response.comparison import RESPONSE_COLUMNS, TRACK_COLUMNS, Comparison
from petvol.response.conditions import Conditions, conditions_of, differences

__all__ = [
    "RESPONSE_COLUMNS",
    "TRACK_COLUMNS",
    "Comparison",
    "Conditions",
    "conditions_of",
    "differences",
]
