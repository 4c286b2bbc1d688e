"""A lesion so clear-cut that a fixed threshold needs no search for its working region."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Image, Mask
from petvol.measurement.morphology import voxel_window
from petvol.methods.growing import grow, grow_within, hottest_voxel
from petvol.methods.summit import JUMP_RATIO, LEVELS, is_body

_STEPS = LEVELS[2:9]  # two thirds of the maximum, down to under a third
_LEAST_ML, _MOST_ML = 4.0, 1000.0
_NO_DIP = 0.6  # of the maximum
_REACH_MM = 40.0


@dataclass(frozen=True)
class Island:
    mask: Mask
    """It holds all the uptake that is connected to `hottest` at `level`."""
    level: float
    hottest: tuple[int, ...]


def find_island(image: Image, click: tuple[int, ...]) -> Island | None:
    """The lesion at `click`, if it is far above all round it and no dip lies before its maximum."""
    level = _STEPS[-1] * float(image.array[click])
    mask = grow(image, click, level, image.grid.pad(voxel_window(click), _REACH_MM), _MOST_ML)
    if not _LEAST_ML <= mask.volume_ml <= _MOST_ML or is_body(mask):
        return None
    hottest = hottest_voxel(image, mask)
    maximum = float(image.array[hottest])
    if hottest != click and hottest not in grow_within(image, click, _NO_DIP * maximum, mask):
        return None
    values = np.sort(image.array[mask.window][mask.block])
    counts = values.size - values.searchsorted((_STEPS * maximum).astype(np.float32))
    if counts[-1] * image.grid.voxel_ml < _LEAST_ML or max(counts[1:] / counts[:-1]) > JUMP_RATIO:
        return None
    # An organ that joins at the last steps shows no jump yet, so it vouches only for higher ones.
    return Island(mask, _STEPS[-3] * maximum, hottest)
