"""petvol phantom analyse"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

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

_SHOWN = ("diameter_mm", "x", "y", "z", "cold", "contrast", "rc_mean", "rc_max", "rc_peak")


def analyse(
    scan: Scan,
    /,
    *,
    out: Out,
    ratio: float | None = None,
    sphere_kbq_ml: float | None = None,
    background_kbq_ml: float | None = None,
    ct: Annotated[Path | None, Parameter(metavar="SERIES")] = None,
    truth: Annotated[Path | None, Parameter(metavar="MASK")] = None,
    resample: Resample = False,
    method: Methods = (),
    own: Own = (),
    overwrite: Overwrite = False,
    json: Json = False,
    settings: MethodSettings = None,
    reading: Reading = None,
) -> None:
    """Find the spheres of a NEMA phantom; report recovery, noise, resolution and methods' errors.

    Parameters
    ----------
    ratio
        The true sphere-to-background ratio, such as 9.75, for recovery coefficients.
    sphere_kbq_ml
        The concentration in the hot spheres at the start of the scan, for absolute ones.
    background_kbq_ml
        The concentration in the background at that time.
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
        ratio=ratio,
        sphere_kbq_ml=sphere_kbq_ml,
        background_kbq_ml=background_kbq_ml,
        ct=ct,
        truth=truth,
        resample=resample,
        **settings or {},
    )
    analysis.write(out, overwrite=overwrite)
    if json:
        trials = [vars(trial) for trial in analysis.trials]
        print_json({**analysis.facts(), "spheres": analysis.spheres(), "trials": trials})
    else:
        print_table([{key: row[key] for key in _SHOWN} for row in analysis.spheres()])
        print()
        print_facts(list(analysis.facts().items()))
        print("\nClassification error from a click, %")
        print_table(analysis.table("click"))
    for note in analysis.notes:
        print_note(note)
    conclude(out, (), analysis.trials)
