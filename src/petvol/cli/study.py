"""petvol study robustness, calibrate, repeatability and scans"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Group, Parameter

from petvol.cli.agreement import compare_signed_reads, print_agreement
from petvol.cli.options import (
    Choice,
    Json,
    Methods,
    MethodSettings,
    Out,
    Overwrite,
    Reading,
    Repeated,
)
from petvol.cli.output import print_note, print_table
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.evaluation.grading import Trial
    from petvol.evaluation.methods import MethodSpec
    from petvol.evaluation.scans.study_scan import FailedScan, ScanSource
    from petvol.parallel import Runner
    from petvol.studies.repeats.runs import Run

app = App(name="study", help="Test methods for robustness and repeatability, or calibrate TSBR.")

_RUNS = 10

Table = Annotated[
    Path | None,
    Parameter(
        help="A CSV or xlsx table of your scans, with a column 'scan'. Else they are simulated."
    ),
]
Own = Annotated[
    Repeated[str],
    Parameter(metavar="FILE.py:FUNCTION", help="Your own method, called as FUNCTION(image, at)."),
]
Masks = Annotated[
    Repeated[Path], Parameter(metavar="DIR", help="Your own method's masks, named ID.nii.gz.")
]
Seed = Annotated[int, Parameter(help="Of the simulation.")]


@Parameter(name="*", group=Group("Simulated conditions", sort_key=0))
@dataclass(frozen=True)
class SimulatedConditions:
    scanner: Repeated[str] = ()
    """gemini, gemini-tf, biograph and discovery-ls by default; or digital-psf, total-body."""
    contrast: Repeated[float] = ()
    """4 and 8 by default."""
    minutes: Repeated[float] = ()
    """1, 2 and 5 by default."""
    voxels: Repeated[str] = ()
    """small and large by default."""


@Parameter(name="*", group=Group("Workers", sort_key=3))
@dataclass(frozen=True)
class Workers:
    jobs: Annotated[int | None, Parameter(metavar="N")] = None
    """Scans at once; by default one for each core."""
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    """A Dask scheduler, such as tcp://HOST:8786, whose workers do the work."""


@app.command(sort_key=0)
def robustness(
    table: Table = None,
    /,
    *,
    out: Out,
    method: Methods = (),
    own: Own = (),
    masks: Masks = (),
    start: Choice[Repeated[Literal["region", "click"]]] = (),
    overwrite: Overwrite = False,
    json: Json = False,
    conditions: SimulatedConditions | None = None,
    settings: MethodSettings = None,
    reading: Reading = None,
    workers: Workers | None = None,
) -> None:
    """Grade methods on phantom spheres, over scanners, contrasts, durations and voxel sizes.

    Parameters
    ----------
    start
        What a method is given: the sphere's own region, or a click. Both by default.
    """
    from petvol import studies
    from petvol.evaluation.grading import STARTS

    studies.require_free(out, studies.Robustness.FILES, overwrite)
    settings = settings or {}
    study = studies.robustness(
        _sources(table, reading, settings.get("seed") or 0, conditions),
        chosen(method, own, masks),
        starts=start or STARTS,
        runner=_runner(workers),
        **settings,
    )
    study.write(out, overwrite=overwrite)
    rows = [{"Start": each} | row for each in study.starts for row in study.overall_table(each)]
    print_table(study.summary() if json else rows, as_json=json)
    conclude(out, study.lost, study.trials)


@app.command(sort_key=1)
def calibrate(
    table: Table = None,
    /,
    *,
    out: Out,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    json: Json = False,
    conditions: SimulatedConditions | None = None,
    reading: Reading = None,
    workers: Workers | None = None,
) -> None:
    """Fit TSBR's a and b for each scanner, and save them in its profile, for --scanner."""
    from petvol import studies

    studies.require_free(out, studies.Calibration.FILES, overwrite)
    sources = _sources(table, reading, seed, conditions)
    study = studies.calibrate(sources, seed=seed, runner=_runner(workers))
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.table(), as_json=json)
    conclude(out, study.lost)


