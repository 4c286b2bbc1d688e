"""Least-squares fits of a blurred sphere to the voxels round it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.special import ndtr

from petvol.core import Bools, Doubles, Image
from petvol.simulation.phantoms.iec import WALL_MM

_MAX_VOXELS = 6000
"""A quick fit searches on at most this many voxels."""

Model = Callable[[Doubles, Doubles], list[Doubles]]
"""A function from a fit's parameters and the voxels' positions to basis images, whose weighted
sum is fitted: the background, the sphere, and any others."""


def blurred_ball(
    distance_mm: Doubles, diameter_mm: Doubles | float, sigma_mm: Doubles | float
) -> Doubles:
    """A ball of value 1 under a Gaussian blur, at these distances from its centre."""
    r = np.maximum(distance_mm / sigma_mm, 1e-4)
    radius = diameter_mm / 2 / sigma_mm
    near, far = radius - r, radius + r
    curvature = (np.exp(-(near**2) / 2) - np.exp(-(far**2) / 2)) / (r * np.sqrt(2 * np.pi))
    return np.asarray(ndtr(near) + ndtr(far) - 1 - curvature)


def filling_and_wall(distance_mm: Doubles, diameter_mm: float, sigma_mm: float) -> list[Doubles]:
    """The blurred images of a phantom sphere's filling and of its wall."""
    filling = blurred_ball(distance_mm, diameter_mm, sigma_mm)
    return [filling, blurred_ball(distance_mm, diameter_mm + 2 * WALL_MM, sigma_mm) - filling]


def lengths(vectors: Doubles) -> Doubles:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def along_and_across(vectors: Doubles, axis: Doubles) -> tuple[Doubles, Doubles]:
    """Each vector's signed length along a unit axis, and its distance from that axis."""
    along = vectors @ axis
    return along, np.sqrt(np.maximum(lengths(vectors) ** 2 - along**2, 0))


@dataclass(frozen=True)
class SphereFit:
    parameters: Doubles
    errors: Doubles
    """The parameters' standard errors."""
    level: float
    """The surroundings' value."""
    amplitude: float
    """The sphere's value above that level."""
    amplitude_error: float
    misfit: float
    """The sum of squared residuals."""
    variance: float
    """A residual's variance, scaled up for the correlation between neighbouring voxels."""

    @property
    def centre(self) -> Doubles:
        return self.parameters[:3]

    @property
    def significance(self) -> float:
        return abs(self.amplitude) / self.amplitude_error


@dataclass(frozen=True)
class Patch:
    """Some voxels of an image: their positions (n x 3) and their values."""

    points: Doubles
    values: Doubles
    chosen: Bools
    """The mask of these voxels within their bounding box."""

    @classmethod
    def around(
        cls,
        image: Image,
        centre: ArrayLike,
        radius_mm: float,
        keep: Callable[[Doubles], Bools] | None = None,
    ) -> Self:
        grid = image.grid
        index, reach = grid.to_index(centre), radius_mm / grid.spacing_mm
        window = grid.clip(np.ceil(index - reach), np.floor(index + reach) + 1)
        points = grid.to_patient(np.moveaxis(np.mgrid[window], 0, -1))
        chosen = lengths(points - np.asarray(centre)) <= radius_mm
        if keep:
            chosen &= keep(points)
        return cls(points[chosen], image.array[window][chosen].astype(np.float64), chosen)

    def fit(
        self, model: Model, start: ArrayLike, leeway: ArrayLike, quick: bool = False
    ) -> SphereFit:
        """Fit `model`, moving each parameter by at most its leeway, which may be 0.

        The images' weights are solved for exactly at every step. A `quick` fit
        searches on a sample of the voxels.
        """
        parameters, limit = np.array(start, np.float64), np.asarray(leeway, np.float64)
        free = limit > 0
        scale = float(np.abs(self.values).max()) or 1.0

        def solve(step: Doubles, voxels: slice) -> tuple[Doubles, Doubles, Doubles]:
            trial = parameters.copy()
            trial[free] += step
            values = self.values[voxels] / scale
            design = np.array(model(trial, self.points[voxels]))
            inverse = np.asarray(np.linalg.inv(design @ design.T + 1e-9 * np.eye(len(design))))
            weights = inverse @ (design @ values)
            return values - weights @ design, weights, inverse

        step, information = np.zeros(free.sum()), np.zeros((0, 0))
        if free.any():
            stride = len(self.values) // _MAX_VOXELS + 1 if quick else 1

            def misfit(step: Doubles) -> Doubles:
                return solve(step, slice(None, None, stride))[0]

            best = least_squares(
                misfit,
                step,
                bounds=(-limit[free], limit[free]),
                method="dogbox",
                xtol=1e-2 if quick else 1e-3,
                ftol=1e-4 if quick else 1e-6,
                max_nfev=20,
            )
            slopes = np.asarray(best.jac)
            step, information = best.x, slopes.T @ slopes
        residuals, weights, inverse = solve(step, slice(None))
        variance = (np.mean(residuals**2) + 1e-8) * self._voxels_per_sample(residuals)
        errors = np.zeros_like(parameters)
        covariance = variance * np.linalg.inv(information + 1e-12 * np.eye(len(step)))
        errors[free] = np.sqrt(np.abs(np.diag(covariance)))
        parameters[free] += step
        return SphereFit(
            parameters,
            errors,
            level=scale * float(weights[0]),
            amplitude=scale * float(weights[1]),
            amplitude_error=scale * float(np.sqrt(variance * inverse[1, 1])),
            misfit=scale**2 * float(residuals @ residuals),
            variance=scale**2 * float(variance),
        )

    def _voxels_per_sample(self, residuals: Doubles) -> float:
        """How many voxels make one independent sample, if their correlation is Gaussian."""
        block = np.zeros(self.chosen.shape)
        block[self.chosen] = residuals
        count = 1.0
        for axis in range(3):
            values, chosen = np.moveaxis(block, axis, 0), np.moveaxis(self.chosen, axis, 0)
            pairs = chosen[1:] & chosen[:-1]
            first, second = values[1:][pairs], values[:-1][pairs]
            correlation = 2 * first @ second / (first @ first + second @ second + 1e-30)
            count *= np.sum(np.clip(correlation, 0, 1) ** (np.arange(-5, 6) ** 2))
        return count
