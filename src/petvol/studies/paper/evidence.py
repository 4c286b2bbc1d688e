"""The figures of a run by which the paper's conclusions are judged."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from statistics import fmean, stdev
from typing import Literal

from petvol.evaluation.grading import Trial
from petvol.evaluation.statistics import MeanSd, grouped

Factor = Literal["contrast", "duration", "voxel size"]


class NotTestedError(Exception):
    """The run lacks a method or a condition that a claim is about. The message says which."""


@dataclass(frozen=True)
class Evidence:
    """Each method raises `NotTestedError` if the run cannot give its figure."""

    trials: Sequence[Trial]
    voxel_mm3: Mapping[str, float]
    """By scan."""
    crossed: Mapping[str, Mapping[str, MeanSd]]
    """TSBR's CE, by the scanner whose (a, b) are used and then by the scanner they are tried on."""
    variability: Mapping[str, float | None]
    """By method or observer, in percent."""
    observers: Sequence[str] = ()

    def spheres(self, method: str, low_mm: float = 0, high_mm: float = math.inf) -> list[Trial]:
        """A method's trials that count overall, on lesions in a range of diameters."""
        if not (own := [trial for trial in self.trials if trial.method == method]):
            raise NotTestedError(f"{method} was not run.")
        chosen = [trial for trial in own if trial.counts_overall]
        if (low_mm, high_mm) != (0, math.inf):
            chosen = [t for t in chosen if t.diameter_mm and low_mm <= t.diameter_mm < high_mm]
        if not chosen:
            raise NotTestedError("The scans hold no sphere of the sizes in question.")
        return chosen

    def error(self, method: str, low_mm: float = 0, high_mm: float = math.inf) -> float:
        return _mean_error(self.spheres(method, low_mm, high_mm))

    def volume_error(self, method: str, low_mm: float = 0, high_mm: float = math.inf) -> float:
        return fmean(trial.volume_error_percent for trial in self.spheres(method, low_mm, high_mm))

    def spread(self, method: str) -> float:
        if len(trials := self.spheres(method)) < 2:
            raise NotTestedError("One sphere has no spread.")
        return stdev(trial.ce_percent for trial in trials)

    def change(self, method: str, factor: Factor) -> float:
        """The change in mean CE from a factor's lowest level to its highest.

        It is taken within each scanner and then averaged, so that a difference between scanners is
        not mistaken for an effect of the factor.
        """

        def level(trial: Trial) -> float:
            stated = {"contrast": trial.contrast, "duration": trial.minutes}
            return stated.get(factor, self.voxel_mm3[trial.scan]) or 0

        changes = []
        for own in grouped(filter(level, self.spheres(method)), attrgetter("scanner")).values():
            if len(levels := grouped(own, level)) > 1:
                changes.append(_mean_error(levels[max(levels)]) - _mean_error(levels[min(levels)]))
        if not changes:
            raise NotTestedError(f"No scanner has scans that differ in {factor}.")
        return fmean(changes)

    def tsbr_error(self, *, own_scanner: bool) -> float:
        """TSBR's mean CE with each scanner's own (a, b), or with those of the other scanners."""
        errors = [
            error.mean or 0
            for source, tried in self.crossed.items()
            for scanner, error in tried.items()
            if source in tried and (scanner == source) == own_scanner
        ]
        if not errors:
            raise NotTestedError(
                "TSBR could not be calibrated."
                if own_scanner
                else "TSBR was calibrated on fewer than two scanners."
            )
        return fmean(errors)

    def variability_of(self, name: str) -> float:
        if (percent := self.variability.get(name)) is None:
            raise NotTestedError(f"There are no repeated contours by {name}.")
        return percent


def _mean_error(trials: Sequence[Trial]) -> float:
    return fmean(trial.ce_percent for trial in trials)
