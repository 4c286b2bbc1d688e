"""What a phantom scan says about its scanner: recovery, contrast, noise and resolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Self

import numpy as np
from scipy import ndimage

from petvol.core import Doubles, Floats, Image, Mask
from petvol.core.separable import FWHM_PER_SIGMA
from petvol.measurement import background_around, measure
from petvol.measurement.morphology import dilate, pieces_holding
from petvol.phantom.sphere_fit import Patch, along_and_across, blurred_ball, lengths
from petvol.simulation.scan import Truth

A50_REACH_MM = 6.0
"""How far outside a sphere its A50 contour may go, which keeps it from following a stem."""

_CLEARANCE_MM = 15.0
"""The gap between background regions and any sphere, insert or wall, as in NEMA NU 2."""
_HALF_SLAB_MM = 20.0
_REACH_MM = 80.0
_SMOOTHING_MM = 4.0
_DISCS = 600
_MIN_FOR_RESOLUTION_MM = 20.0


@dataclass(frozen=True)
class Recovery:
    """One sphere's uptake over its true voxels. An undefined figure is `None`."""

    cold: bool
    """Whether the sphere is colder than the background."""
    mean: float | None
    """The mean over the true contour. EARL's limits apply to `a50`, and not to this."""
    max: float | None
    """The highest voxel value in the true contour."""
    peak: float | None
    """The highest mean of a 1 mL sphere that is centred in the true contour."""
    rc_mean: float | None
    """The recovery coefficient of the mean: `mean` divided by the true uptake."""
    rc_max: float | None
    """`max` divided by the true uptake."""
    rc_peak: float | None
    """`peak` divided by the true uptake."""
    contrast: float | None
    """`mean` divided by the background."""
    contrast_recovery_percent: float | None
    """(`contrast` - 1) / (true ratio - 1), where a cold sphere's true ratio is 0. It uses the whole
    sphere, whereas NEMA NU 2 uses a disc in one slice.
    """
    background_variability_percent: float | None
    """The coefficient of variation of the means of background discs as wide as the sphere."""
    a50: float | None = None
    """EARL's mean: that within the contour half way from the background to `max`. The contour
    reaches at most about 6 mm outside the sphere.
    """
    rc_a50: float | None = None
    """`a50` divided by the true uptake."""


@dataclass(frozen=True)
class Quality:
    """A phantom scan's background, in the image's unit, and its noise, resolution and recovery."""

    background: float | None
    noise_percent: float | None
    """The SD of background voxels over their mean."""
    transaxial_fwhm_mm: float | None
    """The width of the Gaussian blur that best fits the larger hot spheres, voxel size included."""
    axial_fwhm_mm: float | None
    spheres: tuple[Recovery, ...]


def assess(
    image: Image,
    truths: Sequence[Truth],
    *,
    ratio: float | None = None,
    uptake: float | None = None,
) -> Quality:
    """Measure a phantom scan's noise, resolution and recovery.

    Parameters
    ----------
    image
        In any unit.
    truths
        Its spheres, from `simulate`.
    ratio
        The true sphere-to-background ratio.
    uptake
        The true concentration in the hot spheres, in the image's unit. By default it is `ratio`
        times the measured background.

    Returns
    -------
    Quality
        With a `Recovery` for each truth. A figure that is undefined is `None`.

    Raises
    ------
    PetvolError
        If a truth is on another grid.

    Examples
    --------
    >>> from petvol import phantom
    >>> [scan] = phantom.simulate(phantom.nema(8), "discovery-ls", voxels=["large"])
    >>> largest, *_, smallest = phantom.assess(scan.image, scan.truths, ratio=8).spheres
    >>> smallest.rc_mean < largest.rc_mean < 1
    True
    """
    region = _Background.find(image, truths)
    level = region.level if region else None
    if uptake is None and ratio and level:
        uptake = ratio * level

    def recovery(truth: Truth) -> Recovery:
        figures = measure(image, truth.mask)
        contrast = _ratio(figures.mean, level)
        cold = contrast is not None and contrast < 1
        true_uptake, true_ratio = (None, 0) if cold else (uptake, ratio or _ratio(uptake, level))
        a50 = a50_and_max(image, truth.mask, level or 0)[0] if truth.mask and not cold else None
        kept = None
        if contrast is not None and true_ratio is not None:
            kept = _ratio(100 * (contrast - 1), true_ratio - 1)
        return Recovery(
            cold,
            figures.mean,
            figures.max,
            figures.peak,
            _ratio(figures.mean, true_uptake),
            _ratio(figures.max, true_uptake),
            _ratio(figures.peak, true_uptake),
            contrast,
            kept,
            region.variability(truth.diameter_mm) if region and truth.diameter_mm else None,
            a50,
            _ratio(a50, true_uptake),
        )

    spheres = tuple(map(recovery, truths))
    hot = [truth for truth, sphere in zip(truths, spheres, strict=True) if not sphere.cold]
    transaxial, axial = resolution_mm(image, hot) or (None, None)
    return Quality(level, region.variability(0) if region else None, transaxial, axial, spheres)


def resolution_mm(image: Image, hot: Sequence[Truth]) -> tuple[float, float] | None:
    """The transaxial and axial FWHM, fitted to the large spheres; `None` if there are none."""
    widths = [
        _blur_fwhm(image, truth, truth.diameter_mm)
        for truth in hot
        if truth.diameter_mm and _is_large_ball(truth, truth.diameter_mm)
    ]
    return tuple(np.median(widths, axis=0).tolist()) if widths else None


