"""Writing CSV and xlsx tables that are safe to open in a spreadsheet."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real

from petvol.core.errors import for_user
from petvol.storage.files import StrPath, new_file

# Where a formula could begin: at a cell's start, or where another locale would split the cell.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@])|(?<=[;\t\r\n])(?="?[=+\-@])')
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?", re.ASCII)

_Contents = tuple[Sequence[str], Iterable[Mapping[str, object]]]
"""A worksheet's column names and rows."""


def write_csv(
    path: StrPath,
    columns: Sequence[str],
    rows: Iterable[Mapping[str, object]],
    *,
    overwrite: bool = False,
) -> None:
    """Write UTF-8, whole or not at all. Text that would be a formula gets an apostrophe first.

    What a row lacks, `None` and NaN are left empty. Numbers keep seven significant figures.
    """
    with (
        new_file(path, overwrite=overwrite) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Integral):
        return str(value)
    if isinstance(value, Real):
        return f"{float(value) + 0:.7g}" if math.isfinite(value) else ""
    text = str(for_user(value))
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _FORMULA_START.sub("'", text)


def write_workbook(
    path: StrPath, sheets: Mapping[str, _Contents], *, overwrite: bool = False
) -> None:
    """Write one xlsx, in which text stays text: 007 is not 7, and nothing is a formula."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)

    def cell(sheet: object, value: object) -> object:
        if isinstance(value, float):
            return float(f"{value:.7g}") if math.isfinite(value) else None
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value) or None)
        text.data_type = "s"
        return text

    for name, (columns, rows) in sheets.items():
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.append(list(columns))
        for row in rows:
            sheet.append([cell(sheet, row.get(column)) for column in columns])
    with new_file(path, overwrite=overwrite) as draft:
        book.save(draft)
