"""The whole study of Hatt et al. 2011, as one report in the paper's order."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Unpack

from petvol import report
from petvol.core import PetvolError
from petvol.core.settings import Settings
from petvol.evaluation import plots
from petvol.evaluation.grading import REGION_MARGIN_MM, Trial
from petvol.evaluation.methods import STUDY_METHODS, MaskFolder, Methods, resolve_methods
from petvol.evaluation.outputs import (
    Rows,
    StudyRecord,
    failure_table,
    failures_csv,
    record_of,
    write_results,
)
from petvol.evaluation.scans.simulated import simulated_spheres, simulated_tumours
from petvol.evaluation.scans.study_scan import FailedScan, ScanSource, map_scans
from petvol.evaluation.statistics import MeanSd, grouped, mean_sd
from petvol.evaluation.tsbr_calibration import ScannerFit, fit_scanner
from petvol.parallel import Runner
from petvol.storage.files import StrPath
from petvol.studies.calibration import Calibration
from petvol.studies.paper import pictures, tables
from petvol.studies.paper.conclusions import Conclusion, judge
from petvol.studies.paper.evidence import Evidence
from petvol.studies.paper.pictures import ScanPictures, TumourPictures
from petvol.studies.paper.scan_work import MARGINS_MM, PhantomResults, study_phantom, study_tumours
from petvol.studies.repeatability import Repeatability
from petvol.studies.repeats.runs import RepeatPlan, Run
from petvol.studies.robustness import Robustness

_SIZES_MM = {"All spheres": (0, math.inf), "Under 20 mm": (0, 20), "From 20 mm up": (20, math.inf)}


@dataclass(frozen=True)
class Hatt2011:
    """What `hatt2011` finds: the three studies, and the paper's conclusions judged by them."""

    FILES = (
        *dict.fromkeys((*Robustness.FILES, *Calibration.FILES, *Repeatability.FILES)),
        *("calibration.csv", "repeatability.csv", "regions.csv", "conclusions.csv"),
    )

    robustness: Robustness
    calibration: Calibration
    """It holds only the scanners that could be calibrated. `notes` says why any other could not."""
    repeatability: Repeatability
    regions: Mapping[float, Sequence[Trial]]
    """The trials in regions of each size, by the margin round the truth in mm."""
    scans: tuple[ScanPictures, ...]
    tumour: TumourPictures | None
    notes: tuple[str, ...]

    @property
    def lost(self) -> tuple[FailedScan, ...]:
        """The scans that could not be studied."""
        return tuple(dict.fromkeys((*self.robustness.lost, *self.repeatability.lost)))

    @property
    def attempts(self) -> list[Trial | Run]:
        """Every run of a method."""
        return [*(t for each in self.regions.values() for t in each), *self.repeatability.runs]

    def conclusions(self) -> list[Conclusion]:
        """The paper's six conclusions, each with its `verdict` and its `claims`."""
        variability = tables.greatest_variability(self.repeatability)
        return judge(
            Evidence(
                self.robustness.trials,
                {scan.condition.scan: scan.voxel_mm3 for scan in self.scans},
                self.calibration.crossed,
                {name: figures.mean for name, (_, figures) in variability.items()},
                self.repeatability.observers,
            )
        )

    def summary(self) -> Rows:
        """A row for each claim of each conclusion.

        - `conclusion`, `verdict`: The number of the paper's conclusion, and how far this run bears
          it out.
        - `claim`: One testable part of that conclusion.
        - `holds`: Whether the claim holds. It is empty if the run cannot tell.
        - `rule`, `figures`: The rule that decides the claim, and the run's figures that it was
          applied to.
        """
        return [
            {"conclusion": number, "verdict": conclusion.verdict, "claim": claim.text}
            | {"holds": claim.holds, "rule": claim.rule, "figures": claim.figures}
            for number, conclusion in enumerate(self.conclusions(), start=1)
            for claim in conclusion.claims
        ]

    def verdict_table(self) -> Rows:
        """Each conclusion with its verdict."""
        return [
            {"The paper's conclusion": f"{number}. {each.text}", "This run": each.verdict}
            for number, each in enumerate(self.conclusions(), start=1)
        ]

    def tables(self) -> dict[str, Rows]:
        """The paper's tables by their numerals, with our figures beside the published ones."""
        return {
            "I": tables.scanners(self.scans),
            "II": tables.thresholds(self.calibration),
            "III": tables.errors(self.robustness),
            "IV": tables.variability(self.repeatability),
        }

    def region_errors(
        self, low_mm: float = 0, high_mm: float = math.inf
    ) -> dict[str, dict[float, MeanSd]]:
        """CE by method and margin, over the trials that count overall in a range of diameters."""
        return {
            method: {
                margin_mm: mean_sd(
                    t.ce_percent
                    for t in trials
                    if t.method == method and t.counts_overall
                    if low_mm <= (t.diameter_mm or 0) < high_mm
                )
                for margin_mm, trials in self.regions.items()
            }
            for method in self.robustness.methods
        }

    def region_table(self) -> Rows:
        """CE by method and margin, as the report shows it."""
        return [
            {"Method": method} | {f"{mm:g} mm": error.text() for mm, error in errors.items()}
            for method, errors in self.region_errors().items()
        ]

    def region_figure(self) -> bytes:
        """The mean CE against the region's margin, as SVG."""
        return plots.margin_curves(
            {
                title: {
                    method: {margin_mm: error.mean for margin_mm, error in errors.items()}
                    for method, errors in self.region_errors(*sizes).items()
                }
                for title, sizes in _SIZES_MM.items()
            }
        )

    def _region_rows(self) -> Rows:
        """The rows of regions.csv: every `Trial` in a region of every size.

        - `margin_mm`: The margin between the true contour and the sides of the region that the
          method was given.
        """
        return [
            {"margin_mm": margin_mm} | vars(trial)
            for margin_mm, trials in self.regions.items()
            for trial in trials
        ]

    def write(self, out: StrPath, *, overwrite: bool = False) -> None:
        """Write report.html, each study's tables, regions.csv and conclusions.csv."""
        figure, repeated = self.robustness.figure("region"), self.repeatability
        files = failures_csv(self.lost) | self.robustness.data_files()
        files |= self.calibration.data_files("calibration.csv") if self.calibration.fits else {}
        files |= repeated.data_files("repeatability.csv")
        files |= {"robustness-region.svg": figure, "conclusions.csv": self.summary()}
        files["regions.csv"] = self._region_rows()
        page = report.render(
            "studies/templates/hatt2011.html",
            study=self,
            tables=self.tables(),
            conclusions=self.conclusions(),
            overviews=pictures.overviews(self.scans),
            extremes=pictures.extremes(self.scans),
            figure=figure,
            margin_mm=REGION_MARGIN_MM,
            lesions=len({(run.scan, run.lesion) for run in repeated.runs}),
            agreement=repeated.agreement,
            failed_trials=failure_table(self.robustness.trials, "start"),
            failed_runs=failure_table(repeated.runs, "varied"),
        )
        record = asdict(self.robustness.record) | {
            "repeatability": asdict(repeated.record),
            "margin_mm": REGION_MARGIN_MM,
            "notes": self.notes,
            "verdicts": [conclusion.verdict for conclusion in self.conclusions()],
        }
        write_results(out, "study", self.FILES, record, files, page, overwrite)


