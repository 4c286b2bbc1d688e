"""A whole run: check the manifest, claim the folder, update every scan, gather the tables."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from petvol.cohort.cohort import RECORD, Cohort, origin_of
from petvol.cohort.manifest.cohort_scan import PATIENTS, SCANS, CohortScan
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import cases_of
from petvol.cohort.manifest.visits import Timeline, by_patient, course
from petvol.cohort.scans.earlier_run import EarlierRun
from petvol.cohort.scans.update import SCAN_RECORD, Outcome, failed, update_scan
from petvol.cohort.tables.gather import FILES
from petvol.cohort.tables.patients import PATIENT_RECORD, folder_of
from petvol.cohort.tables.refresh import holding_results, write_results
from petvol.core.errors import Message, PetvolError, advice
from petvol.core.location import Location
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.io.inputs import missing_inputs
from petvol.lesions.protocol import LeanMass
from petvol.parallel import Failure, Runner
from petvol.pipeline import Format
from petvol.storage.files import StrPath, os_errors, remove_drafts
from petvol.storage.result_folder import ResultFolder
from petvol.storage.run_folder import claim

_FULL_DISK_BYTES = 20_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    """What a run did. The results themselves are in its folder."""

    scans: int
    processed: int
    reused: int
    """Scans whose results were up to date."""
    refused: int
    """Rows of lesions.csv in which a method refused a click."""
    failed: dict[str, str]
    """Why each scan that has no results failed."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """Why each scan that keeps its earlier results could not be read to check them."""


def batch(
    manifest: StrPath,
    out: StrPath,
    *,
    methods: Sequence[str] = (),
    formats: Sequence[Format] = (),
    reading: ReadOptions | None = None,
    settings: Settings | None = None,
    lean_mass: LeanMass | None = None,
    runner: Runner = Runner(),  # noqa: B008 (it is frozen)
    overwrite: bool = False,
) -> Summary:
    """Process the scans of a CSV or xlsx manifest into the folder `out`, or resume doing so.

    A scan that fails costs only itself: it is logged at once, and raises nothing. One whose
    disk or archive cannot be read keeps the results that it has.

    Parameters
    ----------
    manifest
        A table with the columns `id`, `scan`, and `x`, `y`, `z`, or `mask`, or `protocol`.
    out
        The cohort's folder. Signed reads in it are never replaced.
    methods, reading, settings
        As for `delineate` and `read`, wherever the manifest does not say otherwise.
    formats
        DICOM to write beside each scan's label map: "seg", "rtstruct" or "sr".
    lean_mass
        The formula for SUL. By default James's for scans with a time point, as PERCIST has it,
        and Janmahasatian's ("lbm") for others.
    runner
        How many scans run at once, and where.
    overwrite
        Replace files that petvol did not write, or that have been edited since, and remove the
        results of scans that are no longer in the tables.

    Returns
    -------
    Summary

    Raises
    ------
    PetvolError
        If the manifest has an error, or the folder cannot be written or is in use.

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> _ = Path("one.csv").write_text("id,scan,x,y,z\\n007,scan,57.2,0,0")
    >>> petvol.batch("one.csv", "one", methods=["t42"], runner=petvol.Runner(jobs=0)).processed
    1
    """
    defaults = Defaults(tuple(methods), tuple(formats), reading, settings, lean_mass)
    listed = cases_of(manifest, defaults)
    if listed.ignored:
        log.warning("Columns that petvol ignores: %s.", ", ".join(listed.ignored))
    cases, out = listed.cases, Path(out).absolute()
    _require_apart(Path(manifest), cases, out)
    outcomes, origin = _missing(cases, out), origin_of(Path(manifest), out, defaults)

    with _claim(out):
        folder = ResultFolder(out, RECORD)
        folder.require_replaceable(*FILES, overwrite=overwrite)
        earlier = EarlierRun.of(folder, origin)
        for case in cases:
            if case.folder in outcomes:
                outcomes[case.folder] = _tell(case, earlier.settle(case, outcomes[case.folder]))
        present = [case for case in cases if case.folder not in outcomes]
        folder.withdraw()  # if this run is killed, no old table stands beside its new contours
        outcomes |= _update_all(present, earlier, runner, overwrite)
        cohort = Cohort(out, cases, outcomes, _courses(cases, outcomes, earlier), origin)
        done = [
            case.folder for case in cases if _keeps_folder(case, outcomes[case.folder], earlier)
        ]
        _clear_leftovers(out / SCANS, SCAN_RECORD, done, overwrite)
        pages = [folder_of(each) for each in cohort.courses if not each.problem]
        _clear_leftovers(out / PATIENTS, PATIENT_RECORD, pages, overwrite)
        refused = write_results(cohort, runner, overwrite=overwrite)

    failures = {c.title: reason for c in cases if (reason := outcomes[c.folder].failure)}
    unchecked = {c.title: reason for c in cases if (reason := outcomes[c.folder].unchecked)}
    reused = sum(outcome.reused for outcome in outcomes.values())
    processed = len(cases) - reused - len(failures) - len(unchecked)
    return Summary(len(cases), processed, reused, refused, failures, unchecked)


def _require_apart(manifest: Path, cases: Sequence[CohortScan], out: Path) -> None:
    """No input may lie where results are written and replaced, even with `overwrite`."""
    if manifest.resolve() in (out.resolve() / name for name in FILES):
        raise PetvolError(
            f"The results would replace {manifest}.", advice("Rename it, or change $out.")
        )
    results = (out / SCANS).resolve()
    for case in cases:
        for path in _inputs(case):
            with suppress(OSError, RuntimeError, UnicodeError):  # `_missing` reports those
                if isinstance(path, Path) and path.resolve().is_relative_to(results):
                    raise PetvolError(
                        f"Row {case.row()}: {path} lies in {out / SCANS}, where results are "
                        "written.",
                        advice("Copy it elsewhere, or change $out."),
                    )


def _inputs(case: CohortScan) -> tuple[Location, ...]:
    return case.request.scan, *case.request.masks


def _missing(cases: Sequence[CohortScan], out: Path) -> dict[str, Outcome]:
    """Scans whose files are not there fail before any work. If that is all of them, so do we."""
    outcomes, absent = {}, missing_inputs(path for case in cases for path in _inputs(case))
    for case in cases:
        if reason := next(filter(None, map(absent.get, _inputs(case))), None):
            outcomes[case.folder] = replace(failed(case, out, reason), unavailable=True)
    if len(outcomes) == len(cases):
        raise PetvolError(
            f"No scan of the manifest has its files. In row {cases[0].row()}: "
            f"{outcomes[cases[0].folder].failure} Paths start at the manifest's folder.",
            "The earlier results could not be checked, and are kept."
            if any(out.glob(f"{SCANS}/*/{SCAN_RECORD}.json"))
            else None,
        )
    return outcomes


@contextmanager
def _claim(out: Path) -> Iterator[None]:
    """Keep other runs out, and clear up after those that were killed."""
    with os_errors("write", out):
        (out / SCANS).mkdir(parents=True, exist_ok=True)
    with claim(out), holding_results(out):
        remove_drafts(out / SCANS)
        yield
        remove_drafts(out / SCANS)  # of workers that died


def _update_all(
    cases: Sequence[CohortScan], earlier: EarlierRun, runner: Runner, overwrite: bool
) -> dict[str, Outcome]:
    outcomes, out = {}, earlier.out
    work = partial(update_scan, out=out, overwrite=overwrite)
    with closing(runner.stream(work, cases, "Scans")) as stream:
        for index, outcome in stream:
            case = cases[index]
            if isinstance(outcome, Failure):  # of the worker, so it quotes no input
                outcome = Outcome(failure=outcome.reason, failure_to_file=outcome.reason)
            outcome = _tell(case, earlier.settle(case, outcome))
            if outcome.failure and shutil.disk_usage(out).free < _FULL_DISK_BYTES:
                raise PetvolError(
                    f"The disk of {out} is full. Free some space and run again: "
                    "finished scans are kept."
                )
            outcomes[case.folder] = outcome
    return outcomes


def _courses(
    cases: Sequence[CohortScan], outcomes: Mapping[str, Outcome], earlier: EarlierRun
) -> list[Timeline]:
    dates = {case.folder: outcomes[case.folder].header_date for case in cases}
    courses = []
    for visits in by_patient(cases):
        courses.append(each := earlier.course(visits, outcomes) or course(visits, dates))
        if each.problem:
            log.warning("No change is given for %s: %s.", each.visits[0].patient, each.problem)
        for case in visits:
            if case not in each.visits:
                log.warning("%s is compared once all the patient's scans can be read.", case.title)
    return courses


def _tell(case: CohortScan, outcome: Outcome) -> Outcome:
    kept = outcome.unchecked and "The scan could not be checked, so its earlier results are kept."
    if reason := outcome.failure or outcome.unchecked or outcome.lapse:
        log.warning(Message(f"Row {case.row()}, {case.title}:", kept, reason))
    return outcome


def _keeps_folder(case: CohortScan, outcome: Outcome, earlier: EarlierRun) -> bool:
    return not outcome.failure or (outcome.unavailable and not earlier.is_of_another_scan(case))


def _clear_leftovers(parent: Path, kind: str, done: Sequence[str], overwrite: bool) -> None:
    """Results that no row names any more, or of scans that now fail, go only with `overwrite`."""
    current = {folder.lower() for folder in done}
    records = parent.glob(f"*/{kind}.json")
    left = [r for r in records if f"{parent.name}/{r.parent.name}".lower() not in current]
    for record in left if overwrite else ():
        with suppress(PetvolError):
            if not (folder := ResultFolder(record.parent, kind)).edited():
                folder.remove()
    if kept := sum(map(Path.exists, left)):
        cause = f"Folders in {parent.name} from earlier runs, kept as they are: {kept}."
        log.warning(Message(cause, advice("$overwrite removes those that have not been edited.")))
