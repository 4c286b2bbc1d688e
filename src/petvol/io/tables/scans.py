"""What the tables of scans of cohorts and studies share: columns, grouping of rows, options."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from typing import cast

from petvol import io
from petvol.core.errors import Message, PetvolError
from petvol.core.location import Location
from petvol.core.read_options import ReadOptions
from petvol.io.tables.reader import Table, read_table
from petvol.io.tables.row import Row, Value
from petvol.storage.files import StrPath
from petvol.suv.overrides import check_options


def profile_path(row: Row, column: str = "scanner") -> Location | None:
    """The path of the scanner profile in a cell, or `None` if the cell is only a label."""
    text = (row.text(column) or "").strip('"')
    is_file = text.lower().endswith(".json") or (row.file.parent / text).is_file()
    return row.path(column) if is_file else None


READING_COLUMNS: dict[str, Callable[[Row, str], object]] = {
    **dict.fromkeys(("series", "suv", "unit", "sex", "tracer"), Row.text),
    **dict.fromkeys(("injection_time", "scan_time"), Row.datetime),
    **dict.fromkeys(("weight_kg", "height_cm", "dose_mbq", "half_life_s"), Row.number),
    "frame": Row.integer,
    "resolution_mm": Row.number,
    "scanner": profile_path,
    **dict.fromkeys(("force_scanner", "same_patient"), Row.flag),
}
_SUV_COLUMNS = {
    "weight_kg": ("weight", "body weight", "body weight kg", "patient weight", "patient weight kg"),
    "height_cm": ("height",),
    "dose_mbq": ("dose", "injected dose", "injected dose mbq", "activity mbq"),
    "injection_time": ("inj time", "time of injection"),
    "half_life_s": (),
}
"""The columns that would give a wrong SUV if they were missed, and their other headings."""
_SPELLINGS = {
    heading: name
    for name, headings in _SUV_COLUMNS.items()
    for heading in (name.replace("_", " "), *headings)
}
_ALIASES = {
    **_SPELLINGS,
    "units": "unit",
    "injected activity mbq": "dose_mbq",
    **dict.fromkeys(("patient id", "subject", "subject id"), "patient"),
    "visit": "time_point",
    **{f"{axis} mm": axis for axis in "xyz"},
}
_WITH_A_UNIT = {
    "weight_kg": r"weight (in )?(kgs?|lbs?|pounds|g)\b",
    "height_cm": r"height (in )?(c?m|in|inches)\b",
    "dose_mbq": r"(dose|activity) (in )?([kmg]?bq|mci)\b",
}


def aliases_of(columns: Sequence[str]) -> dict[str, str]:
    """The other headings that every table of scans accepts for these columns."""
    return {heading: name for heading, name in _ALIASES.items() if name in columns}


def read_scan_table(
    path: StrPath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    *,
    lists: Sequence[str] = (),
    essential: Sequence[str] = (),
) -> Table:
    """`read_table` with the reading options. A misspelt SUV or `essential` column is an error."""
    columns = (*optional, *READING_COLUMNS)
    table = read_table(
        path, required, columns, {**aliases_of(columns), **(aliases or {})}, lists=lists
    )
    absent = [name for name in essential if name not in table.columns]
    for heading in table.ignored:
        words = re.sub(r"[\W_]+", " ", heading.lower()).strip()
        meant = [name for name, pattern in _WITH_A_UNIT.items() if re.search(pattern, words)]
        meant += [_SPELLINGS[close] for close in get_close_matches(words, _SPELLINGS, cutoff=0.82)]
        meant = [name for name in meant[:1] if name not in table.columns]
        if meant := meant or get_close_matches(heading.lower(), absent, cutoff=0.7):
            raise PetvolError(
                f"{path} has a column {heading!r}, which petvol would ignore. If you mean "
                f"{meant[0]}, use that heading and check the unit. If not, rename or remove it."
            )
    named = [row for row in table.rows if "scanner" in row.cells]
    labelled = [row for row in named if not profile_path(row)]
    if labelled and len(labelled) < len(named):
        raise labelled[0].error(
            f"scanner is {labelled[0].text('scanner')!r}, which is not a file, and other rows "
            "give a profile. Give its profile's .json file, or leave the cell empty to use none."
        )
    if labelled and "scanner" not in optional:
        return replace(table, ignored=(*table.ignored, "scanner (it does not name a profile file)"))
    return table


def rows_by_scan(
    rows: Sequence[Row],
    key: Callable[[Row], Hashable] | None = None,
    errors: list[str] | None = None,
) -> list[list[Row]]:
    """Group the rows that share a `key`, which by default is the id in any letter case."""
    scans: dict[Hashable, list[Row]] = {}
    for row in rows:
        with collecting(errors):
            name = key(row) if key else row.need(row.text, "id").casefold()
            scans.setdefault(name, []).append(row)
    return list(scans.values())


def folded(label: str | None) -> str:
    """A label without differences of letter case and spacing."""
    return " ".join((label or "").casefold().split())


def first_spelling(fold: Callable[[str], str] = folded) -> Callable[[Row, str], str | None]:
    """A reader of cells that spells each label as it first appeared, so a typo splits no group."""
    spellings: dict[str, str] = {}
    return lambda row, column: (text := row.text(column)) and spellings.setdefault(fold(text), text)


def positive_number(row: Row, column: str) -> float | None:
    if (number := row.number(column)) is not None and not number > 0:
        raise row.error(f"{column} is {number:g}. Give a number above 0, or leave it empty.")
    return number


def common_value(
    rows: Sequence[Row], getter: Callable[[Row, str], Value | None], column: str
) -> Value | None:
    """The value that a scan's rows give in a column. Rows that give one must agree."""
    stated = [(row, value) for row in rows if (value := getter(row, column)) is not None]
    for row, value in stated[1:]:
        first_row, first = stated[0]
        if value != first:
            raise row.error(
                f"{column} is {value}, but {first} in row {first_row.line} of the same id. "
                "Make them agree, or give each scan its own id."
            )
    return stated[0][1] if stated else None


def listed_scan(rows: Sequence[Row]) -> tuple[Location, ReadOptions]:
    """The scan that some rows share, and the options that they give for reading it, checked.

    A profile is given by its contents, so that no worker needs its file.
    """
    scan = common_value(rows, Row.path, "scan") or rows[0].need(rows[0].path, "scan")
    for row in rows:
        options = _options([row])
        with blaming(row):
            check_options(io.with_profile_read(options))
    return scan, io.with_profile_read(_options(rows))


@contextmanager
def blaming(row: Row) -> Iterator[None]:
    """Report an error in the block as an error of this row."""
    try:
        yield
    except PetvolError as error:
        raise row.error(in_column_terms(error.message)) from error


@contextmanager
def collecting(errors: list[str] | None) -> Iterator[None]:
    """Add an error in the block to `errors` and go on. With `None`, the error is raised."""
    try:
        yield
    except PetvolError as error:
        if errors is None:
            raise
        errors.append(error.message)


def in_column_terms(message: str, **others: str) -> Message:
    """The message with read options named as table columns, and `others` named as given."""
    columns = {name: f"the column {name}" for name in READING_COLUMNS} | others
    return Message(message).worded(columns.get)


def _options(rows: Sequence[Row]) -> ReadOptions:
    cells = {
        column: common_value(rows, getter, column) for column, getter in READING_COLUMNS.items()
    }
    return cast(ReadOptions, {name: cell for name, cell in cells.items() if cell is not None})