def hatt2011(
    scans: Sequence[ScanSource] | None = None,
    methods: Methods = STUDY_METHODS,
    *,
    tumours: Sequence[ScanSource] | None = None,
    observers: Sequence[StrPath] = (),
    runs: int = 10,
    runner: Runner | None = None,
    **settings: Unpack[Settings],
) -> Hatt2011:
    """Run the robustness, calibration and repeatability studies, and judge the paper's conclusions.

    As in the paper, a method is given a region round each lesion, and no click. A lesion that has
    no truth is outlined from its click.

    Parameters
    ----------
    scans
        The phantom scans, as for `robustness`; by default, 48 simulated ones.
    methods
        As for `robustness`.
    tumours
        The scans for repeatability. By default they are 10 simulated tumours if `scans` are
        simulated, and otherwise `scans` themselves.
    observers, runs
        As for `repeatability`.
    runner
        By default, a process for each core.
    **settings
        As for `petvol.delineate`. `seed` also draws the default scans.

    Returns
    -------
    Hatt2011
        A conclusion that needs a method or a condition which the run lacks is "not tested".

    Raises
    ------
    PetvolError
        If a method or a folder is unknown, or no scan could be studied.

    References
    ----------
    Hatt et al. 2011, "PET functional volume delineation: a robustness and repeatability study".

    Examples
    --------
    >>> from pathlib import Path
    >>> import petvol
    >>> from petvol import studies
    >>> scan = studies.ScanFile("a", Path("scan"), clicks={"largest": (57.2, 0, 0)})
    >>> study = studies.hatt2011([scan], ["t50"], runs=2, runner=petvol.Runner(jobs=0))
    >>> [conclusion.verdict for conclusion in study.conclusions()][:2]
    ['not tested', 'borne out where tested']
    """
    seed = settings.get("seed") or 0
    scans = simulated_spheres(seed) if scans is None else scans
    record = record_of("hatt2011", seed, scans, settings)
    if tumours is None:
        tumours = simulated_tumours(seed=seed) if record.simulated else scans
    plan = RepeatPlan.of(methods, observers, {}, runs, settings, "region")
    # The shorter part goes first, so that bad input for it does not waste the longer.
    repeated, tumour = _repeat(
        plan, tumours, record_of("repeatability", seed, tumours, settings), runner
    )
    work = partial(study_phantom, resolve_methods(methods), settings)
    results, lost, left_out = map_scans(work, scans, runner, "Phantoms (2 of 2)")
    regions = {mm: [trial for each in results for trial in each.trials[mm]] for mm in MARGINS_MM}
    record = record.completed(left_out, regions[REGION_MARGIN_MM])
    fits, uncalibrated = _fit_scanners(results)
    return Hatt2011(
        Robustness(tuple(regions[REGION_MARGIN_MM]), lost, record),
        Calibration.of(fits, lost, record),
        repeated,
        regions,
        tuple(each.pictures for each in results),
        tumour,
        tuple(dict.fromkeys((*left_out, *repeated.record.left_out, *uncalibrated))),
    )


