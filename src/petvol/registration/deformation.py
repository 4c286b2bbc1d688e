"""A smooth change of shape between two scans of one patient, on top of their rigid alignment."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike
from scipy import ndimage

from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.core.motion import inverse
from petvol.registration.alignment import Alignment

_Mapping = Callable[[ArrayLike], Doubles]
_TO_ITK = np.eye(4)[[2, 1, 0, 3]]
"""SimpleITK indexes an array's axes in the reverse order."""


@dataclass(frozen=True, eq=False)
class Deformation:
    """Where the baseline's points lie on a follow-up: each is displaced, and then moved rigidly."""

    rigid: Alignment
    nodes: Grid
    """A coarse grid over the baseline's body."""
    shifts: Floats = field(repr=False)
    """Each node's displacement along the three axes of `nodes`, in steps of that grid."""

    def to_follow_up(self, points: ArrayLike) -> Doubles:
        """Where points of the baseline (n x 3, in LPS mm) lie on the follow-up."""
        return _transformed(self._displaced(points, self.shifts), self.rigid.matrix)

    def to_baseline(self, points: ArrayLike) -> Doubles:
        """Where points of the follow-up lie on the baseline."""
        return self._displaced(_transformed(points, inverse(self.rigid.matrix)), self._back)

    def carry(self, mask: Mask, grid: Grid) -> Mask:
        """A baseline mask on the follow-up's `grid`: cut, or empty, where it is out of view."""
        return _carried(mask, grid, self.to_follow_up, self.to_baseline)

    def carry_back(self, mask: Mask, grid: Grid) -> Mask:
        """A follow-up mask on the baseline's `grid`: cut, or empty, where it is out of view."""
        return _carried(mask, grid, self.to_baseline, self.to_follow_up)

    def warp(self, baseline: Image, grid: Grid, outside: float = 0.0) -> Image:
        """An image of the baseline, on a grid of the follow-up."""
        return _warped(baseline, grid, self.warp_transform(baseline.grid, grid), outside)

    def warp_transform(self, baseline: Grid, grid: Grid) -> sitk.Transform:
        """From the indices of a grid of the follow-up to those of a grid of the baseline."""
        nodes = self.rigid.matrix @ self.nodes.affine
        return _transform(baseline, grid, nodes, self._back, self.nodes.affine)

    def warp_back(self, follow_up: Image, grid: Grid, outside: float = 0.0) -> Image:
        """An image of the follow-up, on a grid of the baseline."""
        nodes = self.rigid.matrix @ self.nodes.affine
        transform = _transform(follow_up.grid, grid, self.nodes.affine, self.shifts, nodes)
        return _warped(follow_up, grid, transform, outside)

    @cached_property
    def _back(self) -> Floats:
        """The displacements that undo `shifts`."""
        undone = sitk.InvertDisplacementField(_itk_field(self.shifts), 30, 0.01, 0.001, False)
        return np.array(np.moveaxis(sitk.GetArrayFromImage(undone), -1, 0)[::-1], np.float32)

    def _displaced(self, points: ArrayLike, shifts: Floats) -> Doubles:
        index = self.nodes.to_index(points)
        by = [ndimage.map_coordinates(each, index.T, order=1, mode="nearest") for each in shifts]
        return self.nodes.to_patient(index + np.transpose(by))


def _transformed(points: ArrayLike, matrix: Doubles) -> Doubles:
    return np.asarray(np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3])


def _carried(mask: Mask, grid: Grid, there: _Mapping, back: _Mapping) -> Mask:
    if not mask:
        return Mask.empty(grid)
    landed = grid.to_index(there(mask.points))
    margin = mask.grid.spacing_mm.max() / grid.spacing_mm / 2
    window = grid.clip(np.floor(landed.min(0) - margin), np.ceil(landed.max(0) + margin) + 1)
    block = grid.crop(window)
    if 0 in block.shape:
        return Mask.empty(grid)
    centres = block.to_patient(np.indices(block.shape).reshape(3, -1).T)
    index = mask.grid.crop(mask.window).to_index(back(centres))
    inside = ndimage.map_coordinates(mask.block, index.T, order=0, mode="grid-constant")
    if inside.any():
        return Mask.from_array(inside.reshape(block.shape), grid, window)
    # A small mask that falls between the centres of larger voxels keeps its nearest voxel.
    nearest = np.rint(landed.mean(axis=0))
    window = grid.clip(nearest, nearest + 1)
    return Mask.from_array(np.ones([s.stop - s.start for s in window]), grid, window)


def _transform(
    image: Grid, grid: Grid, nodes: Doubles, shifts: Floats, nodes_on_image: Doubles
) -> sitk.Transform:
    """From the indices of `grid` to the image's. The affines place the nodes in their frames."""

    def affine(matrix: Doubles) -> sitk.AffineTransform:
        matrix = _TO_ITK @ matrix @ _TO_ITK
        return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())

    last_to_first = [
        affine(inverse(image.affine) @ nodes_on_image),
        sitk.DisplacementFieldTransform(_itk_field(shifts)),
        affine(inverse(nodes) @ grid.affine),
    ]
    return sitk.CompositeTransform(last_to_first)


def _warped(image: Image, grid: Grid, transform: sitk.Transform, outside: float) -> Image:
    warped = sitk.Resample(
        sitk.GetImageFromArray(image.array), grid.shape[::-1], transform, defaultPixelValue=outside
    )
    source = replace(image.source, dicom=None)
    return Image(sitk.GetArrayFromImage(warped), grid, image.unit, source)


def _itk_field(shifts: Floats) -> sitk.Image:

    vectors = np.moveaxis(shifts[::-1], 0, -1).astype(np.float64)
    return sitk.GetImageFromArray(vectors, isVector=True)
