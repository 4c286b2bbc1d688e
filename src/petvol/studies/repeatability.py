"""Repeatability: how much a lesion's volume changes when the same job is done again."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from operator import attrgetter
from typing import Self, Unpack

from petvol import report
from petvol.core.settings import Settings
from petvol.evaluation import plots
from petvol.evaluation.methods import STUDY_METHODS, Methods
from petvol.evaluation.outputs import (
    COMMON_FILES,
    Files,
    Rows,
    StudyRecord,
    failure_table,
    failures_csv,
    record_of,
    write_results,
)
from petvol.evaluation.scans.simulated import simulated_tumours
from petvol.evaluation.scans.study_scan import FailedScan, ScanSource, map_scans
from petvol.evaluation.statistics import MeanSd, grouped, mean_sd
from petvol.parallel import Runner
from petvol.storage.files import StrPath
from petvol.studies import published
from petvol.studies.agreement import AgreementStudy
from petvol.studies.readers.retests import Retests, require_listed
from petvol.studies.readers.scan_reads import ScanComparison
from petvol.studies.repeats.runs import RepeatPlan, Run

VARIATIONS = ("seed", "click", "background", "repeat", "observer")
"""What differs between runs. "repeat" is for folders of masks, "observer" between two of them."""


@dataclass(frozen=True)
class RunSeries:
    """One method's runs on one lesion."""

    scan: str
    """The scan's ID."""
    lesion: str
    """The lesion's name."""
    method: str
    """The method, the observer, or two observers who are compared."""
    varied: str
    """What differs between the runs. It is `observer` where two observers are compared."""
    runs: int
    """The number of runs."""
    failures: int
    """How many of them gave no contour."""
    mean_ml: float
    """The runs' mean volume."""
    variability_percent: float | None
    """The mean deviation of the volumes from their mean, in percent of that mean. Between two
    observers, the second's volumes are compared with the first's mean.
    """


def variability_percent(
    volumes: Sequence[float], against: Sequence[float] | None = None
) -> float | None:
    """The mean deviation of the volumes from their own mean, in percent of that mean.

    Parameters
    ----------
    volumes
        The volumes of one lesion, in any one unit.
    against
        Another observer's volumes, whose mean is then the reference.

    Returns
    -------
    float or None
        `None` with nothing to compare, or a mean of 0.

    Examples
    --------
    >>> from petvol import studies
    >>> studies.variability_percent([9, 11]), studies.variability_percent([12, 14], [9, 11])
    (10.0, 30.0)
    """
    reference = volumes if against is None else against
    if len(volumes) < (2 if against is None else 1) or not any(reference):
        return None
    mean = statistics.mean(reference)
    return 100 * statistics.fmean(abs(volume - mean) for volume in volumes) / mean


@dataclass(frozen=True)
class Repeatability:
    """What `repeatability` finds: every run, the scans that failed, and how it was run."""

    FILES = (*COMMON_FILES, "runs.csv", "lesions.csv", *AgreementStudy.PARTS)

    runs: tuple[Run, ...]
    lost: tuple[FailedScan, ...]
    record: StudyRecord
    observers: tuple[str, ...] = ()
    agreement: AgreementStudy | None = None
    """The agreement between observers and between test and retest, if either was given."""

    @classmethod
    def of(
        cls,
        plan: RepeatPlan,
        found: Sequence[object],
        lost: tuple[FailedScan, ...],
        record: StudyRecord,
    ) -> Self:
        """Gather what the plan found on every scan."""
        names, agreement = plan.observers, None
        if plan.compares:
            compared = tuple(each for each in found if isinstance(each, ScanComparison))
            others = tuple(method.name for method in plan.methods if method.name not in names)
            agreement = AgreementStudy(compared, names, plan.retests, others)
        runs = tuple(each for each in found if isinstance(each, Run))
        return cls(runs, lost, record, names, agreement)

    def series(self) -> list[RunSeries]:
        """Each lesion's variability, by method and variation, and between the observers."""
        groups = grouped(self.runs, attrgetter("scan", "lesion", "method", "varied"))
        found = [_series(*key, runs) for key, runs in groups.items()]
        for scan, lesion in dict.fromkeys(key[:2] for key in groups):
            for first, second in combinations(self.observers, 2):
                theirs, group = (groups[scan, lesion, name, "repeat"] for name in (first, second))
                name = f"{second} against {first}"
                found.append(_series(scan, lesion, name, "observer", group, theirs))
        return found

    def summary(self) -> Rows:
        """A row for each method and variation.

        - `method`, `varied`: The method or observer, and what differs between the runs.
        - `lesions`: The number of lesions that have a variability.
        - `variability_mean`, `variability_sd`: The mean and SD of those lesions' variability, in
          percent.
        - `runs`, `failures`: The number of runs, and how many of them gave no contour.
        """
        return [
            {
                "method": method,
                "varied": varied,
                "lesions": sum(each.variability_percent is not None for each in group),
                "variability_mean": (both := mean_sd(s.variability_percent for s in group)).mean,
                "variability_sd": both.sd,
                "runs": sum(each.runs for each in group),
                "failures": sum(each.failures for each in group),
            }
            for (method, varied), group in grouped(
                self.series(), attrgetter("method", "varied")
            ).items()
        ]

    def table(self) -> Rows:
        """The summary as the report shows it."""
        summary = self.summary()
        columns = [name for name in VARIATIONS if any(row["varied"] == name for row in summary)]
        return [
            {"Method": method}
            | {name.capitalize(): "-" for name in columns}
            | {
                row["varied"].capitalize(): MeanSd(
                    row["variability_mean"], row["variability_sd"]
                ).text(2)
                for row in rows
            }
            | {"Failures": f"{sum(r['failures'] for r in rows)} of {sum(r['runs'] for r in rows)}"}
            for method, rows in grouped(summary, lambda row: row["method"]).items()
        ]

    def figure(self) -> bytes:
        """Every lesion's variability, as SVG."""
        known = [each for each in self.series() if each.variability_percent is not None]
        return plots.strips(
            {
                varied.capitalize(): {
                    method: [each.variability_percent or 0.0 for each in group]
                    for method, group in grouped(series, attrgetter("method")).items()
                }
                for varied, series in grouped(known, attrgetter("varied")).items()
            }
        )

    def data_files(self, summary: str = "summary.csv") -> Files:
        """The tables, and any agreement's files. `summary` is the name of the summary's file."""
        return {
            "runs.csv": [asdict(run) for run in self.runs],
            "lesions.csv": [asdict(series) for series in self.series()],
            summary: self.summary(),
            **(self.agreement.data_files() if self.agreement else {}),
        }

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write runs.csv, lesions.csv, summary.csv, report.html, and any agreement's files."""
        files = failures_csv(self.lost) | self.data_files()
        page = report.render(
            "studies/templates/repeatability.html",
            study=self,
            agreement=self.agreement,
            lesions=len({(run.scan, run.lesion) for run in self.runs}),
            published=published_table(),
            failures=failure_table(self.runs, "varied"),
        )
        write_results(out, "study", self.FILES, asdict(self.record), files, page, overwrite)


