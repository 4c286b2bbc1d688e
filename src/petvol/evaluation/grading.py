"""Each method against the truth of each lesion, and the statistics of those trials."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from petvol.core import Mask
from petvol.core.settings import Settings
from petvol.evaluation.methods import Folder, Method
from petvol.evaluation.scans.study_scan import Condition, StudyScan
from petvol.measurement import count_overlap
from petvol.methods import Prompt
from petvol.simulation.scan import Truth

Start = Literal["region", "click"]
"""What a method is given: a box round the truth, as in the 2011 study, or only a point."""
STARTS: tuple[Start, ...] = get_args(Start)

REGION_MARGIN_MM = 8.0
_LEAST_HEADLINE_MM = 11.5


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


def is_headline(diameter_mm: float | None) -> bool:
    """The 2011 study leaves the 10 mm sphere out of every overall figure, and so do we."""
    return diameter_mm is None or diameter_mm >= _LEAST_HEADLINE_MM


def region_of(truth: Truth) -> Mask:
    """A lesion's own region: the box round its truth, with a margin."""
    grid = truth.mask.grid
    window = grid.pad(truth.mask.window, REGION_MARGIN_MM)
    return Mask.from_array(~Mask.empty(grid).over(window), grid, window)


def grade(
    case: StudyScan, methods: Sequence[Method], starts: Sequence[Start], settings: Settings
) -> list[tuple[Trial, Mask]]:
    """Every method on every lesion of a case, from each start, with the mask that it drew."""
    graded = []
    for subject in case.subjects:
        if not (truth := subject.truth) or not truth.mask:
            continue
        for start in starts:
            if start == "region":
                target = Prompt(case.image, within=region_of(truth))
                chosen = settings | {"classes": settings.get("classes") or 2}
            else:
                target, chosen = Prompt(case.image, subject.click), settings
            for method in methods:
                record = (
                    method.repeats(case, subject, target)[0]
                    if isinstance(method, Folder)
                    else method.run(target, chosen)
                )
                mask, estimate = record.lesion.mask, record.lesion.estimate
                trial = Trial(
                    **asdict(case.condition),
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
