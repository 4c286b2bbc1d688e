"""What the network sees: a cube of fixed size, laid over the image at a scale that fits.

Positions here are mm along the array's axes from its first voxel, with the axial axis first.
Training builds its inputs with the same code, so frames and rulers may have a leading batch axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Doubles, Floats
from petvol.core.separable import transform

SIZE = 32
FINEST_MM = 2.0
WIDE_MM = 8.0
STEPS = np.arange(SIZE) - (SIZE - 1) / 2
_MOST_STRETCH = 1.6


@dataclass(frozen=True, eq=False)
class Frame:
    """Where the cube's nodes lie."""

    centre: Doubles
    spacing: Doubles

    @classmethod
    def cubic(cls, centre: Doubles, spacing_mm: float) -> Self:
        return cls(centre, np.full(3, spacing_mm))

    @classmethod
    def around(cls, centre: Doubles, half_extent: Doubles) -> Self:
        """The frame that holds a lesion of that half extent, with background on every side."""
        spacing = (2.5 * half_extent + 16) / SIZE
        least = spacing.max(axis=-1, keepdims=True) / _MOST_STRETCH
        return cls(centre, np.maximum(spacing, least).clip(FINEST_MM))

    @cached_property
    def nodes(self) -> Doubles:
        """Their positions along each axis (3 x SIZE)."""
        return np.asarray(self.centre[..., None] + self.spacing[..., None] * STEPS)


def extent(weights: Floats, nodes: Sequence[Doubles] | Doubles) -> tuple[Doubles, Doubles]:
    """The centroid of `weights`, and the half extent of an ellipsoid with the same spread."""
    centre, half = np.empty((2, 3))
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        profile = weights.sum(axis=others, dtype=np.float64)
        centre[axis] = np.average(nodes[axis], weights=profile)
        half[axis] = np.sqrt(5 * np.average((nodes[axis] - centre[axis]) ** 2, weights=profile))
    return centre, half


def resample(array: Floats, voxel_mm: Doubles, nodes: Doubles, spacing: Doubles) -> Floats:
    """Cubic samples of `array`, averaged where nodes are sparser than voxels."""
    matrices, window = [], []
    for length, voxel, at, step in zip(array.shape, voxel_mm, nodes, spacing, strict=True):
        index, width = (at / voxel).clip(0, length - 1), max(1.0, step / voxel)
        start = max(0, int(index[0] - 2 * width))
        stop = min(length, int(index[-1] + 2 * width) + 1)
        weights = catmull_rom((index[:, None] - np.arange(start, stop)) / width)
        matrices.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
        window.append(slice(start, stop))
    with np.errstate(invalid="ignore"):
        samples = transform(block := array[tuple(window)], matrices)
    if not np.isfinite(samples).all():
        samples = transform(np.nan_to_num(block, posinf=0, neginf=0), matrices)
    return samples


def catmull_rom(offset: Doubles) -> Doubles:
    """The cubic kernel. Training calls it with tensors."""
    near, far = (1 - abs(offset)).clip(0), (2 - abs(offset)).clip(0)
    weights: Doubles = near * near * (1 - 2 * near) + far * far * (far - 1) / 2
    return weights


def within(nodes: Doubles, spacing: Doubles, voxel_mm: Doubles, shape: ArrayLike) -> Doubles:
    """Along each axis: 1 where a node is in an array of that shape, and 0 beyond it."""
    half = (np.asarray(shape) * voxel_mm / 2)[..., None]
    room = half - np.abs(nodes + voxel_mm[..., None] / 2 - half)
    return np.asarray(np.clip(0.5 + room / np.maximum(spacing, voxel_mm)[..., None], 0, 1))


def rulers(frame: Frame, marker: Doubles, voxel_mm: Doubles, shape: ArrayLike) -> Floats:
    """Four rows of numbers along each axis (3 x 4 x SIZE), which tell the network where it is.

    They mark the image's extent, the marker's neighbourhood, the marker, and the voxels' centres.
    """
    squares = ((frame.nodes - marker[..., None]) / frame.spacing[..., None]) ** 2
    coarseness = (voxel_mm / frame.spacing - 1).clip(0, 1)
    rows = np.stack(
        [
            within(frame.nodes, frame.spacing, voxel_mm, shape),
            np.exp(-squares / 24),
            np.exp(-squares / 4),
            np.cos(2 * np.pi * frame.nodes / voxel_mm[..., None]) * coarseness[..., None],
        ],
        axis=-2,
    )
    return np.where(np.abs(rows) > 1e-6, rows, 0).astype(np.float32)  # tiny numbers are slow


def sizes(frame: Frame, voxel_mm: Doubles) -> Floats:
    """Of nodes and voxels along each axis (3 x 2). Voxels much finer than nodes all look alike."""
    mm = np.stack([frame.spacing, np.maximum(voxel_mm, 0.65 * frame.spacing)], axis=-1)
    return np.asarray(2 * np.log(mm) - 2, np.float32)


@dataclass(frozen=True, eq=False)
class View:
    """One input to the network."""

    frame: Frame
    uptake: Floats
    """The image at the nodes."""
    rulers: Floats
    sizes: Floats

    @classmethod
    def of(cls, array: Floats, voxel_mm: Doubles, frame: Frame, marker: Doubles) -> Self:
        """`marker` is the position whose lesion the network is to outline."""
        uptake = resample(array, voxel_mm, frame.nodes, frame.spacing)
        marks = rulers(frame, marker, voxel_mm, array.shape)
        return cls(frame, uptake, marks, sizes(frame, voxel_mm))

    @cached_property
    def valid(self) -> Floats:
        """1 where a node is in the image, 0 beyond it."""
        z, y, x = self.rulers[:, 0]
        return np.asarray(z[:, None, None] * y[:, None] * x)
