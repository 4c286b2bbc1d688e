"""All that the study does with one scan, so that the scan is simulated only once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from petvol.core import PetvolError
from petvol.core.settings import Settings
from petvol.evaluation.grading import REGION_MARGIN_MM, Trial, counts_overall, grade
from petvol.evaluation.methods import Method
from petvol.evaluation.scans.study_scan import StudyScan
from petvol.evaluation.tsbr_calibration import SphereSample, samples_of
from petvol.studies.paper.pictures import ScanPictures, TumourPictures
from petvol.studies.repeats.runs import RepeatPlan

MARGINS_MM = tuple(sorted({4.0, REGION_MARGIN_MM, 12.0, 16.0}))
"""The sizes of region that are compared, as the margin round the truth."""


@dataclass(frozen=True)
class PhantomResults:
    """What one phantom scan gives."""

    pictures: ScanPictures
    trials: Mapping[float, Sequence[Trial]]
    """By the region's margin in mm."""
    samples: Sequence[SphereSample]
    uncalibrated: str | None
    """Why TSBR cannot be calibrated on the scan."""


def study_phantom(
    methods: Sequence[Method], settings: Settings, scan: StudyScan
) -> list[PhantomResults]:
    """Grade the methods in regions of each size, and try TSBR's thresholds."""
    if not (pictures := ScanPictures.of(scan)):
        return []
    counted = tuple(
        s
        for s in scan.subjects
        if s.truth and (not s.sphere or counts_overall(s.truth.diameter_mm))
    )
    trials = {}
    for margin_mm in MARGINS_MM:
        chosen = scan if margin_mm == REGION_MARGIN_MM else replace(scan, subjects=counted)
        graded = grade(chosen, methods, ["region"], settings, margin_mm)
        trials[margin_mm] = [trial for trial, _ in graded]
    try:
        return [PhantomResults(pictures, trials, samples_of(scan), None)]
    except PetvolError as error:
        return [PhantomResults(pictures, trials, (), f"{scan.condition.scan}: {error}")]


def study_tumours(plan: RepeatPlan, scan: StudyScan) -> list[object]:
    """The plan's runs and comparisons, and the pictures of the scan's first lesion."""
    return [*plan.run(scan), *filter(None, [TumourPictures.of(scan, plan)])]
