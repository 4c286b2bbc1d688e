"""Organ maps of five real patients, from which the synthetic bodies are built.

They are reduced from the TotalSegmentator data set (Wasserthal et al. 2023, CC BY 4.0); see
`atlas-credit.txt`. Positions in this package are (z, y, x) in millimetres from the centre of the
fifth lumbar vertebra: towards the head, the back and the patient's left.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from petvol.core import Bools, Doubles

Labels = NDArray[np.uint8]

FILE = Path(__file__).with_name("atlas.npz")
VOXEL_MM = 3.0
ORIGIN_MM = np.array([-240.0, -210.0, -210.0])
SHAPE = (240, 110, 141)

TRUNKS = ("s0004", "s0327")
"""The maps that run from the neck to the hips."""
WHOLE_LIVERS = (*TRUNKS, "s0328")
ABDOMENS = (*WHOLE_LIVERS, "s0001", "s0006")


@dataclass(frozen=True, eq=False)
class OrganMap:
    """One patient's labels, and the TotalSegmentator name of each."""

    labels: Labels
    names: tuple[str, ...]

    def matching(self, *patterns: str) -> Bools:
        """For each label, whether its name matches one of the shell patterns."""
        return np.array([any(fnmatchcase(name, p) for p in patterns) for name in self.names])


@cache
def load(name: str) -> OrganMap:
    """One of `ABDOMENS`."""
    with np.load(FILE) as stored:
        return OrganMap(stored[name], tuple(stored["names"].tolist()))


@cache
def points(name: str, *patterns: str) -> Doubles:
    """The positions of the voxels of a map whose label matches one of the patterns (n x 3)."""
    organs = load(name)
    return np.asarray(np.argwhere(organs.matching(*patterns)[organs.labels]) * VOXEL_MM + ORIGIN_MM)


def centre(name: str, *patterns: str, z: float | None = None) -> Doubles:
    """The centroid of the matching labels, or of their slice that is nearest to height `z`."""
    inside = points(name, *patterns)
    if z is not None:
        distance = np.abs(inside[:, 0] - z)
        inside = inside[distance <= distance.min() + VOXEL_MM]
    return np.asarray(inside.mean(axis=0))
