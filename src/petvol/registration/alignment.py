"""A rigid motion between two scans of one patient."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Doubles, Grid, Mask, PetvolError, Point
from petvol.core.grid import as_point
from petvol.core.motion import inverse, is_rigid, moved, rotation_angle_deg
from petvol.core.resampling import resample_mask
from petvol.measurement.extent import centroid

_MIN_SIMILARITY = 0.65
_MAX_ROTATION_DEG = 30
_RIGID_TOLERANCE = 0.01  # allows for the rounding of stored matrices


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the baseline's points lie on a follow-up. Two are equal if their numbers are.

    Parameters
    ----------
    matrix
        4x4, from the baseline's LPS mm to the follow-up's. Nested lists will do.
    similarity
        The correlation of the aligned scans within the body: 1 if they are the same, and about 0
        if they are unrelated.

    Raises
    ------
    PetvolError
        If the matrix is not a rigid motion, or the similarity is not finite.

    Examples
    --------
    >>> from petvol import anatomy
    >>> shift = [[1, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, -900], [0, 0, 0, 1]]
    >>> anatomy.Alignment(shift, 0.9).to_follow_up((1, 2, 3))
    (6.0, 2.0, -897.0)
    """

    matrix: Doubles
    similarity: float

    def __post_init__(self) -> None:
        matrix = np.array(self.matrix, dtype=np.float64)
        if not (is_rigid(matrix, _RIGID_TOLERANCE) and np.isfinite(self.similarity)):
            raise PetvolError(
                f"{matrix.tolist()} with a similarity of {self.similarity} is not a valid "
                "alignment. Give a 4x4 matrix that only rotates and shifts, and a finite "
                "similarity."
            )
        matrix.flags.writeable = False
        object.__setattr__(self, "matrix", matrix)
        object.__setattr__(self, "similarity", float(self.similarity))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Alignment) and self._numbers == other._numbers

    def __hash__(self) -> int:
        return hash(self._numbers)

    @property
    def _numbers(self) -> tuple[float, ...]:
        return (*self.matrix.flat, self.similarity)

    @property
    def trusted(self) -> bool:
        """False if the aligned scans correlate poorly, or the rotation is implausibly large."""
        return (
            rotation_angle_deg(self.matrix) < _MAX_ROTATION_DEG
            and self.similarity >= _MIN_SIMILARITY
        )

    def to_follow_up(self, point: Point) -> Point:
        """Where a point of the baseline lies on the follow-up, in LPS mm."""
        return _mapped(point, self.matrix)

    def to_baseline(self, point: Point) -> Point:
        """Where a point of the follow-up lies on the baseline, in LPS mm."""
        return _mapped(point, inverse(self.matrix))

    def carry(self, mask: Mask, grid: Grid) -> Mask:
        """A baseline mask on the follow-up's `grid`: cut, or empty, where it is out of view."""
        return _carried(mask, grid, self.matrix)

    def carry_back(self, mask: Mask, grid: Grid) -> Mask:
        """A follow-up mask on the baseline's `grid`: cut, or empty, where it is out of view."""
        return _carried(mask, grid, inverse(self.matrix))


def _mapped(point: Point, matrix: Doubles) -> Point:
    return as_point(matrix[:3, :3] @ point + matrix[:3, 3])


def _carried(mask: Mask, grid: Grid, matrix: Doubles) -> Mask:
    placed = Mask(moved(mask.grid, matrix), mask.window, mask.block)
    carried = resample_mask(placed, grid, clip=True)
    if carried or not mask:
        return carried
    # A small mask that falls between the centres of larger voxels keeps its nearest voxel.
    index = np.rint(grid.to_index(centroid(placed)))
    window = grid.clip(index, index + 1)
    return Mask.from_array(np.ones([s.stop - s.start for s in window]), grid, window)
