"""The output folder. All of its files appear, or none."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from petvol import pipeline, report
from petvol.core import RefusedError
from petvol.export.contours import contour_files, write_contours
from petvol.export.record import write_record
from petvol.io.files import StrPath, new_folder, os_errors, require_new, write_text
from petvol.io.tables import write_csv
from petvol.pipeline import Request, Result

_ALWAYS = ("lesions.csv", "totals.csv", "result.json", "report.html")


def produce(request: Request, out: StrPath, *, overwrite: bool = False) -> Result:
    """Run a request and write its files. What can be refused early is.

    If every lesion is refused, so is the request, and nothing is written.
    """
    pipeline.check(request)
    with _replacing(out, pipeline.method_names(request), overwrite) as draft:
        result = pipeline.run(request)
        if result.refused and len(result.refused) == len(result.findings):
            raise RefusedError(" ".join(dict.fromkeys(str(f.refusal) for f in result.refused)))
        _write(result, draft)
    return result


def export(result: Result, out: StrPath, *, overwrite: bool = False) -> None:
    """Write a result's files into the folder `out`."""
    with _replacing(out, [layer.name for layer in result.layers], overwrite) as draft:
        _write(result, draft)


@contextmanager
def _replacing(out: StrPath, layers: Iterable[str], overwrite: bool) -> Iterator[Path]:
    """A draft of `out`. A layer's files go together: no old RTSTRUCT stays beside a new mask."""
    names = [*_ALWAYS, *(name for layer in layers for name in contour_files(layer).values())]
    require_new(*(Path(out, name) for name in names), overwrite=overwrite)
    with new_folder(out, overwrite=overwrite) as draft:
        yield draft
        outdated = [name for name in names if overwrite and not (draft / name).exists()]
    with os_errors("write", out):
        for name in outdated:
            Path(out, name).unlink(missing_ok=True)


def _write(result: Result, folder: Path) -> None:
    lesions, totals, record, page = (folder / name for name in _ALWAYS)
    for layer in result.layers:
        write_contours(result, layer, folder)
    write_csv(lesions, pipeline.LESION_COLUMNS, pipeline.lesion_rows(result))
    rows = pipeline.total_rows(result)
    write_csv(totals, list(rows[0]), rows)
    write_text(page, report.lesion_report(result))
    write_record(result, record)
