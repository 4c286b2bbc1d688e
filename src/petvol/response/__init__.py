"""Compare a follow-up scan with its baseline: follow the lesions, and classify the response."""

from petvol.response.comparison import Comparison as Comparison
from petvol.response.conditions import Conditions as Conditions
from petvol.response.conditions import conditions_of as conditions_of
from petvol.response.criteria import CRITERIA as CRITERIA
from petvol.response.criteria import RULES_VERSION as RULES_VERSION
from petvol.response.criteria import Criteria as Criteria
from petvol.response.criteria import best_response as best_response
from petvol.response.criteria import default_criteria as default_criteria
from petvol.response.criteria import first_progression as first_progression
from petvol.response.criteria.deauville import DEAUVILLE_SCORES as DEAUVILLE_SCORES
from petvol.response.foci import with_new_foci as with_new_foci
from petvol.response.measurements import NOT_EVALUABLE as NOT_EVALUABLE
from petvol.response.pair import ScanPair as ScanPair
from petvol.response.rows import RESPONSE_COLUMNS as RESPONSE_COLUMNS
from petvol.response.rows import TRACK_COLUMNS as TRACK_COLUMNS
from petvol.response.rows import not_evaluable_row as not_evaluable_row
from petvol.response.rows import response_row as response_row
from petvol.response.rows import scan_row as scan_row
from petvol.response.rows import track_rows as track_rows
from petvol.response.sites import counted_lesions as counted_lesions
