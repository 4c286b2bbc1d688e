"""Writes the output folder, which holds all the files of one run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from petvol import io
from petvol.core import PetvolError, RefusedError
from petvol.core.errors import advice
from petvol.export.contours import contour_files, write_contours
from petvol.export.lesion_report import lesion_report
from petvol.export.overlaps import with_losses_noted
from petvol.export.result_json import FORMAT_VERSION, result_content
from petvol.io.tables import write_csv
from petvol.lesions.protocol import WholeBody
from petvol.pipeline.analysis import check, method_names, run
from petvol.pipeline.request import Request
from petvol.pipeline.result import Result
from petvol.pipeline.rows import LESION_COLUMNS, SITE_COLUMNS, lesion_rows, site_rows, total_rows
from petvol.radiotherapy.options import PLANNING_FILES
from petvol.radiotherapy.target_volumes import target_volumes
from petvol.storage.files import StrPath, require_new, write_text
from petvol.storage.run_folder import Layout, run_folder

_COMMON_FILES = ("lesions.csv", "totals.csv", "report.html")
_TARGETS_FILE, _SITES_FILE = "rtstruct.dcm", "sites.csv"
_LAYOUT = Layout(
    "result.json", "result", FORMAT_VERSION, (*_COMMON_FILES, *contour_files("*").values())
)


def produce(request: Request, out: StrPath, *, overwrite: bool = False) -> Result:
    """Run a request and write its files, as the commands do.

    The request and the folder are checked before the scan is read.


    Parameters
    ----------
    request
        The scan, the lesions and the formats.
    out
        The folder. It is written whole or not at all.
    overwrite
        Whether an earlier run's files may be replaced.

    Returns
    -------
    Result
        Check its `refused`: no error is raised if only some of the lesions are refused.

    Raises
    ------
    RefusedError
        If every lesion is refused. Nothing is then written.
    PetvolError
        If the request is bad, the scan cannot be read, or the files exist.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import export, pipeline
    >>> clicks = pipeline.Clicks(((57.2, 0, 0),))
    >>> request = pipeline.Request(Path("scan"), clicks, ("t50",), formats=("seg",))
    >>> export.produce(request, "out").refused, Path("out/seg-t50.dcm").exists()
    ((), True)
    """
    check(request)
    inputs = [file for file in request.masks if isinstance(file, Path)] + _planning_files(request)
    with run_folder(out, _LAYOUT, overwrite=overwrite, inputs=inputs) as (draft, result_json):
        _require_new_files(out, request, method_names(request), overwrite)
        result = run(request)
        if result.refused and len(result.refused) == len(result.records):
            raise RefusedError(*dict.fromkeys(record.refusal for record in result.refused))
        return _write(result, draft, result_json)


def export(result: Result, out: StrPath, *, overwrite: bool = False) -> None:
    """Write a result's files: the tables, result.json, report.html, label maps and any DICOM.

    Parameters
    ----------
    result
        From `pipeline.run`. Its request names the formats.
    out
        The folder. It is written whole or not at all.
    overwrite
        Whether an earlier run's files may be replaced.

    Raises
    ------
    PetvolError
        If the files exist, or cannot be written.

    Examples
    --------
    >>> from pathlib import Path
    >>> from petvol import export, pipeline
    >>> request = pipeline.Request(Path("scan"), pipeline.Clicks(((57.2, 0, 0),)), ("t50",))
    >>> export.export(pipeline.run(request), "out")
    >>> Path("out/mask-t50.nii.gz").exists()
    True
    """
    inputs = _planning_files(result.request)
    with run_folder(out, _LAYOUT, overwrite=overwrite, inputs=inputs) as (draft, result_json):
        _require_new_files(out, result.request, [layer.name for layer in result.layers], overwrite)
        _write(result, draft, result_json)


def _planning_files(request: Request) -> list[Path]:
    return [Path(str(file)) for file in map(request.planning.get, PLANNING_FILES) if file]


def _require_new_files(
    out: StrPath, request: Request, layers: Iterable[str], overwrite: bool
) -> None:
    names = [*_COMMON_FILES, *(name for layer in layers for name in contour_files(layer).values())]
    names += [_TARGETS_FILE] * request.has_targets
    names += [_SITES_FILE] * isinstance(request.lesions, WholeBody)
    paths, add_to = [Path(out, name) for name in names], request.planning.get("add_to")
    if add_to and Path(add_to).resolve() in map(Path.resolve, paths):
        raise PetvolError(
            f"{add_to} would be overwritten by the copy that has the new contours.",
            advice("Choose another $out."),
        )
    require_new(*paths, overwrite=overwrite)


def _write(result: Result, folder: Path, result_json: dict[str, Any]) -> Result:
    """Write all the files. Return the result, with notes on what its label maps cannot hold."""
    lesions, totals, page = (folder / name for name in _COMMON_FILES)
    result, request = with_losses_noted(result), result.request
    for layer in result.layers:
        write_contours(result, layer, folder)
    reference, structures = result.contour_ct or result.image, []
    if result.contour_ct or request.has_targets:
        structures = target_volumes(
            result.records, reference, request.planning, clip=not request.has_targets
        )
    if structures and request.has_targets:
        add_to = request.planning.get("add_to")
        io.write_structures(structures, reference, folder / _TARGETS_FILE, add_to=add_to)
    write_csv(lesions, LESION_COLUMNS, lesion_rows(result))
    rows = total_rows(result)
    write_csv(totals, list(rows[0]), rows)
    if result.whole_body:
        write_csv(folder / _SITES_FILE, SITE_COLUMNS, site_rows(result))
    write_text(page, lesion_report(result, structures if request.has_targets else ()))
    result_json |= result_content(result, structures)
    return result
