"""Naming visits by their days from the patient's first listed scan.

A visit that arrives late then fits between the others, or before them, and renames none.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from petvol.intake.entry import Entry

_DAY = re.compile(r"day (-?\d{1,5})", re.IGNORECASE)


def name_time_points(entries: Iterable[Entry]) -> None:
    """Fill the time points that are pending."""
    patients: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        patients[entry.listed_patient].append(entry)
    for own in patients.values():
        _name(sorted(own, key=lambda entry: (entry.day or date.min, not entry.is_main)))


def _name(entries: Sequence[Entry]) -> None:
    day_0 = _day_0(entries)
    for entry in filter(_was_moved, entries):
        if day_0 and entry.day and entry.cell("time_point") != _label(entry.day, day_0):
            entry.edits["time_point"], entry.time_point = None, ""
            entry.pending.add("time_point")
    named = [entry for entry in entries if entry.cell("time_point")]
    taken = {entry.cell("time_point").casefold() for entry in named}
    lacks_day_0 = not day_0 and any(map(_DAY.fullmatch, taken))
    day_0 = day_0 or next((entry.day for entry in named if entry.day), None)
    has_baseline, unsettled = False, None
    for entry in (each for each in entries if each.status not in ("left out", "no PET")):
        if "time_point" in entry.pending and not entry.cell("time_point") and entry.is_main:
            # Later visits would be compared with the wrong baseline.
            entry.waits_for = None if has_baseline else unsettled
            if entry.day and not (entry.waits_for or lacks_day_0):
                day_0 = day_0 or entry.day
                if (label := _label(entry.day, day_0)) not in taken:
                    entry.edits["time_point"] = entry.time_point = label
                    entry.arrived_late = any((e.day or date.min) > entry.day for e in named)
                    taken.add(label)
        if entry.cell("time_point"):
            has_baseline = True
            entry.pending.discard("time_point")
        unsettled = unsettled or entry


def _label(day: date, day_0: date) -> str:
    return f"day {(day - day_0).days}"


def _day_0(entries: Sequence[Entry]) -> date | None:
    for entry in sorted(entries, key=_was_moved):
        label = _DAY.fullmatch(entry.time_point or entry.cell("time_point"))
        if label and entry.day and entry.rows:
            return entry.day - timedelta(days=int(label[1]))
    return None


def _was_moved(entry: Entry) -> bool:
    """Whether the user has given a scan to another patient, and left its time point as it was."""
    is_unchanged = bool(entry.rows and entry.time_point == entry.cell("time_point") != "")
    return is_unchanged and entry.listed_patient != entry.patient
