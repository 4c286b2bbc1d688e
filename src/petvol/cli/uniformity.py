"""petvol phantom uniformity"""

from typing import Annotated

from petvol.cli.analyse import AS_FILLED, ONLY_EARL
from petvol.cli.options import Json, Out, Overwrite, Reading, Scan
from petvol.cli.output import print_facts, print_json, print_note
from petvol.scanner_qc.filling_options import CylinderFilling


def uniformity(
    scan: Scan,
    /,
    *,
    out: Out,
    overwrite: Overwrite = False,
    json: Json = False,
    filling: Annotated[CylinderFilling | None, AS_FILLED] = None,
    reading: Reading = None,
) -> None:
    """Find a uniform cylinder; report its calibration, its axial profile and its noise."""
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
    for note in (*check.notes, ONLY_EARL, f"The report is {out / 'report.html'}"):
        print_note(note)
