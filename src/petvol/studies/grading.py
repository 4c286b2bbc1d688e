"""Each method against the truth of each lesion, and the statistics of those trials."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple, TypeVar, get_args

from petvol.core import Mask
from petvol.core.settings import Settings
from petvol.measurement import count_overlap
from petvol.methods import Target
from petvol.phantom import Truth
from petvol.studies.cases import Case, Condition
from petvol.studies.methods import Folder, Method

Start = Literal["region", "click"]
"""What a method is given: a box round the truth, as in the 2011 study, or only a point."""
STARTS: tuple[Start, ...] = get_args(Start)

REGION_MARGIN_MM = 8.0
_LEAST_HEADLINE_MM = 11.5

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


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


class Spread(NamedTuple):
    mean: float | None
    sd: float | None

    def text(self, decimals: int = 1) -> str:
        return " ± ".join(f"{value:.{decimals}f}" for value in self if value is not None) or "-"


def spread(values: Iterable[float | None]) -> Spread:
    """The mean and the sample SD of the values that are defined."""
    known = [value for value in values if value is not None]
    return Spread(
        statistics.fmean(known) if known else None,
        statistics.stdev(known) if len(known) > 1 else None,
    )


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def is_headline(diameter_mm: float | None) -> bool:
    """The 2011 study leaves the 10 mm sphere out of every overall figure, and so do we."""
    return diameter_mm is None or diameter_mm >= _LEAST_HEADLINE_MM


def region_of(truth: Truth) -> Mask:
    """A lesion's own region: the box round its truth, with a margin."""
    grid = truth.mask.grid
    window = grid.pad(truth.mask.window, REGION_MARGIN_MM)
    return Mask.from_array(~Mask.empty(grid).over(window), grid, window)


def grade(
    case: Case, methods: Sequence[Method], starts: Sequence[Start], settings: Settings
) -> list[tuple[Trial, Mask]]:
    """Every method on every lesion of a case, from each start, with the mask that it drew."""
    graded = []
    for subject in case.subjects:
        if not (truth := subject.truth) or not truth.mask:
            continue
        for start in starts:
            if start == "region":
                target = Target(case.image, within=region_of(truth))
                chosen = settings | {"classes": settings.get("classes") or 2}
            else:
                target, chosen = Target(case.image, subject.click), settings
            for method in methods:
                finding = (
                    method.repeats(case, subject, target)[0]
                    if isinstance(method, Folder)
                    else method.run(target, chosen)
                )
                mask, estimate = finding.lesion.mask, finding.lesion.estimate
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
                    failure=finding.refusal or "",
                    fault=finding.fault,
                )
                graded.append((trial, mask))
    return graded
