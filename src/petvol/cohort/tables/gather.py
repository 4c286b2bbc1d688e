"""Gathers the patients' rows into the cohort's tables, workbook and index page."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from petvol.cohort.cohort import Cohort
from petvol.cohort.reads import ReadLog
from petvol.cohort.tables.index import PatientEntry, Tile, index_page, patient_entry, tile
from petvol.cohort.tables.rows import (
    COLUMNS,
    Tables,
    patient_rows,
    qc_flags,
    scan_rows,
    unlisted_rows,
)
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.cohort.trial.renaming import read_folders
from petvol.io.tables import csv_lines, sheet_rows, write_workbook
from petvol.pipeline import WholeBody
from petvol.storage.files import write_text

_WORKBOOK, _INDEX = "tables.xlsx", "index.html"
FILES = (*(f"{name}.csv" for name in COLUMNS), _WORKBOOK, _INDEX)

_Encoded = dict[str, tuple[bytes, bytes]]
"""By table: some rows as lines of CSV, and the same rows for the workbook."""


@dataclass
class PatientPart:
    """One patient's share of every file. It is encoded once, and kept until the patient changes."""

    patient: _Encoded
    entry: PatientEntry | None
    scans: dict[str, tuple[_Encoded, Tile]] = field(default_factory=dict)
    refused: int = 0
    """How many of its rows in lesions.csv are refusals."""

    @classmethod
    def of(cls, record: PatientRecord) -> Self:
        rows = patient_rows(record)
        part = cls(_encoded(rows), patient_entry(record, rows))
        for scan in record.timeline.visits:
            rows = scan_rows(record, scan, flags := qc_flags(record, scan))
            part.scans[scan.folder] = _encoded(rows), tile(record, scan, flags)
            part.refused += sum("lesion" in row for row in rows["failures"])
        return part


def write_tables(cohort: Cohort, parts: Sequence[PatientPart], draft: Path) -> None:
    """Write those of `FILES` that apply."""
    by_scan = {folder: each for part in parts for folder, each in part.scans.items()}
    scans = [by_scan[scan.folder] for scan in cohort.scans]
    listed = {folder.partition("/")[2] for folder in by_scan}
    unlisted = (name for name in read_folders(cohort.out) if name not in listed)
    encoded = [
        *(rows for rows, _ in scans),
        *(part.patient for part in parts),
        *(_encoded(unlisted_rows(ReadLog(cohort.out, name))) for name in unlisted),
    ]
    sheets = {}
    for name in _tables_of(cohort, {name for each in encoded for name in each}):
        chunks, columns = [each[name] for each in encoded if name in each], COLUMNS[name]
        with (draft / f"{name}.csv").open("wb") as file:
            file.write(csv_lines(columns, [dict(zip(columns, columns, strict=True))]))
            file.writelines(lines for lines, _ in chunks)
        sheets[name] = columns, [cells for _, cells in chunks]
    write_workbook(draft / _WORKBOOK, sheets)
    files = [name for name in FILES if (draft / name).exists()]
    entries = [part.entry for part in parts if part.entry]
    write_text(draft / _INDEX, index_page([tile for _, tile in scans], entries, files))


def _tables_of(cohort: Cohort, with_rows: set[str]) -> list[str]:
    """The tables with rows, and those that users expect even if they are empty."""
    names = with_rows | {"lesions", "totals", "failures"}
    if any(isinstance(scan.request.lesions, WholeBody) for scan in cohort.scans):
        names.add("sites")
    if any(scan.time_point for scan in cohort.scans):
        names |= {"changes", "response", "tracks", "best-response"}
    if "audit" in names:
        names |= {"reads", "adjudication"}
    return [name for name in COLUMNS if name in names]


def _encoded(tables: Tables) -> _Encoded:
    return {
        name: (csv_lines(COLUMNS[name], rows), sheet_rows(COLUMNS[name], rows))
        for name, rows in tables.items()
        if rows
    }
