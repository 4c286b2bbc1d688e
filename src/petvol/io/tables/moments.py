"""Dates and times as spreadsheets save them. Only the likes of 05/03/2024 can mean two things."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

_ISO = re.compile(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d(:\d\d)?")
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%d-%b-%Y")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M:%S %p")


def iso_readings(text: str) -> list[str]:
    """Each moment that `text` can be, as "[YYYY-MM-DD ]HH:MM[:SS]"."""
    if _ISO.fullmatch(text):  # the usual case, and far quicker
        return [text]
    found = set()
    for date, clock in product(("", *_DATES), _CLOCKS):
        with suppress(ValueError):
            moment = datetime.strptime(text, f"{date} {clock}".strip())
            found.add(str(moment if date else moment.time()))
    return sorted(found)
