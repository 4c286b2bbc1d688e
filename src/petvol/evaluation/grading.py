"""Grading each method's contour of each lesion against the truth."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal, Unpack, get_args

from petvol.core import Mask
from petvol.core.settings import Settings
from petvol.evaluation.methods import MaskFolder, Method, Methods, resolve_methods
from petvol.evaluation.scans.ground_truth import equivalent_diameter_mm
from petvol.evaluation.scans.study_scan import Condition, StudyLesion, StudyScan
from petvol.lesions.record import LesionRecord
from petvol.measurement import count_overlap
from petvol.methods import DEFAULT_METHOD, Prompt, check_settings
from petvol.methods.settings import require_model
from petvol.simulation.scan import Truth

Start = Literal["region", "click"]
"""What a method is given: a box round the truth, or only a point."""
STARTS: tuple[Start, ...] = get_args(Start)

REGION_MARGIN_MM = 8.0
"""From the truth to the sides of its region. This is our choice: the 2011 paper gives no size."""
_MIN_OVERALL_MM = 11.5

MISSED_BELOW_DICE = 0.5
SIZES = ("Under 13 mm", "13 to 20 mm", "20 to 40 mm", "40 to 80 mm", "80 mm and over")
"""The classes of lesions, by the diameter of a sphere of the true volume."""
_SIZE_LIMITS_MM = (13, 20, 40, 80)


@dataclass(frozen=True)
class Trial(Condition):
    """One method on one lesion. A failure is graded as an empty mask, so its CE is 100."""

    lesion: str
    """The name of the lesion or sphere."""
    diameter_mm: float | None
    """A sphere's diameter. For any other contour, that of a sphere of the same volume."""
    true_ml: float
    """Its true volume."""
    method: str
    """The method."""
    start: Start
    """What the method was given: a `region` round the lesion, or a `click`."""
    volume_ml: float
    """The volume of the method's contour."""
    ce_percent: float
    dice: float
    volume_error_percent: float
    sensitivity: float
    ppv: float | None
    estimate_ml: float | None
    """The volume as `fraction` estimates it, counting parts of voxels."""
    low_ml: float | None
    """The lower end of that estimate's 90% interval."""
    high_ml: float | None
    """The upper end of that interval."""
    failure: str
    """Why the method gave no contour, if it gave none."""
    fault: bool
    """Whether that failure was an error, rather than the method finding no lesion."""
    sphere: bool = False
    """Whether the lesion is a phantom's sphere of a nominal diameter."""
    ambiguous: bool = False
    """Whether a very different outline was nearly as likely."""
    weights: str | None = None
    """The SHA-256 of the localiser's model, if it had a part in the contour."""

    @property
    def counts_overall(self) -> bool:
        """Whether it counts in overall figures. Only a phantom's 10 mm sphere does not."""
        return not self.sphere or counts_overall(self.diameter_mm)

    @property
    def size(self) -> str:
        return SIZES[bisect(_SIZE_LIMITS_MM, equivalent_diameter_mm(self.true_ml))]

    @property
    def missed(self) -> bool:
        """Whether the method outlined something else, or nothing."""
        return self.dice < MISSED_BELOW_DICE

    @property
    def covered(self) -> bool | None:
        """Whether the 90% interval holds the true volume, if there is an interval."""
        if self.low_ml is None or self.high_ml is None:
            return None
        return self.low_ml <= self.true_ml <= self.high_ml


def counts_overall(diameter_mm: float | None) -> bool:
    """Whether a phantom's sphere counts overall. As in the 2011 study, one of 10 mm does not."""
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
            region = region_of(truth, margin_mm) if start == "region" else None
            click = None if region else subject.click
            prompt = Prompt(scan.image, click, region, model=settings.get("model"))
            chosen = settings | {"classes": settings.get("classes") or 2} if region else settings
            for method in methods:
                record = (
                    method.repeats(scan, subject, prompt)[0]
                    if isinstance(method, MaskFolder)
                    else method.run(prompt, chosen)
                )
                graded.append((trial_of(scan.condition, subject, start, record), record.mask))
    return graded


def grade_clicks(
    scan: StudyScan, methods: Methods = (DEFAULT_METHOD,), **settings: Unpack[Settings]
) -> list[Trial]:
    """Grade each method on each lesion of a scan, from the lesion's click."""
    check_settings(settings)
    require_model(settings)
    return [trial for trial, _ in grade(scan, resolve_methods(methods), ["click"], settings)]


def trial_of(
    condition: Condition, subject: StudyLesion, start: Start, record: LesionRecord
) -> Trial:
    """Compare one method's contour with the lesion's truth."""
    truth, lesion, estimate = subject.truth, record.lesion, record.lesion.estimate
    assert truth
    return Trial(
        **asdict(condition),
        lesion=subject.name,
        diameter_mm=truth.diameter_mm,
        true_ml=truth.volume_ml,
        method=record.method,
        start=start,
        volume_ml=lesion.mask.volume_ml,
        **asdict(count_overlap(lesion.mask, truth.mask)),
        estimate_ml=estimate.volume_ml if estimate else None,
        low_ml=estimate.low_ml if estimate else None,
        high_ml=estimate.high_ml if estimate else None,
        failure=record.refusal or "",
        fault=record.fault,
        sphere=subject.sphere,
        ambiguous=lesion.ambiguous,
        weights=record.weights,
    )
