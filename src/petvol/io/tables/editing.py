"""Adding rows to a user's table, and filling its cells, while all else stays as it was saved."""

import codecs
import csv
import io
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from petvol.io.tables.reader import Table, read_table
from petvol.io.tables.row import Row
from petvol.io.tables.sheets import Sheet, is_workbook
from petvol.io.tables.writer import as_cell
from petvol.storage.files import new_file

log = logging.getLogger(__name__)

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf_8",
    codecs.BOM_UTF16_LE: "utf_16_le",
    codecs.BOM_UTF16_BE: "utf_16_be",
}

Changes = Mapping[int, Mapping[int, str]]
"""The new text of cells, by line number and then by column index."""


class TableEditor:
    """A CSV or xlsx table that is changed in memory until `save`.

    Without a `path`, or with `afresh`, the table starts empty and has the columns `usual`.
    """

    def __init__(
        self,
        path: Path | None,
        required: Sequence[str],
        usual: Sequence[str],
        optional: Sequence[str] = (),
        aliases: Mapping[str, str] | None = None,
        *,
        afresh: bool = False,
    ) -> None:
        self.path, self.is_new = path, afresh or not (path and path.exists())
        self._changes: dict[int, dict[int, str]] = {}
        self._added: list[dict[int, str]] = []
        self._table = Table((), {}, (), Sheet([(1, [])], ",", text=["\r\n"]))
        if path and not self.is_new:
            self._table = read_table(path, required, (*usual, *optional), aliases, need_rows=False)
        self._places = dict(self._table.columns)
        self._top, header = self._table.sheet.lines[0]
        self._width = len(header)
        for column in usual if self.is_new else ():
            self.add_column(column)

    @property
    def rows(self) -> tuple[Row, ...]:
        """As they were read."""
        return self._table.rows

    def has(self, column: str) -> bool:
        return column in self._places

    def add_column(self, column: str) -> int:
        """The column's index. If the table lacks it, it is added on the right."""
        if column not in self._places:
            self._places[column], self._width = self._width, self._width + 1
            lines = self._table.sheet.lines
            for line in (line for line, cells in lines if cells == lines[0][1]):
                self._changes.setdefault(line, {})[self._places[column]] = column
        return self._places[column]

    def set(self, row: Row, values: Mapping[str, object]) -> None:
        changed = {c: v for c, v in values.items() if as_cell(v) != row.cells.get(c, "")}
        if changed:
            self._changes.setdefault(row.line, {}).update(self._cells(changed))

    def append(self, values: Mapping[str, object]) -> None:
        self._added.append(self._cells({c: v for c, v in values.items() if v not in (None, "")}))

    def _cells(self, values: Mapping[str, object]) -> dict[int, str]:
        return {self.add_column(column): as_cell(value) for column, value in values.items()}

    def save(self) -> None:
        """Write the table, whole or not at all. A table with no change is not touched."""
        if not (self.path and (self._changes or self._added)):
            return
        sheet = self._table.sheet
        if is_workbook(self.path):
            content = _edited_workbook(sheet, self._changes, self._added)
        else:
            text = _edited_csv(sheet, self._changes, self._added, self._width)
            content = _encoded(text, sheet, self.path)
        with new_file(self.path.resolve(), overwrite=True) as draft:
            draft.write_bytes(content)


def _last_line(sheet: Sheet) -> int:
    """The last line that holds anything. Spreadsheets save empty rows below a table."""
    return max((n for n, cells in sheet.lines if any(c != "" for c in cells)), default=1)


def _edited_csv(
    sheet: Sheet, changes: Changes, added: Sequence[Mapping[int, str]], width: int
) -> str:
    starts = [line for line, _ in sheet.lines]
    header = sheet.text[starts[0] - 1]
    ending = header[len(header.rstrip("\r\n")) :] or "\r\n"

    def record(old: Sequence[str], new: Mapping[int, str]) -> str:
        cells = dict.fromkeys(range(width), "") | dict(enumerate(old)) | dict(new)
        csv.writer(line := io.StringIO(), delimiter=sheet.separator).writerow(cells.values())
        return line.getvalue().removesuffix("\r\n") + ending

    parts, last = list(sheet.text[: starts[0] - 1]), _last_line(sheet)
    for start, stop in zip(starts, [*starts[1:], len(sheet.text) + 1], strict=True):
        lines = sheet.text[start - 1 : stop - 1]
        if start in changes:
            old = next(csv.reader(lines, delimiter=sheet.separator, skipinitialspace=True))
            lines = [record(old, changes[start])]
        parts += lines
        if start == last and added:
            parts.append(ending * (not parts[-1].endswith(("\r", "\n"))))
            parts += (record((), cells) for cells in added)
    return "".join(parts)


def _encoded(text: str, sheet: Sheet, path: Path) -> bytes:
    mark = next((mark for mark in _BYTE_ORDER_MARKS if sheet.data.startswith(mark)), b"")
    try:
        return mark + text.encode(_BYTE_ORDER_MARKS.get(mark, sheet.encoding))
    except UnicodeEncodeError:
        log.warning("%s was saved as UTF-8, since its old encoding lacks some characters.", path)
        return text.encode("utf_8_sig", errors="replace")


def _edited_workbook(sheet: Sheet, changes: Changes, added: Sequence[Mapping[int, str]]) -> bytes:
    import openpyxl

    if sheet.data:
        book = openpyxl.load_workbook(io.BytesIO(sheet.data), keep_vba=True, rich_text=True)
        if "xl/vbaProject.bin" not in book.vba_archive.namelist():
            book.vba_archive = None  # or it would be saved as a workbook with macros
        page = book[sheet.title]
    else:
        book = openpyxl.Workbook()
        page = book.active
    for line, cells in (*changes.items(), *enumerate(added, _last_line(sheet) + 1)):
        for place, text in cells.items():
            cell = page.cell(line, place + 1)
            if not isinstance(cell, openpyxl.cell.MergedCell):  # that repeats the cell above it
                cell.value = text or None
    book.save(content := io.BytesIO())
    return content.getvalue()
