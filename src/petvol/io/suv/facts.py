"""What a file says of a slice's values, in no format's terms."""

from datetime import datetime, time
from typing import NamedTuple

from petvol.core import Unit
from petvol.core.read_options import SuvKind


class Times(NamedTuple):
    decay_correction: str = ""
    """START, ADMIN or NONE."""
    stated_reference: datetime | None = None
    """The decay reference, where the file gives it outright."""
    stated_by: str = ""
    series: datetime | None = None
    acquisition: datetime | None = None
    frame_reference_s: float | None = None
    duration_s: float | None = None
    made_by_ge: bool = False
    unverified_maker: bool = False
    injection: datetime | None = None
    injection_clock: time | None = None


class Facts(NamedTuple):
    """Numbers are as the file has them: a dose may be in Bq or MBq, a weight in kg or g."""

    unit: Unit = Unit.UNKNOWN
    suv_kind: SuvKind | None = None
    unit_problem: str = ""
    """Why this unit cannot lead to SUV, if it cannot."""
    attenuation_corrected: bool | None = True
    counts_to_bq_ml: float | None = None
    counts_to_suv: float | None = None
    weight: float | None = None
    height: float | None = None
    sex: str | None = None
    dose: float | None = None
    half_life_s: float | None = None
    times: Times = Times()
