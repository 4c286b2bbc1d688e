"""A coarse copy of a scan in multiples of its soft tissue's uptake, and the body's outline."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Bools, Doubles, Floats, Grid, Image, Ints, Mask
from petvol.registration.coarsening import SKIN_LEVEL, VOXEL_MM, coarsen, tissue_level

LEAST_TRUNK = 0.6
"""The `Body.size` of a young child's trunk."""

_ADULT_MM = 250  # the geometric mean of a trunk's width and depth
_BODIES: WeakKeyDictionary[Image, "Body"] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Body:
    """A *place* is millimetres from the first voxel towards the head, the back and the left."""

    uptake: Floats
    """In multiples of `tissue`."""
    grid: Grid
    tissue: float
    """Soft tissue's uptake in the scan's unit."""

    @staticmethod
    def of(image: Image) -> "Body":
        """Made once for each image."""
        if image not in _BODIES:
            coarse = coarsen(image, VOXEL_MM)
            tissue = tissue_level(coarse.array)
            body = Mask.from_array(coarse.array > SKIN_LEVEL * tissue, coarse.grid)
            window = coarse.grid.pad(body.window, VOXEL_MM)
            _BODIES[image] = Body(coarse.array[window] / tissue, coarse.grid.crop(window), tissue)
        return _BODIES[image]

    @cached_property
    def inside(self) -> Bools:
        """Within the skin, lungs and gas included."""
        warm = self.uptake > SKIN_LEVEL
        inside = np.ones_like(warm)
        for axis in (1, 2):
            inside &= np.logical_or.accumulate(warm, axis)
            inside &= np.flip(np.logical_or.accumulate(np.flip(warm, axis), axis), axis)
        return inside

    @cached_property
    def _sections(self) -> Doubles:
        """Of each slice: its centre's y and x, its depth and its width. Arms count for little."""
        thickness = self.inside.sum(axis=1) * VOXEL_MM
        depth = thickness.max(axis=1)
        weights = (thickness / np.maximum(depth, 1)[:, None]) ** 4 + 1e-9
        y, x = (np.arange(n) * VOXEL_MM for n in self.uptake.shape[1:])
        middles = y @ self.inside * VOXEL_MM / np.maximum(thickness, 1)
        centres = [(weights * v).sum(axis=1) / weights.sum(axis=1) for v in (middles, x)]
        width = (thickness > 0.5 * depth[:, None]).sum(axis=1) * VOXEL_MM
        return np.array([*centres, depth, width])

    def section(self, z_mm: ArrayLike) -> Doubles:
        """At one height or many: the centre's y and x, and the depth and width, in mm."""
        heights = np.arange(len(self.uptake)) * VOXEL_MM
        return np.array([np.interp(np.asarray(z_mm, float), heights, v) for v in self._sections])

    def size(self, z_mm: ArrayLike) -> Doubles:
        """How thick the body is at a height, where an adult's trunk is about 1."""
        _, _, depth, width = self.section(z_mm)
        return np.asarray(np.sqrt(depth * width) / _ADULT_MM)

    def bearing(self, places: Doubles) -> tuple[Doubles, Doubles]:
        """How far back and how far left of the centre: the skin is at about -1 and 1."""
        y, x, depth, width = self.section(places[..., 0])
        return 2 * (places[..., 1] - y) / (depth + 1), 2 * (places[..., 2] - x) / (width + 1)

    def place(self, points: ArrayLike) -> Doubles:
        """Of one point or many in LPS mm."""
        return self.grid.to_index(points) * VOXEL_MM

    def voxels(self, places: Doubles) -> tuple[Ints, ...]:
        """An index of the nearest voxels."""
        index = np.rint(np.moveaxis(places, -1, 0) / VOXEL_MM).astype(np.intp)
        return tuple(i.clip(0, n - 1) for i, n in zip(index, self.uptake.shape, strict=True))

    def at(self, places: Doubles) -> Floats:
        """The uptake of the nearest voxels."""
        return np.asarray(self.uptake[self.voxels(places)])

    def places(self, mask: Mask) -> Doubles:
        """Of the voxels of a mask on any grid; where those are fine, of an even sample of them."""
        strides = np.maximum(1, 0.5 * VOXEL_MM // mask.grid.spacing_mm).astype(int)
        index = np.argwhere(mask.block[tuple(slice(None, None, n) for n in strides)]) * strides
        index = index if len(index) > 100 else np.argwhere(mask.block)
        return self.place(mask.grid.to_patient(index + [s.start for s in mask.window]))

    def mask(self, mask: Mask) -> Mask:
        """The voxels of this copy that a mask on any grid reaches."""
        index = np.array(self.voxels(self.places(mask)))
        window = self.grid.clip(index.min(axis=1), index.max(axis=1) + 1)
        block = np.zeros([s.stop - s.start for s in window], bool)
        block[tuple(index - index.min(axis=1, keepdims=True))] = True
        return Mask(self.grid, window, block)


def places_of(voxels: Bools) -> Doubles:
    """Of the chosen voxels of a `Body` (n x 3)."""
    return np.asarray(np.argwhere(voxels) * VOXEL_MM, np.float64)


def ellipsoid(radii_mm: ArrayLike, across: int = 7) -> Doubles:
    """Offsets that fill an ellipsoid evenly (n x 3), with `across` of them along each axis."""
    cube = (np.indices((across,) * 3).reshape(3, -1).T * 2 + 1) / across - 1
    return np.asarray(cube[np.linalg.norm(cube, axis=1) <= 1] * np.asarray(radii_mm))
