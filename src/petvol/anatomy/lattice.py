"""Resampling between a scan's grid and the organ network's, whose axes run the same way."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from petvol.anatomy.organ_network import VOXEL_MM
from petvol.core import Doubles, Floats, Grid, PetvolError, Window
from petvol.core.separable import transform

Scalar = TypeVar("Scalar", bound=np.generic)

_MOST_VOXELS = 40e6
_TIE_BREAK = 1e-3  # of a voxel, so that no centre of one grid lies on a face of the other


@dataclass(frozen=True, eq=False)
class Lattice:
    """Voxels of 5 mm over a scan. Voxel `i` is centred on the scan's index `start + i * step`."""

    scan: Grid
    shape: tuple[int, ...]
    start: Doubles

    @classmethod
    def covering(cls, scan: Grid) -> "Lattice":
        """It starts at the scan's lowest, front, right corner, however the array is stored."""
        step, last = VOXEL_MM / scan.spacing_mm, np.array(scan.shape) - 1
        counts = np.floor(last / step + 0.4).astype(int) + 1
        if np.prod(counts, dtype=float) > _MOST_VOXELS:
            raise PetvolError(
                f"The image has {scan}, which is far larger than a patient. Check its voxel size."
            )
        start = np.where(_reversed(scan), last - (counts - 1) * step - _TIE_BREAK, _TIE_BREAK)
        return cls(scan, tuple(counts.tolist()), start)

    @property
    def step(self) -> Doubles:
        return np.asarray(VOXEL_MM / self.scan.spacing_mm)

    @property
    def grid(self) -> Grid:
        to_scan = np.diag([*self.step, 1])
        to_scan[:3, 3] = self.start
        return Grid(self.shape, self.scan.affine @ to_scan)

    def crop(self, window: Window) -> "Lattice":
        start = self.start + self.step * [s.start for s in window]
        return Lattice(self.scan, tuple(s.stop - s.start for s in window), start)

    def upright(self, array: NDArray[Scalar]) -> NDArray[Scalar]:
        """A view whose axes run towards the head, the back and the patient's left."""
        flipped = np.flip(array, tuple(np.flatnonzero(_reversed(self.scan))))
        return flipped.transpose(self.scan.patient_order)

    def as_stored(self, upright: NDArray[Scalar]) -> NDArray[Scalar]:
        """The inverse of `upright`."""
        stored = upright.transpose(np.argsort(self.scan.patient_order))
        return np.flip(stored, tuple(np.flatnonzero(_reversed(self.scan))))

    def resample(self, array: Floats) -> Floats:
        """A scan's values on the lattice, by cubic convolution, which adds little blur."""
        slices, rows, columns = map(_cubic, self.scan.shape, self.shape, self.start, self.step)
        result = np.empty(self.shape, dtype=np.float32)
        for index, weights in enumerate(slices):
            first, last = np.flatnonzero(weights)[[0, -1]]
            with np.errstate(invalid="ignore"):  # infinities of both signs sum to NaN
                plane = np.tensordot(weights[first : last + 1], array[first : last + 1], 1)
            result[index] = rows @ np.nan_to_num(plane, copy=False, posinf=0, neginf=0) @ columns.T
        return np.maximum(result, 0, out=result)

    def positions(self, window: Window) -> list[Doubles]:
        """Along each axis, where the scan's voxels in `window` lie as indices of the lattice."""
        return [
            np.clip((np.arange(s.start, s.stop) - start) / step, 0, count - 1)
            for s, start, step, count in zip(window, self.start, self.step, self.shape, strict=True)
        ]

    def nearest(self, array: NDArray[Scalar], window: Window) -> NDArray[Scalar]:
        """A lattice's values at the scan's voxels in `window`, each from the nearest."""
        z, y, x = (np.rint(p).astype(np.intp) for p in self.positions(window))
        block = array[z[0] : z[-1] + 1, y[0] : y[-1] + 1, x[0] : x[-1] + 1]
        return np.asarray(block.take(x - x[0], 2).take(y - y[0], 1).take(z - z[0], 0))

    def linear(self, array: Floats, window: Window) -> Floats:
        """A lattice's values at the scan's voxels in `window`, interpolated."""
        return interpolate(array, self.positions(window))

    def on_scan(self, window: Window) -> Window:
        """The scan's voxels that lie in a block of the lattice."""
        ends = np.array([[s.start for s in window], [s.stop for s in window]]) - 0.5
        return self.scan.clip(*np.ceil(self.start + self.step * ends))


def interpolate(array: NDArray[Any], positions: list[Doubles]) -> Floats:
    """Linear interpolation at every combination of these ascending indices along each axis."""
    window = tuple(slice(int(p[0]), int(np.ceil(p[-1])) + 1) for p in positions)
    matrices = [
        np.maximum(1 - np.abs(p[:, None] - np.arange(s.start, s.stop)), 0).astype(np.float32)
        for p, s in zip(positions, window, strict=True)
    ]
    return transform(np.ascontiguousarray(array[window], dtype=np.float32), matrices)


def _reversed(scan: Grid) -> NDArray[np.bool_]:
    """Which of the array's axes run against the patient's."""
    patient_axes = 2 - np.argsort(scan.patient_order)
    return np.asarray(scan.affine[patient_axes, np.arange(3)] < 0)


def _cubic(sources: int, targets: int, start: float, step: float) -> Floats:
    """Keys's kernel as a matrix, widened where it has to average several voxels."""
    centres = np.clip(start + step * np.arange(targets), 0, sources - 1)
    t = np.abs(centres[:, None] - np.arange(sources)) / max(step, 1)
    weights = np.where(t < 1, (1.5 * t - 2.5) * t**2 + 1, ((2.5 - 0.5 * t) * t - 4) * t + 2) * (
        t < 2
    )
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)
