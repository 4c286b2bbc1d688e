"""Where voxels lie in the patient."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core.arrays import Doubles
from petvol.core.errors import PetvolError

Point = tuple[float, float, float]
"""x, y, z in patient LPS millimetres."""

Window = tuple[slice, ...]
"""A block of voxels: for each axis a slice with an explicit start and stop."""

_SAME_PLACE_VOXELS = 0.05


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of voxels, placed in the patient.

    Parameters
    ----------
    shape
        The numbers of slices, rows and columns.
    affine
        4x4, from (slice, row, column) to the voxel's centre in LPS mm. It is not nibabel's, which
        takes the reverse order to RAS: `petvol.as_image` converts that.

    Raises
    ------
    PetvolError
        If there are not three axes, or they span no volume.

    Examples
    --------
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 30), spacing_mm=(4, 2, 2), origin=(-30, -20, 100))
    >>> grid.to_patient((1, 0, 5)).tolist()
    [-20.0, -20.0, 104.0]
    >>> grid.voxel_at((-20.4, -20, 105))
    (1, 0, 5)
    >>> print(grid)
    30x20x10 voxels of 2x2x4 mm from -30,-20,100
    """

    shape: tuple[int, ...]
    affine: Doubles

    def __post_init__(self) -> None:
        affine = np.array(self.affine, dtype=np.float64)
        if len(self.shape) != 3 or affine.shape != (4, 4):
            raise PetvolError(
                f"A grid has shape {self.shape} and an affine of shape {affine.shape}. "
                "Give three axes and a 4x4 affine."
            )
        if not np.isfinite(affine).all() or np.linalg.det(affine[:3, :3]) == 0:
            raise PetvolError(
                f"The voxel axes {affine[:3].tolist()} do not span a volume. "
                "Export the image again with its spacing and orientation."
            )
        affine.flags.writeable = False
        object.__setattr__(self, "affine", affine)
        object.__setattr__(self, "shape", tuple(int(n) for n in self.shape))

    @classmethod
    def axial(cls, shape: tuple[int, ...], spacing_mm: ArrayLike, origin: ArrayLike = 0) -> Self:
        """A grid with slices along z, rows along y and columns along x.

        Parameters
        ----------
        shape, spacing_mm
            The numbers of slices, rows and columns, and the distances between them.
        origin
            The first voxel's centre, as x, y, z in LPS mm.
        """
        affine = np.eye(4)
        affine[:3, :3] = np.fliplr(np.eye(3)) * np.asarray(spacing_mm)
        affine[:3, 3] = origin
        return cls(shape, affine)

    @cached_property
    def spacing_mm(self) -> Doubles:
        """The distances between slices, rows and columns."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @cached_property
    def voxel_ml(self) -> float:
        """The volume of one voxel."""
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    @property
    def patient_order(self) -> list[int]:
        """The array's axes in the order nearest to the patient's z, y and x."""
        directions = np.abs(self.affine[:3, :3] / self.spacing_mm)
        axial = int(directions[2].argmax())
        return [axial, *sorted({0, 1, 2} - {axial}, key=lambda axis: -directions[1, axis])]

    @cached_property
    def _inverse(self) -> Doubles:
        return np.asarray(np.linalg.inv(self.affine[:3, :3]))

    @property
    def whole(self) -> Window:
        """The window that covers the grid."""
        return tuple(slice(0, n) for n in self.shape)

    @property
    def corners(self) -> Doubles:
        """The centres of the eight corner voxels."""
        return self.to_patient(list(product(*((0, n - 1) for n in self.shape))))

    def to_patient(self, index: ArrayLike) -> Doubles:
        """LPS mm of one index or of many (n x 3)."""
        return np.asarray(index, np.float64) @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, point: ArrayLike) -> Doubles:
        """Continuous (slice, row, column) of one point or of many (n x 3)."""
        return (np.asarray(point, np.float64) - self.affine[:3, 3]) @ self._inverse.T

    def covers(self, point: ArrayLike) -> bool:
        """Whether a voxel holds `point`."""
        index = np.rint(self.to_index(point))
        return bool(((index >= 0) & (index < self.shape)).all())

    def voxel_at(self, point: ArrayLike) -> tuple[int, ...]:
        """The voxel that holds `point`; an error if none does."""
        if not self.covers(point):
            spans = zip("xyz", self.corners.min(axis=0), self.corners.max(axis=0), strict=True)
            raise PetvolError(
                f"The point {format_point(point)} is outside the image, which spans "
                + ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in spans)
                + ". Give LPS millimetres. To convert from RAS, negate x and y."
            )
        return tuple(int(i) for i in np.rint(self.to_index(point)))

    def clip(self, start: ArrayLike, stop: ArrayLike) -> Window:
        """The part of the block from index `start` up to `stop` that is on the grid."""
        start, stop = np.clip(start, 0, self.shape), np.clip(stop, 0, self.shape)
        return tuple(slice(int(a), int(max(a, b))) for a, b in zip(start, stop, strict=True))

    def pad(self, window: Window, margin_mm: float) -> Window:
        """`window` with at least `margin_mm` more on every side, as far as the grid goes."""
        margin = np.ceil(margin_mm / self.spacing_mm - 1e-6)
        return self.clip([s.start for s in window] - margin, [s.stop for s in window] + margin)

    def crop(self, window: Window) -> "Grid":
        """The grid of a block, whose voxels stay where they are in the patient."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_patient([s.start for s in window])
        return Grid(tuple(s.stop - s.start for s in window), affine)

    def matches(self, other: "Grid") -> bool:
        """Whether the same indices mean the same places, to within header rounding."""
        if self is other:
            return True
        drift_mm = np.abs(self.corners - other.corners).max()
        return (
            self.shape == other.shape
            and bool(drift_mm <= _SAME_PLACE_VOXELS * self.spacing_mm.min())
            and np.allclose(self.spacing_mm, other.spacing_mm, rtol=0.01)
        )

    def require_same(self, other: "Grid") -> None:
        """Raise a `PetvolError` unless `other` matches."""
        if not self.matches(other):
            raise PetvolError(
                f"The grids differ: one has {self}, and the other {other}. "
                "Resample one onto the other first."
            )

    def __str__(self) -> str:
        size = "x".join(str(n) for n in self.shape[::-1])
        spacing = "x".join(f"{s:.3g}" for s in self.spacing_mm[::-1])
        return f"{size} voxels of {spacing} mm from {format_point(self.affine[:3, 3])}"

    def window_of(self, crop: "Grid") -> Window:
        """The window of this grid that a crop of it covers: the inverse of `crop`."""
        start = np.rint(self.to_index(crop.affine[:3, 3]))
        return self.clip(start, start + crop.shape)


