"""The newest examples, held on the device that trains."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from petvol.methods.fraction.view import catmull_rom
from training.shards import LESION, Packed


class Pool:
    """A ring of `capacity` values: new shards overwrite the oldest."""

    def __init__(self, capacity: int, device: str) -> None:
        self._capacity, self._end = capacity, 0
        self._values = torch.empty(capacity, dtype=torch.float16, device=device)
        self._shards: deque[tuple[int, np.ndarray]] = deque()

    def add(self, packed: Packed) -> None:
        values, lesions = packed
        if self._end % self._capacity + len(values) > self._capacity:
            self._end += -self._end % self._capacity
        start = self._end % self._capacity
        self._values[start : start + len(values)] = torch.from_numpy(values)
        lesions = lesions.copy()
        lesions["image"]["start"] += start
        lesions["depth"]["start"] += start
        self._shards.append((self._end, lesions))
        self._end += len(values)
        while self._shards[0][0] < self._end - self._capacity:
            self._shards.popleft()

    def draw(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Random lesions, three from each of some shards."""
        shards = [self._shards[i][1] for i in rng.integers(len(self._shards), size=count // 3)]
        picks = [lesions[rng.integers(len(lesions), size=3)] for lesions in shards]
        # np.concatenate is slow on records.
        return np.frombuffer(b"".join(pick.tobytes() for pick in picks), LESION)

    def resample(self, layout: Tensor, index: Tensor, width: Tensor, side: int) -> Tensor:
        """`view.resample` for a batch of volumes, none of which is longer than `side`.

        `layout` holds each one's start and shape; `index` and `width` are in its own voxels.
        """
        start, shape = layout[:, 0, None, None], layout[:, 1:, None]
        along = torch.arange(side, device=layout.device)
        z, y, _ = along.minimum(shape - 1).unbind(1)
        rows = start + (z[:, :, None] * shape[:, 1:2] + y[:, None]) * shape[:, 2:]
        block = self._values.unfold(0, side, 1)[rows].float()
        offsets = index.clamp(min=0).minimum(shape - 1)[..., None] - along
        weights = catmull_rom(offsets / width[..., None, None]) * (along < shape)[:, :, None]
        for matrix in (weights / weights.sum(3, keepdim=True)).unbind(1):
            # Each product takes the first axis away, and puts its nodes last.
            block = (block.flatten(2).mT @ matrix.mT).unflatten(1, block.shape[2:])
        return block
