"""How long the dose decayed: from the injection to the time that the values refer to."""

import math
from datetime import date, datetime, time, timedelta

from petvol.core import NoSuvError
from petvol.io.suv.body import missing
from petvol.io.suv.facts import Times
from petvol.io.suv.given import Given, Moment

ANY_DAY = date(2000, 1, 1)
"""Stands in where a file has times of day but no date."""

_HOUR_S = 3600
_DAY_S = 24 * _HOUR_S
_LONG_LIVED_S = 11.5 * _HOUR_S
_EARLIEST_S = -_HOUR_S  # dynamic scans start a little before the injection
_SAME_TIME_S = 3


def mean_time_s(duration_s: float, half_life_s: float) -> float:
    """When in a frame the activity equals the frame's average."""
    rate = math.log(2) / half_life_s
    return math.log(rate * duration_s / -math.expm1(-rate * duration_s)) / rate


def confirmed_start(times: Times) -> datetime | None:
    """The series time, if this slice was acquired then. Anonymisers may alter either date."""
    if not (times.series and times.acquisition):
        return None
    lead_s = math.remainder((times.acquisition - times.series).total_seconds(), _DAY_S)
    return times.acquisition - timedelta(seconds=lead_s) if abs(lead_s) <= _SAME_TIME_S else None


def reference_time(
    times: Times, half_life_s: float, given: Given, series_start: datetime | None
) -> tuple[datetime, str]:
    """The moment whose activity the values give, and the rule that found it.

    `series_start` is a last resort, for a later bed that says too little of itself.
    """
    if given.scan_time is not None:
        return _near(
            given.scan_time, times.acquisition or given.injection_time
        ), "given by the user"
    if times.decay_correction not in ("START", "NONE"):
        raise missing("decay reference", "DecayCorrection, 0054,1102", "--scan-time")
    if times.stated_reference:
        return times.stated_reference, times.stated_by
    if times.decay_correction == "NONE":
        return _mid_frame(times, half_life_s), "each slice's own mean time (no decay correction)"
    if start := confirmed_start(times):
        return start, "the series time"
    if times.frame_reference_s is None:
        if series_start:
            return series_start, "the series time"
        raise missing("scan start", "FrameReferenceTime, 0054,1300", "--scan-time")
    offset = timedelta(seconds=times.frame_reference_s)
    if times.made_by_ge:
        return _acquisition(times) - offset, "acquisition time less frame reference time"
    return _mid_frame(times, half_life_s) - offset, "mean frame time less frame reference time"


def _acquisition(times: Times) -> datetime:
    if not times.acquisition:
        raise missing("acquisition time", "AcquisitionTime, 0008,0032", "--scan-time")
    return times.acquisition


def _mid_frame(times: Times, half_life_s: float) -> datetime:
    if not times.duration_s:
        raise missing("frame duration", "ActualFrameDuration, 0018,1242", "--scan-time")
    return _acquisition(times) + timedelta(seconds=mean_time_s(times.duration_s, half_life_s))


def _near(moment: Moment, anchor: Moment | None) -> datetime:
    """`moment` with a date: its own, or the one that brings it nearest to `anchor`."""
    if isinstance(moment, datetime):
        return moment
    if not isinstance(anchor, datetime):
        return datetime.combine(ANY_DAY, moment)
    gap_s = (datetime.combine(anchor.date(), moment) - anchor).total_seconds()
    return anchor + timedelta(seconds=math.remainder(gap_s, _DAY_S))


def uptake_s(
    reference: datetime, times: Times, half_life_s: float, given: Given
) -> tuple[float, str | None]:
    """Seconds from the injection to `reference`, and what had to be assumed."""
    long_lived = half_life_s >= _LONG_LIVED_S
    injection, assumed = given.injection_time, None
    if injection is None:
        injection = times.injection
        limit_s = (5 if long_lived else 2) * half_life_s
        if not (injection and _EARLIEST_S <= (reference - injection).total_seconds() <= limit_s):
            injection = injection.time() if injection else times.injection_clock
            assumed = "The injection's date is missing or altered: its time of day was used."
    if injection is None:
        raise missing(
            "injection time", "RadiopharmaceuticalStartTime, 0018,1072", "--injection-time"
        )
    undated_scan = isinstance(given.scan_time, time) and not times.acquisition
    if long_lived and (isinstance(injection, time) or undated_scan):
        raise NoSuvError(
            f"With a half-life of {half_life_s / _HOUR_S:.0f} h the dates count, and they are "
            "missing or altered (RadiopharmaceuticalStartDateTime, 0018,1078). Give "
            "--injection-time, and --scan-time if the scan has no date, as YYYY-MM-DD HH:MM."
        )
    if isinstance(injection, datetime) and not undated_scan:
        seconds = (reference - injection).total_seconds()
    else:
        clock = injection.time() if isinstance(injection, datetime) else injection
        seconds = (reference - datetime.combine(reference.date(), clock)).total_seconds()
        seconds += _DAY_S * (seconds < _EARLIEST_S)
    if not _EARLIEST_S <= seconds <= 5 * half_life_s:
        raise NoSuvError(
            f"The uptake time comes to {seconds / 60:,.0f} min, which is not between -60 min and "
            "five half-lives (RadiopharmaceuticalStartTime, 0018,1072). "
            "Give the right time with --injection-time."
        )
    return seconds, assumed
