"""petvol batch"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from petvol.cli.options import Choice, Flag, Formats, Json, Methods, MethodSettings, Out, Reading
from petvol.cli.output import print_facts, print_json
from petvol.core.errors import PetvolError

Jobs = Annotated[int | None, Parameter(metavar="N", help="Scans at once; by default one a core.")]
Scheduler = Annotated[
    str | None,
    Parameter(metavar="ADDRESS", help="A Dask scheduler, as tcp://HOST:8786, to run the scans on."),
]


def batch(
    manifest: Path,
    /,
    *,
    out: Out,
    method: Methods = (),
    format: Formats = (),
    lean_mass: Choice[Literal["lbm", "james", "james128"] | None] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    overwrite: Flag = False,
    json: Json = False,
    settings: MethodSettings = None,
    reading: Reading = None,
) -> None:
    """Process a cohort of scans from a manifest. Run it again to resume, or after editing rows.

    Parameters
    ----------
    manifest
        CSV or xlsx with the columns id, scan and x, y, z (or mask, or protocol).
    lean_mass
        The formula for SUL: james with time points, as PERCIST has it, and otherwise lbm.
    overwrite
        Replace files that petvol did not write, or that have been edited since; and remove the
        results of scans that are no longer in the tables.
    """
    from petvol import cohort
    from petvol.parallel import Runner

    summary = cohort.batch(
        manifest,
        out,
        methods=method,
        formats=format,
        reading=reading,
        settings=settings,
        lean_mass=lean_mass,
        runner=Runner(jobs, scheduler),
        overwrite=overwrite,
    )
    if json:
        print_json(asdict(summary))
    else:
        counts = {"failed": len(summary.failed), "unchecked": len(summary.unchecked)}
        print_facts(list((asdict(summary) | counts | {"index": out / "index.html"}).items()))
    problems = []
    if summary.failed or summary.refused:
        problems.append(
            f"{len(summary.failed)} of {summary.scans} scans failed, and {summary.refused} "
            f"contours were refused. The rest are written. See {out / 'failures.csv'}."
        )
    if summary.unchecked:
        problems.append(
            f"{len(summary.unchecked)} of {summary.scans} scans could not be checked, and keep "
            "their earlier results. Run again once they can be read."
        )
    if problems:
        raise PetvolError(*problems)
