"""Fitting TSBR's threshold, a + b / SBR percent of the maximum, to spheres of known size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from petvol.core import Doubles, Image, Lesion, Mask, PetvolError
from petvol.core.settings import Settings
from petvol.evaluation.grading import region_of
from petvol.measurement import background_around, count_overlap
from petvol.methods import Prompt, outline
from petvol.simulation.scan import Truth

Parameters = tuple[float, float]

PERCENTS = np.arange(10.0, 111, 2)
_A, _B = np.arange(10, 75.1, 0.25), np.arange(0, 150.1, 0.5)


@dataclass(frozen=True)
class SphereCrop:
    """A sphere's region, cut out so that any (a, b) can be tried on it without its scan."""

    prompt: Prompt
    truth: Mask
    background: float

    @classmethod
    def of(cls, image: Image, truth: Truth) -> Self:
        region = region_of(truth)
        background = background_around(image, Prompt(image, within=region).region.extent)
        if not background or background.level <= 0:
            raise PetvolError(
                f"The sphere {truth.name} has no uptake around it, so its signal-to-background "
                "ratio (SBR) is undefined. Calibrate on a phantom with a warm background."
            )
        window = image.grid.pad(region.window, 1)
        grid = image.grid.crop(window)
        region, true = (Mask.from_array(mask.over(window), grid) for mask in (region, truth.mask))
        prompt = Prompt(Image(image.array[window].copy(), grid), within=region)
        return cls(prompt, true, background.level)

    @property
    def sbr(self) -> float:
        return float(self._draw((50, 0)).details["sbr"])

    def error(self, parameters: Parameters) -> float:
        return count_overlap(self._draw(parameters).mask, self.truth).ce_percent

    def curve(self) -> Doubles:
        """The classification error at each of `PERCENTS`."""
        return np.array([self.error((percent, 0)) for percent in PERCENTS])

    def _draw(self, parameters: Parameters) -> Lesion:
        return outline(self.prompt, "tsbr", Settings(tsbr=parameters, background=self.background))


def best_percent(curve: Doubles) -> float:
    return float(np.median(PERCENTS[curve == curve.min()]))


def fit_parameters(sbrs: Sequence[float], curves: Sequence[Doubles], tied: bool) -> Parameters:
    """The (a, b) of least mean error, from each sphere's SBR and its curve of errors.

    `tied` holds b at 100 - a, which puts the threshold a% of the way from the background to the
    maximum, and so stays sensible at contrasts that were not measured.
    """
    a, b = (_A, 100 - _A) if tied else (each.ravel() for each in np.meshgrid(_A, _B))
    total = sum(np.interp(a + b / s, PERCENTS, c) for s, c in zip(sbrs, curves, strict=True))
    best = np.argmin(total)
    return float(a[best]), float(b[best])
