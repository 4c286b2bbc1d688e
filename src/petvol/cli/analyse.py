"""petvol phantom analyse"""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from petvol.cli.options import (
    Json,
    Methods,
    MethodSettings,
    Out,
    Overwrite,
    Reading,
    Resample,
    Scan,
)
from petvol.cli.output import print_facts, print_json, print_note, print_table
from petvol.cli.study import Own, chosen, conclude
from petvol.scanner_qc.filling_options import Filling

_SHOWN = (
    "diameter_mm",
    "x",
    "y",
    "z",
    "cold",
    "contrast",
    "rc_mean",
    "rc_a50",
    "rc_max",
    "rc_peak",
    "earl1",
    "earl2",
)

AS_FILLED = Parameter(name="*", group=Group("Filling", sort_key=0))
ONLY_EARL = "This is a check. Only EARL accredits."


def analyse(
    scan: Scan,
    /,
    *,
    out: Out,
    ct: Annotated[Path | None, Parameter(metavar="SERIES")] = None,
    truth: Annotated[Path | None, Parameter(metavar="MASK")] = None,
    resample: Resample = False,
    method: Methods = (),
    own: Own = (),
    overwrite: Overwrite = False,
    json: Json = False,
    filling: Annotated[Filling | None, AS_FILLED] = None,
    settings: MethodSettings = None,
    reading: Reading = None,
) -> None:
    """Find the spheres of a NEMA phantom; report recovery, noise, resolution and methods' errors.

    Parameters
    ----------
    ct
        A CT of the phantom, to take the truth from.
    truth
        A label map, RTSTRUCT or SEG to take the truth from. It may be of any phantom.
    """
    from petvol import io, studies

    studies.require_free(out, studies.Analysis.FILES, overwrite)
    analysis = studies.analyse(
        io.read(scan, **reading or {}),
        chosen(method, own),
        ct=ct,
        truth=truth,
        resample=resample,
        **filling or {},
        **settings or {},
    )
    analysis.write(out, overwrite=overwrite)
    if json:
        trials = [vars(trial) for trial in analysis.trials]
        print_json(
            {
                **analysis.facts(),
                **analysis.verdicts(),
                "spheres": analysis.spheres(),
                "trials": trials,
            }
        )
    else:
        print_table([{key: row[key] for key in _SHOWN} for row in analysis.spheres()])
        print()
        print_facts([*analysis.filled.account, *(analysis.facts() | analysis.verdicts()).items()])
        print("\nClassification error from a click, %")
        print_table(analysis.table("click"))
    for note in (*analysis.notes, *[ONLY_EARL] * any(analysis.checks.values())):
        print_note(note)
    conclude(out, (), analysis.trials)