def repeatability(
    scans: Sequence[ScanSource] | None = None,
    methods: Methods = STUDY_METHODS,
    *,
    observers: Sequence[StrPath] = (),
    retest: Retests | None = None,
    runs: int = 10,
    runner: Runner | None = None,
    **settings: Unpack[Settings],
) -> Repeatability:
    """Outline each lesion `runs` times with other seeds, then clicks, then background regions.

    Parameters
    ----------
    scans
        From `read_scans`, or `ScanFile`s; by default 10 simulated tumours.
    methods
        As for `robustness`.
    observers
        For each, a folder of masks: `ID.nii.gz`, or repeats `ID_1.nii.gz`, `ID_2.nii.gz`... With
        two or more, their first masks are compared in `agreement`.
    retest
        By patient, the ids of the test and the retest, as `read_retests` gives them. Each method
        and observer is then compared between the two, in `agreement`.
    runs
        For each lesion and each thing that is varied, from 2 to 1,000.
    runner
        By default, a process for each core.
    **settings
        As for `petvol.delineate`. `seed` also draws the clicks and the default scans.

    Returns
    -------
    Repeatability

    Raises
    ------
    PetvolError
        If a method, a folder or a scan of `retest` is unknown, or no scan could be studied.

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> from petvol import studies
    >>> scan = studies.ScanFile("a", Path("scan"), clicks={"largest": (57.2, 0, 0)})
    >>> study = studies.repeatability([scan], ["t50"], runs=2, runner=petvol.Runner(jobs=0))
    >>> [(each.varied, each.runs) for each in study.series()]
    [('seed', 2), ('click', 2)]
    """
    plan = RepeatPlan.of(methods, observers, retest or {}, runs, settings)
    seed = settings.get("seed") or 0
    sources = simulated_tumours(seed=seed) if scans is None else scans
    record = record_of("repeatability", seed, sources, settings)
    require_listed(retest or {}, record.scans)
    found, lost, left_out = map_scans(plan.run, sources, runner, "Repeatability", need_truth=False)
    record = record.completed(left_out, (each for each in found if isinstance(each, Run)))
    return Repeatability.of(plan, found, lost, record)


def published_table() -> Rows:
    return [
        {"Method": method, "Simulated": simulated.text(), "Clinical": clinical.text()}
        for method, (simulated, clinical) in published.VARIABILITY.items()
    ]


def _series(
    scan: str,
    lesion: str,
    method: str,
    varied: str,
    runs: Sequence[Run],
    against: Sequence[Run] | None = None,
) -> RunSeries:
    volumes = [run.volume_ml for run in runs]
    percent = variability_percent(volumes, [run.volume_ml for run in against] if against else None)
    failures = sum(bool(run.failure) for run in runs)
    return RunSeries(
        scan, lesion, method, varied, len(runs), failures, statistics.fmean(volumes), percent
    )
