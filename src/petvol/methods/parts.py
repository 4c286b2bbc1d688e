"""The parts of a contour that a point to include or to exclude can mean."""

import numpy as np

from petvol.core import Image, Mask
from petvol.measurement.morphology import ball, dilate, piece_at, surface_points
from petvol.methods.coarse import CoarseBlock
from petvol.methods.region import BLUR_MM
from petvol.methods.structures import Voxel
from petvol.methods.valleys import Valleys

_BALL_RADII_MM = (6.0, 20.0)
_NEAR_MM = 30.0
_NODES, _NODE_SPACING_MM, _SMOOTHING_MM = 2**15, (2.5, 8.0), 4.0
_MIN_DEPTH = 0.35  # of the radius of a sphere of the part's volume


def structure_at(image: Image, mask: Mask, voxel: Voxel, other: Voxel | None) -> Mask:
    """The structure of `mask` at `voxel`, if a valley parts it from the one at `other`."""
    block = CoarseBlock(image.grid, mask.window, _NODES, _NODE_SPACING_MM)
    uptake, inside = block.smoothed(image, _SMOOTHING_MM).clip(0), block.cells_of(mask)
    cells = block.cell_at(voxel), block.cell_at(other) if other and other in mask else None
    return block.voxels_of(Valleys(uptake, inside.astype(np.float32)).structure_at(*cells)) & mask


def part_at(voxel: Voxel, whole: Mask, rest: Mask) -> Mask:
    """The part of `whole` outside `rest` at `voxel`. Far from it, a mere shift of edge is left."""
    if not (piece := piece_at(whole - rest, voxel)):
        return piece
    near = piece & _ball(piece, voxel, _NEAR_MM)
    lobes = piece - dilate(rest, BLUR_MM) if rest else piece
    return piece_at(near | (dilate(lobes, BLUR_MM) & piece) if lobes else near, voxel)


def ball_to_edge(voxel: Voxel, mask: Mask) -> Mask:
    """A ball round `voxel` that reaches the edge of `mask` if that is near, or else a small one."""
    least, most = _BALL_RADII_MM
    reach_mm = _distance_to_edge(voxel, mask) if mask else least
    return _ball(mask, voxel, max(reach_mm + 0.01, least) if reach_mm <= most else least)


def lies_deep(voxel: Voxel, part: Mask, mask: Mask) -> bool:
    """Whether `voxel` is so deep in `mask` that it can mean a `part` this large."""
    return bool(_distance_to_edge(voxel, mask) > _MIN_DEPTH * np.cbrt(750 / np.pi * part.volume_ml))


def nearer_half(mask: Mask, voxel: Voxel, other: Voxel) -> Mask:
    """The voxels of `mask` that are nearer to `voxel` than to `other`."""
    points, nearer = mask.points, np.zeros_like(mask.block)
    own, others = (np.square(points - mask.grid.to_patient(v)).sum(axis=1) for v in (voxel, other))
    nearer[mask.block] = own < others - 1e-6
    return Mask.from_array(nearer, mask.grid, mask.window)


def _ball(mask: Mask, voxel: Voxel, radius_mm: float) -> Mask:
    return ball(mask.grid, tuple(mask.grid.to_patient(voxel)), radius_mm)


def _distance_to_edge(voxel: Voxel, mask: Mask) -> float:
    offsets = surface_points(mask) - mask.grid.to_patient(voxel)
    return float(np.sqrt(np.square(offsets).sum(axis=1).min()))
