"""A run of `batch`: check the manifest, lock the folder, update every scan, write the tables."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import COHORT_LAYOUT, PATIENT_LAYOUT, PATIENTS, SCAN_LAYOUT, SCANS
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import read_manifest
from petvol.cohort.manifest.visits import Timeline, by_patient, order_visits
from petvol.cohort.record import provenance_of
from petvol.cohort.scans.earlier_run import EarlierRun
from petvol.cohort.scans.update import ScanStatus, failed, update_scan
from petvol.cohort.tables.gather import FILES
from petvol.cohort.tables.refresh import lock_results, write_results
from petvol.cohort.trial.criteria import trial_criteria
from petvol.cohort.trial.renaming import follow_renamed_scans
from petvol.cohort.trial.unsigned import folder_of
from petvol.core.errors import Message, PetvolError, advice
from petvol.core.read_options import ReadOptions
from petvol.core.settings import Settings
from petvol.io.inputs import missing_inputs
from petvol.lesions.protocol import LeanMass
from petvol.parallel import Failure, Runner
from petvol.pipeline import Format
from petvol.storage.files import StrPath, os_errors, remove_drafts
from petvol.storage.run_folder import Layout, RunFolder, lock_folder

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
    criteria: str | None = None,
    runner: Runner = Runner(),  # noqa: B008 (it is frozen)
    overwrite: bool = False,
) -> Summary:
    """Process the scans of a CSV or xlsx manifest into the folder `out`, or resume doing so.

    A scan that fails is logged at once, and raises nothing: the others go on. A scan whose
    disk or archive cannot be read keeps the results that it has.

    Parameters
    ----------
    manifest
        A table with the columns `id`, `scan`, and `x`, `y`, `z`, or `mask`, or `protocol`.
        A scan's `ct` is fused with it in its report and for its readers.
    out
        The cohort's folder. Signed reads in it are never replaced.
    methods, reading, settings
        As for `delineate` and `read`, wherever the manifest does not say otherwise.
    formats
        DICOM to write beside each scan's label map: "seg", "rtstruct" or "sr".
    lean_mass
        The formula for SUL. By default James's for scans with a time point, as PERCIST has it,
        and Janmahasatian's ("lbm") for others.
    criteria
        The trial's response criteria: "percist", "lugano" or "recip". The folder keeps them, and
        they cannot change once a category is signed. By default PERCIST, or RECIP for PSMA.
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
    listed = read_manifest(manifest, **vars(defaults))
    if listed.ignored:
        log.warning("Columns that petvol ignores: %s.", ", ".join(listed.ignored))
    scans, out = listed.scans, Path(out).absolute()
    _require_inputs_outside_results(Path(manifest), scans, out)
    missing, provenance = _missing(scans, out), provenance_of(Path(manifest), out, defaults)

    with _lock_cohort(out):
        folder = RunFolder(out, COHORT_LAYOUT)
        folder.require_replaceable(*FILES, overwrite=overwrite)
        if criteria := trial_criteria(criteria, out, folder.record.get("cohort", {})):
            provenance["criteria"] = criteria
        earlier = EarlierRun.of(folder, provenance)
        statuses = {scan.folder: _conclude(scan, status, earlier) for scan, status in missing}
        present = [scan for scan in scans if scan.folder not in statuses]
        folder.remove_results()  # so that a killed run leaves no old tables beside new contours
        statuses |= _update_all(present, earlier, runner, overwrite)
        cohort = Cohort(out, scans, statuses, _timelines(scans, statuses, earlier), provenance)
        follow_renamed_scans(cohort)
        done = [s.folder for s in scans if _keeps_folder(s, statuses[s.folder], earlier)]
        _clear_leftovers(out / SCANS, SCAN_LAYOUT, done, overwrite)
        pages = [folder_of(each) for each in cohort.timelines if not each.problem]
        _clear_leftovers(out / PATIENTS, PATIENT_LAYOUT, pages, overwrite)
        refused = write_results(cohort, runner, overwrite=overwrite)

    failures = {s.title: reason for s in scans if (reason := statuses[s.folder].failure)}
    unchecked = {s.title: reason for s in scans if (reason := statuses[s.folder].unchecked)}
    reused = sum(status.reused for status in statuses.values())
    processed = len(scans) - reused - len(failures) - len(unchecked)
    return Summary(len(scans), processed, reused, refused, failures, unchecked)


