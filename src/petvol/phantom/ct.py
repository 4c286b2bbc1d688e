"""Place a phantom's spheres by a CT, in which their walls or their filling show."""

from dataclasses import replace

import numpy as np
from scipy.signal import fftconvolve

from petvol.core import Doubles, Image, PetvolError
from petvol.core.grid import as_point, format_point
from petvol.phantom.locator import FoundSphere
from petvol.phantom.sphere_fit import Patch, filling_and_wall, lengths
from petvol.simulation.phantoms.iec import WALL_MM

_MISALIGNMENT_MM = 8.0
_MARGIN_MM = 4.0
_SIZE_TOLERANCE_MM = 1.5
"""A CT cannot tell a wider sphere from a thicker wall, so smaller differences are ignored."""
_VISIBLE_CHI2 = 60.0
"""The improvement in chi-squared over uniform water that is needed to detect a sphere."""
_AIR_HU, _BELOW_WATER_HU = -500, -100


def place_by_ct(sphere: FoundSphere, ct: Image) -> FoundSphere:
    """Fit a sphere to a CT in the PET's coordinates, within 8 mm of its centre in the PET."""
    diameter = sphere.diameter_mm
    sigma = float(ct.grid.spacing_mm.mean()) / 2
    start = _best_match(ct, sphere, sigma)
    patch = Patch.around(ct, start, 0.6 * diameter + _MARGIN_MM)
    if np.median(patch.values[lengths(patch.points - start) < diameter / 2]) > _AIR_HU:
        patch = replace(patch, values=np.maximum(patch.values, _BELOW_WATER_HU))  # bubbles
    fit = patch.fit(_walled, [*start, diameter, sigma], (3, 3, 3, 0, 0.7 * sigma), quick=True)
    sized = patch.fit(_walled, fit.parameters, (3, 3, 3, diameter / 5, 0.2 * sigma), quick=True)
    if abs(sized.parameters[3] - diameter) > _SIZE_TOLERANCE_MM and (
        fit.misfit - sized.misfit > _VISIBLE_CHI2 * sized.variance
    ):
        fit = sized
    if patch.values.var() * len(patch.values) - fit.misfit <= _VISIBLE_CHI2 * fit.variance:
        raise _not_found(sphere)
    return FoundSphere(as_point(fit.centre), round(float(fit.parameters[3]), 1), sphere.cold)


def _best_match(ct: Image, sphere: FoundSphere, sigma_mm: float) -> Doubles:
    """The voxel near the PET's centre where a wall or a filling correlates best with the CT."""
    grid, radius = ct.grid, sphere.diameter_mm / 2 + WALL_MM + 2
    half = np.ceil(radius / grid.spacing_mm).astype(int)
    offsets = np.moveaxis(np.indices(2 * half + 1), 0, -1) - half
    offsets = offsets @ grid.affine[:3, :3].T
    inside = lengths(offsets) <= radius
    images = _walled(np.array([0, 0, 0, sphere.diameter_mm, sigma_mm]), offsets[inside])
    templates = np.linalg.qr(np.column_stack(images))[0].T[1:]

    if not grid.covers(sphere.centre):
        raise _not_found(sphere)
    index = np.array(grid.voxel_at(sphere.centre))
    window = grid.pad(grid.clip(index, index + 1), radius + _MISALIGNMENT_MM)
    block = ct.array[window] - np.median(ct.array[window])
    block = np.clip(block, _BELOW_WATER_HU, -2 * _BELOW_WATER_HU)
    score, kernel = np.zeros(block.shape), np.zeros(inside.shape)
    for template in templates:
        kernel[inside] = template
        score += fftconvolve(block, kernel, mode="same") ** 2
    points = grid.to_patient(np.moveaxis(np.mgrid[window], 0, -1))
    near = lengths(points - sphere.centre) <= max(_MISALIGNMENT_MM, *grid.spacing_mm)
    return np.asarray(points[near][score[near].argmax()])


def _walled(parameters: Doubles, points: Doubles) -> list[Doubles]:
    distance = lengths(points - parameters[:3])
    return [np.ones_like(distance), *filling_and_wall(distance, *parameters[3:])]


def _not_found(sphere: FoundSphere) -> PetvolError:
    return PetvolError(
        f"The CT shows no {sphere.diameter_mm:g} mm sphere within {_MISALIGNMENT_MM:g} mm of "
        f"{format_point(sphere.centre)}, where the PET has it. Give a CT of the same set-up that "
        "shows the walls or the filling, or leave the CT out."
    )
