"""Finds the columns that a caller asks for, however their headings are spelt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from petvol.core.errors import PetvolError
from petvol.io.tables.numbers import decimal_mark
from petvol.io.tables.row import Row
from petvol.io.tables.sheets import Cells, Sheet, read_sheet
from petvol.storage.files import StrPath


@dataclass(frozen=True)
class Table:
    rows: tuple[Row, ...]
    """Empty rows are left out."""
    columns: Mapping[str, int]
    """The index of each column that was found, by the caller's name for it."""
    ignored: tuple[str, ...]
    """The other headings, as typed."""
    sheet: Sheet


def read_table(
    path: StrPath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    *,
    lists: Sequence[str] = (),
    need_rows: bool = True,
) -> Table:
    """Read a CSV or xlsx table, whose header is the first line that names the `required` columns.

    Case, spaces and punctuation do not count in a heading, so "Weight (kg)" is `weight_kg`.
    `aliases` maps other headings to the columns that they stand for. In the columns of `lists`,
    a comma parts two numbers, and so says nothing of the table's decimal mark.
    """
    file = Path(path).absolute()
    spellings = {name: name for name in (*required, *optional)} | dict(aliases or {})
    known = {_normalised(spelling): name for spelling, name in spellings.items()}

    def missing(cells: Cells) -> list[str]:
        named = {known.get(_normalised(cell)) for cell in cells}
        return [name for name in required if name not in named]

    sheet = read_sheet(file, lambda cells: 1 - len(missing(cells)) / len(required))
    (top, header), *lines = sheet.lines or [(1, [])]
    if absent := missing(header):
        raise PetvolError(
            f"{file} has no column {' or '.join(absent)}. "
            f"Give it a header row that names {', '.join(required)}."
        )
    places: dict[str, int] = {}
    for place, heading in enumerate(header):
        if (name := known.get(_normalised(heading))) and places.setdefault(name, place) != place:
            raise Row(file, top, {}).error(f"two columns are read as {name}. Remove or rename one.")

    filled = []
    for line, cells in lines:
        if _is_blank(cells) or cells == header:
            continue
        if _overflows(cells, header, sheet.separator):
            raise Row(file, line, {}).error(
                f"it has {len(cells)} cells, and the header has {len(header)}. Put quotes around "
                f"a cell that holds {sheet.separator!r}, or save the table from a spreadsheet."
            )
        wanted = {name: cells[i] for name, i in places.items() if i < len(cells) and cells[i] != ""}
        filled.append((line, wanted))
    if need_rows and not filled:
        raise PetvolError(f"{file} has a header and no rows. Add a row below it.")

    values = (cell for _, wanted in filled for name, cell in wanted.items() if name not in lists)
    texts = (cell for cell in values if isinstance(cell, str))
    mark = decimal_mark(texts, usual="," if sheet.separator == ";" else ".")
    return Table(
        rows=tuple(Row(file, line, wanted, mark) for line, wanted in filled),
        columns=places,
        ignored=tuple(
            str(cell) for cell in header if cell != "" and _normalised(cell) not in known
        ),
        sheet=sheet,
    )


def _normalised(heading: str | float) -> str:
    return re.sub(r"[\W_]", "", str(heading).casefold())


def _is_blank(cells: Cells) -> bool:
    """Whether a line is empty, or holds only a comment."""
    texts = [str(cell) for cell in cells if cell != ""]
    return not texts or (len(texts) == 1 and texts[0].startswith("# "))


def _overflows(cells: Cells, header: Cells, separator: str) -> bool:
    """Whether a separator inside a value has pushed the line's cells to the right."""
    spare = cells[len(header) :]
    # 12,5 splits in two, and may push out only cells that are empty anyway.
    may_be_split = separator == "," and not any(re.fullmatch(r"-?\d*\.\d+", str(c)) for c in cells)
    return any(spare) or (bool(spare) and may_be_split)
