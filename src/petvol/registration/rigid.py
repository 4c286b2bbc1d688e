"""Rigid registration: a search of every shift, then robust least squares from coarse to fine.

It takes any images that are 0 in air and positive in tissue: PET uptake, or CT density.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from petvol.core import Doubles, Floats, Image
from petvol.registration.alignment import Alignment
from petvol.registration.coarsening import (
    SKIN_LEVEL,
    VOXEL_MM,
    brightness,
    coarsen,
    in_tissue_units,
)

_FINE_VOXELS = 1_500_000
_MAX_SAMPLES = 20_000
_MAX_STEPS = 30
_MIN_OVERLAP = 0.3  # of the smaller body


def align(baseline: Image, follow_up: Image) -> Alignment:
    """Find the rigid motion that puts a baseline scan on a follow-up of the same patient.

    The scans may differ in origin, grid, field of view and intensity scale, and in posture by
    some degrees. What has changed between them, such as a tumour or the arms, is given little
    weight. The same scans always give the same result.

    Parameters
    ----------
    baseline, follow_up
        PET scans with one tracer, in any units that are proportional to uptake.

    Returns
    -------
    Alignment
        Look at its `trusted` before using it: scans that do not match raise no error.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, anatomy
    >>> z, y, x = np.ogrid[-20:20, -20:20, -20:20]
    >>> body = (np.hypot(np.hypot(x, 1.3 * y), z) < 17) * (3 + np.sin(x / 2) + np.sin(z / 3))
    >>> here, there = (Grid.axial(body.shape, (4, 4, 4), (0, 0, start)) for start in (0, 500))
    >>> alignment = anatomy.align(Image(body, here), Image(body, there))
    >>> np.round(alignment.to_follow_up((80, 80, 80))).tolist(), alignment.trusted
    ([80.0, 80.0, 580.0], True)
    """
    scans = (baseline, follow_up)
    volume_mm3 = max(1000 * scan.grid.voxel_ml * scan.array.size for scan in scans)
    fine_mm = float(np.clip(np.cbrt(volume_mm3 / _FINE_VOXELS), VOXEL_MM / 2, VOXEL_MM))
    fixed, moving = (in_tissue_units(coarsen(scan, fine_mm)) for scan in scans)
    if min(*fixed.grid.shape, *moving.grid.shape) < 4:
        return Alignment(np.eye(4), 0)
    rough = coarsen(fixed, 2 * fine_mm), coarsen(moving, 2 * fine_mm)
    matrix = _refine(*rough, _best_shift(*rough))
    matrix = _refine(fixed, moving, matrix)
    return Alignment(matrix, _similarity(fixed, moving, matrix))


def _best_shift(fixed: Image, moving: Image) -> Doubles:
    """The shift by whole voxels with the best correlation where the scans overlap."""
    size = [fft.next_fast_len(int(n), True) for n in np.add(fixed.grid.shape, moving.grid.shape)]

    def spectra(image: Image) -> list[NDArray[np.complex128]]:
        values = brightness(image.array)
        parts = (np.ones_like(values), values, values**2, image.array > SKIN_LEVEL)
        return [fft.rfftn(part, size) for part in parts]

    ours, theirs = spectra(fixed), spectra(moving)

    def sums(i: int, j: int) -> Doubles:
        return np.asarray(fft.irfftn(ours[i].conj() * theirs[j], size))

    count, a, b, shared = sums(0, 0).clip(1), sums(1, 0), sums(0, 1), sums(3, 3)
    variances = (sums(2, 0) - a**2 / count).clip(1e-6) * (sums(0, 2) - b**2 / count).clip(1e-6)
    correlation = (sums(1, 1) - a * b / count) / np.sqrt(variances)
    best = np.where(shared >= _MIN_OVERLAP * shared.max(), correlation, -1).argmax()
    shift = np.array(np.unravel_index(best, size))
    to_index = np.eye(4)
    to_index[:3, 3] = np.where(shift < moving.grid.shape, shift, shift - size)
    matrix = moving.grid.affine @ to_index @ np.linalg.inv(fixed.grid.affine)
    # The nearest rigid motion, since a grid may be sheared.
    centre = fixed.grid.corners.mean(axis=0)
    u, _, vt = np.linalg.svd(matrix[:3, :3])
    rotation = u @ vt if np.linalg.det(u @ vt) > 0 else np.eye(3)
    return _motion(rotation, centre, matrix[:3, :3] @ centre + matrix[:3, 3])


def _motion(rotation: Doubles, start: Doubles, end: Doubles) -> Doubles:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, end - rotation @ start
    return matrix


def _samples(image: Image, least: float) -> tuple[Doubles, Floats]:
    """Points spread over the voxels above `least`, and the uptake there."""
    index = np.argwhere(image.array[1:-1, 1:-1, 1:-1] > least) + 1
    index = np.random.default_rng(0).permutation(index)[:_MAX_SAMPLES]
    return image.grid.to_patient(index), image.array[tuple(index.T)]


def _interpolate(image: Image, points: Doubles, array: Floats | Doubles) -> Doubles:
    """Interpolate an array on the image's grid at `points`; NaN outside the grid."""
    index = image.grid.to_index(points).T
    return np.asarray(ndimage.map_coordinates(array, index, np.float64, order=1, cval=np.nan))


