"""Grading each method's contour of each lesion against the truth."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from petvol.core import Mask
from petvol.core.settings import Settings
from petvol.evaluation.methods import MaskFolder, Method
from petvol.evaluation.scans.study_scan import Condition, StudyScan
from petvol.measurement import count_overlap
from petvol.methods import Prompt
from petvol.simulation.scan import Truth

Start = Literal["region", "click"]
"""What a method is given: a box round the truth, or only a point."""
STARTS: tuple[Start, ...] = get_args(Start)

REGION_MARGIN_MM = 8.0
"""From the truth to the sides of its region. This is our choice: the 2011 paper gives no size."""
_MIN_OVERALL_MM = 11.5


@dataclass(frozen=True)
class Trial(Condition):
    """One method on one lesion. A failure is graded as an empty mask, so its CE is 100."""

    lesion: str
    diameter_mm: float | None
    true_ml: float
    method: str
    start: Start
    volume_ml: float
    ce_percent: float
    dice: float
    volume_error_percent: float
    sensitivity: float
    ppv: float | None
    estimate_ml: float | None
    low_ml: float | None
    high_ml: float | None
    failure: str
    fault: bool


def counts_overall(diameter_mm: float | None) -> bool:
    """Whether a lesion counts in overall figures. As in the 2011 study, 10 mm spheres do not."""
    return diameter_mm is None or diameter_mm >= _MIN_OVERALL_MM


def region_of(truth: Truth, margin_mm: float = REGION_MARGIN_MM) -> Mask:
    """A lesion's own region: the box round its truth, with a margin."""
    grid = truth.mask.grid
    window = grid.pad(truth.mask.window, margin_mm)
    return Mask.from_array(~Mask.empty(grid).over(window), grid, window)


def grade(
    scan: StudyScan,
    methods: Sequence[Method],
    starts: Sequence[Start],
    settings: Settings,
    margin_mm: float = REGION_MARGIN_MM,
) -> list[tuple[Trial, Mask]]:
    """Run every method on every lesion from each start. Returns each trial with its mask."""
    graded = []
    for subject in scan.subjects:
        if not (truth := subject.truth) or not truth.mask:
            continue
        for start in starts:
            if start == "region":
                prompt = Prompt(scan.image, within=region_of(truth, margin_mm))
                chosen = settings | {"classes": settings.get("classes") or 2}
            else:
                prompt, chosen = Prompt(scan.image, subject.click), settings
            for method in methods:
                record = (
                    method.repeats(scan, subject, prompt)[0]
                    if isinstance(method, MaskFolder)
                    else method.run(prompt, chosen)
                )
                mask, estimate = record.lesion.mask, record.lesion.estimate
                trial = Trial(
                    **asdict(scan.condition),
                    lesion=subject.name,
                    diameter_mm=truth.diameter_mm,
                    true_ml=truth.volume_ml,
                    method=method.name,
                    start=start,
                    volume_ml=mask.volume_ml,
                    **asdict(count_overlap(mask, truth.mask)),
                    estimate_ml=estimate.volume_ml if estimate else None,
                    low_ml=estimate.low_ml if estimate else None,
                    high_ml=estimate.high_ml if estimate else None,
                    failure=record.refusal or "",
                    fault=record.fault,
                )
                graded.append((trial, mask))
    return graded
