"""One row of a user's table, with its cells read as the type that the caller wants."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import TypeVar

from petvol.core.errors import PetvolError
from petvol.core.location import Location, SeriesAddress, parse_location
from petvol.io.tables.datetimes import iso_readings
from petvol.io.tables.numbers import readings, whole_numbers

Value = TypeVar("Value")

_SPREADSHEET_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!)")
UNCALCULATED = "=?"
"""Stands for a formula whose workbook was saved without its result."""
_FLAGS = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "x"), True),
    **dict.fromkeys(("no", "n", "false", "0", "0.0"), False),
}


@dataclass(frozen=True, slots=True)
class Row:
    """A table's row. Each getter returns `None` for an empty cell or an absent column."""

    file: Path
    line: int
    """The line number, as an editor or a spreadsheet shows it."""
    cells: Mapping[str, str | float]
    """The cells that are not empty. Only a workbook holds numbers."""
    decimal_mark: str | None = "."

    def error(self, message: str) -> PetvolError:
        return PetvolError(f"{self.file.name}, row {self.line}:", message, path=self.file)

    def need(self, getter: Callable[[str], Value | None], column: str) -> Value:
        """A value that must be there, as in `row.need(row.number, "contrast")`."""
        if (value := getter(column)) is None:
            raise self.error(f"{column} is empty. Fill it in, or delete the row.")
        return value

    def text(self, column: str) -> str | None:
        text = self._typed(column)
        return text and unicodedata.normalize("NFC", text).replace("\u00a0", " ")

    def number(self, column: str) -> float | None:
        cell = self._cell(column)
        if not isinstance(cell, str):
            return None if cell is None else float(cell)
        unit = column.partition("_")[2]  # weight_kg may be typed as 70 kg
        found = readings(cell.lower().removesuffix(unit).rstrip())
        if not found:
            raise self.error(f"{column} is {cell!r}. Give a plain number, such as -12.5.")
        if len(set(found.values())) == 1:
            return next(iter(found.values()))
        if self.decimal_mark is None or self.decimal_mark not in cell:
            raise self.error(
                f"{column} is {cell!r}, which may mean {min(found.values(), key=abs):g} or "
                f"{max(found.values(), key=abs):g}. Use one decimal mark throughout, "
                "and no thousands separator."
            )
        return found[self.decimal_mark]

    def integer(self, column: str) -> int | None:
        number = self.number(column)
        if number is not None and number != int(number):
            raise self.error(f"{column} is {number:g}. Give a whole number.")
        return None if number is None else int(number)

    def integers(self, column: str) -> tuple[int, ...] | None:
        if (text := self.text(column)) is None:
            return None
        if (numbers := whole_numbers(text)) is None:
            raise self.error(
                f"{column} is {text!r}. Give whole numbers, as in 1, 3-5. If a spreadsheet "
                "makes a date or a decimal of them, format the column as text."
            )
        return numbers

    def datetime(self, column: str) -> str | None:
        """A time, with or without a date, in ISO's spelling. Any other text is left as typed."""
        text = self.text(column)
        found = iso_readings(text) if text else []
        if len(found) > 1:
            raise self.error(
                f"{column} is {text!r}, which may mean {' or '.join(found)}. "
                "Put the year first, or save the table as xlsx."
            )
        return found[0] if found else text

    def flag(self, column: str) -> bool | None:
        text = self.text(column)
        if text and text.lower() not in _FLAGS:
            raise self.error(f"{column} is {text!r}. Give yes or no.")
        return _FLAGS[text.lower()] if text else None

    def point(self, columns: Sequence[str] = ("x", "y", "z")) -> tuple[float, float, float] | None:
        """Three numbers, of which all or none must be there."""
        if not any(column in self.cells for column in columns):
            return None
        x, y, z = (self.need(self.number, column) for column in columns)
        return x, y, z

    def path(self, column: str) -> Location | None:
        """A series' address or an absolute path. A relative one starts at the table's folder."""
        if (text := self._typed(column)) is None:
            return None
        text = text.strip('"')  # Windows copies a path with quotes round it
        try:
            if isinstance(address := parse_location(text), SeriesAddress):
                return address
        except PetvolError as error:
            raise self.error(error.message) from error
        if re.search(r"[\0-\x1f]", text):
            raise self.error(f"{column} is {text!r}, with a hidden character. Type it again.")
        if os.name != "nt" and PureWindowsPath(text).drive and not text.startswith("/"):
            raise self.error(
                f"{column} is {text}, on a Windows drive, and this is not Windows. Give a path "
                "relative to the table's folder."
            )
        path = Path(text.replace("\\", "/"))
        return self.file.parent / (path.expanduser() if path.parts[:1] == ("~",) else path)

    def _typed(self, column: str) -> str | None:
        cell = self._cell(column)
        return cell if cell is None or isinstance(cell, str) else f"{cell:.15g}"

    def _cell(self, column: str) -> str | float | None:
        cell = self.cells.get(column)
        if cell == UNCALCULATED:
            raise self.error(
                f"{column} is a formula with no result. Open the workbook, and save it again."
            )
        if isinstance(cell, str) and _SPREADSHEET_ERROR.fullmatch(cell):
            raise self.error(f"{column} holds the spreadsheet error {cell}. Give its value.")
        return cell
