"""Finding the decay reference: the time that the voxel values are decay-corrected to."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from petvol.core import NoSuvError
from petvol.core.errors import advice
from petvol.suv.acquisition import ANY_DAY, Times
from petvol.suv.body_size import missing_value
from petvol.suv.overrides import Moment, Overrides

DAY_S = 86_400
SAME_TIME_S = 3
_AGREEMENT_S = 10  # 0.1% of F-18
_START_UP_S = 60  # a series may be opened this long before or after its first bed starts
_LONGEST_FRAME_S = 4 * 3600  # a longer duration is in the wrong unit
_SHARED = "the acquisition time that all beds share"


class DecayReference(NamedTuple):
    time: datetime
    rule: str
    unverified: bool = False


def mean_time_s(duration_s: float, half_life_s: float) -> float:
    """The time from a frame's start at which the activity equals the frame's average."""
    rate = math.log(2) / half_life_s
    return math.log(rate * duration_s / -math.expm1(-rate * duration_s)) / rate


def references(
    slices: Sequence[Times], half_life_s: float, overrides: Overrides
) -> list[DecayReference]:
    """Each slice's decay reference. In a decay-corrected series they all agree."""
    if overrides.scan_time is not None:
        anchor = first_acquisition(slices) or overrides.injection_time
        stated = DecayReference(_with_date(overrides.scan_time, anchor), "given by the user")
        return [stated] * len(slices)
    corrections = {times.decay_correction for times in slices}
    if corrections == {"NONE"}:
        return [_uncorrected(times, half_life_s) for times in slices]
    if corrections == {"START"}:
        return _corrected(slices, half_life_s)
    raise missing_value("decay reference", "DecayCorrection, 0054,1102", "scan_time")


def first_acquisition(slices: Sequence[Times]) -> datetime | None:
    return min(filter(None, (times.acquisition for times in slices)), default=None)


def _uncorrected(times: Times, half_life_s: float) -> DecayReference:
    if stated := _stated(times):
        return stated
    if not times.acquisition:
        raise missing_value("acquisition time", "AcquisitionTime, 0008,0032", "scan_time")
    if not times.duration_s or times.duration_s > _LONGEST_FRAME_S:
        raise missing_value("frame duration", "ActualFrameDuration, 0018,1242", "scan_time")
    middle = times.acquisition + timedelta(seconds=_mean_s(times, half_life_s))
    return DecayReference(middle, "each slice's own mean time (no decay correction)")


def _corrected(slices: Sequence[Times], half_life_s: float) -> list[DecayReference]:
    """Each slice's own reference if they agree, so cropping changes nothing; else a common one."""
    shared = all(_within(SAME_TIME_S, slices[0].acquisition, t.acquisition) for t in slices)
    own = [_slice_reference(times, shared, half_life_s) for times in slices]
    if _agree(own):
        return list(filter(None, own))
    for found in _series_candidates(slices, shared, half_life_s):
        if all(_fits_decay_factor(times, found, shared, half_life_s) for times in slices):
            return [found] * len(slices)
    if not any(own):
        raise missing_value("scan start", "FrameReferenceTime, 0054,1300", "scan_time")
    raise NoSuvError(
        "The slices disagree on the time that they are decay-corrected to (SeriesTime, "
        "AcquisitionTime, FrameReferenceTime and DecayFactor).",
        advice("If they share one, give it with $scan_time."),
    )


def _slice_reference(times: Times, shared: bool, half_life_s: float) -> DecayReference | None:
    """One slice's reference. `shared` means that all slices state the same acquisition time."""
    if found := _stated(times) or _series_time(times):
        return found
    # A bed that was scanned minutes into the series cannot have started with it.
    late = shared and (_factor_lag_s(times, half_life_s) or 0) > 2 * _START_UP_S
    if late and times.acquisition and _within(_START_UP_S, times.series, times.acquisition):
        return DecayReference(times.acquisition, _SHARED)
    return _frame_start(times, half_life_s)


