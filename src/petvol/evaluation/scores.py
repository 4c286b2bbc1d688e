"""The figures that sum up one method's trials on a set of lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Self

from petvol.evaluation.grading import Trial


@dataclass(frozen=True)
class Scores:
    """Each click counts once. A refusal counts as an empty mask, so it is also a miss."""

    lesions: int
    """The number of lesions."""
    clicks: int
    """The number of clicks. Each counts once in the other figures."""
    dice: float
    """The mean Dice, from 0 to 1."""
    dice_median: float
    """The median Dice."""
    ce_percent: float
    """The mean classification error."""
    bias_percent: float
    """The mean error of the mask's volume, in percent of the true volume."""
    bias_median_percent: float
    """The median of that error."""
    missed: int
    """The number of clicks with a Dice under 0.5."""
    missed_percent: float
    """The same, in percent of the clicks."""
    refused: int
    """The number of clicks that the method refused. They also count as missed."""
    covered_percent: float | None
    """The share of clicks whose 90% interval holds the true volume. A click with no interval counts
    as not covered.
    """
    width_percent: float | None
    """The intervals' median width, in percent of the true volume."""

    @classmethod
    def of(cls, trials: Sequence[Trial]) -> Self:
        """The scores of one trial or more. Coverage is `None` if none of them has an interval."""
        dices, errors = [t.dice for t in trials], [t.volume_error_percent for t in trials]
        widths = [(t.high_ml - (t.low_ml or 0)) / t.true_ml for t in trials if t.high_ml]
        return cls(
            lesions=len({(t.scan, t.lesion) for t in trials}),
            clicks=len(trials),
            dice=fmean(dices),
            dice_median=median(dices),
            ce_percent=fmean(t.ce_percent for t in trials),
            bias_percent=fmean(errors),
            bias_median_percent=median(errors),
            missed=sum(t.missed for t in trials),
            missed_percent=100 * fmean(t.missed for t in trials),
            refused=sum(bool(t.failure) for t in trials),
            covered_percent=100 * fmean(bool(t.covered) for t in trials) if widths else None,
            width_percent=100 * median(widths) if widths else None,
        )
