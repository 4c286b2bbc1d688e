"""Maximum-intensity projections, from any angle round the patient's long axis."""

import math
from functools import cached_property

import numpy as np

from petvol.core import Bools, Floats, Image, Ints, Mask
from petvol.report.upright import Upright

_MAX_VOXELS = 16_000_000
_AIR_FRACTION = 0.02
_COMPASS = ("L", "LP", "P", "RP", "R", "RA", "A", "LA")


class Projector:
    """An image arranged for fast projection. A large image is first reduced by max-pooling."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.upright = Upright(image.grid)
        self.array = self.upright.array(image.array)
        self.block = np.ones(3, dtype=np.intp)
        while np.ceil(self.array.shape / self.block).prod() > _MAX_VOXELS:
            self.block[np.argmin(self.block * self.upright.grid.spacing_mm)] += 1
        pooled, (deep, high, wide) = self.array, self.block.tolist()
        if self.block.max() > 1:
            slabs = (self.array[k : k + deep].max(axis=0) for k in range(0, len(self.array), deep))
            pooled = np.stack([_max_pool(_max_pool(slab, high).T, wide).T for slab in slabs])
        self.pooled = pooled.transpose(1, 2, 0)
        """Indexed (row, column, slice)."""

    @cached_property
    def contiguous(self) -> Floats:
        """A copy of `pooled` from which oblique projections are fast. Others do not need it."""
        return np.ascontiguousarray(self.pooled)


class Projection:
    """The view from the front at 0 degrees, and from the patient's left at 90.

    Rays are sheared, not interpolated, so every pixel is a value that the image holds.
    """

    def __init__(self, projector: Projector, angle_deg: float) -> None:
        self._projector = projector
        spacing_mm = projector.block * projector.upright.grid.spacing_mm
        angle = math.radians(angle_deg)
        steps_mm = spacing_mm[1:] * (math.sin(angle), math.cos(angle))
        self._across = int(np.argmax(np.abs(steps_mm)))
        width_mm = float(abs(steps_mm[self._across]))
        self._shifts = steps_mm / width_mm
        by_row, by_column = (
            np.rint(np.arange(size) * shift).astype(np.intp)
            for size, shift in zip(projector.pooled.shape, self._shifts, strict=False)
        )
        self._columns: Ints = np.add.outer(by_row - by_row.min(), by_column - by_column.min())
        self.pixel_mm = (float(spacing_mm[0]), width_mm)
        heading = round(angle_deg / 45)
        self.letters = (_COMPASS[(heading + 4) % 8], _COMPASS[heading % 8], "S", "I")

    @cached_property
    def values(self) -> Floats:
        order = np.moveaxis(self._columns, self._across, 1)
        if (order == order[0]).all():  # the rays run along an axis
            along: Floats = self._projector.pooled.max(axis=1 - self._across)
            return (along if order[0, 0] == 0 else along[::-1]).T
        pooled = np.moveaxis(self._projector.contiguous, self._across, 1)
        picture = np.full((self._columns.max() + 1, pooled.shape[2]), -np.inf, dtype=np.float32)
        for line, columns in zip(pooled, order, strict=True):
            first, last = columns[0], columns[-1]
            part = picture[min(first, last) : max(first, last) + 1]
            np.maximum(part, line if first <= last else line[::-1], out=part)
        return picture.T

    def body(self, top: float) -> slice:
        """The columns that the bulk of the patient fills, when the colour map ends at `top`."""
        used = np.percentile(self.values, 90, axis=0) > _AIR_FRACTION * top
        first, last = np.flatnonzero(used if used.any() else ~used)[[0, -1]].tolist()
        margin = len(used) // 40 + 1
        return slice(max(first - margin, 0), min(last + 1 + margin, len(used)))

    def pixels(self, voxels: Ints) -> tuple[Ints, Ints]:
        """The rows and columns on which upright voxels (n x 3) fall."""
        slices, rows, columns = (voxels // self._projector.block).T
        return slices, self._columns[rows, columns]

    def voxel_to_pixel(self) -> list[list[float]]:
        """The affine form of `pixels`: three factors and an offset, for row and for column."""
        deep, high, wide = self._projector.block.tolist()
        by_row, by_column = self._shifts.tolist()
        first = float(self._columns[0, 0])
        return [[1 / deep, 0, 0, 0], [0, by_row / high, by_column / wide, first]]

    def silhouette(self, mask: Mask) -> tuple[Bools, int, int]:
        """The pixels that a non-empty mask covers, and the row and column of their corner."""
        upright = self._projector.upright.mask(mask)
        rows, columns = self.pixels(np.argwhere(upright.block) + [s.start for s in upright.window])
        top, left = int(rows.min()), int(columns.min())
        covered = np.zeros((rows.max() - top + 1, columns.max() - left + 1), dtype=bool)
        covered[rows - top, columns - left] = True
        return covered, top, left

    def voxel_at(self, row: int, column: int) -> list[int] | None:
        """The upright voxel whose value a pixel shows, or none for a pixel off the picture."""
        projector = self._projector
        ray = np.argwhere(self._columns == column)
        if not (len(ray) and 0 <= row < projector.pooled.shape[2]):
            return None
        hottest = ray[np.argmax(projector.pooled[ray[:, 0], ray[:, 1], row])]
        start = np.array([row, *hottest]) * projector.block
        block = projector.array[projector.upright.grid.clip(start, start + projector.block)]
        return [int(i) for i in start + np.unravel_index(np.argmax(block), block.shape)]


def _max_pool(values: Floats, size: int) -> Floats:
    """The maximum of every `size` rows. `np.maximum.reduceat` is ten times slower at this."""
    pooled = values[::size].copy(order="K")
    for offset in range(1, size):
        part = values[offset::size]
        np.maximum(pooled[: len(part)], part, out=pooled[: len(part)])
    return pooled
