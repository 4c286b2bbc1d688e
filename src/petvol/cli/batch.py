"""`petvol batch`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json
from petvol.core.errors import PetvolError


def batch(
    manifest: Path,
    /,
    *,
    out: options.Out,
    method: options.Methods = (),
    format: options.Formats = (),
    lean_mass: options.Choice[Literal["lbm", "james", "james128"] | None] = None,
    criteria: options.Choice[Literal["percist", "lugano", "recip"] | None] = None,
    jobs: Annotated[int | None, Parameter(metavar="N")] = None,
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None,
    overwrite: options.Flag = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
) -> None:
    """Process a cohort of scans from a manifest. Run it again to resume, or after editing rows.

    Parameters
    ----------
    manifest
        CSV or xlsx with the columns id, scan and x, y, z (or mask, or protocol).
    lean_mass
        The formula for SUL: by default james with time points, as in PERCIST, and otherwise lbm.
    criteria
        The trial's response criteria, which the folder keeps. By default percist; recip for PSMA.
    jobs
        How many scans to process at once; by default one for each core.
    scheduler
        A Dask scheduler, such as tcp://HOST:8786, to run the scans on.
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
        criteria=criteria,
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
