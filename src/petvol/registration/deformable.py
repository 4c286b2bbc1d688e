"""Deformable registration: the smooth displacements that best match uptake and organs.

It is a variational optical flow, solved by Gauss-Newton steps from coarse to fine. Unlike the
demons filters of SimpleITK, it weights each place by how well the scans agree there. So uptake that
has changed, such as a tumour or the heart, moves with the tissue round it.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from petvol.core import Floats, Grid, Image
from petvol.core.separable import gaussian, transform
from petvol.registration.coarsening import brightness, coarsen, in_tissue_units
from petvol.registration.deformation import Deformation
from petvol.registration.rigid import align


class _Level(NamedTuple):
    voxel_mm: float
    steps: int
    stiffness: float
    with_organs: bool


_LEVELS = (_Level(20, 4, 0.25, True), _Level(11, 6, 0.15, True), _Level(6.5, 5, 0.1, False))
_NODE_MM = 20.0
_AXIS_STIFFNESS = (1.0, 4.0, 6.0)
"""Organs slide towards the head and feet far more freely than backwards or sideways."""
_BENDING = 3.0
"""The weight of the field's curvature, relative to that of its slope."""
_UPTAKE_NOISE, _ORGAN_NOISE = 0.01, 0.1
"""The differences in brightness, and in an organ's share of a voxel, that are always expected."""
_CHANGED = 6
"""A difference of many times more than this multiple of those is a change, and is ignored."""
_AGREEMENT_VOXELS, _TREND_VOXELS = 2.5, 8  # as FWHM
_SOLVER_STEPS = 20


def deform(
    baseline: Image, follow_up: Image, organs: tuple[Image, Image] | None = None
) -> Deformation:
    """Align a baseline with a follow-up, and follow the changes of breathing and posture.

    `organs` is a map of each scan, on any grid, in which neighbouring organs have different values
    from 0 to 1. It guides only the coarse levels. If the rigid alignment is not trusted, nothing is
    displaced.
    """
    rigid, finest_mm = align(baseline, follow_up), _LEVELS[-1].voxel_mm
    fixed, moving = (in_tissue_units(coarsen(scan, finest_mm)) for scan in (baseline, follow_up))
    nodes = _nodes_over(fixed.grid)
    found = Deformation(rigid, nodes, np.zeros((3, *nodes.shape), np.float32))
    if not rigid.trusted:
        return found
    uptake = [Image(brightness(s.array).astype(np.float32), s.grid) for s in (fixed, moving)]
    for level in _LEVELS:
        coarse = [s if level is _LEVELS[-1] else coarsen(s, level.voxel_mm) for s in uptake]
        channels = [(coarse, _UPTAKE_NOISE)]
        if organs and level.with_organs:
            channels.append(([coarsen(each, level.voxel_mm) for each in organs], _ORGAN_NOISE))
        for _ in range(level.steps):
            terms = np.sum([_mismatch(found, a, b, noise) for (a, b), noise in channels], axis=0)
            found = replace(found, shifts=_stepped(found.shifts, terms, level.stiffness))
    return found


def _nodes_over(grid: Grid) -> Grid:
    """Nodes along the axes of a grid of cubic voxels, which reach a step beyond it on each side."""
    step = _NODE_MM / grid.spacing_mm[0]
    to_grid = np.diag([step, step, step, 1])
    to_grid[:3, 3] = -step
    return Grid(tuple(int(count / step) + 4 for count in grid.shape), grid.affine @ to_grid)


def _mismatch(found: Deformation, fixed: Image, moving: Image, noise: float) -> Floats:
    """The weighted normal equations of the images' difference, as a 3x4 matrix at each node."""
    grid, nodes = fixed.grid, found.nodes
    warped = found.warp_back(moving, grid, np.nan).array
    seen = np.isfinite(warped)
    warped = np.where(seen, warped, fixed.array)
    difference = fixed.array - warped
    changed = _CHANGED * noise
    difference -= seen * _smoothed(difference.clip(-changed, changed), _TREND_VOXELS)
    variance = _smoothed(difference**2, _AGREEMENT_VOXELS)
    weight = seen / ((noise**2 + variance) * (1 + variance / changed**2))
    voxels_per_step = _NODE_MM / float(grid.spacing_mm[0])
    slopes = np.gradient((fixed.array + warped) * (voxels_per_step / 2))

    to_nodes = []
    for count, voxels, start in zip(
        nodes.shape, grid.shape, nodes.to_index(grid.affine[:3, 3]), strict=True
    ):
        distance = np.arange(count)[:, None] - (start + np.arange(voxels) / voxels_per_step)
        to_nodes.append((np.maximum(1 - np.abs(distance), 0) / voxels_per_step).astype(np.float32))
    terms = np.empty((3, 4, *nodes.shape), np.float32)
    for i, slope in enumerate(slopes):
        weighted = weight * slope
        terms[i, :i] = terms[:i, i]
        terms[i, i:] = [transform(weighted * each, to_nodes) for each in (*slopes[i:], difference)]
    return terms


def _smoothed(values: Floats, fwhm_voxels: float) -> Floats:
    return transform(values, [gaussian(count, 1, fwhm_voxels) for count in values.shape])


def _stepped(shifts: Floats, terms: Floats, stiffness: float) -> Floats:
    """The displacements after one step, which balances the mismatch against their roughness.

    The equations are solved for cosine coefficients, in which the roughness is diagonal.
    """
    hessian, force, shape = terms[:, :3], terms[:, 3], shifts.shape
    cosines = [fft.dct(np.eye(n), axis=0, norm="ortho").astype(np.float32) for n in shape[1:]]
    z, y, x = np.ix_(*(2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in shape[1:]))
    roughness = np.multiply.outer(
        _AXIS_STIFFNESS, stiffness * (z + y + x) * (1 + _BENDING * (z + y + x))
    )
    roughness = roughness.astype(np.float32)
    diagonal = (roughness + np.trace(hessian).mean() / 3 + 1e-6).ravel()

    def spectrum(field: Floats) -> Floats:
        return np.stack([transform(each, cosines) for each in field])

    def field_of(flat: Floats) -> Floats:
        return np.stack([transform(each, [c.T for c in cosines]) for each in flat.reshape(shape)])

    def product(flat: Floats) -> Floats:
        pulled = spectrum(np.einsum("ij...,j...->i...", hessian, field_of(flat)))
        return np.ravel(pulled + roughness * flat.reshape(shape))

    size = (shifts.size, shifts.size)
    step, _ = cg(
        LinearOperator(size, product, dtype=np.float32),
        (spectrum(force) - roughness * spectrum(shifts)).ravel(),
        rtol=0.01,
        maxiter=_SOLVER_STEPS,
        M=LinearOperator(size, lambda flat: flat / diagonal, dtype=np.float32),
    )
    return shifts + field_of(np.asarray(step, np.float32))
