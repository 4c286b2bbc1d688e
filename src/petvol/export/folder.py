"""The output folder. It holds all the files of one run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from petvol import pipeline, report
from petvol.core import RefusedError
from petvol.export.contours import contour_files, write_contours
from petvol.export.record import FORMAT_VERSION, record_of
from petvol.io.files import StrPath, require_new, write_text
from petvol.io.folders import Layout, run_folder
from petvol.io.tables import write_csv
from petvol.pipeline import Request, Result

_ALWAYS = ("lesions.csv", "totals.csv", "report.html")
_LAYOUT = Layout("result.json", "result", FORMAT_VERSION, (*_ALWAYS, *contour_files("*").values()))


def produce(request: Request, out: StrPath, *, overwrite: bool = False) -> Result:
    """Run a request and write its files. What can be refused early is.

    If every lesion is refused, so is the request, and nothing is written.
    """
    pipeline.check(request)
    with run_folder(out, _LAYOUT, overwrite=overwrite, inputs=request.masks) as (draft, record):
        _require_free(out, pipeline.method_names(request), overwrite)
        result = pipeline.run(request)
        if result.refused and len(result.refused) == len(result.findings):
            raise RefusedError(*dict.fromkeys(finding.refusal for finding in result.refused))
        _write(result, draft, record)
    return result


def export(result: Result, out: StrPath, *, overwrite: bool = False) -> None:
    """Write a result's files into the folder `out`, in place of any earlier run's."""
    with run_folder(out, _LAYOUT, overwrite=overwrite) as (draft, record):
        _require_free(out, [layer.name for layer in result.layers], overwrite)
        _write(result, draft, record)


def _require_free(out: StrPath, layers: Iterable[str], overwrite: bool) -> None:
    names = [*_ALWAYS, *(name for layer in layers for name in contour_files(layer).values())]
    require_new(*(Path(out, name) for name in names), overwrite=overwrite)


def _write(result: Result, folder: Path, record: dict[str, Any]) -> None:
    lesions, totals, page = (folder / name for name in _ALWAYS)
    for layer in result.layers:
        write_contours(result, layer, folder)
    write_csv(lesions, pipeline.LESION_COLUMNS, pipeline.lesion_rows(result))
    rows = pipeline.total_rows(result)
    write_csv(totals, list(rows[0]), rows)
    write_text(page, report.lesion_report(result))
    record |= record_of(result)
