"""Reading users' CSV and xlsx tables, and writing both formats."""

from petvol.io.tables.reader import read_table as read_table
from petvol.io.tables.row import Row as Row
from petvol.io.tables.scans import common_value as common_value
from petvol.io.tables.scans import in_column_terms as in_column_terms
from petvol.io.tables.scans import listed_scan as listed_scan
from petvol.io.tables.scans import read_scan_table as read_scan_table
from petvol.io.tables.workbook import sheet_rows as sheet_rows
from petvol.io.tables.workbook import write_workbook as write_workbook
from petvol.io.tables.writer import csv_lines as csv_lines
from petvol.io.tables.writer import write_csv as write_csv
