"""`petvol study scans`."""

from typing import Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_note
from petvol.cli.study.inputs import Seed, SimulatedConditions, Workers, runner_for, scan_sources


def scans(
    *,
    out: options.Out,
    tumours: Annotated[int | None, Parameter(metavar="N")] = None,
    seed: Seed = 0,
    overwrite: options.Overwrite = False,
    conditions: SimulatedConditions | None = None,
    workers: Workers | None = None,
) -> None:
    """Write the studies' simulated scans, so that you can run another program on them.

    It also writes their true contours and a table of clicks. Give that table to a study, and the
    program's masks as `--masks`.

    Example: `petvol study scans --out simulated`

    Parameters
    ----------
    tumours
        Write this many of the repeatability study's tumours instead of the phantom's spheres.
    """
    from petvol.evaluation.scans.simulated import save_scans

    sources = scan_sources(None, None, seed, conditions, tumours)
    save_scans(sources, out, runner=runner_for(workers), overwrite=overwrite)
    print_note(f"The scans are listed in {out / 'scans.csv'}")
