"""Compare a follow-up scan with its baseline: match the lesions, and classify the response."""

from petvol.response.comparison import RESPONSE_COLUMNS as RESPONSE_COLUMNS
from petvol.response.comparison import TRACK_COLUMNS as TRACK_COLUMNS
from petvol.response.comparison import Comparison as Comparison
from petvol.response.conditions import Conditions as Conditions
from petvol.response.conditions import conditions_of as conditions_of
