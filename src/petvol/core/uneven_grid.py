"""A CT whose slice spacing changes along the patient, held on a regular grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.core import Bools, Doubles, Floats, Grid, Ints, Mask

_TIE = 1e-3


@dataclass(frozen=True, eq=False)
class UnevenGrid(Grid):
    """A regular grid that is at least as fine as the CT's closest slices."""

    acquired: Doubles
    """The position of each acquired slice, as a fractional slice index of this grid."""

    @cached_property
    def nearest_acquired(self) -> Ints:
        """For each slice of the grid, the index of the nearest acquired slice.

        Ties go the same way in the patient, whichever way the slices are counted.
        """
        tie = _TIE * np.sign(max(self.affine[:3, 0], key=abs))
        halfway = (self.acquired[:-1] + self.acquired[1:]) / 2
        return np.asarray(np.searchsorted(halfway, np.arange(self.shape[0]) + tie))

    @property
    def thickness_mm(self) -> Doubles:
        """The thickness of the slab around each acquired slice."""
        return np.asarray(np.gradient(self.acquired) * self.spacing_mm[0])

    def interpolate(self, slices: Floats) -> Floats:
        """The CT's slices on this grid, by linear interpolation between them."""
        array = np.empty(self.shape, np.float32)
        places = np.interp(np.arange(len(array)), self.acquired, np.arange(len(slices)))
        for out, place in zip(array, places.round(3).tolist(), strict=True):
            below = min(int(place), len(slices) - 2)
            out[:] = (below + 1 - place) * slices[below] + (place - below) * slices[below + 1]
        return array

    def sample(self, mask: Mask) -> tuple[int, Bools]:
        """Sample a mask on the acquired slices: the first one's index, and the sampled block.

        A mask that lies wholly between two slices goes on the nearer, so that it is not lost.
        """
        rows = np.rint(self.acquired).clip(0, self.shape[0] - 1).astype(int) - mask.window[0].start
        cutting = np.flatnonzero((rows >= 0) & (rows < len(mask.block)))
        if (block := mask.block[rows[cutting]]).any():
            return int(cutting[0]), block
        fullest = int(mask.block.sum(axis=(1, 2)).argmax())
        return int(self.nearest_acquired[mask.window[0]][fullest]), mask.block[fullest][None]

    def fill_slabs(self, mask: Mask) -> Mask:
        """A mask that was drawn on the CT's slices alone, with the slices between them filled.

        Any other mask is returned as it is.
        """
        drawn = np.flatnonzero(mask.block.any(axis=(1, 2))) + mask.window[0].start
        owners = self.nearest_acquired[drawn]
        if not mask or np.abs(self.acquired[owners] - drawn).max() > 0.5 + _TIE:
            return mask
        covered = np.flatnonzero(np.isin(self.nearest_acquired, owners))
        start, stop = int(covered[0]), int(covered[-1]) + 1
        block = np.zeros((stop - start, *mask.block.shape[1:]), dtype=bool)
        for index, owner in zip(drawn - mask.window[0].start, owners, strict=True):
            block[self.nearest_acquired[start:stop] == owner] |= mask.block[index]
        return Mask.from_array(block, self, (slice(start, stop), *mask.window[1:]))
