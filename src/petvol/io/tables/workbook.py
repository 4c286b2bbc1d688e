"""Tables as one xlsx, in which text stays text: 007 is not 7, and nothing is a formula."""

import math
from collections.abc import Iterable, Mapping, Sequence

from petvol.storage.files import StrPath, new_file

_Contents = tuple[Sequence[str], Iterable[Mapping[str, object]]]
"""A worksheet's column names and rows."""


def write_workbook(
    path: StrPath, sheets: Mapping[str, _Contents], *, overwrite: bool = False
) -> None:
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
