"""What the network sees: a cube of fixed size, laid over the image at a scale that fits.

Positions here are mm along the array's axes from its first voxel, with the axial axis first.
Training builds its inputs with the same code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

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
        return cls(centre, np.maximum(spacing, max(FINEST_MM, spacing.max() / _MOST_STRETCH)))

    @property
    def nodes(self) -> Doubles:
        """Their positions along each axis (3 x SIZE)."""
        return np.asarray(self.centre[:, None] + self.spacing[:, None] * STEPS)


def extent(weights: Floats, nodes: Sequence[Doubles] | Doubles) -> tuple[Doubles, Doubles]:
    """The centroid of `weights`, and the half extent of an ellipsoid with the same spread."""
    centre, half = np.empty((2, 3))
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        profile = weights.sum(axis=others, dtype=np.float64)
        centre[axis] = np.average(nodes[axis], weights=profile)
        half[axis] = np.sqrt(5 * np.average((nodes[axis] - centre[axis]) ** 2, weights=profile))
    return centre, half


def resample(
    array: Floats, voxel_mm: Doubles, nodes: Doubles, spacing: Doubles
) -> tuple[Floats, Floats]:
    """Cubic samples of `array`, averaged where nodes are sparser than voxels; and which exist."""
    matrices, window, inside = [], [], []
    for length, voxel, at, step in zip(array.shape, voxel_mm, nodes, spacing, strict=True):
        index, width = at / voxel, max(1.0, step / voxel)
        inside.append(np.clip(0.5 + np.minimum(index + 0.5, length - 0.5 - index) / width, 0, 1))
        index = index.clip(0, length - 1)
        start = max(0, int(index[0] - 2 * width))
        stop = min(length, int(index[-1] + 2 * width) + 1)
        weights = _catmull_rom(np.abs(index[:, None] - np.arange(start, stop)) / width)
        matrices.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
        window.append(slice(start, stop))
    with np.errstate(invalid="ignore"):
        samples = transform(block := array[tuple(window)], matrices)
    if not np.isfinite(samples).all():
        samples = transform(np.nan_to_num(block, posinf=0, neginf=0), matrices)
    return samples, _outer(inside)


@dataclass(frozen=True, eq=False)
class View:
    """One input to the network."""

    frame: Frame
    uptake: Floats
    """The image at the nodes."""
    valid: Floats
    """1 where a node is in the image, 0 beyond it."""
    channels: Floats
    """Uptake on a linear and on a logarithmic scale, `valid`, and the marker."""
    geometry: Floats
    """The sizes of nodes and voxels."""

    @classmethod
    def of(cls, array: Floats, voxel_mm: Doubles, frame: Frame, marker: Doubles) -> Self:
        """`marker` is the position whose lesion the network is to outline."""
        uptake, valid = resample(array, voxel_mm, frame.nodes, frame.spacing)
        squares = ((frame.nodes - marker[:, None]) / frame.spacing[:, None]) ** 2
        near = _outer(np.exp(-squares / 24)) * valid
        level = np.maximum(uptake, 0) / (uptake.max() if uptake.max() > 0 else 1)
        # A power mean: set by the lesion, whether it fills the neighbourhood or not.
        typical = np.cbrt(np.vdot(near, level * level * level) / (near.sum() + 1e-12))
        level /= max(typical, 1e-4)
        channels = (
            (4 * np.tanh(level / 4) - 0.5) * valid,
            (np.log(level + 0.08) + 0.5) * valid,
            1 - valid,
            3 * _outer(np.exp(-squares / 4)),
        )
        # Voxels much finer than the nodes all look alike.
        sizes = np.log([frame.spacing, np.maximum(voxel_mm, 0.65 * frame.spacing)])
        geometry = 2 * (sizes.ravel() - 1)
        return cls(frame, uptake, valid, np.stack(channels), geometry.astype(np.float32))


def _outer(rows: Sequence[Doubles] | Doubles) -> Floats:
    z, y, x = (np.where(row > 1e-8, row, 0).astype(np.float32) for row in rows)
    return np.asarray(z[:, None, None] * y[:, None] * x)


def _catmull_rom(distance: Doubles) -> Doubles:
    inner = (1.5 * distance - 2.5) * distance**2 + 1
    outer = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return np.where(distance < 1, inner, np.where(distance < 2, outer, 0))
