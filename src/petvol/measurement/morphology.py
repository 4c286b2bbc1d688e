"""Operations on the shapes of masks, at a cost set by the mask's size and not the image's."""

import cc3d
import numpy as np

from petvol.core import Bools, Box, Doubles, Grid, Ints, Mask, Point, Window


def voxel_window(voxel: tuple[int, ...]) -> Window:
    return tuple(slice(i, i + 1) for i in voxel)


def voxel_mask(grid: Grid, voxel: tuple[int, ...]) -> Mask:
    return Mask.from_array([[[True]]], grid, voxel_window(voxel))


def masks_overlap(a: Mask, b: Mask) -> bool:
    """Whether two masks share a voxel. It is fast if their windows do not overlap."""
    for p, q in zip(a.window, b.window, strict=True):
        if p.stop <= q.start or q.stop <= p.start:
            return False
    return bool(a & b)


def dilate_array(inside: Bools, steps: Ints) -> Bools:
    """Binary dilation by `steps` voxels along each axis. SciPy's takes nine times as long."""
    padded = np.zeros(inside.shape + 2 * steps, bool)
    padded[tuple(map(slice, steps, steps + inside.shape))] = inside
    flat = padded.ravel()  # the padding keeps rows apart, and flat passes are the fastest
    for stride, length in zip(padded.strides, (2 * steps + 1).tolist(), strict=True):
        done = 1
        while done < length:
            step = min(done, length - done)
            flat = flat[: -step * stride] | flat[step * stride :]
            done += step
    return np.ndarray(inside.shape, bool, flat, strides=padded.strides).copy()


def dilate(mask: Mask, margin_mm: float) -> Mask:
    """`mask` widened along each axis by the nearest whole number of voxels, at least one."""
    steps = np.maximum(1, np.floor(margin_mm / mask.grid.spacing_mm + 0.501)).astype(np.intp)
    window = mask.grid.clip(
        [s.start for s in mask.window] - steps, [s.stop for s in mask.window] + steps
    )
    return Mask.from_array(dilate_array(mask.over(window), steps), mask.grid, window)


def erode(mask: Mask, margin_mm: float) -> Mask:
    """`mask` narrowed along each axis by the number of voxels by which `dilate` widens it."""
    return mask - dilate(dilate(mask, margin_mm) - mask, margin_mm)


def label(inside: Bools, connectivity: int = 26) -> Ints:
    """Numbers the connected pieces from 1; the rest is 0."""
    # cc3d needs a writable array, and its `binary_image` option fails on some small ones.
    labels: Ints = cc3d.connected_components(inside.astype("u1", "C"), connectivity=connectivity)
    return labels


def pieces_holding(inside: Bools, seeds: Bools) -> Bools:
    """The connected pieces of `inside` that hold a seed."""
    labels = label(inside)
    kept = np.zeros(int(labels.max()) + 1, dtype=bool)
    kept[labels[seeds & inside]] = True
    return kept.take(labels)


def piece_at(mask: Mask, voxel: tuple[int, ...]) -> Mask:
    """The connected piece of `mask` that holds `voxel`; it is empty if none does."""
    if voxel not in mask:
        return Mask.empty(mask.grid)
    labels = label(mask.block)
    number = labels[tuple(i - span.start for i, span in zip(voxel, mask.window, strict=True))]
    return Mask.from_array(labels == number, mask.grid, mask.window)


def ball(grid: Grid, centre: Point, radius_mm: float) -> Mask:
    """The voxels whose centres lie within `radius_mm` of a point on the grid."""
    grid.voxel_at(centre)
    cube = Box(tuple(np.subtract(centre, radius_mm)), tuple(np.add(centre, radius_mm))).on(grid)
    inside = cube.block.copy()
    inside[cube.block] = np.linalg.norm(cube.points - centre, axis=1) <= radius_mm + 1e-6
    return Mask.from_array(inside, grid, cube.window)


def fill_holes(mask: Mask) -> Mask:
    """`mask` with its enclosed holes filled. In an image of one slice, they are filled in 2D."""
    if not mask:
        return mask
    widths = [(1, 1) if n > 1 else (0, 0) for n in mask.grid.shape]
    labels = label(~np.pad(mask.block, widths), connectivity=6)
    inner = tuple(slice(w, w + n) for (w, _), n in zip(widths, mask.block.shape, strict=True))
    return Mask.from_array((labels != labels.flat[0])[inner] | mask.block, mask.grid, mask.window)


def surface_points(mask: Mask) -> Doubles:
    """The centres, in LPS mm, of the voxels that have a face on the mask's surface."""
    padded = np.pad(mask.block, 1)
    interior = np.all([np.roll(padded, step, axis) for axis in range(3) for step in (-1, 1)], 0)
    return Mask.from_array(mask.block & ~interior[1:-1, 1:-1, 1:-1], mask.grid, mask.window).points