def as_point(at: ArrayLike) -> Point:
    try:
        x, y, z = np.asarray(at, dtype=np.float64).tolist()
    except (TypeError, ValueError):
        raise PetvolError(f"{at!r} is not a point. Give x, y and z in LPS millimetres.") from None
    return x, y, z


def format_point(point: ArrayLike) -> str:
    """A point as `--at` takes it."""
    return ",".join(f"{round(float(x), 2) + 0:g}" for x in np.ravel(point))


def relative(window: Window, outer: Window) -> Window:
    """`window` as an index into an array that covers only `outer`."""
    return tuple(
        slice(w.start - o.start, w.stop - o.start) for w, o in zip(window, outer, strict=True)
    )


def overlap(a: Window, b: Window) -> Window:
    """The block that two windows share; it may be empty."""
    starts = [max(p.start, q.start) for p, q in zip(a, b, strict=True)]
    stops = [min(p.stop, q.stop) for p, q in zip(a, b, strict=True)]
    return tuple(slice(start, max(start, stop)) for start, stop in zip(starts, stops, strict=True))


def enclose(*windows: Window) -> Window:
    """The smallest block that holds every window."""
    return tuple(
        slice(min(s.start for s in axis), max(s.stop for s in axis))
        for axis in zip(*windows, strict=True)
    )