def _fit_scanners(results: Sequence[PhantomResults]) -> tuple[dict[str, ScannerFit], list[str]]:
    """TSBR's fit for each scanner that allows one, and why any scan or scanner does not."""
    fits, reasons = {}, [each.uncalibrated for each in results if each.uncalibrated]
    samples = (sample for each in results for sample in each.samples)
    for name, own in grouped(samples, attrgetter("condition.scanner")).items():
        try:
            fits[name] = fit_scanner(name, own)
        except PetvolError as error:
            reasons.append(str(error))
    return fits, [f"Left out of TSBR's calibration. {reason}" for reason in reasons]


def _repeat(
    plan: RepeatPlan, tumours: Sequence[ScanSource], record: StudyRecord, runner: Runner | None
) -> tuple[Repeatability, TumourPictures | None]:
    """The repeatability study, and the pictures of its largest lesion.

    A method's folder of masks takes part only if it has masks for these scans.
    """
    usable = [
        method
        for method in plan.methods
        if not isinstance(method, MaskFolder)
        or method.name in plan.observers
        or any(map(method.files, record.scans))
    ]
    plan = replace(plan, methods=usable)
    work = partial(study_tumours, plan)
    found, lost, left_out = map_scans(work, tumours, runner, "Tumours (1 of 2)", need_truth=False)
    runs = (each for each in found if isinstance(each, Run))
    drawn = [each for each in found if isinstance(each, TumourPictures)]
    return (
        Repeatability.of(plan, found, lost, record.completed(left_out, runs)),
        max(drawn, key=lambda each: each.true_ml or 0, default=None),
    )
