"""`petvol phantom analyse`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from petvol.cli.phantom.common import EARL_DISCLAIMER, FILLING_GROUP
from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json, print_note, print_table
from petvol.cli.shared.studies import finish_study, methods_to_study
from petvol.scanner_qc.filling_options import Filling

_SHOWN = (
    *("diameter_mm", "x", "y", "z", "cold", "contrast"),
    *("rc_mean", "rc_a50", "rc_max", "rc_peak", "earl1", "earl2"),
)


def analyse(
    scan: options.Scan,
    /,
    *,
    out: options.Out,
    ct: Annotated[Path | None, Parameter(metavar="SERIES")] = None,
    ct_aligned: options.Flag = False,
    truth: Annotated[Path | None, Parameter(metavar="MASK")] = None,
    resample: options.Resample = False,
    method: options.Methods = (),
    own: options.OwnMethods = (),
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    filling: Annotated[Filling | None, FILLING_GROUP] = None,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
) -> None:
    """Measure a scan of the NEMA IEC phantom against EARL's limits.

    It finds the spheres, and reports their recovery coefficients, the noise and the resolution.
    Give the filling as a ratio, as concentrations, or as the syringes' activities.

    It also grades methods on the spheres: by default `t42`, `t50`, `tsbr`, `fcm`, `flab` and
    `fraction`.

    Example: `petvol phantom analyse scan --ratio 8 --out phantom`

    Parameters
    ----------
    ct
        A CT of the phantom, from which to take the spheres' true contours. By default they are
        fitted to the PET.
    ct_aligned
        State that the PET and the CT are aligned, although their frames of reference differ.
    truth
        The true contours, as a label map, an RTSTRUCT or a SEG. With these, the scan may be of any
        phantom.
    """
    from petvol import io, studies

    studies.require_free(out, studies.Analysis.FILES, overwrite)
    analysis = studies.analyse(
        io.read(scan, **reading or {}),
        methods_to_study(method, own),
        ct=ct,
        ct_aligned=ct_aligned,
        truth=truth,
        resample=resample,
        **filling or {},
        **settings or {},
    )
    analysis.write(out, overwrite=overwrite)
    facts = analysis.facts() | analysis.verdicts()
    if json:
        trials = [vars(trial) for trial in analysis.trials]
        print_json({**facts, "spheres": analysis.spheres(), "trials": trials})
    else:
        print_table([{key: row[key] for key in _SHOWN} for row in analysis.spheres()])
        print()
        print_facts([*analysis.filled.account, *facts.items()])
        print("\nClassification error from a click, %")
        print_table(analysis.table("click"))
    for note in (*analysis.notes, *[EARL_DISCLAIMER] * any(analysis.checks.values())):
        print_note(note)
    finish_study(out, attempts=analysis.trials)
