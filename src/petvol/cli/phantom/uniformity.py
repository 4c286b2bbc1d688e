"""`petvol phantom uniformity`."""

from typing import Annotated

from cyclopts import Group, Parameter

from petvol.cli.phantom.common import EARL_DISCLAIMER
from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json, print_note
from petvol.scanner_qc.filling_options import CylinderFilling

_FILLING = Parameter(name="*", group=Group("Filling of the cylinder", sort_key=0))


def uniformity(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    filling: Annotated[CylinderFilling | None, _FILLING] = None,
    reading: options.Reading = None,
) -> None:
    """Check a scanner's calibration on a scan of a uniform cylinder.

    It reports the mean SUV, the axial profile and the noise. The true concentration comes from the
    scan's dose and weight, unless you give the filling. The exit status is 0 even if the
    calibration fails.

    Example: `petvol phantom uniformity cylinder --out calibration`
    """
    from petvol import io, studies

    studies.require_free(out, studies.Uniformity.FILES, overwrite)
    check = studies.uniformity(io.read(scan, **reading or {}), **filling or {})
    check.write(out, overwrite=overwrite)
    facts = check.facts()
    if json:
        print_json({**facts, "slices": check.slices()})
    else:
        print_facts([*check.filled.account, *facts.items()])
    print_note(
        f"The calibration {'passes' if check.passes else 'fails'}: it is "
        f"{facts['error_percent']:+.1f}% off, and the limit is {facts['limit_percent']:g}%."
    )
    for note in (*check.notes, EARL_DISCLAIMER, f"The report is {out / 'report.html'}"):
        print_note(note)
