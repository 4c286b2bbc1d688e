"""What the network sees: a cube of fixed size, laid over the image at a scale that fits.

Positions here are mm along the array's axes from its first voxel, with the axial axis first.
Training builds its inputs with the same code, so most arrays may have a leading batch axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from petvol.core import Doubles, Floats
from petvol.core.lazy import cached_property
from petvol.core.separable import transform

SIZE = 32
STEPS = np.arange(SIZE) - (SIZE - 1) / 2
_FINEST_MM = 2.0
_MOST_STRETCH = 1.6


@dataclass(frozen=True, eq=False)
class Frame:
    """Where the cube's nodes lie."""

    centre: Doubles
    spacing: Doubles
    """Between the nodes at the centre."""
    flare: Doubles = field(default_factory=lambda: np.full(3, 1e-4))
    """By how much of itself the spacing grows from one outer node to the next."""

    @classmethod
    def at_click(cls, click: Doubles) -> Self:
        """Fine enough at the click to part two nodes, yet 340 mm across."""
        return cls(click, np.full_like(click, 2.8), np.full_like(click, 0.21))

    @classmethod
    def around(cls, centre: Doubles, half_extent: Doubles) -> Self:
        """The even frame that holds a lesion of that half extent, with background on every side."""
        spacing = (2.5 * half_extent + 16) / SIZE
        least = spacing.max(axis=-1, keepdims=True) / _MOST_STRETCH
        return cls(centre, np.maximum(spacing, least).clip(_FINEST_MM), np.full_like(centre, 1e-4))

    @cached_property
    def nodes(self) -> Doubles:
        """Their positions along each axis (3 x SIZE)."""
        offsets = np.sinh(self.flare[..., None] * STEPS) * (self.spacing / self.flare)[..., None]
        return np.asarray(self.centre[..., None] + offsets)

    @cached_property
    def gaps(self) -> Doubles:
        """The spacing at each node (3 x SIZE)."""
        return np.asarray(self.spacing[..., None] * np.cosh(self.flare[..., None] * STEPS))

    def steps_to(self, positions: Doubles) -> Doubles:
        """How many nodes from the centre each position lies. Its last axis is z, y, x."""
        stretched = (positions - self.centre) * self.flare / self.spacing
        return np.asarray(np.arcsinh(stretched) / self.flare)


def extent(weights: Floats, nodes: Sequence[Doubles] | Doubles) -> tuple[Doubles, Doubles]:
    """The centroid of `weights`, and the half extent of an ellipsoid with the same spread."""
    centre, half = np.empty((2, 3))
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        profile = weights.sum(axis=others, dtype=np.float64)
        centre[axis] = np.average(nodes[axis], weights=profile)
        half[axis] = np.sqrt(5 * np.average((nodes[axis] - centre[axis]) ** 2, weights=profile))
    return centre, half


def outer(rows: Floats) -> Floats:
    """The volume that is the product of a row along each axis. Training calls it with tensors."""
    z, y, x = (rows[..., axis, :] for axis in range(3))
    volume: Floats = z[..., :, None, None] * y[..., None, :, None] * x[..., None, None, :]
    return volume


def resample(array: Floats, voxel_mm: Doubles, nodes: Doubles, gaps: Doubles) -> Floats:
    """Cubic samples of `array`, averaged where nodes are sparser than voxels."""
    matrices, window = [], []
    for length, voxel, at, gap in zip(array.shape, voxel_mm, nodes, gaps, strict=True):
        index, width = (at / voxel).clip(0, length - 1), np.maximum(1, gap / voxel).reshape(-1, 1)
        reach = 2 * width.min()
        start, stop = max(0, int(index[0] - reach)), min(length, int(index[-1] + reach) + 1)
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


def field_of(shape: ArrayLike, voxel_mm: Doubles, start: ArrayLike = 0) -> Doubles:
    """The outer faces (2 x 3) of a block of voxels."""
    low = (np.asarray(start) - 0.5) * voxel_mm
    return np.stack([low, low + np.asarray(shape) * voxel_mm], axis=-2)


def between(faces: Doubles, nodes: Doubles, ramp_mm: Doubles) -> Doubles:
    """Along each axis: 1 where a node lies between the faces (2 x 3), and 0 beyond them."""
    room = np.minimum(nodes - faces[..., 0, :, None], faces[..., 1, :, None] - nodes)
    return np.asarray(np.clip(0.5 + room / ramp_mm, 0, 1))


def spots(frame: Frame, positions: Doubles, spread: float = 4) -> Doubles:
    """Along each axis, a bell at each position, or zeros where that is not a number."""
    steps = frame.steps_to(positions).clip(STEPS[0] - 1, STEPS[-1] + 1)
    return np.asarray(np.nan_to_num(np.exp(-((STEPS - steps[..., None]) ** 2) / spread)))


def rulers(frame: Frame, voxel_mm: Doubles, image: Doubles, click: Doubles, box: Doubles) -> Floats:
    """Six rows of numbers along each axis (3 x 6 x SIZE), which tell the network where it is.

    They mark the `image`'s faces, the neighbourhood of the `click`, the click, the voxels'
    centres, the faces of the `box`, and the spacing. A missing click or box is not a number.
    """
    voxel_mm = voxel_mm[..., None]
    ramp_mm, coarseness = np.maximum(frame.gaps, voxel_mm), (voxel_mm / frame.gaps - 1).clip(0, 1)
    rows = np.stack(
        [
            between(image, frame.nodes, ramp_mm),
            np.where(np.isnan(click)[..., None], np.exp(-(STEPS**2) / 90), spots(frame, click, 24)),
            spots(frame, click),
            np.cos(2 * np.pi * frame.nodes / voxel_mm) * coarseness,
            np.nan_to_num(between(box, frame.nodes, ramp_mm)),
            np.log(frame.gaps / frame.spacing[..., None]),
        ],
        axis=-2,
    )
    return flushed(rows)


def flushed(values: Doubles | Floats) -> Floats:
    """Without the tiny numbers that are slow to multiply."""
    return np.where(np.abs(values) > 1e-4, values, 0).astype(np.float32)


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
    marks: Floats
    """Three volumes: the rough outline to refine, the points to include, and those to exclude."""
    rulers: Floats
    sizes: Floats

    @cached_property
    def valid(self) -> Floats:
        """1 where a node is in the image, 0 beyond it."""
        return outer(self.rulers[:, 0])

    @cached_property
    def ml(self) -> Floats:
        """How much of the image each node stands for."""
        return outer((self.rulers[:, 0] * self.frame.gaps / 10).astype(np.float32))

    @property
    def box(self) -> Floats:
        """1 where a node is in the user's box."""
        return outer(self.rulers[:, 4])
