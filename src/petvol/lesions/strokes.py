"""Convert a reader's mouse strokes to masks. A path is a list of continuous voxel indices."""

from itertools import pairwise

import numpy as np

from petvol.core import Doubles, Grid, Mask, Window, polygons
from petvol.core.grid import enclose, relative

_OFF_CENTRE = (1e-4, np.pi * 1e-4)
"""Moves a path off the voxels' centres, so that each centre lies on one side of it."""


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
    """The voxels of one slice whose centres a path encloses, once its ends are joined.

    A centre is enclosed if it cannot be reached from outside without crossing the path, so the
    path may cross itself and wind in either direction.
    """
    from scipy.ndimage import label

    corners = np.delete(path, axis, axis=1) - _OFF_CENTRE
    origin = np.floor(corners.min(axis=0)) - 1
    corners -= origin
    shape = np.ceil(corners.max(axis=0)).astype(int) + 2
    # Centres lie at even indices, and the ways between neighbouring centres lie between them.
    passable = np.ones(2 * shape, bool)
    passable[1::2, 1::2] = False
    for ways, loop in ((passable, corners), (passable.T, corners[:, ::-1])):
        _, row, column = polygons.crossings(*polygons.edges([loop]), len(ways) // 2)
        ways[2 * row, 2 * np.ceil(column).astype(int) - 1] = False
    regions = label(passable)[0][::2, ::2]
    window = bounding_window(grid, path)
    spans = (span for each, span in enumerate(window) if each != axis)
    rows, columns = (np.r_[span] - int(at) for span, at in zip(spans, origin, strict=True))
    inside = Mask.empty(grid).over(window)
    np.moveaxis(inside, axis, 0)[:] = regions[np.ix_(rows, columns)] != regions[0, 0]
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
