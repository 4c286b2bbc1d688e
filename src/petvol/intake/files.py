"""The manifest and its key: reading them as entries, and writing back only what has changed."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from petvol.core.errors import PetvolError, advice
from petvol.core.location import Location
from petvol.intake.entry import Entry
from petvol.intake.visits import Visit
from petvol.io.listing import ListedSeries
from petvol.io.tables import Row
from petvol.io.tables.datetimes import date_readings
from petvol.io.tables.editing import TableEditor
from petvol.io.tables.scans import READING_COLUMNS, aliases_of, rows_by_scan
from petvol.io.tables.writer import as_cell

_COLUMNS = ("id", "patient", "time_point", "scan_date", "protocol", "scan")
_OPTIONAL = ("ct", "ct_series", "ct_phase", "ct_aligned", *READING_COLUMNS)
_KEY_COLUMNS = (
    *("id", "patient", "patient_id", "scan_date", "number", "description", "instances"),
    *("issuer", "time_point", "pending", "candidates"),
)
"""The columns of a manifest's key.

- `id`, `patient`: The codes of the PET series and of the patient.
- `patient_id`, `issuer`: The patient ID in the DICOM headers, and who issued it.
- `scan_date`: The date of the study.
- `number`, `description`, `instances`: The series' number, description and number of DICOM
  instances.
- `time_point`: The time point that petvol gave the scan, even if you have renamed it.
- `pending`, `candidates`: What later runs need to know: the manifest's cells that are still to be
  filled, and the series that the visit had when one was chosen.
"""


class ManifestFiles:
    """A manifest and its key. Either may be new, or may be `None` and stay in memory."""

    def __init__(self, manifest: Path | None, key: Path | None, *, afresh: bool = False) -> None:
        if manifest and key and manifest.resolve() == key.resolve():
            raise PetvolError(advice("$out and $key name the same file. Give each its own name."))
        aliases = aliases_of((*_COLUMNS, *_OPTIONAL))
        self.manifest = TableEditor(
            manifest, ("id", "scan"), _COLUMNS, _OPTIONAL, aliases, afresh=afresh
        )
        self.key = TableEditor(key, ("patient", "patient_id"), _KEY_COLUMNS)

    def entries(self, visits: Sequence[Visit]) -> list[Entry]:
        """An entry for each line of the key and each scan of the manifest, with its visit."""
        found = _SeriesIndex(visits)
        entries = [_entry(row) for row in self.key.rows]
        by_id, by_visit = defaultdict(list), defaultdict(list)
        for entry in entries:
            entry.visit = found.visit_of(entry)
            by_id[entry.id].append(entry)
            by_visit[entry.visit].append(entry)
        for rows in rows_by_scan(self.manifest.rows, _scan_of):
            listed = Entry(rows[0].need(rows[0].text, "id"), ("", ""), None, rows=rows)
            pet = found.series_in(listed, "scan", "series")
            visit = found.visits[pet.code] if pet else None
            ids = filter(None, (listed.id, pet.code if pet else listed.cell("series")))
            known = [each for name in ids for each in by_id[name]]
            known += by_visit[visit] if visit else []
            entry = next((e for e in known if not e.rows and visit in (None, e.visit)), listed)
            if entry is listed:
                entry.id, entry.pending = pet.code if pet else entry.id, {"ct"}
                entries.append(entry)
            entry.rows, entry.pet, entry.visit = rows, pet, visit or entry.visit
            entry.ct = found.series_in(entry, "ct", "ct_series")
        for entry in entries:
            if entry.visit:
                entry.person, entry.day = entry.visit.first.person, entry.visit.day
        return entries

    def place(self, series: ListedSeries, path_column: str, name_column: str) -> dict[str, object]:
        """The cells that name a series."""
        if not isinstance(series.scan, Path):
            return {path_column: series.scan, name_column: None}
        return {path_column: self.path_cell(series.scan), name_column: series.name}

    def path_cell(self, path: Path) -> str:
        """A path from the manifest's folder. With ./ before it, no spreadsheet takes it for 7."""
        with suppress(ValueError):  # on Windows there is no path from one drive to another
            start = (self.manifest.path or Path()).absolute().parent.resolve()
            path = Path(os.path.relpath(path, start))
        return (
            path.as_posix() if path.anchor or path.parts[:1] == ("..",) else f"./{path.as_posix()}"
        )

    def can_name(self, path: Path) -> bool:
        """Whether a path would be read from a table as it was written."""
        text = self.path_cell(path)
        return text == as_cell(text).strip().strip('"') and not re.search(
            r"[\\\0-\x1f\ud800-\udfff]", text
        )

    def save(self, entries: Iterable[Entry]) -> None:
        """The manifest goes first: a line of the key that has no row stands for a deleted row."""
        for entry in entries:
            self._write_rows(entry)
            if entry.visit or entry.key_row:
                self._write_key(entry)
        self.manifest.save()
        self.key.save()

    def _write_rows(self, entry: Entry) -> None:
        if entry.edits and not entry.rows:
            undated = {} if self.manifest.has("scan_date") else {"scan_date": None}
            self.manifest.append(entry.edits | undated)
        for column, value in entry.edits.items() if entry.rows else ():
            filled = [row for row in entry.rows if column in row.cells or column == "time_point"]
            for row in filled or entry.rows[:1]:
                self.manifest.set(row, {column: value})

    def _write_key(self, entry: Entry) -> None:
        if entry.key_row and not (entry.visit or entry.edits or entry.key_row.text("pending")):
            return
        cells: dict[str, object] = {
            "id": entry.id,
            "patient": entry.patient,
            "time_point": entry.time_point,
            "pending": " ".join(sorted(entry.pending)),
            "candidates": " ".join(sorted(entry.candidates)),
        }
        if series := entry.pet or (not entry.key_row and entry.visit and entry.visit.first):
            cells |= {"patient_id": series.identity.patient_id, "issuer": series.issuer}
            cells |= {"scan_date": entry.day, "number": series.number}
            cells |= {"description": series.description, "instances": series.instances}
        if entry.key_row:
            self.key.set(entry.key_row, cells)
        else:
            self.key.append(cells)