def a50_and_max(image: Image, sphere: Mask, background: float) -> tuple[float, float]:
    """The mean in the contour half way from the background to the maximum, and that maximum."""
    near = dilate(sphere, A50_REACH_MM)
    values, inside = image.array[near.window], sphere.over(near.window)
    maximum = float(np.nanmax(values[inside]))
    above = near.block & (values >= min((maximum + background) / 2, maximum))
    return float(values[pieces_holding(above, inside)].mean(dtype=np.float64)), maximum


@dataclass(frozen=True)
class _Background:
    """The evenly filled part of the phantom, near the spheres' plane."""

    values: Floats
    room_mm: Doubles
    """For each voxel, the radius of the largest disc round it that keeps the clearance."""
    spacing_mm: Doubles
    flat_axis: int
    """The array axis that is most nearly perpendicular to the spheres' plane."""

    @classmethod
    def find(cls, image: Image, truths: Sequence[Truth]) -> Self | None:
        """Find the background; `None` if the spheres are in air or in water without activity."""
        shells = [background_around(image, truth.mask) for truth in truths]
        level = np.median([shell.level for shell in shells if shell] or [0])
        spheres = reduce(or_, (truth.mask for truth in truths))
        if level <= 0.002 * image.array[spheres.window][spheres.block].mean():
            return None
        grid, centres = image.grid, np.array([truth.centre for truth in truths])
        middle = centres.mean(axis=0)
        _, spreads, directions = np.linalg.svd(centres - middle)
        planar = len(centres) > 2 and spreads[1] > _HALF_SLAB_MM
        normal = directions[2] if planar else np.array([0, 0, 1.0])
        tilts = normal @ grid.affine[:3, :3] / grid.spacing_mm
        reach = (_REACH_MM * np.sqrt(np.abs(1 - tilts**2)) + _CLEARANCE_MM) / grid.spacing_mm
        window = grid.clip(
            [s.start for s in spheres.window] - reach, [s.stop for s in spheres.window] + reach + 1
        )
        values = image.array[window]
        smooth = ndimage.gaussian_filter(values, _SMOOTHING_MM / grid.spacing_mm) / level
        even = (np.abs(smooth - 1) < 0.5) & ~spheres.over(window)
        flat_axis = int(np.abs(tilts).argmax())
        for axis in {0, 1, 2} - {flat_axis}:  # so that no disc runs off the block
            np.moveaxis(even, axis, 0)[[0, -1]] = False
        room = ndimage.distance_transform_edt(even, grid.spacing_mm)
        height = (grid.to_patient(np.moveaxis(np.mgrid[window], 0, -1)) - middle) @ normal
        room = np.where(np.abs(height) <= _HALF_SLAB_MM, room - _CLEARANCE_MM, -1)
        found = cls(values, room, grid.spacing_mm, flat_axis)
        return found if np.count_nonzero(room >= 0) * grid.voxel_ml >= 10 else None

    @property
    def level(self) -> float:
        return float(self.values[self.room_mm >= 0].mean(dtype=np.float64))

    def variability(self, diameter_mm: float) -> float | None:
        """The SD of the means of discs, in percent of the level. A diameter of 0 is a voxel."""
        centres = np.argwhere(self.room_mm >= diameter_mm / 2)
        if len(centres) < 12:
            return None
        reach = (diameter_mm / 2 / self.spacing_mm).astype(int)
        reach[self.flat_axis] = 0
        offsets = np.indices(2 * reach + 1).reshape(3, -1).T - reach
        disc = offsets[lengths(offsets * self.spacing_mm) <= diameter_mm / 2]
        if len(disc) > 1:
            centres = centres[:: len(centres) // _DISCS + 1]
        means = self.values[tuple(np.moveaxis(centres[:, None] + disc, -1, 0))].mean(axis=1)
        return 100 * float(means.std(ddof=1, dtype=np.float64)) / self.level


def _is_large_ball(truth: Truth, diameter_mm: float) -> bool:
    """Whether a truth is large and round enough for the resolution to be fitted to it."""
    reach_mm = lengths(truth.mask.points - truth.centre).max(initial=0)
    slack_mm = 1 + float(truth.mask.grid.spacing_mm.mean()) / 2
    return diameter_mm >= _MIN_FOR_RESOLUTION_MM and reach_mm <= diameter_mm / 2 + slack_mm


def _blur_fwhm(image: Image, truth: Truth, diameter_mm: float) -> Doubles:
    """The transaxial and axial FWHM. The diameter is fitted too, to allow for the cold wall."""

    def model(parameters: Doubles, points: Doubles) -> list[Doubles]:
        along, across = along_and_across(points - parameters[:3], np.array([0, 0, 1.0]))
        distance = np.maximum(np.hypot(along, across), 1e-6)
        diameter, transaxial, axial = parameters[3:]
        normal = transaxial**2 + (axial**2 - transaxial**2) * (along / distance) ** 2
        tangential = (2 * transaxial**2 + axial**2 - normal) / 2
        # Blur along a curved surface draws its edge inward, by the variance over the radius.
        drawn_in = 2 * (tangential - normal) / diameter
        ball = blurred_ball(distance, diameter - 2 * drawn_in, np.sqrt(normal))
        return [np.ones_like(ball), ball]

    patch = Patch.around(image, truth.centre, diameter_mm / 2 + 10)
    fit = patch.fit(model, [*truth.centre, diameter_mm, 4, 4], (4, 4, 4, 5, 3.7, 3.7))
    return FWHM_PER_SIGMA * fit.parameters[4:]


def _ratio(value: float | None, reference: float | None) -> float | None:
    return value / reference if value is not None and reference else None
