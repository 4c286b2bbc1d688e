"""Moving images and masks between grids. Nothing else in petvol resamples."""

from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from petvol.core import Doubles, Floats, Grid, Image, Ints, Lesion, Mask, PetvolError, Window
from petvol.core.grid import relative
from petvol.core.uneven_grid import UnevenGrid

if TYPE_CHECKING:
    import SimpleITK as sitk

_SAME_PLACE_VOXELS = 0.1


def resample_image(image: Image, grid: Grid, *, outside: float = 0.0) -> Image:
    """Put an image on another grid, by linear interpolation.

    Parameters
    ----------
    image
        In any unit.
    grid
        In the same patient coordinates: nothing is registered.
    outside
        The value where `grid` reaches past the image, in the image's unit.

    Returns
    -------
    Image
        On another grid it no longer counts as DICOM, so no SEG or RTSTRUCT can refer to it.

    Examples
    --------
    >>> from petvol import Grid, Image, io
    >>> image = Image([[[0, 8]]], Grid.axial((1, 1, 2), 4, (0, 0, 0)))
    >>> io.resample_image(image, Grid.axial((1, 1, 3), 2, (0, 0, 0))).array.tolist()
    [[[0.0, 4.0, 8.0]]]
    """
    if grid.matches(image.grid):
        return image
    array = _interpolate(image.array, image.grid, grid, outside, linear=True)
    return Image(array, grid, image.unit, replace(image.source, dicom=None))


def resample_mask(
    mask: Mask, grid: Grid, fraction: Image | None = None, *, clip: bool = False
) -> Mask:
    """Put a mask on another grid, which keeps its volume on average.

    Parameters
    ----------
    mask
        On any grid.
    grid
        In the same patient coordinates: nothing is registered.
    fraction
        The lesion's fraction map, for a smoother outline: where that is at least one half.
    clip
        Whether a mask that reaches off the grid may be cut.

    Returns
    -------
    Mask
        The voxels of `grid` whose centres lie in the mask.

    Raises
    ------
    PetvolError
        If the mask reaches off the grid, and `clip` is not given.

    Examples
    --------
    >>> from petvol import Grid, Mask, io
    >>> mask = Mask.from_array([[[0, 1]]], Grid.axial((1, 1, 2), 4, (0, 0, 0)))
    >>> io.resample_mask(mask, Grid.axial((2, 2, 4), 2, (-1, -1, -1))).voxels
    8
    """
    if not mask:
        return Mask.empty(grid)
    if not clip and (off := share_off(mask, grid, margin=1)):
        raise PetvolError(
            f"{off:.0%} of a contour lies outside the target grid ({grid}). "
            "Give an image that covers it."
        )
    if (moved := reindex(mask, grid)) is not None:
        return moved
    smooth = fraction and _sample(fraction.array, fraction.grid, grid, linear=True)
    block, block_grid = mask.block.astype(np.float32), mask.grid.crop(mask.window)
    return smooth or _sample(block, block_grid, grid, linear=False)


def share_off(mask: Mask, grid: Grid, margin: float = 0.5) -> float:
    """The fraction of a mask that lies over `margin` voxels beyond the grid's outer centres."""

    def count_off(points: Doubles) -> int:
        index = grid.to_index(points)
        return int(((index < -margin) | (index + 1 - margin > grid.shape)).any(axis=1).sum())

    own = mask.grid.crop(mask.window)
    if not (mask and count_off(own.corners)):
        return 0
    planes = (np.argwhere(plane[None]) + np.array([n, 0, 0]) for n, plane in enumerate(mask.block))
    return sum(count_off(own.to_patient(index)) for index in planes) / mask.voxels


def _sample(share: Floats, source: Grid, grid: Grid, linear: bool) -> Mask:
    index, margin = grid.to_index(source.corners), source.spacing_mm.max() / grid.spacing_mm
    window = grid.clip(np.floor(index.min(0) - margin), np.ceil(index.max(0) + margin) + 1)
    if any(s.start == s.stop for s in window):
        return Mask.empty(grid)
    sampled = _interpolate(share, source, grid.crop(window), 0, linear)
    return Mask.from_array(sampled >= 0.5, grid, window)


def index_transform(source: Grid, grid: Grid) -> "sitk.Transform":
    """From the indices of `grid` to those of `source`, as SimpleITK orders them."""
    import SimpleITK as sitk

    to_source = np.linalg.solve(source.affine, grid.affine)
    return sitk.AffineTransform(
        to_source[2::-1, 2::-1].ravel().tolist(), to_source[2::-1, 3].tolist()
    )


def _interpolate(array: Floats, source: Grid, grid: Grid, outside: float, linear: bool) -> Floats:
    import SimpleITK as sitk

    index = source.to_index(grid.corners)  # SimpleITK copies its input, so give it only this block
    block = source.clip(np.floor(index.min(axis=0)) - 1, np.ceil(index.max(axis=0)) + 2)
    if not (array := array[block]).size:
        return np.full(grid.shape, outside, np.float32)
    transform = index_transform(source.crop(block), grid)
    interpolator = sitk.sitkLinear if linear else sitk.sitkNearestNeighbor
    image, size = sitk.GetImageFromArray(array), grid.shape[::-1]
    image = sitk.Resample(image, size, transform, interpolator, defaultPixelValue=outside)
    result: Floats = sitk.GetArrayFromImage(image)
    return result


def _lattice_map(source: Grid, grid: Grid) -> Ints | None:
    """The integer affine from one grid's indices to another's, if their voxel centres coincide."""
    exact = np.linalg.solve(grid.affine, source.affine)
    rounded = np.rint(exact)
    steps = np.abs(rounded[:3, :3])
    error = exact - rounded
    drift = max(np.abs(error).max(), np.abs(error @ _corners(source.whole)).max())
    permutes = (steps.sum(axis=0) == 1).all() and (steps.sum(axis=1) == 1).all()
    return rounded.astype(int) if permutes and drift <= _SAME_PLACE_VOXELS else None


def _corners(window: Window) -> Ints:
    """The indices of a block's corner voxels, as the columns that an affine takes."""
    return np.transpose(list(product(*((s.start, s.stop - 1) for s in window), [1])))


def reindex(mask: Mask, grid: Grid) -> Mask | None:
    """The mask on a grid of the same lattice, in any axis order, cut to that grid's extent.

    On a CT of uneven spacing, each of the CT's own slices stands for the slab round it.
    """
    if (matrix := _lattice_map(mask.grid, grid)) is None:
        return None
    if not mask:
        return Mask.empty(grid)
    axes = np.abs(matrix[:3, :3]).argmax(axis=1)
    reversed_axes = np.flatnonzero(matrix[:3, :3].sum(axis=1) < 0)
    block = np.flip(mask.block.transpose(axes), tuple(reversed_axes))
    ends = matrix[:3] @ _corners(mask.window)
    start, stop = ends.min(axis=1), ends.max(axis=1) + 1
    window = grid.clip(start, stop)
    if any(s.start == s.stop for s in window):
        return Mask.empty(grid)
    moved = Mask.from_array(block[relative(window, tuple(map(slice, start, stop)))], grid, window)
    return grid.fill_slabs(moved) if isinstance(grid, UnevenGrid) else moved


def on_grid(lesion: Lesion, grid: Grid, *, clip: bool = False) -> Mask:
    if grid is lesion.mask.grid:
        return lesion.mask
    return resample_mask(lesion.mask, grid, lesion.fraction, clip=clip)
