"""Writing CSV tables that are safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real

from petvol.core.errors import for_user
from petvol.storage.files import StrPath, new_file

# Where a formula could begin: at a cell's start, or where another locale would split the cell.
_FORMULA_START = re.compile(r'^(?=\s*[=+\-@])|(?<=[;\t\r\n])(?="?[=+\-@])')
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?", re.ASCII)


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
        writer.writerow(map(as_cell, columns))
        writer.writerows([as_cell(row.get(column)) for column in columns] for row in rows)


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """The lines that `write_csv` would write for these rows, without the header."""
    csv.writer(text := io.StringIO()).writerows(
        [as_cell(row.get(column)) for column in columns] for row in rows
    )
    return text.getvalue().encode(errors="replace")


def as_cell(value: object) -> str:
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
