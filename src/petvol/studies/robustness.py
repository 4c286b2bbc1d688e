"""Robustness: the error of one setting of each method, over every condition."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from operator import attrgetter
from typing import Unpack

from petvol import report
from petvol.core import PetvolError
from petvol.core.settings import Settings
from petvol.evaluation import plots
from petvol.evaluation.grading import REGION_MARGIN_MM, STARTS, Start, Trial, grade
from petvol.evaluation.methods import STUDY_METHODS, Method, Methods, resolve_methods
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
from petvol.evaluation.scans.simulated import simulated_spheres
from petvol.evaluation.scans.study_scan import FailedScan, ScanSource, StudyScan, map_scans
from petvol.evaluation.statistics import MeanSd, grouped, mean_sd
from petvol.parallel import Runner
from petvol.storage.files import StrPath
from petvol.studies import published

FACTORS = {
    "diameter_mm": "{:g} mm",
    "contrast": "{:g}:1",
    "minutes": "{:g} min",
    "voxels": "{}",
    "scanner": "{}",
}
"""What trials are grouped by, and how each level is written."""
_METRICS = ("ce_percent", "dice", "volume_error_percent", "sensitivity", "ppv")


@dataclass(frozen=True)
class Robustness:
    """What `robustness` finds: every trial, the scans that failed, and how it was run."""

    FILES = (*COMMON_FILES, "trials.csv", "robustness-*.svg")

    trials: tuple[Trial, ...]
    lost: tuple[FailedScan, ...]
    record: StudyRecord

    @property
    def starts(self) -> list[Start]:
        return list(dict.fromkeys(trial.start for trial in self.trials))

    @property
    def on_phantom(self) -> bool:
        """Whether every lesion is a sphere of the NEMA phantom, as in the 2011 study."""
        return all(trial.sphere for trial in self.trials)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(trial.method for trial in self.trials))

    def groups(self, start: Start, factor: str | None = None) -> dict[str, dict[str, list[Trial]]]:
        """Trials by method, then by level; without a factor, the one level is "All".

        A phantom's 10 mm sphere appears only by diameter. Other lesions count whatever their size,
        and their levels of diameter are classes of size.
        """
        trials = [trial for trial in self.trials if trial.start == start]
        if factor != "diameter_mm":
            trials = [trial for trial in trials if trial.counts_overall]
        level = attrgetter(factor) if factor else lambda _: "All"
        trials = [trial for trial in trials if level(trial) is not None]
        if factor and FACTORS[factor] != "{}":
            trials.sort(key=level, reverse=factor == "diameter_mm")
        label = partial(_level, factor)
        return {
            method: grouped(group, label)
            for method, group in grouped(trials, attrgetter("method")).items()
        }

    def errors(self, start: Start, factor: str | None = None) -> dict[str, dict[str, MeanSd]]:
        """The classification error in percent, by method and then by level."""
        return {
            method: {level: mean_sd(t.ce_percent for t in group) for level, group in levels.items()}
            for method, levels in self.groups(start, factor).items()
        }

    def summary(self) -> Rows:
        """A row for each start, factor, method and level, with every metric's mean and SD.

        - `start`, `method`: What the method was given, and the method.
        - `factor`: What the trials are grouped by: `all`, `diameter_mm`, `contrast`, `minutes`,
          `voxels` or `scanner`.
        - `level`: The group, such as `17 mm` or `4:1`.
        - `n`, `failures`: The number of trials in the group, and how many of them gave no contour.
        - `ce_percent_mean`, `ce_percent_sd`: The mean and SD of the classification error.
        - `dice_mean`, `dice_sd`: The mean and SD of Dice.
        - `volume_error_percent_mean`, `volume_error_percent_sd`: The mean and SD of the volume
          error.
        - `sensitivity_mean`, `sensitivity_sd`, `ppv_mean`, `ppv_sd`: The mean and SD of the
          sensitivity and of the positive predictive value.
        """
        return [
            {"start": start, "factor": factor or "all", "level": level, "method": method}
            | {"n": len(group), "failures": sum(bool(trial.failure) for trial in group)}
            | {
                f"{metric}_{statistic}": value
                for metric in _METRICS
                for statistic, value in mean_sd(map(attrgetter(metric), group))._asdict().items()
            }
            for start in self.starts
            for factor in (None, *FACTORS)
            for method, levels in self.groups(start, factor).items()
            for level, group in levels.items()
        ]

    def overall_table(self, start: Start) -> Rows:
        """Each method's metrics over all that counts overall, as the report shows them."""
        return [
            {
                "Method": method,
                "CE, %": mean_sd(t.ce_percent for t in group).text(),
                "Dice": mean_sd(t.dice for t in group).text(2),
                "Volume error, %": mean_sd(t.volume_error_percent for t in group).text(),
                "Sensitivity": mean_sd(t.sensitivity for t in group).text(2),
                "PPV": mean_sd(t.ppv for t in group).text(2),
                "Failures": f"{sum(bool(t.failure) for t in group)} of {len(group)}",
            }
            for method, levels in self.groups(start).items()
            for group in levels.values()
        ]

    def table(self, start: Start, factor: str) -> Rows:
        """CE by method and level. By diameter, a last column holds the overall figure."""
        overall = self.errors(start) if factor == "diameter_mm" else {}
        return _as_rows(
            {
                name: group | overall.get(name, {})
                for name, group in self.errors(start, factor).items()
            }
        )

    def figure(self, start: Start) -> bytes:
        """CE by diameter, contrast, duration and voxel size, as SVG."""
        titles = ("Diameter", "Contrast", "Duration", "Voxel size")
        panels = {t: self.errors(start, f) for t, f in zip(titles, FACTORS, strict=False)}
        overall = {_level("diameter_mm", t) for t in self.trials if t.counts_overall}
        panels["Diameter"] = {
            method: {level: error for level, error in levels.items() if level in overall}
            for method, levels in panels["Diameter"].items()
        }
        return plots.four_panels(self.methods, panels, published.CE if self.on_phantom else {})

    def data_files(self) -> Files:
        """Every trial, and their summary."""
        return {"trials.csv": list(map(asdict, self.trials)), "summary.csv": self.summary()}

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write trials.csv, summary.csv, a figure for each start, and report.html."""
        figures = {start: self.figure(start) for start in self.starts}
        files: Files = {
            **failures_csv(self.lost),
            **self.data_files(),
            **{f"robustness-{start}.svg": svg for start, svg in figures.items()},
        }
        page = report.render(
            "studies/templates/robustness.html",
            study=self,
            plots=figures,
            margin_mm=REGION_MARGIN_MM,
            published=published_table(),
            failures=failure_table(self.trials, "start"),
        )
        write_results(out, "study", self.FILES, asdict(self.record), files, page, overwrite)


def robustness(
    scans: Sequence[ScanSource] | None = None,
    methods: Methods = STUDY_METHODS,
    *,
    starts: Sequence[Start] = STARTS,
    runner: Runner | None = None,
    **settings: Unpack[Settings],
) -> Robustness:
    """Grade each method on each lesion of each scan: by default, in 48 simulated conditions.

    Parameters
    ----------
    scans
        From `read_scans` or `simulated_spheres`, or `ScanFile`s.
    methods
        Names of petvol's methods, functions called as `function(image, at)`, or `Path`s of folders
        of masks. A mapping gives them names.
    starts
        What a method is given: "region", a box 8 mm round the truth; or "click", only a point.
    runner
        By default, a process for each core.
    **settings
        As for `petvol.delineate`. `seed` also draws the default scans.

    Returns
    -------
    Robustness
        A method's refusal is graded as an empty mask. A scan that cannot be read is in `lost`.

    Raises
    ------
    PetvolError
        If a method or a start is unknown, or no scan could be studied.

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> from petvol import studies
    >>> scan = studies.ScanFile("a", Path("scan"), clicks={"largest": (57.2, 0, 0)})
    >>> study = studies.robustness([scan], ["t50"], runner=petvol.Runner(jobs=0))
    >>> [(trial.start, trial.diameter_mm, trial.dice > 0.85) for trial in study.trials]
    [('region', 37.0, True), ('click', 37.0, True)]
    """
    seed = settings.get("seed") or 0
    sources = simulated_spheres(seed) if scans is None else scans
    if not starts or not set(starts) <= set(STARTS):
        raise PetvolError(f"The starts are {list(starts)}. Choose from {', '.join(STARTS)}.")
    record = record_of("robustness", seed, sources, settings)
    work = partial(_trials, resolve_methods(methods), tuple(dict.fromkeys(starts)), settings)
    trials, lost, left_out = map_scans(work, sources, runner, "Robustness")
    return Robustness(trials, lost, record.completed(left_out, trials))


def published_table() -> Rows:
    return _as_rows(published.CE)


def _trials(
    methods: Sequence[Method], starts: Sequence[Start], settings: Settings, scan: StudyScan
) -> list[Trial]:
    return [trial for trial, _ in grade(scan, methods, starts, settings)]


def _level(factor: str | None, trial: Trial) -> str:
    if factor == "diameter_mm" and not trial.sphere:
        return trial.size
    return FACTORS[factor].format(getattr(trial, factor)) if factor else "All"


def _as_rows(errors: dict[str, dict[str, MeanSd]]) -> Rows:
    return [
        {"Method": method} | {level: error.text() for level, error in levels.items()}
        for method, levels in errors.items()
    ]
