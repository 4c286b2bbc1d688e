"""What a scanner does to the activity: blur, noise and a limited field of view.

This works on the image, and so is much faster than projecting and reconstructing.
"""

from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Floats, Grid
from petvol.core.separable import gaussian, transform
from petvol.simulation.patients.shapes import log_uniform

FIELDS: dict[str, tuple[tuple[float, float], tuple[float, float]]] = {
    "whole body": ((-400, -200), (520, 720)),
    "total body": ((-1060, -1000), (700, 800)),
    "without head": ((-400, -200), (420, 500)),
    "thorax": ((60, 170), (430, 520)),
    "head and neck": ((280, 380), (580, 720)),
    "pelvis": ((-330, -200), (20, 120)),
}
"""For each field of view, the ranges of its lower and upper end, in mm above the lumbar spine."""


@dataclass(frozen=True)
class Scanner:
    """A scanner's resolution and noise.

    Attributes
    ----------
    fwhm_mm, axial_fwhm_mm
        The blur within and across slices.
    noise
        The coefficient of variation at an SUV of 1.
    noise_power
        The noise's standard deviation grows as this power of the uptake.
    grain_mm
        The noise is smoothed by these FWHMs across slices, rows and columns.
    end_noise
        How many times as noisy the first and last slices are.
    """

    fwhm_mm: float
    axial_fwhm_mm: float
    noise: float
    noise_power: float
    grain_mm: tuple[float, ...]
    end_noise: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Scanner":
        """Anything from a modern, sharp scanner to an old, noisy one."""
        fwhm_mm = rng.uniform(4.2, 10)
        grain_mm = rng.uniform(5, fwhm_mm + 3)
        return cls(
            fwhm_mm=fwhm_mm,
            axial_fwhm_mm=fwhm_mm * rng.uniform(0.75, 1.1),
            noise=log_uniform(rng, 0.06, 0.4),
            noise_power=rng.uniform(0.5, 0.75),
            grain_mm=(rng.uniform(3, fwhm_mm), *(grain_mm * rng.uniform(0.8, 1.35, 2)).tolist()),
            end_noise=log_uniform(rng, 1, 5),
        )

    def blur(self, activity: Floats, grid: Grid) -> Floats:
        """The image without noise. A voxel averages over its width, which adds to the blur."""
        fwhm_mm = np.hypot((self.axial_fwhm_mm, self.fwhm_mm, self.fwhm_mm), 0.8 * grid.spacing_mm)
        return transform(activity, list(map(gaussian, grid.shape, grid.spacing_mm, fwhm_mm)))

    def add_noise(self, blurred: Floats, grid: Grid, rng: np.random.Generator) -> Floats:
        """Correlated noise that is skewed upwards, as that of iterative reconstruction is."""
        smoothing = [
            matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
            for matrix in map(gaussian, grid.shape, grid.spacing_mm, self.grain_mm)
        ]
        noise = transform(rng.standard_normal(grid.shape, dtype=np.float32), smoothing)
        slices = np.arange(grid.shape[0])
        from_end_mm: Doubles = np.minimum(slices, slices[::-1]) * grid.spacing_mm[0]
        level = self.noise * (1 + (self.end_noise - 1) * np.exp(-from_end_mm / 8))
        spread = (blurred + 0.1) ** (self.noise_power - 1) * level.astype(np.float32)[:, None, None]
        np.minimum(spread, 0.8, out=spread)
        return np.asarray(blurred * np.exp(spread * (noise - spread / 2)))
