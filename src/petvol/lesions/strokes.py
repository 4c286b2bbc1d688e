"""Convert a reader's mouse strokes to masks. A path is a list of continuous voxel indices."""

from itertools import pairwise

import numpy as np

from petvol.core import Bools, Doubles, Grid, Mask, Window, polygons
from petvol.core.grid import enclose, relative


def box_mask(grid: Grid, window: Window) -> Mask:
    return Mask.from_array(~Mask.empty(grid).over(window), grid, window)


def with_span(window: Window, axis: int, span: slice) -> Window:
    """Return `window` with its extent along one axis replaced."""
    return tuple(span if each == axis else own for each, own in enumerate(window))


def bounding_window(grid: Grid, path: Doubles) -> Window:
    return grid.clip(np.rint(path.min(axis=0)), np.rint(path.max(axis=0)) + 1)


def brush_mask(grid: Grid, path: Doubles, radius_mm: float, flat_axis: int | None = None) -> Mask:
    """The voxels that a ball sweeps along a path; with `flat_axis`, a disc in the path's slice."""
    reach = radius_mm / grid.spacing_mm + 0.5
    if flat_axis is not None:
        reach[flat_axis] = 0
    window = bounding_window(grid, np.concatenate([path - reach, path + reach]))
    inside = Mask.empty(grid).over(window)
    for start, end in pairwise([path[0], *path]):
        steps = int(np.abs(end - start).max() * 2) + 1
        for centre in np.linspace(start, end, steps + 1)[1:]:
            near = bounding_window(grid, np.array([centre - reach, centre + reach]))
            offsets = [index - at for index, at in zip(np.ogrid[near], centre, strict=True)]
            squares = sum((o * mm) ** 2 for o, mm in zip(offsets, grid.spacing_mm, strict=True))
            under = (abs(offsets[0]) <= 0.5) & (abs(offsets[1]) <= 0.5) & (abs(offsets[2]) <= 0.5)
            inside[relative(near, window)] |= under | (squares <= radius_mm**2)
    return Mask.from_array(inside, grid, window)


def lasso_mask(grid: Grid, path: Doubles, axis: int) -> Mask:
    """The voxels of one slice whose centres a path encloses, once its ends are joined."""
    window = bounding_window(grid, path)
    inside = Mask.empty(grid).over(window)
    corners = np.delete(path - [span.start for span in window], axis, axis=1)
    for plane in np.moveaxis(inside, axis, 0):
        plane[:] = polygons.fill([corners], plane.shape)
    return Mask.from_array(inside, grid, window)


def fill_enclosed(stroke: Mask, beside: Mask, axis: int) -> Mask:
    """Add the holes that a stroke encloses on each slice, alone or with the mask `beside` it."""
    from scipy.ndimage import binary_fill_holes

    if not stroke:
        return stroke
    window = enclose(stroke.window, beside.window) if beside else stroke.window
    window = with_span(window, axis, stroke.window[axis])
    new, old = stroke.over(window), beside.over(window)
    for plane, before in zip(np.moveaxis(new, axis, 0), np.moveaxis(old, axis, 0), strict=True):
        plane |= binary_fill_holes(plane) | (
            binary_fill_holes(plane | before) & ~binary_fill_holes(before)
        )
    return Mask.from_array(new, stroke.grid, window)


def one_side(mask: Mask, line: Doubles, axis: int) -> Mask:
    """The part of a mask on one side of a line, with the cut extended through every slice."""
    normal = np.cross(line[-1] - line[0], np.eye(3)[axis])
    indices = np.ogrid[mask.window]
    side = sum((i - at) * n for i, at, n in zip(indices, line[0], normal, strict=True)) > 0
    return Mask.from_array(mask.block & side, mask.grid, mask.window)


def between_slices(mask: Mask) -> Mask:
    """Fill the empty slices between drawn ones by shape-based interpolation.

    The slices are taken along the axis that has the largest fraction of empty slices.
    """
    drawn = [np.moveaxis(mask.block, axis, 0).any(axis=(1, 2)) for axis in range(3)]
    axis = int(np.argmin([each.mean() for each in drawn]))
    pixel_mm = np.delete(mask.grid.spacing_mm, axis)
    filled = np.zeros_like(mask.block)
    planes, new = np.moveaxis(mask.block, axis, 0), np.moveaxis(filled, axis, 0)
    for first, last in pairwise(np.flatnonzero(drawn[axis])):
        fractions = np.linspace(0, 1, last - first + 1)[1:-1]
        if len(fractions):
            new[first + 1 : last] = _morph(planes[first], planes[last], fractions, pixel_mm)
    return Mask.from_array(filled, mask.grid, mask.window)


def _morph(first: Bools, last: Bools, fractions: Doubles, pixel_mm: Doubles) -> list[Bools]:
    """Blends signed distances about a moving centre, so shapes that lie apart do not vanish."""
    from scipy.ndimage import distance_transform_edt, shift

    a, b = (
        distance_transform_edt(inside, pixel_mm) - distance_transform_edt(~inside, pixel_mm)
        for inside in (np.pad(first, 1), np.pad(last, 1))
    )
    drift = np.argwhere(last).mean(axis=0) - np.argwhere(first).mean(axis=0)
    blends = (
        (1 - t) * shift(a, t * drift, order=1, mode="nearest")
        + t * shift(b, (t - 1) * drift, order=1, mode="nearest")
        for t in fractions
    )
    return [blend[1:-1, 1:-1] > 0 for blend in blends]
