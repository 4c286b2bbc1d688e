"""`petvol study hatt2011`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_table
from petvol.cli.shared.studies import finish_study, methods_to_study
from petvol.cli.study.inputs import SimulatedConditions, Table, Workers, runner_for, scan_sources
from petvol.core.errors import PetvolError


def hatt2011(
    table: Table = None,
    /,
    *,
    out: options.Out,
    lesions: Annotated[Path | None, Parameter(metavar="TABLE")] = None,
    tumours: Annotated[int | None, Parameter(metavar="N")] = None,
    observer: Annotated[options.Repeated[Path], Parameter(metavar="DIR")] = (),
    runs: int = 10,
    method: options.Methods = (),
    own: options.OwnMethods = (),
    masks: options.OwnMasks = (),
    conditions: SimulatedConditions | None = None,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    workers: Workers | None = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Repeat the whole study of Hatt et al. 2011: robustness, calibration and repeatability.

    It writes one report, in the order of the paper. The default methods are `t42`, `t50`, `tsbr`,
    `fcm`, `flab` and `fraction`.

    Example: `petvol study hatt2011 --out study`

    Parameters
    ----------
    lesions
        A table of the scans on which to measure repeatability. The default is the scans of TABLE
        or, without that, simulated tumours.
    tumours
        How many tumours to simulate for repeatability. The default is 10.
    observer
        A folder of one observer's repeated masks of those lesions, named `ID_1.nii.gz`,
        `ID_2.nii.gz` and so on.
    runs
        How many times each method outlines each of those lesions.
    """
    from petvol import studies

    studies.require_free(out, studies.Hatt2011.FILES, overwrite)
    if lesions and tumours is not None:
        raise PetvolError("--lesions and --tumours both choose the lesions. Give only one.")
    settings = settings or {}
    seed = settings.get("seed") or 0
    scans = scan_sources(table, None if lesions and not table else reading, seed, conditions)
    repeated = None
    if lesions:
        repeated = scan_sources(lesions, reading, seed, conditions if table else None)
    elif tumours is not None:
        repeated = studies.simulated_tumours(tumours, seed)
    study = studies.hatt2011(
        scans,
        methods_to_study(method, own, masks),
        tumours=repeated,
        observers=observer,
        runs=runs,
        runner=runner_for(workers),
        **settings,
    )
    study.write(out, overwrite=overwrite)
    if json:
        print_table(study.summary(), as_json=True)
    else:
        print_table(study.tables()["III"])
        print()
        print_facts([(f"{each.verdict.capitalize()}:", each.text) for each in study.conclusions()])
    finish_study(out, study.lost, study.attempts)
