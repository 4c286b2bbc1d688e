"""The one reader of users' CSV and xlsx tables, and the one CSV writer."""

from petvol.io.tables.reader import Table, read_table
from petvol.io.tables.row import Row
from petvol.io.tables.scans import (
    READING_COLUMNS,
    agreed,
    in_column_terms,
    listed_scan,
    read_scan_table,
)
from petvol.io.tables.workbook import write_workbook
from petvol.io.tables.writer import write_csv

__all__ = [
    "READING_COLUMNS",
    "Row",
    "Table",
    "agreed",
    "in_column_terms",
    "listed_scan",
    "read_scan_table",
    "read_table",
    "write_csv",
    "write_workbook",
]
