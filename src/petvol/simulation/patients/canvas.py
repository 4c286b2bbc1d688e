"""The label map on which a body is drawn."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Bools, Doubles, Ints, Window
from petvol.simulation.patients import atlas
from petvol.simulation.patients.atlas import VOXEL_MM, Labels
from petvol.simulation.patients.shapes import Solid
from petvol.simulation.patients.tissues import Tissue, among

ORIGIN_MM = np.array([-1080.0, -300.0, -330.0])
SHAPE = (670, 160, 221)

OUTSIDE = among(Tissue.AIR)
SOFT = among(Tissue.FAT, Tissue.VISCERAL_FAT, Tissue.MEDIASTINUM, Tissue.MUSCLE)
"""The tissues that fill the space between organs, and give way to them."""


class Canvas:
    """Room for a whole body at the atlas's voxel size. Its outermost voxels stay air."""

    def __init__(self) -> None:
        self.labels: Labels = np.zeros(SHAPE, dtype=np.uint8)

    @property
    def trunk(self) -> Labels:
        """A view of the part that the atlas covers."""
        start = index_of(atlas.ORIGIN_MM)
        return self.labels[tuple(map(slice, start, start + atlas.SHAPE))]

    def paint(
        self, solids: Iterable[Solid], tissue: Tissue, over: Bools | None = None, grow_mm: float = 0
    ) -> None:
        """Fills solids with a tissue: everywhere, or only where one of `over` lies."""
        for solid in solids:
            low, high = solid.bounds
            window = window_of(low - grow_mm, high + grow_mm)
            inside = solid.depth(coordinates(window)) > -grow_mm
            block = self.labels[window]
            block[inside if over is None else inside & over[block]] = tissue

    def tissue_at(self, points: ArrayLike) -> Labels:
        """The labels at one point or at many (n x 3)."""
        index = np.clip(index_of(points), 0, np.array(SHAPE) - 1)
        return np.asarray(self.labels[tuple(index.T)])


def index_of(points: ArrayLike) -> Ints:
    """The voxels that hold these points."""
    return np.asarray(np.rint((np.asarray(points) - ORIGIN_MM) / VOXEL_MM).astype(np.intp))


def window_of(low: Doubles, high: Doubles) -> Window:
    """The voxels between two corners, short of the canvas's outermost ones."""
    start, stop = np.clip([index_of(low), index_of(high) + 1], 1, np.array(SHAPE) - 1)
    return tuple(map(slice, start, stop))


def coordinates(window: Window) -> list[np.ndarray]:
    """z, y and x of a window's voxels, shaped to broadcast."""
    axes = [
        np.arange(s.start, s.stop) * VOXEL_MM + o for s, o in zip(window, ORIGIN_MM, strict=True)
    ]
    return [axis.astype(np.float32) for axis in np.ix_(*axes)]
