"""`petvol phantom harmonise`."""

from typing import Annotated

from petvol.cli.phantom.common import EARL_DISCLAIMER, FILLING_GROUP
from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json, print_note, print_table
from petvol.core.errors import PetvolError
from petvol.core.profile import Standard
from petvol.scanner_qc.filling_options import Filling


def harmonise(
    scan: options.Scan,
    /,
    *,
    standard: options.Choice[Standard],
    out: options.Out,
    name: str | None = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    filling: Annotated[Filling | None, FILLING_GROUP] = None,
    reading: options.Reading = None,
) -> None:
    """Find the Gaussian filter that brings a scan of the NEMA phantom within EARL's limits.

    It saves the filter in a scanner profile, `scanner.json`, which other commands take as
    `--scanner`. If no filter passes, it writes no profile and the exit status is 1.

    Example: `petvol phantom harmonise scan --ratio 8 --standard earl1 --out site-a`

    Parameters
    ----------
    standard
        The EARL standard to meet.
    name
        What to call the scanner in the outputs. The default is its model.
    """
    from petvol import io, studies

    studies.require_free(out, studies.FilterChoice.FILES, overwrite)
    choice = studies.harmonise(io.read(scan, **reading or {}), standard, name=name, **filling or {})
    choice.write(out, overwrite=overwrite)
    profile = choice.profile and str(out / choice.PROFILE)
    checks = [vars(check) | {"verdict": check.verdict} for check in choice.checks]
    if json:
        print_json({**choice.facts(), "profile": profile, "checks": checks})
    else:
        print_table(checks)
        print()
        print_facts([*choice.analysis.filled.account, *choice.facts().items()])
    for note in (*choice.analysis.notes, EARL_DISCLAIMER, f"The report is {out / 'report.html'}"):
        print_note(note)
    if not profile:
        raise PetvolError(choice.failure)
    print_note(f"To apply the filter, give any command --scanner {profile}")