def _series_candidates(
    slices: Sequence[Times], shared: bool, half_life_s: float
) -> Iterator[DecayReference]:
    """Candidates for a common reference where the slices disagree, the likeliest first."""
    if stated := list(filter(None, map(_stated, slices))):
        if _agree(stated):
            yield stated[0]
        return
    first = min(slices, key=lambda times: times.acquisition or datetime.max)
    if series := _series_time(first):
        yield series
    starts = [_frame_start(times, half_life_s) for times in slices]
    if _agree(starts):
        yield from filter(None, starts[:1])
    elif first.acquisition and any(starts) and shared:
        yield DecayReference(first.acquisition, _SHARED)


def _stated(times: Times) -> DecayReference | None:
    moment = times.stated_reference
    return DecayReference(moment, times.stated_by) if moment else None


def _series_time(times: Times) -> DecayReference | None:
    """The series time, if this slice was acquired then. Anonymisers may alter either date."""
    if times.series and _within(SAME_TIME_S, times.series, times.acquisition):
        return DecayReference(_with_date(times.series.time(), times.acquisition), "the series time")
    return None


def _frame_start(times: Times, half_life_s: float) -> DecayReference | None:
    """The reference, counted back from the slice's acquisition."""
    if not (times.acquisition and (times.duration_s or times.made_by_ge)):
        return None
    if (lag_s := _stated_lag_s(times, half_life_s)) is None:
        return None
    start = times.acquisition - timedelta(seconds=lag_s)
    if times.made_by_ge:
        return DecayReference(start, "acquisition time minus frame reference time")
    confirmed = _within(SAME_TIME_S, times.series, start)
    rule = "mean frame time minus frame reference time"
    return DecayReference(start, rule, times.unverified_maker and not confirmed)


def _fits_decay_factor(
    times: Times, reference: DecayReference, shared: bool, half_life_s: float
) -> bool:
    if times.acquisition and not shared:
        lag_s: float | None = clock_gap_s(times.acquisition, reference.time)
    else:
        lag_s = _stated_lag_s(times, half_life_s)
    implied_s = _factor_lag_s(times, half_life_s)
    if lag_s is None or implied_s is None:
        return True
    return abs(lag_s - implied_s) <= _AGREEMENT_S + _mean_s(times, half_life_s)


def _stated_lag_s(times: Times, half_life_s: float) -> float | None:
    """The seconds from the reference to the frame's start, by FrameReferenceTime.

    GE counts FrameReferenceTime to the frame's start, and other makers to its mean time.
    """
    if times.frame_reference_s is None:
        return None
    return times.frame_reference_s - (0 if times.made_by_ge else _mean_s(times, half_life_s))


def _factor_lag_s(times: Times, half_life_s: float) -> float | None:
    """The seconds from the reference to the frame's start by DecayFactor, unless that is 1."""
    if not times.decay_factor or times.decay_factor == 1:
        return None
    return math.log2(times.decay_factor) * half_life_s - _mean_s(times, half_life_s)


def _mean_s(times: Times, half_life_s: float) -> float:
    return mean_time_s(times.duration_s, half_life_s) if times.duration_s else 0


def _agree(answers: Sequence[DecayReference | None]) -> bool:
    found = [answer.time for answer in answers if answer]
    return len(found) == len(answers) and (max(found) - min(found)).total_seconds() <= _AGREEMENT_S


def _within(seconds: float, one: datetime | None, other: datetime | None) -> bool:
    return bool(one and other and abs(clock_gap_s(one, other)) <= seconds)


def clock_gap_s(later: datetime, earlier: datetime) -> float:
    """The difference between two times of day, ignoring dates: from -12 to 12 hours."""
    return math.remainder((later - earlier).total_seconds(), DAY_S)


def _with_date(moment: Moment, anchor: Moment | None) -> datetime:
    """`moment` with a date: its own, or the one that brings it nearest to `anchor`."""
    if isinstance(moment, datetime):
        return moment
    if not isinstance(anchor, datetime):
        return datetime.combine(ANY_DAY, moment)
    return anchor + timedelta(seconds=clock_gap_s(datetime.combine(ANY_DAY, moment), anchor))
