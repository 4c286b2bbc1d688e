"""`petvol validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note, print_table
from petvol.cli.shared.studies import finish_study
from petvol.cli.study.inputs import Workers, runner_for


@Parameter(name="*")
@dataclass(frozen=True)
class ContourOptions:
    structure: Annotated[options.Repeated[str], Parameter(metavar="NAME")] = ()
    """Use only the structures of this name, in which `*` stands for any text, as in `GTV*`. The
    default is those named like tumours or, if there are none, all of them.
    """
    resample: options.Resample = False


_DEFAULTS = ContourOptions()


def validate(
    table: Path,
    /,
    *,
    out: options.Out,
    method: options.Methods = (),
    own: options.OwnMethods = (),
    masks: options.OwnMasks = (),
    contours: ContourOptions = _DEFAULTS,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    workers: Workers | None = None,
) -> None:
    """Grade the methods against your own contours, from one click on each lesion.

    By default it grades every method, but those with a fixed SUV only on scans in SUVbw. If you
    give `--own` or `--masks`, the default is to compare your method with `fraction`. The report's
    plots and pictures show the first method.

    Example: `petvol validate contours.csv --out validation`

    Parameters
    ----------
    table
        A CSV or xlsx table with the columns `id`, `scan` and `truth`. The truth is an RTSTRUCT, a
        SEG or a label map.
    """
    from petvol import studies
    from petvol.methods import DEFAULT_METHOD

    studies.require_free(out, studies.Validation.FILES, overwrite)
    others: list[str | Path] = [*own, *masks]
    study = studies.validate(
        table,
        [*others, *(method or [DEFAULT_METHOD])] if method or others else None,
        structures=contours.structure,
        resample=contours.resample,
        reading=reading,
        runner=runner_for(workers),
        **(settings or {}),
    )
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.overall_table(), as_json=json)
    for note in study.record.left_out:
        print_note(note)
    finish_study(out, study.lost, study.trials)
