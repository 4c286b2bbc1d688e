"""From a CSV file or a workbook to the lines of its table, header first."""

import csv
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from petvol.core.errors import PetvolError
from petvol.io.tables.row import UNCALCULATED
from petvol.storage.files import os_errors

Cells = Sequence[str | float]
Line = tuple[int, Cells]
Score = Callable[[Cells], float]
"""The share of the wanted columns that a line names."""

MAX_BYTES = 50_000_000
MAX_CELLS = 2_000_000
_HEADER_WITHIN_LINES = 50
_HEADER_LINES, _HEADER_LETTERS = 12, 10_000
"""A heading may hold line breaks. Together these keep below the csv module's limit on a cell."""
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class Sheet:
    lines: list[Line]
    """The lines from the likeliest header onwards."""
    separator: str = ""
    data: bytes = field(default=b"", repr=False)
    """The whole file. This and the fields below serve to write it again as it was."""
    text: Sequence[str] = field(default=(), repr=False)
    """Every line of a CSV file, with its ending."""
    encoding: str = "utf_8"
    title: str = ""
    """The name of a workbook's sheet."""


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_sheet(path: Path, score: Score) -> Sheet:
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise PetvolError(f"{path} is a {suffix} workbook. Save it as xlsx, or as CSV UTF-8.")
    with os_errors("read", path), path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _require_within(path, len(data), MAX_BYTES, "bytes")
    return (_workbook if is_workbook(path) else _csv)(path, data, score)


def _require_within(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise PetvolError(
            f"{path} holds more than {limit:,} {unit}, the limit for a table. "
            "Copy just the table to a new file, or split it."
        )


def _header(lines: Iterable[Cells], score: Score) -> tuple[float, int]:
    """The score and index of the first line that is most like the header."""
    scores = [score(cells) for cells in islice(lines, _HEADER_WITHIN_LINES)] or [0]
    return max(scores), scores.index(max(scores))


def _csv(path: Path, data: bytes, score: Score) -> Sheet:
    from charset_normalizer import from_bytes  # most commands only write tables

    # The order decides, not how the text looks: a short table in UTF-8 can look like Windows-1252.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf)
    text = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding), default=None)
    if text is None:
        raise PetvolError(f"{path} cannot be read as text. Save it as CSV UTF-8, or as xlsx.")
    lines = io.StringIO(str(text), newline="").readlines()
    top_lines = [line[:_HEADER_LETTERS] for line in lines[:_HEADER_WITHIN_LINES]]
    candidates = {
        separator: [
            next(csv.reader(top_lines[i : i + _HEADER_LINES], delimiter=separator))
            for i in range(len(top_lines))
        ]
        for separator in _SEPARATORS
    }
    headers = {separator: _header(rows, score) for separator, rows in candidates.items()}
    separator = max(headers, key=lambda one: headers[one][0])
    share, top = headers[separator]
    if share < 1:  # columns are missing, so the rows are not needed
        return Sheet([(top + 1, cells) for cells in candidates[separator][top : top + 1]])
    records = list(_records(path, lines[top:], separator, top + 1))
    return Sheet(records, separator, data, lines, text.encoding)


def _records(path: Path, lines: list[str], separator: str, first: int) -> Iterator[Line]:
    # Strict, since a quote left open would otherwise swallow the rows below it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first
    try:
        for cells in reader:
            yield number, [cell.rstrip("\0").strip() for cell in cells]
            number = first + reader.line_num
    except csv.Error as error:
        raise PetvolError(
            f"{path.name}, row {number}: the quotes do not pair up ({error}). Put them around "
            "whole cells only, or remove them."
        ) from error


def _workbook(path: Path, data: bytes, score: Score) -> Sheet:
    import openpyxl

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        _require_within(path, unpacked, MAX_BYTES, "bytes")
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which we skip
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)
            )
    except PetvolError:
        raise
    except Exception as error:  # openpyxl has no one type for a damaged file
        raise PetvolError(
            f"{path} is damaged, locked by a password or not a workbook. Save it again as xlsx."
        ) from error

    headers = {}
    for sheet in values.worksheets:
        if sheet.sheet_state == "visible":
            top_rows = sheet.iter_rows(max_row=min(sheet.max_row, _HEADER_WITHIN_LINES))
            headers[sheet.title] = _header(([*map(_value, row)] for row in top_rows), score)
    if not headers:
        return Sheet([])
    if len(tables := [name for name, (share, _) in headers.items() if share == 1]) > 1:
        raise PetvolError(
            f"{path} has a table on each of the sheets {', '.join(tables)}. "
            "Join them, or hide all but one."
        )
    name = max(headers, key=lambda one: headers[one][0])
    lines = _sheet_lines(path, values[name], formulas[name])[headers[name][1] :]
    return Sheet(lines, data=data, title=name)


def _sheet_lines(path: Path, sheet: Any, formulas: Any) -> list[Line]:
    _require_within(path, sheet.max_row * sheet.max_column, MAX_CELLS, "cells")
    rows = [[_value(cell) for cell in row] for row in sheet.iter_rows()]
    for row in formulas.iter_rows():
        for cell in (one for one in row if one.data_type == "f"):
            saved = sheet[cell.coordinate]
            if saved.value is None and saved.data_type != "str":  # "str": it gave empty text
                rows[cell.row - 1][cell.column - 1] = UNCALCULATED
    for merged in sheet.merged_cells.ranges:  # a vertically merged cell applies to all its rows
        for below in rows[merged.min_row : merged.max_row]:
            below[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return list(enumerate(rows, 1))


def _value(cell: Any) -> str | float:
    """A cell as the user sees it."""
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        padded = re.fullmatch("00+", cell.number_format) and isinstance(value, int)
        return str(value).zfill(len(cell.number_format)) if padded else value
    if isinstance(value, datetime):
        value = (value + timedelta(milliseconds=500)).replace(microsecond=0)
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value).strip()
