"""Region growing, at a cost set by the region's size and not the image's."""

import numpy as np

from petvol.core import Bools, Image, Mask, Window
from petvol.measurement.morphology import piece_at
from petvol.methods.filters import uptake_in

_STEP_MM = 32.0


def hottest_voxel(image: Image, mask: Mask) -> tuple[int, ...]:
    """The index of the hottest voxel in a mask. Of tied voxels, the most central is taken."""
    values = image.array[mask.window]
    if not np.isfinite(highest := values.max(where=mask.block, initial=-np.inf)) or highest < 0:
        values = uptake_in(image, mask.window)
        highest = values[mask.block].max()
    flat = np.flatnonzero((values == highest) & mask.block)
    ties = np.transpose(np.unravel_index(flat, mask.block.shape))
    offsets = (ties - ties.mean(axis=0)) * image.grid.spacing_mm
    index = ties[np.square(offsets).sum(axis=1).argmin()]
    return tuple(int(i) + span.start for i, span in zip(index, mask.window, strict=True))


def _at_least(image: Image, window: Window, threshold: float) -> Bools:
    """The voxels that are positive, finite and at least `threshold`, compared without rounding."""
    cut = np.float32(max(threshold, 0))
    if float(cut) < threshold or cut == 0:
        cut = np.nextafter(cut, np.float32(np.inf))
    values = image.array[window]
    return (values >= cut) & (values < np.inf)


def grow_within(image: Image, seed: tuple[int, ...], threshold: float, bounds: Mask) -> Mask:
    """The voxels of `bounds` that are connected to `seed` at `threshold`."""
    above = bounds.block & _at_least(image, bounds.window, threshold)
    return piece_at(Mask.from_array(above, image.grid, bounds.window), seed)


def grow(
    image: Image,
    seed: tuple[int, ...],
    threshold: float,
    window: Window,
    max_ml: float,
    excluded: Mask | None = None,
) -> Mask:
    """The voxels connected to `seed` at `threshold`, without those that are `excluded`.

    The search starts in `window` and widens as needed. It stops once the region exceeds `max_ml`.
    """
    while True:
        above = _at_least(image, window, threshold)
        if excluded:
            above &= ~excluded.over(window)
        mask = piece_at(Mask.from_array(above, image.grid, window), seed)
        wider = _widened(window, mask) if mask else window
        if wider == window or mask.volume_ml > max_ml:
            return mask
        window = wider


def _widened(window: Window, mask: Mask) -> Window:
    """`window`, made wider on each side that `mask` touches, as far as the grid goes."""
    steps = (_STEP_MM / mask.grid.spacing_mm).astype(int) + 1
    sides = list(zip(window, mask.window, steps, strict=True))
    return mask.grid.clip(
        [outer.start - step * (inner.start == outer.start) for outer, inner, step in sides],
        [outer.stop + step * (inner.stop == outer.stop) for outer, inner, step in sides],
    )
