"""The lattice of 32 x 32 x 32 points, called nodes, at which the network samples the image.

Positions here are mm along the array's axes from its first voxel, with the axial axis first.
Training builds its inputs with the same code, so most arrays may have a leading batch axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Doubles, Floats

SIZE = 32
STEPS = np.arange(SIZE) - (SIZE - 1) / 2
_FINEST_MM = 2.0
_MAX_ANISOTROPY = 1.6


@dataclass(frozen=True, eq=False)
class Lattice:
    """The points at which a patch samples the image."""

    centre: Doubles
    spacing: Doubles
    """The distance between nodes at the centre."""
    growth: Doubles = field(default_factory=lambda: np.full(3, 1e-4))
    """The relative growth of the spacing from one outer node to the next."""

    @classmethod
    def at_click(cls, click: Doubles) -> Self:
        """A lattice 340 mm across, yet fine enough at the click to separate two lymph nodes."""
        return cls(click, np.full_like(click, 2.8), np.full_like(click, 0.21))

    @classmethod
    def around(cls, centre: Doubles, half_extent: Doubles) -> Self:
        """An even lattice that holds a lesion of that half extent, with background all round."""
        spacing = (2.5 * half_extent + 16) / SIZE
        least = spacing.max(axis=-1, keepdims=True) / _MAX_ANISOTROPY
        return cls(centre, np.maximum(spacing, least).clip(_FINEST_MM), np.full_like(centre, 1e-4))

    @cached_property
    def nodes(self) -> Doubles:
        """The nodes' positions along each axis (3 x SIZE)."""
        offsets = np.sinh(self.growth[..., None] * STEPS) * (self.spacing / self.growth)[..., None]
        return np.asarray(self.centre[..., None] + offsets)

    @cached_property
    def gaps(self) -> Doubles:
        """The spacing at each node (3 x SIZE)."""
        return np.asarray(self.spacing[..., None] * np.cosh(self.growth[..., None] * STEPS))

    def steps_to(self, positions: Doubles) -> Doubles:
        """The offset of each position (z, y, x) from the centre, in nodes."""
        stretched = (positions - self.centre) * self.growth / self.spacing
        return np.asarray(np.arcsinh(stretched) / self.growth)

    def spots(self, positions: Doubles, spread: float = 4) -> Doubles:
        """Along each axis, a Gaussian at each position, or zeros where the position is NaN."""
        steps = self.steps_to(positions).clip(STEPS[0] - 1, STEPS[-1] + 1)
        return np.asarray(np.nan_to_num(np.exp(-((STEPS - steps[..., None]) ** 2) / spread)))

    def position_encoding(
        self, voxel_mm: Doubles, image: Doubles, click: Doubles, box: Doubles
    ) -> Floats:
        """Six rows of numbers along each axis (3 x 6 x SIZE), which tell the network where it is.

        They mark the `image`'s faces, the neighbourhood of the `click`, the click, the voxels'
        centres, the faces of the `box`, and the spacing. A missing click or box is NaN.
        """
        voxel_mm, no_click = voxel_mm[..., None], np.isnan(click)[..., None]
        ramp_mm = np.maximum(self.gaps, voxel_mm)
        coarseness = (voxel_mm / self.gaps - 1).clip(0, 1)
        rows = [
            between_faces(image, self.nodes, ramp_mm),
            np.where(no_click, np.exp(-(STEPS**2) / 90), self.spots(click, 24)),
            self.spots(click),
            np.cos(2 * np.pi * self.nodes / voxel_mm) * coarseness,
            np.nan_to_num(between_faces(box, self.nodes, ramp_mm)),
            np.log(self.gaps / self.spacing[..., None]),
        ]
        return flush_to_zero(np.stack(rows, axis=-2))

    def size_encoding(self, voxel_mm: Doubles) -> Floats:
        """The log spacing of nodes and of voxels (3 x 2), with a floor for much finer voxels."""
        mm = np.stack([self.spacing, np.maximum(voxel_mm, 0.65 * self.spacing)], axis=-1)
        return np.asarray(2 * np.log(mm) - 2, np.float32)


def extent(weights: Floats, nodes: Sequence[Doubles] | Doubles) -> tuple[Doubles, Doubles]:
    """The centroid of `weights`, and the half extent of an ellipsoid with the same spread."""
    centre, half = np.empty((2, 3))
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        profile = weights.sum(axis=others, dtype=np.float64)
        centre[axis] = np.average(nodes[axis], weights=profile)
        half[axis] = np.sqrt(5 * np.average((nodes[axis] - centre[axis]) ** 2, weights=profile))
    return centre, half


def outer_faces(shape: ArrayLike, voxel_mm: Doubles, start: ArrayLike = 0) -> Doubles:
    """The outer faces (2 x 3) of a block of voxels."""
    low = (np.asarray(start) - 0.5) * voxel_mm
    return np.stack([low, low + np.asarray(shape) * voxel_mm], axis=-2)


def between_faces(faces: Doubles, nodes: Doubles, ramp_mm: Doubles) -> Doubles:
    """Along each axis: 1 where a node lies between the faces (2 x 3), and 0 beyond them."""
    room = np.minimum(nodes - faces[..., 0, :, None], faces[..., 1, :, None] - nodes)
    return np.asarray(np.clip(0.5 + room / ramp_mm, 0, 1))


def flush_to_zero(values: Doubles | Floats) -> Floats:
    """`values` as float32, with tiny numbers set to 0 because they are slow to multiply."""
    return np.where(np.abs(values) > 1e-4, values, 0).astype(np.float32)
