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
    """Fit the parameters a and b of the `tsbr` method to each scanner, and measure its resolution.

    It saves a profile for each scanner, which other commands take as `--scanner`.

    Example: `petvol study calibrate phantom-scans.csv --out calibration`
    """
    from petvol import studies

    studies.require_free(out, studies.Calibration.FILES, overwrite)
    sources = scan_sources(table, reading, seed, conditions)
    study = studies.calibrate(sources, seed=seed, runner=runner_for(workers))
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.table(), as_json=json)
    finish_study(out, study.lost)
