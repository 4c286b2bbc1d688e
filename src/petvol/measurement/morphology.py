"""Operations on the shapes of masks, at a cost set by the mask's size and not the image's."""

import cc3d
import numpy as np

from petvol.core import Bools, Ints, Mask


def along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    """An index that slices one axis."""
    return (slice(None),) * axis + (slice(start, stop),)


def spread(inside: Bools, steps: Ints) -> Bools:
    """`inside` widened along each axis by that axis's number of voxels."""
    wide = inside.copy()
    for axis, total in enumerate(steps):
        done = 0
        while done < total:
            step = min(done + 1, total - done)
            before = wide.copy()
            wide[along(axis, step, None)] |= before[along(axis, None, -step)]
            wide[along(axis, None, -step)] |= before[along(axis, step, None)]
            done += step
    return wide


def dilate(mask: Mask, margin_mm: float) -> Mask:
    """`mask` widened along each axis by the nearest whole number of voxels, at least one."""
    steps = np.maximum(1, np.floor(margin_mm / mask.grid.spacing_mm + 0.501)).astype(np.intp)
    window = mask.grid.clip(
        [s.start for s in mask.window] - steps, [s.stop for s in mask.window] + steps
    )
    return Mask.from_array(spread(mask.over(window), steps), mask.grid, window)


def label(inside: Bools, connectivity: int = 26) -> Ints:
    """Numbers the connected pieces from 1; the rest is 0."""
    labels: Ints = cc3d.connected_components(
        np.ascontiguousarray(inside).view(np.uint8), connectivity=connectivity, binary_image=True
    )
    return labels


def pieces_holding(inside: Bools, seeds: Bools) -> Bools:
    """The connected pieces of `inside` that hold a seed."""
    labels = label(inside)
    kept = np.zeros(int(labels.max()) + 1, dtype=bool)
    kept[labels[seeds & inside]] = True
    return kept.take(labels)


def fill_holes(mask: Mask) -> Mask:
    """`mask` with what it encloses. In an image of one slice, that is what it encircles."""
    if not mask:
        return mask
    widths = [(1, 1) if n > 1 else (0, 0) for n in mask.grid.shape]
    labels = label(~np.pad(mask.block, widths), connectivity=6)
    inner = tuple(slice(w, w + n) for (w, _), n in zip(widths, mask.block.shape, strict=True))
    return Mask.from_array((labels != labels.flat[0])[inner] | mask.block, mask.grid, mask.window)


def surface(inside: Bools) -> Bools:
    """The voxels that have a face on the outside."""
    padded = np.pad(inside, 1)
    buried = inside.copy()
    for axis in range(3):
        for start in (0, 2):
            index = [slice(1, -1)] * 3
            index[axis] = slice(start, start + inside.shape[axis])
            buried &= padded[tuple(index)]
    return inside & ~buried
