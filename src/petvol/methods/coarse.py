"""A block of an image, sampled more coarsely than its voxels.

Smoothed uptake loses next to nothing at nodes a few millimetres apart, and work on the nodes takes
the same time however fine the voxels are.
"""

import numpy as np

from petvol.core import Bools, Doubles, Floats, Grid, Image, Ints, Mask, Window
from petvol.core.separable import FWHM_PER_SIGMA, transform
from petvol.methods.filters import REACH_SIGMAS, uptake_in


class CoarseBlock:
    """Divides `window` into about `count` cells, with a node at the centre of each.

    The cells' width is kept within `limits_mm`.

    Along an axis whose voxels are that wide already, the cells are the voxels. Otherwise their
    number is odd, so that no voxel lies midway between two nodes and a flip changes nothing.
    """

    def __init__(self, grid: Grid, window: Window, count: int, limits_mm: tuple[float, float]):
        self.grid, self.window = grid, window
        voxels = np.array([span.stop - span.start for span in window])
        sides_mm = voxels * grid.spacing_mm
        width_mm = np.clip(np.cbrt(sides_mm.prod() / count), *limits_mm)
        cells = (sides_mm / width_mm + 1e-3).astype(int) | 1
        self.shape: tuple[int, ...] = tuple(np.minimum(voxels, cells).tolist())
        self._widths = voxels / self.shape
        self.spacing_mm: Doubles = self._widths * grid.spacing_mm

    def smoothed(self, image: Image, fwhm_mm: float) -> Floats:
        """The image at the nodes, after a Gaussian filter."""
        sigmas = max(fwhm_mm, 1e-3) / FWHM_PER_SIGMA / self.grid.spacing_mm
        outer = self.grid.pad(self.window, REACH_SIGMAS * fwhm_mm / FWHM_PER_SIGMA)
        kernels = []
        for axis, span in enumerate(outer):
            offsets = self._nodes(axis)[:, None] - np.arange(span.start, span.stop)
            squares = np.square(offsets / sigmas[axis], dtype=np.float32)
            weights = np.exp(-squares.clip(None, 50) / 2) * (squares < 25)
            kernels.append(weights / weights.sum(axis=1, keepdims=True))
        with np.errstate(invalid="ignore"):
            values = transform(image.array[outer], kernels)
        return values if np.isfinite(values).all() else transform(uptake_in(image, outer), kernels)

    def cells_of(self, mask: Mask) -> Bools:
        """The cells that hold a voxel of `mask`."""
        cells = mask.over(self.window)
        for axis, count in enumerate(self.shape):
            first = np.searchsorted(self._cells(axis), np.arange(count))
            last = np.append(first[1:], cells.shape[axis]) - 1
            voxels, cells = cells, cells.take(first, axis)
            for step in range(1, int((last - first).max()) + 1):
                cells |= voxels.take(np.minimum(first + step, last), axis)
        return cells

    def cell_at(self, voxel: tuple[int, ...]) -> tuple[int, ...]:
        pairs = enumerate(zip(voxel, self.window, strict=True))
        return tuple(int(self._cells(axis)[i - span.start]) for axis, (i, span) in pairs)

    def voxels_of(self, cells: Bools) -> Mask:
        for axis in (2, 1, 0):
            cells = cells.take(self._cells(axis), axis)
        return Mask.from_array(cells, self.grid, self.window)

    def where_positive(self, values: Floats) -> Mask:
        """The voxels at which `values`, interpolated linearly between the nodes, are above 0."""
        matrices = []
        for axis, (span, width) in enumerate(zip(self.window, self._widths, strict=True)):
            nodes = self._nodes(axis)
            voxels = np.arange(span.start, span.stop).clip(nodes[0], nodes[-1])
            weights = np.maximum(0, 1 - np.abs(voxels[:, None] - nodes) / width)
            matrices.append(weights.astype(np.float32))
        return Mask.from_array(transform(values, matrices) > 0, self.grid, self.window)

    def _nodes(self, axis: int) -> Doubles:
        """The nodes' positions along an axis, as indices of the image."""
        centres = (np.arange(self.shape[axis]) + 0.5) * self._widths[axis]
        return np.asarray(self.window[axis].start - 0.5 + centres)

    def _cells(self, axis: int) -> Ints:
        """The cell of each voxel along an axis."""
        span = self.window[axis]
        return np.asarray((np.arange(span.stop - span.start) + 0.5) / self._widths[axis], np.intp)
