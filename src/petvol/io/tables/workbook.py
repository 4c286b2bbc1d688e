"""Writing an xlsx workbook from rows that are encoded beforehand.

openpyxl writes the workbook and its headers. It would take most of a minute over a large cohort's
cells, so the rows are encoded here, and a caller can keep those that have not changed.
"""

import io
import math
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from petvol.core.errors import for_user
from petvol.storage.files import StrPath, new_file

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_END_OF_ROWS = b"</sheetData>"


def sheet_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    """Rows as a worksheet's XML, in which text stays text: 007 is not 7, and =1 is no formula."""
    cells = ("".join(_cell(row.get(column)) for column in columns) for row in rows)
    return "".join(f"<row>{each}</row>" for each in cells).encode(errors="replace")


def write_workbook(
    path: StrPath, sheets: Mapping[str, tuple[Sequence[str], Iterable[bytes]]]
) -> None:
    """Write sheets by name, each from its columns and the results of `sheet_rows`."""
    from openpyxl import Workbook

    book, parts = Workbook(write_only=True), {}
    for number, (name, (columns, rows)) in enumerate(sheets.items(), 1):
        sheet = book.create_sheet(name)
        sheet.freeze_panes = "A2"
        sheet.append(list(columns))
        parts[f"xl/worksheets/sheet{number}.xml"] = rows
    book.save(headers_only := io.BytesIO())
    with (
        new_file(path) as draft,
        zipfile.ZipFile(headers_only) as source,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target,
    ):
        for name in source.namelist():
            head, end, tail = source.read(name).partition(_END_OF_ROWS)
            with target.open(name, "w") as member:
                member.writelines([head, *parts.get(name, ()), end, tail])


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return f'<c t="b"><v>{value:d}</v></c>'
    if isinstance(value, float):
        return f"<c><v>{value:.7g}</v></c>" if math.isfinite(value) else "<c/>"
    if isinstance(value, int):
        return f"<c><v>{value:d}</v></c>"
    if value is None or value == "":
        return "<c/>"
    text = escape(_NOT_IN_XML.sub(" ", str(for_user(value))), quote=False)
    return f'<c t="inlineStr"><is><t>{text}</t></is></c>'
