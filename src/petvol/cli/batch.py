"""`petvol batch`."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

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
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    overwrite: options.Flag = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
) -> None:
    """Process every scan that a manifest lists, and gather the results in one set of tables.

    Run it again to resume, or after you edit the manifest. It redoes only the scans that have
    changed. A cell of the manifest overrides the option of the same name. The default method for
    clicks is `fraction`.

    Example: `petvol batch manifest.csv --out cohort`

    Parameters
    ----------
    manifest
        A CSV or xlsx table with the columns `id` and `scan`. Each row also has a click (`x`, `y`,
        `z`), a `mask` or a `protocol`.
    lean_mass
        The formula for lean body mass in SUL. The default is `james`, as in PERCIST, for a scan
        with a time point, and otherwise `lbm`, which is Janmahasatian's.
    criteria
        The trial's response criteria. The default is `percist`, or `recip` for PSMA. The cohort
        remembers the choice.
    overwrite
        Replace outputs that you have edited, and files of yours that have an output's name. Also
        remove the results of scans that are no longer in the tables.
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
        facts = {
            "Scans": summary.scans,
            "Processed now": summary.processed,
            "Already up to date": summary.reused,
            "Failed": len(summary.failed),
            "Could not be checked": len(summary.unchecked),
            "Contours refused": summary.refused,
            "Results": out / "index.html",
        }
        print_facts(list(facts.items()))
    problems = []
    if summary.failed or summary.refused:
        problems.append(
            f"{len(summary.failed)} of {summary.scans} scans failed, and {summary.refused} "
            f"contours were refused. The other results are written. "
            f"See {out / 'failures.csv'}."
        )
    if summary.unchecked:
        problems.append(
            f"{len(summary.unchecked)} of {summary.scans} scans could not be checked, and keep "
            "their earlier results. Run again once they can be read."
        )
    if problems:
        raise PetvolError(*problems)
