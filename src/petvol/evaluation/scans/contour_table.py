"""The table of scans and their true contours, which `validate` and `train` read."""

from collections.abc import Sequence
from dataclasses import dataclass

from petvol import io
from petvol.core import PetvolError
from petvol.core.read_options import ReadOptions
from petvol.evaluation.scans.contoured import ContouredScan, ContourRow
from petvol.evaluation.scans.listed import ALIASES, file_key
from petvol.evaluation.scans.study_scan import FailedScan
from petvol.io.tables import Row, common_value, listed_scan, read_scan_table
from petvol.io.tables.scans import first_spelling, folded
from petvol.storage.files import StrPath
from petvol.suv.overrides import check_options

_COLUMNS = ("id", "patient", "structure", "lesion", "resample", "x", "y", "z")
_ALIASES = {
    **{heading: name for heading, name in ALIASES.items() if name in ("scan", "truth")},
    **dict.fromkeys(("contour", "contours", "rtstruct", "segmentation"), "truth"),
    **dict.fromkeys(("structures", "structure name", "roi", "roi name", "label"), "structure"),
    "lesion name": "lesion",
}


@dataclass(frozen=True)
class ContourTable:
    scans: tuple[ContouredScan, ...]
    failed: tuple[FailedScan, ...]
    """An entry for each row that cannot be used."""
    ignored: tuple[str, ...]
    """The headings of columns that petvol does not use."""


def read_contour_table(
    table: StrPath,
    reading: ReadOptions | None = None,
    *,
    structures: Sequence[str] = (),
    resample: bool = False,
) -> ContourTable:
    """Read the table, without opening any scan. A bad row is listed, and the others are kept.

    `reading`, `structures` and `resample` hold for every row that does not give its own.
    """
    check_options(defaults := io.with_profile_read(reading or {}))
    essential = ["patient", "structure", "resample"]
    found = read_scan_table(
        table, ["scan", "truth"], _COLUMNS, _ALIASES, lists=["structure"], essential=essential
    )
    has_ids, spelling = "id" in found.columns, first_spelling()
    scans: dict[object, tuple[list[Row], ContouredScan]] = {}
    failed = []
    for row in found.rows:
        name = f"row {row.line}"
        try:
            name = row.need(row.text, "id") if has_ids else name
            key = folded(name) if has_ids else file_key(row)
            rows, earlier = scans.get(key, ([], None))
            rows = [*rows, row]
            contours = _contours(row, earlier, structures, resample)
            if earlier and row.path("scan") not in (None, earlier.scan):
                raise row.error(f"row {rows[0].line} has this id and another scan. Rename one.")
            path, options = listed_scan(rows)
            name = earlier.id if earlier else name
            patient = common_value(rows, spelling, "patient") or name
            listed = (*earlier.rows, contours) if earlier else (contours,)
            scans[key] = rows, ContouredScan(name, patient, path, listed, defaults | options)
        except PetvolError as error:
            # A path may hold a patient's name, and the reasons are written to files.
            paths = {str(row.cells.get(c, "")).strip('"'): f"<{c}>" for c in ("scan", "truth")}
            quoted = {f"is {path}": f"is {label}" for path, label in paths.items() if path}
            failed.append(FailedScan(name, error.message.calling(quoted)))
    return ContourTable(tuple(scan for _, scan in scans.values()), tuple(failed), found.ignored)


def _contours(
    row: Row, earlier: ContouredScan | None, structures: Sequence[str], resample: bool
) -> ContourRow:
    """A row's contours. A further row of a scan may leave `truth` empty, to repeat the last."""
    truth = row.path("truth") or (earlier.rows[-1].truth if earlier else None)
    named = filter(None, map(str.strip, (row.text("structure") or "").split(";")))
    own = row.flag("resample")
    return ContourRow(
        row.line,
        truth or row.need(row.path, "truth"),
        tuple(named) or tuple(structures),
        row.text("lesion"),
        row.point(),
        resample if own is None else own,
    )
