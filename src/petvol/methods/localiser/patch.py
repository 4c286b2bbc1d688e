"""The network's input: the image and the prompts, sampled on a lattice."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from petvol.core import Doubles, Floats
from petvol.core.separable import transform
from petvol.methods.localiser.lattice import Lattice

if TYPE_CHECKING:
    from torch import Tensor

_Array = TypeVar("_Array", Floats, Doubles, "Tensor")


@dataclass(frozen=True, eq=False)
class ImagePatch:
    """One input to the network."""

    lattice: Lattice
    uptake: Floats
    """The image at the nodes."""
    marks: Floats
    """Three volumes: the rough outline to refine, the points to include, and those to exclude."""
    encoding: Floats
    """The lattice's `position_encoding`."""
    sizes: Floats

    @cached_property
    def valid(self) -> Floats:
        """1 where a node is in the image, 0 beyond it."""
        return outer(self.encoding[:, 0])

    @cached_property
    def ml(self) -> Floats:
        """The volume of image that each node stands for."""
        return outer((self.encoding[:, 0] * self.lattice.gaps / 10).astype(np.float32))

    @property
    def box(self) -> Floats:
        """1 where a node is in the user's box."""
        return outer(self.encoding[:, 4])


def outer(rows: _Array) -> _Array:
    """The outer product of three rows, one for each axis. Training calls it with tensors."""
    z, y, x = (rows[..., axis, :] for axis in range(3))
    volume: _Array = z[..., :, None, None] * y[..., None, :, None] * x[..., None, None, :]
    return volume


def resample(array: Floats, voxel_mm: Doubles, nodes: Iterable[Doubles], gaps: Doubles) -> Floats:
    """Cubic samples of `array`, averaged where nodes are sparser than voxels."""
    matrices, window = [], []
    for length, voxel, at, gap in zip(array.shape, voxel_mm, nodes, gaps, strict=True):
        index, width = (at / voxel).clip(0, length - 1), np.maximum(1, gap / voxel).reshape(-1, 1)
        reach = 2 * width.min()
        start, stop = max(0, ceil(index[0] - reach)), min(length, floor(index[-1] + reach) + 1)
        weights = catmull_rom((index[:, None] - np.arange(start, stop)) / width)
        matrices.append((weights / weights.sum(axis=1, keepdims=True)).astype(np.float32))
        window.append(slice(start, stop))
    with np.errstate(invalid="ignore"):
        samples = transform(block := array[tuple(window)], matrices)
    if not np.isfinite(samples).all():
        samples = transform(np.nan_to_num(block, posinf=0, neginf=0), matrices)
    return samples


def catmull_rom(offset: _Array) -> _Array:
    """The cubic kernel. Training calls it with tensors."""
    near, far = (1 - abs(offset)).clip(0), (2 - abs(offset)).clip(0)
    weights: _Array = near * near * (1 - 2 * near) + far * far * (far - 1) / 2
    return weights
