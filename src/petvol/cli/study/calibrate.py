"""`petvol study calibrate`."""

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_table
from petvol.cli.shared.studies import finish_study
from petvol.cli.study.inputs import (
    Seed,
    SimulatedConditions,
    Table,
    Workers,
    runner_for,
    scan_sources,
)


def calibrate(
    table: Table = None,
    /,
    *,
    out: options.Out,
    seed: Seed = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    conditions: SimulatedConditions | None = None,
    reading: options.Reading = None,
    workers: Workers | None = None,
) -> None:
    """Fit TSBR's a and b and each scanner's resolution, and save its profile for --scanner."""
    from petvol import studies

    studies.require_free(out, studies.Calibration.FILES, overwrite)
    sources = scan_sources(table, reading, seed, conditions)
    study = studies.calibrate(sources, seed=seed, runner=runner_for(workers))
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.table(), as_json=json)
    finish_study(out, study.lost)
