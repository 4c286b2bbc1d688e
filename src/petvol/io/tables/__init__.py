"""The one reader of users' CSV and xlsx tables, and the one CSV writer."""

from petvol.io.tables.reader import Table, read_table
from petvol.io.tables.row import Row
from petvol.io.tables.writer import write_csv

__all__ = ["Row", "Table", "read_table", "write_csv"]
