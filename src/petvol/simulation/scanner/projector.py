"""Line integrals through a stack of slices, and the blurs that go with them."""

from functools import lru_cache

import numpy as np
from scipy import sparse

from petvol.core import Floats, Grid
from petvol.core.separable import gaussian, transform
from petvol.simulation.scanner.models import Scanner


class ForwardProjector:
    """Joseph's parallel-beam projector, one sparse matrix for each subset of the views.

    Images are (pixel, plane) and sinograms (view, time bin, radial bin, plane). With time of
    flight, an event is shared between its two nearest time bins: a triangular timing kernel.
    """

    def __init__(self, grid: Grid, scanner: Scanner, radius_mm: float) -> None:
        times = 2 * int(np.ceil(radius_mm / scanner.tof_mm)) + 1 if scanner.tof_mm else 1
        self.bins = (times, 2 * int(np.ceil(radius_mm / scanner.bin_mm)) + 1)
        self._matrices = _matrices(
            grid.shape[1:],
            float(grid.spacing_mm[1]),
            self.bins,
            (scanner.tof_mm or np.inf, scanner.bin_mm),
            scanner.views,
            scanner.subsets,
        )
        self._transposes = [matrix.T for matrix in self._matrices]

    def forward(self, image: Floats, subset: int) -> Floats:
        return np.asarray(self._matrices[subset] @ image).reshape(-1, *self.bins, image.shape[1])

    def back(self, sinogram: Floats, subset: int) -> Floats:
        return np.asarray(self._transposes[subset] @ sinogram.reshape(-1, sinogram.shape[-1]))


@lru_cache(maxsize=4)
def _matrices(
    shape: tuple[int, ...],
    pixel_mm: float,
    bins: tuple[int, int],
    bins_mm: tuple[float, float],
    views: int,
    subsets: int,
) -> list[sparse.csc_array[np.float32]]:
    y, x = (
        (index.reshape(-1, 1, 1, 1) - (n - 1) / 2) * pixel_mm
        for index, n in zip(np.indices(shape, np.float32), shape, strict=True)
    )
    (times, radials), (time_mm, radial_mm) = bins, bins_mm
    matrices = []
    for subset in range(subsets):
        # Axes: pixel, view, time bin, radial bin.
        angles = (np.arange(subset, views, subsets) + 0.5).reshape(-1, 1, 1) * np.pi / views
        cos, sin = np.cos(angles, dtype=np.float32), np.sin(angles, dtype=np.float32)
        reach = pixel_mm * np.maximum(abs(cos), abs(sin)) / radial_mm
        across = (x * cos + y * sin) / radial_mm + radials // 2
        radial = np.ceil(across - reach) + np.arange(np.ceil(2 * reach.max()), dtype=np.float32)
        along = (y * cos - x * sin) / time_mm + times // 2
        time = np.floor(along) + np.arange(min(times, 2), dtype=np.float32)[:, None]
        weight = (1 - abs(radial - across) / reach) * (1 - abs(time - along))
        weight *= pixel_mm**2 / (reach * radial_mm)
        view = np.arange(len(angles), dtype=np.int32).reshape(angles.shape)
        row = (view * times + time.astype(np.int32)) * radials + radial.astype(np.int32)
        kept = weight > 1e-6
        starts = np.r_[0, kept.sum(axis=(1, 2, 3)).cumsum()].astype(np.int32)
        size = (len(angles) * times * radials, len(x))
        matrices.append(sparse.csc_array((weight[kept], row[kept], starts), shape=size))
    return matrices


def blur(volume: Floats, grid: Grid, axial_mm: float, transaxial_mm: float) -> Floats:
    widths = (axial_mm, transaxial_mm, transaxial_mm)
    return transform(volume, list(map(gaussian, grid.shape, grid.spacing_mm, widths)))


def as_columns(volume: Floats) -> Floats:
    """A (slice, row, column) volume as the projector's (pixel, plane)."""
    return np.ascontiguousarray(volume.reshape(len(volume), -1).T)
