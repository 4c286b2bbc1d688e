"""`petvol study repeatability`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from petvol.cli.shared import options
from petvol.cli.shared.printing import print_facts, print_json, print_table
from petvol.cli.shared.studies import finish_study, methods_to_study
from petvol.cli.study.inputs import (
    Workers,
    runner_for,
    scan_sources,
)
from petvol.core.errors import PetvolError

if TYPE_CHECKING:
    from petvol.studies.agreement import AgreementStudy

_DEFAULT_RUNS = 10


def repeatability(
    table: Annotated[
        Path | None,
        Parameter(
            help="A CSV or xlsx table of your scans, with a column `scan`, or the folder of a "
            "cohort whose signed reads you want to compare. Without it, tumours are simulated."
        ),
    ] = None,
    /,
    *,
    out: options.Out,
    method: options.Methods = (),
    own: options.OwnMethods = (),
    masks: options.OwnMasks = (),
    observer: Annotated[options.Repeated[Path], Parameter(metavar="DIR")] = (),
    retest: Annotated[tuple[str, str] | None, Parameter(metavar="TEST RETEST")] = None,
    runs: int = _DEFAULT_RUNS,
    tumours: Annotated[int | None, Parameter(metavar="N")] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
    settings: options.MethodSettings = None,
    reading: options.Reading = None,
    workers: Workers | None = None,
) -> None:
    """Measure how figures vary between runs, between readers, or between a test and its retest.

    Each method outlines each lesion several times, with another seed, click or background region.
    The default methods are `t42`, `t50`, `tsbr`, `fcm`, `flab` and `fraction`.

    Example: `petvol study repeatability cohort --out agreement`

    Parameters
    ----------
    observer
        A folder of one observer's repeated masks, named `ID_1.nii.gz`, `ID_2.nii.gz` and so on.
        Repeat it for each observer.
    retest
        The two time points to compare as each patient's test and retest. A table then needs the
        columns `id`, `patient` and `time_point`.
    runs
        How many times to outline each lesion, for each source of variation.
    tumours
        How many tumours to simulate if there is no table. The default is 10.
    """
    from petvol import studies

    if table and table.is_dir():
        if any(
            (
                method,
                own,
                masks,
                observer,
                runs != _DEFAULT_RUNS,
                tumours,
                settings,
                reading,
                workers,
            )
        ):
            raise PetvolError(
                "A cohort's reads are compared as they were signed. "
                "Give only --out, --retest, --overwrite and --json."
            )
        _compare_signed_reads(table, out, retest, overwrite, json)
        return
    studies.require_free(out, studies.Repeatability.FILES, overwrite)
    settings = settings or {}
    if retest and table is None:
        raise PetvolError("Simulated tumours have no retest. Give a table of scans for --retest.")
    if table is None and tumours is None:
        tumours = 10
    study = studies.repeatability(
        scan_sources(table, reading, settings.get("seed") or 0, tumours=tumours),
        methods_to_study(method, own, masks),
        observers=observer,
        retest=studies.read_retests(table, retest) if table and retest else None,
        runs=runs,
        runner=runner_for(workers),
        **settings,
    )
    study.write(out, overwrite=overwrite)
    print_table(study.summary() if json else study.table(), as_json=json)
    if study.agreement and not json:
        print()
        _print_agreement(study.agreement)
    finish_study(out, study.lost, study.runs)


def _compare_signed_reads(
    folder: Path, out: Path, retest: tuple[str, str] | None, overwrite: bool, json: bool
) -> None:
    from petvol import cohort, studies

    if out.exists() and out.samefile(folder):
        raise PetvolError(f"{out} holds the cohort's own files. Give another --out.")
    studies.require_free(out, studies.AgreementStudy.FILES, overwrite)
    study = studies.agreement(cohort.signed_reads(folder), retest=retest)
    study.write(out, overwrite=overwrite)
    if json:
        print_json({"pairs": study.pairs(), "agreement": study.summary()})
    else:
        _print_agreement(study)
    finish_study(out)


def _print_agreement(study: "AgreementStudy") -> None:
    print_table(study.pair_table())
    for each in study.comparisons:
        print_facts([("", ""), (f"{each.title}:", each.level)])
        print_table(each.table())
        print_facts([("Note:", note) for note in each.notes()])