def _refine(fixed: Image, moving: Image, matrix: Doubles) -> Doubles:
    """Improve `matrix` by Gauss-Newton steps. Cauchy weights discount regions that changed."""
    points, uptake = _samples(fixed, SKIN_LEVEL / 2)
    slopes = np.array(np.gradient(brightness(moving.array)))
    per_mm = np.linalg.inv(moving.grid.affine[:3, :3])
    for _ in range(_MAX_STEPS):
        moved = points @ matrix[:3, :3].T + matrix[:3, 3]
        theirs = _interpolate(moving, moved, moving.array)
        seen = theirs > 0
        if seen.sum() < 50:
            break
        moved, ours, theirs = moved[seen], uptake[seen], theirs[seen]
        gain = np.median(theirs / ours)
        residual = brightness(gain * ours) - brightness(theirs)
        slope = np.column_stack([_interpolate(moving, moved, s) for s in slopes]) @ per_mm
        centre = moved.mean(axis=0)
        jacobian = np.column_stack([np.cross(moved - centre, slope), slope])
        weighted = jacobian.T / (1 + (residual / (3 * np.median(np.abs(residual)) + 1e-4)) ** 2)
        step = np.linalg.lstsq(weighted @ jacobian, weighted @ residual, rcond=1e-9)[0]
        rotation = Rotation.from_rotvec(step[:3]).as_matrix()
        matrix = _motion(rotation, centre, centre + step[3:]) @ matrix
        if np.abs(step * (300, 300, 300, 1, 1, 1)).max() < 0.03:
            break
    return matrix


def _similarity(fixed: Image, moving: Image, matrix: Doubles) -> float:
    """The correlation inside the body, without the outline, which any two bodies share."""
    interior = ndimage.minimum_filter(fixed.array, 3) > SKIN_LEVEL
    points, ours = _samples(Image(fixed.array * interior, fixed.grid), 0)
    theirs = _interpolate(moving, points @ matrix[:3, :3].T + matrix[:3, 3], moving.array)
    seen = theirs > SKIN_LEVEL
    values = brightness(np.array([ours[seen], theirs[seen]]))
    if seen.sum() < 50 or values.std(axis=1).min() < 1e-4:
        return 0.0
    # Rank correlation tolerates a changed tumour, and Pearson's a noisy, uniform background.
    ranks = [np.searchsorted(np.sort(row), row) for row in values]
    return float(max(np.min(np.corrcoef(pair)) for pair in (np.array(ranks), values)))