def _require_inputs_outside_results(manifest: Path, scans: Sequence[CohortScan], out: Path) -> None:
    """No input may lie where results are written and replaced, even with `overwrite`."""
    if manifest.resolve() in (out.resolve() / name for name in FILES):
        raise PetvolError(
            f"The results would replace {manifest}.", advice("Rename it, or change $out.")
        )
    results = (out / SCANS).resolve()
    for scan in scans:
        for path in (*scan.inputs, scan.ct and scan.ct.path):
            with suppress(OSError, RuntimeError, UnicodeError):  # `_missing` reports those
                if isinstance(path, Path) and path.resolve().is_relative_to(results):
                    raise PetvolError(
                        f"Row {scan.row()}: {path} lies in {out / SCANS}, where results are "
                        "written.",
                        advice("Copy it elsewhere, or change $out."),
                    )


def _missing(scans: Sequence[CohortScan], out: Path) -> list[tuple[CohortScan, ScanStatus]]:
    """The failures of scans whose files are missing. If all are missing, that is an error."""
    missing, absent = [], missing_inputs(path for scan in scans for path in scan.inputs)
    for scan in scans:
        if reason := next(filter(None, map(absent.get, scan.inputs)), None):
            missing.append((scan, replace(failed(scan, out, reason), unavailable=True)))
    if len(missing) == len(scans):
        raise PetvolError(
            f"The files of every scan in the manifest are missing. In row {scans[0].row()}: "
            f"{missing[0][1].failure} Paths are relative to the manifest's folder.",
            "The earlier results could not be checked, and are kept."
            if any(out.glob(f"{SCANS}/*/{SCAN_LAYOUT.record}"))
            else None,
        )
    return missing


@contextmanager
def _lock_cohort(out: Path) -> Iterator[None]:
    """Keep other runs out, and clear up after those that were killed."""
    with os_errors("write", out):
        (out / SCANS).mkdir(parents=True, exist_ok=True)
    with lock_folder(out), lock_results(out):
        remove_drafts(out / SCANS)
        yield
        remove_drafts(out / SCANS)  # of workers that died


def _update_all(
    scans: Sequence[CohortScan], earlier: EarlierRun, runner: Runner, overwrite: bool
) -> dict[str, ScanStatus]:
    statuses, out = {}, earlier.out
    work = partial(update_scan, out=out, overwrite=overwrite)
    with closing(runner.stream(work, scans, "Scans")) as stream:
        for index, status in stream:
            scan = scans[index]
            if isinstance(status, Failure):  # the worker died, so the reason quotes no input
                status = ScanStatus(failure=status.reason, redacted_failure=status.reason)
            status = _conclude(scan, status, earlier)
            if status.failure and shutil.disk_usage(out).free < _FULL_DISK_BYTES:
                raise PetvolError(
                    f"The disk of {out} is full. Free some space and run again: "
                    "finished scans are kept."
                )
            statuses[scan.folder] = status
    return statuses


def _timelines(
    scans: Sequence[CohortScan], statuses: Mapping[str, ScanStatus], earlier: EarlierRun
) -> list[Timeline]:
    dates = {scan.folder: statuses[scan.folder].header_date for scan in scans}
    timelines = []
    for visits in by_patient(scans):
        timelines.append(each := earlier.timeline(visits, statuses) or order_visits(visits, dates))
        if each.problem:
            log.warning(
                "The visits of %s are not compared: %s.", each.visits[0].patient, each.problem
            )
        for scan in visits:
            if scan not in each.visits:
                log.warning(
                    "%s will be compared once all the patient's scans can be read.", scan.title
                )
    return timelines


def _conclude(scan: CohortScan, status: ScanStatus, earlier: EarlierRun) -> ScanStatus:
    """Keep the earlier results of an unavailable scan, and log any problem."""
    status = earlier.keep_if_unavailable(scan, status)
    kept = status.unchecked and "The scan could not be checked, so its earlier results are kept."
    if reason := status.failure or status.unchecked or status.review_warning:
        log.warning(Message(f"Row {scan.row()}, {scan.title}:", kept, reason))
    if status.ct_problem:
        log.warning(Message(f"Row {scan.row()}, {scan.title}:", status.ct_problem))
    return status


def _keeps_folder(scan: CohortScan, status: ScanStatus, earlier: EarlierRun) -> bool:
    return not status.failure or (status.unavailable and not earlier.is_of_another_scan(scan))


def _clear_leftovers(parent: Path, layout: Layout, done: Sequence[str], overwrite: bool) -> None:
    """With `overwrite`, remove the results of scans that now fail or have left the manifest."""
    current = {folder.lower() for folder in done}
    records = parent.glob(f"*/{layout.record}")
    left = [r for r in records if f"{parent.name}/{r.parent.name}".lower() not in current]
    for record in left if overwrite else ():
        with suppress(PetvolError):
            if not (folder := RunFolder(record.parent, layout)).edited():
                folder.remove()
    if kept := sum(map(Path.exists, left)):
        cause = f"Folders in {parent.name} from earlier runs, kept as they are: {kept}."
        log.warning(Message(cause, advice("$overwrite removes those that have not been edited.")))
