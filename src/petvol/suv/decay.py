"""How long the dose decayed: from the injection to the decay reference."""

from datetime import datetime, time

from petvol.core import NoSuvError
from petvol.core.errors import advice
from petvol.suv.acquisition import Times
from petvol.suv.body_size import missing_value
from petvol.suv.decay_reference import DAY_S
from petvol.suv.overrides import Overrides

_HOUR_S = 3600
_LONG_LIVED_S = 11.5 * _HOUR_S
_EARLIEST_S = -_HOUR_S  # dynamic scans start a little before the injection


def decay_times_s(
    reference: datetime, times: Times, half_life_s: float, overrides: Overrides
) -> tuple[float, ...]:
    """The seconds from the injection to `reference`.

    If an anonymiser may have altered the injection's date, there are two candidates: by the time of
    day alone, then by the full date.
    """
    long_lived = half_life_s >= _LONG_LIVED_S
    injection = overrides.injection_time or times.injection or times.injection_clock
    if injection is None:
        raise missing_value(
            "injection time", "RadiopharmaceuticalStartTime, 0018,1072", "injection_time"
        )
    by_date = None
    if isinstance(injection, datetime) and _is_dated(reference, injection, times, overrides):
        by_date = (reference - injection).total_seconds()
        if overrides.injection_time or times.relative:
            on_a_later_day = by_date > DAY_S / 2 and not long_lived
            half_lives = 10 if overrides.injection_time or on_a_later_day else 5
            return (_checked(by_date, half_lives * half_life_s),)
        if _EARLIEST_S <= by_date <= (5 if long_lived else 2) * half_life_s:
            return (by_date,)
    if long_lived:
        raise NoSuvError(
            f"With a half-life of {half_life_s / _HOUR_S:.0f} h the dates are needed, but they "
            "are missing or altered (RadiopharmaceuticalStartDateTime, 0018,1078).",
            advice(
                "Give $injection_time, and $scan_time if the scan's date is wrong, "
                "as YYYY-MM-DD HH:MM."
            ),
        )
    clock = injection.time() if isinstance(injection, datetime) else injection
    by_clock = (reference - datetime.combine(reference.date(), clock)).total_seconds()
    by_clock = _checked(by_clock + DAY_S * (by_clock < _EARLIEST_S), 5 * half_life_s)
    if by_date and by_clock + DAY_S / 2 < by_date <= 10 * half_life_s:
        return by_clock, by_date
    return (by_clock,)


def _is_dated(reference: datetime, injection: datetime, times: Times, overrides: Overrides) -> bool:
    """Whether the reference's date can be trusted. Anonymisers may pass over private tags."""
    if not times.acquisition:
        return not isinstance(overrides.scan_time, time)
    gap_s = min(abs(reference - moment) for moment in (times.acquisition, injection))
    return bool(overrides.scan_time) or times.relative or gap_s.total_seconds() < DAY_S / 2


def _checked(seconds: float, limit_s: float) -> float:
    if not _EARLIEST_S <= seconds <= limit_s:
        raise NoSuvError(
            f"The uptake time comes to {seconds / 60:,.0f} min, which is not plausible "
            "(RadiopharmaceuticalStartTime, 0018,1072). It must lie between -60 min and five "
            "half-lives, or ten if you give the date too.",
            advice(
                "Give the right time with $injection_time, or the right half-life with "
                "$half_life_s."
            ),
        )
    return seconds
