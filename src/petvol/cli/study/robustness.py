"""`petvol study robustness`."""

from typing import Literal

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_table
from petvol.cli.shared.studies import finish_study, methods_to_study
from petvol.cli.study.inputs import SimulatedConditions, Table, Workers, runner_for, scan_sources


def robustness(
    table: Table = None,
    /,
    *,
    out: options.Out,
    method: options.Methods = (),
    own: options.OwnMethods = (),
    masks: options.OwnMasks = (),
    start: options.Choice[options.Repeated[Literal["region", "click"]]] = (),
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    conditions: SimulatedConditions | None = None,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    workers: Workers | None = None,
) -> None:
    """Grade the methods on phantom spheres, across scanners, contrasts, durations and voxel sizes.

    The default methods are `t42`, `t50`, `tsbr`, `fcm`, `flab` and `fraction`.

    Example: `petvol study robustness --scanner biograph --out robustness`

    Parameters
    ----------
    start
        What each method starts from: a region round the lesion, or a single click. By default both
        are tested.
    """
    from petvol import studies
    from petvol.evaluation.grading import STARTS

    studies.require_free(out, studies.Robustness.FILES, overwrite)
    settings = settings or {}
    study = studies.robustness(
        scan_sources(table, reading, settings.get("seed") or 0, conditions),
        methods_to_study(method, own, masks),
        starts=start or STARTS,
        runner=runner_for(workers),
        **settings,
    )
    study.write(out, overwrite=overwrite)
    rows = [{"Start": each} | row for each in study.starts for row in study.overall_table(each)]
    print_table(study.summary() if json else rows, as_json=json)
    finish_study(out, study.lost, study.trials)
