"""The newest examples, held on the device that trains."""

import numpy as np
import torch
from torch import Tensor

from petvol.methods.localiser.patch import catmull_rom
from petvol.training.batches.shards import LESION, Packed

_SLOT = 2**24  # the number of values that each shard has room for


class ExamplePool:
    """Holds a number of shards, each in the slot that its seed gives it."""

    def __init__(self, slots: int, device: str) -> None:
        self._slots = slots
        self._values = torch.empty(slots * _SLOT, dtype=torch.float16, device=device)
        self._shards: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def add(self, seed: int, packed: Packed) -> None:
        """Add a shard, in place of the one whose seed is lower by the number of slots."""
        (values, lesions), slot = packed, seed % self._slots
        start = slot * _SLOT
        self._values[start : start + _SLOT][: len(values)] = torch.from_numpy(values)
        lesions = lesions.copy()
        lesions["image"]["start"] += start
        lesions["depth"]["start"] += start
        self._shards[slot] = lesions, lesions["odds"].cumsum(axis=0).T.copy()

    def draw(self, rng: np.random.Generator, count: int, task: int) -> np.ndarray:
        """Random lesions, weighted by their odds for `task`: 0 to refine, or 1 to propose."""
        shards = [self._shards[slot] for slot in sorted(self._shards)]
        totals = np.array([sums[task, -1] for _, sums in shards])
        picks = []
        for i in rng.choice(len(shards), count, p=totals / totals.sum()):
            lesions, sums = shards[i]
            picks.append(lesions[sums[task].searchsorted(rng.random() * totals[i])])
        # np.stack is slow on records.
        return np.frombuffer(b"".join(pick.tobytes() for pick in picks), LESION)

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
            # Each product resamples the first of the three axes, and moves it to the end.
            block = torch.unflatten(block.flatten(2).mT @ matrix.mT, 1, block.shape[2:])
        return block
