"""Finding the parallel planes that an ROI's contours lie in. Points are in millimetres."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from petvol.core import Doubles, Ints

_SAME_PLANE_SLICES = 0.04
_TRIAL_GAPS_SLICES = (0.32, 0.16, 0.08, _SAME_PLANE_SLICES)
_ROUNDING_MM = 0.005  # of coordinates with two decimals


class ContourPlanes(NamedTuple):
    """Parallel planes. Their heights are counted along the normal, in slices of the image."""

    axis: int
    """The image's axis that is nearest to the normal."""
    slice_mm: float
    """The spacing along that axis."""
    normal: Doubles
    """The change in a point's index when it rises by one along the normal."""
    gradient: Doubles
    """The change in a point's height for a step along each of the image's axes."""
    aligned: bool
    """Whether the planes are parallel to the image's other two axes."""
    heights: Doubles
    members: list[Ints]
    """The numbers of the contours in each plane."""
    unevenness: float
    """The largest range of heights within one contour."""


def find_planes(contours: Sequence[Doubles], steps: Doubles) -> ContourPlanes:
    """Fit planes to contours whose points are relative to the first voxel.

    The columns of `steps` are the image's voxel vectors in mm.
    """
    counts = np.array([len(contour) for contour in contours])
    starts, points = counts.cumsum() - counts, np.concatenate(contours)
    centres = np.add.reduceat(points, starts) / counts[:, None]
    offsets = points - np.repeat(centres, counts, axis=0)
    within = offsets.T @ offsets / len(points)
    normal, residual_mm = _flattest(within)

    across = np.linalg.inv(steps)
    spacing_mm = 1 / np.linalg.norm(across, axis=1)
    axis = int(np.abs(across @ normal * spacing_mm).argmax())
    slice_mm = spacing_mm[axis]

    # Rounded coordinates give the tilt of small contours too roughly to tell whether distant ones
    # share a plane. So contours at similar heights are fitted together, if they are as flat then.
    for gap in _TRIAL_GAPS_SLICES:
        plane = _plane_numbers(centres @ normal / slice_mm, gap)
        apart = centres - _means(centres, plane, counts)[plane]
        scatter = within + (apart.T * counts) @ apart / len(points)
        refined, joint_residual_mm = _flattest(scatter)
        if joint_residual_mm <= _ROUNDING_MM + 2 * residual_mm:
            normal = refined
            break

    upright = across[axis] * slice_mm
    aligned = bool(upright @ scatter @ upright <= (_ROUNDING_MM + residual_mm) ** 2)
    normal = upright if aligned else normal
    normal = normal * np.sign(max(normal, key=abs))  # so that ties go one way in the patient
    heights, rises = centres @ normal / slice_mm, offsets @ normal / slice_mm
    plane = _plane_numbers(heights, _SAME_PLANE_SLICES)
    members = np.split(np.argsort(plane, kind="stable"), np.bincount(plane).cumsum()[:-1])
    ranges = np.maximum.reduceat(rises, starts) - np.minimum.reduceat(rises, starts)
    heights = _means(heights[:, None], plane, counts)[:, 0]
    in_index, gradient = across @ normal * slice_mm, normal @ steps / slice_mm
    if aligned:  # exactly, so that an edge through voxel centres takes the same ones on every slice
        in_index = gradient = gradient.round()
    return ContourPlanes(
        axis, slice_mm, in_index, gradient, aligned, heights, members, ranges.max()
    )


def _flattest(covariance: Doubles) -> tuple[Doubles, float]:
    """The direction in which points vary least, and their standard deviation along it."""
    variances, directions = np.linalg.eigh(covariance)
    return directions[:, 0], abs(variances[0]) ** 0.5


def _plane_numbers(heights: Doubles, gap: float) -> Ints:
    """From the lowest contour up, a new plane starts wherever the height rises by over `gap`."""
    order = np.argsort(heights)
    numbers = np.empty_like(order)
    numbers[order] = np.r_[0, (np.diff(heights[order]) > gap).cumsum()]
    return numbers


def _means(rows: Doubles, plane: Ints, weights: Ints) -> Doubles:
    sums = np.column_stack([np.bincount(plane, weights * column) for column in rows.T])
    return sums / np.bincount(plane, weights)[:, None]