def _scan_of(row: Row) -> tuple[str, str]:
    return row.need(row.text, "id"), (row.text("time_point") or "").casefold()


def _entry(row: Row) -> Entry:
    """A line of the key. Those of earlier releases have no time point, and their CT is pending."""

    def text(column: str) -> str:
        return row.text(column) or ""

    days = {*date_readings(text("scan_date")).values()}
    is_old = not {"time_point", "pending", "candidates"} & row.cells.keys()
    return Entry(
        id=text("id"),
        person=(text("patient_id"), text("issuer")),
        day=days.pop() if len(days) == 1 else None,
        patient=text("patient"),
        time_point=text("time_point"),
        pending={"ct"} if is_old and text("id") else {*text("pending").split()},
        candidates={*text("candidates").split()},
        key_row=row,
    )


def _places(series: ListedSeries) -> list[Location]:
    places = (series.scan, *series.copies, *series.fragments)
    return [place.resolve() if isinstance(place, Path) else place for place in places]


class _SeriesIndex:
    """Finds the visits and series that the two tables speak of."""

    def __init__(self, visits: Sequence[Visit]) -> None:
        self.visits = {series.code: visit for visit in visits for series in visit.series}
        self._by_day = {(visit.first.person, visit.day): visit for visit in visits if visit.day}
        self._by_name: dict[str, list[ListedSeries]] = defaultdict(list)
        self._within: dict[Location, list[ListedSeries]] = defaultdict(list)
        for series in (series for visit in visits for series in visit.series):
            self._by_name[series.name.lower()].append(series)
            places = _places(series)
            parents = (parent for p in places if isinstance(p, Path) for parent in p.parents)
            for place in {*places, *parents}:
                self._within[place].append(series)

    def visit_of(self, entry: Entry) -> Visit | None:
        by_day = self._by_day.get((entry.person, entry.day)) if entry.day else None
        return self.visits.get(entry.id) or by_day

    def series_in(self, entry: Entry, path_column: str, name_column: str) -> ListedSeries | None:
        """The series that a row names, however the user has named it."""
        place, name = entry.location(path_column), entry.cell(name_column).lower()
        if isinstance(place, Path):
            place = place.resolve()
            place = place.parent if place not in self._within and place.is_file() else place
        if not (found := self._by_name.get(name)):
            found = [
                series
                for series in (self._within.get(place, ()) if place else ())
                if series.modality == ("CT" if path_column == "ct" else "PT")
                if not name or name in (series.uid, series.number, series.description.lower())
            ]
        if len(found) > 1:  # as reading would narrow them
            found = [s for s in found if not (s.other_kind or s.is_uncorrected)]
            found = [s for s in found if place in _places(s)] or found
        return found[0] if len(found) == 1 else None
