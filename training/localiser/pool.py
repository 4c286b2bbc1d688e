"""The newest examples, held on the device that trains."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from petvol.methods.localiser.patch import catmull_rom
from training.localiser.shards import LESION, Packed

_PER_SHARD = 4


class ExamplePool:
    """A ring buffer of `capacity` values, in which new shards overwrite the oldest."""

    def __init__(self, capacity: int, device: str) -> None:
        self._capacity, self._end = capacity, 0
        self._values = torch.empty(capacity, dtype=torch.float16, device=device)
        self._shards: deque[tuple[int, np.ndarray, np.ndarray]] = deque()

    def add(self, packed: Packed) -> None:
        values, lesions = packed
        if self._end % self._capacity + len(values) > self._capacity:
            self._end += -self._end % self._capacity
        start = self._end % self._capacity
        self._values[start : start + len(values)] = torch.from_numpy(values)
        lesions = lesions.copy()
        lesions["image"]["start"] += start
        lesions["depth"]["start"] += start
        self._shards.append((self._end, lesions, lesions["odds"].cumsum(axis=0).T.copy()))
        self._end += len(values)
        while self._shards[0][0] < self._end - self._capacity:
            self._shards.popleft()

    def draw(self, rng: np.random.Generator, count: int, task: int) -> np.ndarray:
        """Random lesions, weighted by their odds for `task`: 0 to refine, or 1 to propose."""
        shards = [self._shards[i] for i in rng.integers(len(self._shards), size=2 * count)]
        totals = np.array([sums[task, -1] for *_, sums in shards])
        picks = []
        for i in rng.choice(len(shards), -(-count // _PER_SHARD), p=totals / totals.sum()):
            _, lesions, sums = shards[i]
            picks.append(lesions[sums[task].searchsorted(rng.random(_PER_SHARD) * totals[i])])
        # np.concatenate is slow on records.
        return np.frombuffer(b"".join(pick.tobytes() for pick in picks), LESION)[:count]

    def resample(self, layout: Tensor, index: Tensor, width: Tensor, side: int) -> Tensor:
        """`patch.resample` for a batch of blocks, none of which is longer than `side`.

        `layout` holds each one's start, two strides and shape; `index` and `width` are in voxels.
        """
        start, slices, rows = layout[:, :3, None, None].unbind(1)
        shape, along = layout[:, 3:, None], torch.arange(side, device=layout.device)
        z, y, _ = along.minimum(shape - 1).unbind(1)
        block = self._values.unfold(0, side, 1)[start + z[:, :, None] * slices + y[:, None] * rows]
        offsets = index.clamp(min=0).minimum(shape - 1)[..., None] - along
        weights = catmull_rom(offsets / width[..., None]) * (along < shape)[:, :, None]
        block = block.float()
        for matrix in (weights / weights.sum(3, keepdim=True)).unbind(1):
            # Each product takes the first axis away, and puts its nodes last.
            block = (block.flatten(2).mT @ matrix.mT).unflatten(1, block.shape[2:])
        return block
