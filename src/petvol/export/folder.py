"""The output folder. It holds all the files of one run."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from petvol import io, pipeline
from petvol.core import PetvolError, RefusedError
from petvol.core.errors import advice
from petvol.export.contours import contour_files, write_contours
from petvol.export.lesion_report import lesion_report
from petvol.export.overlaps import with_overlaps_noted
from petvol.export.result_json import FORMAT_VERSION, record_of
from petvol.io.tables import write_csv
from petvol.pipeline import Request, Result
from petvol.radiotherapy.options import PLANNING_FILES, asks_for_targets
from petvol.radiotherapy.target_volumes import target_volumes
from petvol.storage.files import StrPath, require_new, write_text
from petvol.storage.run_folder import Layout, run_folder

_ALWAYS = ("lesions.csv", "totals.csv", "report.html")
_TARGETS = "rtstruct.dcm"
_LAYOUT = Layout("result.json", "result", FORMAT_VERSION, (*_ALWAYS, *contour_files("*").values()))


def produce(request: Request, out: StrPath, *, overwrite: bool = False) -> Result:
    """Run a request and write its files, as the commands do. What can be refused early is.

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
        Look at its `refused`: a refused lesion among others raises no error.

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
    pipeline.check(request)
    inputs = [
        file for file in (*request.masks, *_planning_files(request)) if isinstance(file, Path)
    ]
    with run_folder(out, _LAYOUT, overwrite=overwrite, inputs=inputs) as (draft, result_json):
        _require_free(out, request, pipeline.method_names(request), overwrite)
        result = pipeline.run(request)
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
        _require_free(out, result.request, [layer.name for layer in result.layers], overwrite)
        _write(result, draft, result_json)


def _planning_files(request: Request) -> list[Path]:
    return [Path(str(file)) for file in map(request.planning.get, PLANNING_FILES) if file]


def _has_targets(request: Request) -> bool:
    return "rtstruct" in request.formats or asks_for_targets(request.planning)


def _require_free(out: StrPath, request: Request, layers: Iterable[str], overwrite: bool) -> None:
    names = [*_ALWAYS, *(name for layer in layers for name in contour_files(layer).values())]
    names += [_TARGETS] * _has_targets(request)
    if (theirs := request.planning.get("add_to")) and (
        Path(theirs).resolve() in (Path(out, name).resolve() for name in names)
    ):
        raise PetvolError(
            f"{theirs} would be replaced by its copy.", advice("Choose another $out.")
        )
    require_new(*(Path(out, name) for name in names), overwrite=overwrite)


def _write(result: Result, folder: Path, result_json: dict[str, Any]) -> Result:
    """Returns the result as it was written, with what its label maps cannot hold in its notes."""
    lesions, totals, page = (folder / name for name in _ALWAYS)
    result, request = with_overlaps_noted(result), result.request
    for layer in result.layers:
        write_contours(result, layer, folder)
    reference, structures = result.ct or result.image, []
    if result.ct or _has_targets(request):
        structures = target_volumes(result.records, reference, request.planning)
    if structures and _has_targets(request):
        theirs = request.planning.get("add_to")
        io.write_structures(structures, reference, folder / _TARGETS, add_to=theirs)
    write_csv(lesions, pipeline.LESION_COLUMNS, pipeline.lesion_rows(result))
    rows = pipeline.total_rows(result)
    write_csv(totals, list(rows[0]), rows)
    write_text(page, lesion_report(result, structures))
    result_json |= record_of(result, structures)
    return result
