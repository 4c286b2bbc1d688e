"""Parsing dates and times as spreadsheets save them. A date such as 05/03/2024 is ambiguous."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

_ISO = re.compile(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d(:\d\d)?")
_CLOCK = re.compile(r"(.*?)[ ,T]*(\d\d?:\d\d(?::\d\d)?)(?:\.0+)? ?([AP]M)?", re.IGNORECASE)
_DAYS = (
    *("%d.%m.", "%d. %m. ", "%d/%m/", "%m/%d/", "%d-%m-", "%m-%d-"),
    *(f"{day}{end}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for end in (" ", ", ")),
    *("%d-%b-", "%d%b"),
)
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", *(day + y for day in _DAYS for y in ("%Y", "%y")))


@lru_cache(maxsize=4096)
def date_readings(text: str) -> dict[str, date]:
    """Every date that `text` could mean, by date format. A trailing time of day is ignored."""
    text = clock[1] if (clock := _CLOCK.fullmatch(text)) else text
    with suppress(ValueError):  # the usual case, and far quicker
        return {"ISO": date.fromisoformat(text)}
    found = {}
    for spelling in _DATES:
        with suppress(ValueError):
            found[spelling] = datetime.strptime(text, spelling).date()
    return found


def iso_readings(text: str) -> list[str]:
    """Every time that `text` could mean, as "[YYYY-MM-DD ]HH:MM[:SS]"."""
    if _ISO.fullmatch(text):
        return [text]
    if not (parts := _CLOCK.fullmatch(text)):
        return []
    day, clock, half = parts.groups("")
    spelling = ("%I" if half else "%H") + ":%M" + ":%S" * (clock.count(":") - 1) + "%p" * bool(half)
    try:
        time = datetime.strptime(clock + half, spelling).time()
    except ValueError:
        return []
    if not day:
        return [str(time)]
    return sorted({f"{each} {time}" for each in date_readings(day).values()})