@app.command(sort_key=2)
def repeatability(
    table: Annotated[
        Path | None,
        Parameter(
            help="A CSV or xlsx table of your scans, with a column 'scan'; or the folder of a "
            "reviewed cohort, whose signed reads are compared. Else scans are simulated."
        ),
    ] = None,
    /,
    *,
    out: Out,
    method: Methods = (),
    own: Own = (),
    masks: Masks = (),
    observer: Annotated[Repeated[Path], Parameter(metavar="DIR")] = (),
    retest: Annotated[tuple[str, str] | None, Parameter(metavar="TEST RETEST", negative=())] = None,
    runs: int = _RUNS,
    tumours: Annotated[int | None, Parameter(metavar="N")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
    settings: MethodSettings = None,
    reading: Reading = None,
    workers: Workers | None = None,
) -> None:
    """Measure how figures vary with the seed, click, background region, reader or scan.

    Parameters
    ----------
    observer
        One observer's repeated masks, named ID_1.nii.gz, ID_2.nii.gz... Repeat it for each.
    retest
        Two time points, to compare as each patient's test and retest. A table needs the columns
        id, patient and time_point.
    runs
        For each lesion and each thing that is varied.
    tumours
        How many to simulate; 10 by default.
    """
    from petvol import studies

    if table and table.is_dir():
        if any((method, own, masks, observer, runs != _RUNS, tumours, settings, reading, workers)):
            raise PetvolError(
                "A cohort's reads are compared as they were signed. "
                "Give only --out, --retest, --overwrite and --json."
            )
        compare_signed_reads(table, out, retest, overwrite, json)
        conclude(out, ())
        return
    studies.require_free(out, studies.Repeatability.FILES, overwrite)
    settings = settings or {}
    if retest and table is None:
        raise PetvolError("Simulated tumours have no retest. Give a table of scans for --retest.")
    if table is None and tumours is None:
        tumours = 10
    study = studies.repeatability(
        _sources(table, reading, settings.get("seed") or 0, tumours=tumours),
        chosen(method, own, masks),
        observers=observer,
        retest=studies.read_retests(table, retest) if table and retest else None,
        runs=runs,
        runner=_runner(workers),
        **settings,
    )
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.table(), as_json=json)
    if study.agreement and not json:
        print()
        print_agreement(study.agreement)
    conclude(out, study.lost, study.runs)


@app.command(sort_key=3)
def scans(
    *,
    out: Out,
    tumours: Annotated[int | None, Parameter(metavar="N")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    conditions: SimulatedConditions | None = None,
    workers: Workers | None = None,
) -> None:
    """Write a study's simulated scans, truths and table, for a method that runs elsewhere.

    Parameters
    ----------
    tumours
        Write this many of repeatability's tumours, and not the phantom's spheres.
    """
    from petvol import studies

    sources = _sources(None, None, seed, conditions, tumours)
    studies.save_scans(sources, out, runner=_runner(workers), overwrite=overwrite)
    print_note(f"The scans are listed in {out / 'scans.csv'}")


def chosen(
    names: Sequence[str], own: Sequence[str], masks: Sequence[Path] = ()
) -> "list[MethodSpec]":
    """The user's own methods join the usual ones, unless others are named."""
    from petvol.studies import STUDY_METHODS

    return [*(names or STUDY_METHODS), *own, *masks]


def conclude(
    out: Path, lost: "Sequence[FailedScan]", attempts: "Sequence[Trial] | Sequence[Run]" = ()
) -> None:
    """A method's refusal is one of a study's results. Anything that broke fails the command."""
    print_note(f"The report is {out / 'report.html'}")
    if lost:
        raise PetvolError(
            f"Scans left out of the study: {len(lost)}; see {out / 'failures.csv'}. "
            f"The first is {lost[0].scan}:",
            lost[0].reason,
        )
    if faults := [each for each in attempts if each.fault]:
        raise PetvolError(
            f"Runs that broke, and count as failures: {len(faults)}. "
            f"The first is {faults[0].method} on {faults[0].scan}: {faults[0].failure}"
        )


def _sources(
    table: Path | None,
    reading: Reading,
    seed: int,
    conditions: SimulatedConditions | None = None,
    tumours: int | None = None,
) -> "Sequence[ScanSource]":
    from petvol import studies
    from petvol.simulation.scanner.models import SCANNERS

    conditions = conditions or SimulatedConditions()
    if table and len(conditions.scanner) == 1 and conditions.scanner[0] not in SCANNERS:
        # The simulated conditions take --scanner first, but beside a table it is a profile.
        reading = {**(reading or {}), "scanner": Path(conditions.scanner[0])}
        conditions = replace(conditions, scanner=())
    if (table is not None) + (tumours is not None) + (conditions != SimulatedConditions()) > 1:
        raise PetvolError(
            "A table, --tumours, and the conditions --scanner, --contrast, --minutes and --voxels "
            "each choose the scans. Give only one of the three."
        )
    if table:
        return studies.read_scans(table, reading)
    if reading:
        raise PetvolError("Reading options do nothing for simulated scans. Give a table of scans.")
    if tumours is not None:
        return studies.simulated_tumours(tumours, seed)
    return studies.simulated_spheres(
        seed,
        scanners=conditions.scanner,
        contrasts=conditions.contrast,
        minutes=conditions.minutes,
        voxels=conditions.voxels,
    )


def _runner(workers: Workers | None) -> "Runner":
    from petvol.parallel import Runner

    return Runner(workers.jobs, workers.scheduler) if workers else Runner()
