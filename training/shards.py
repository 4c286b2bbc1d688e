"""Examples packed into plain arrays, and simulated on all the processor's cores."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
from threadpoolctl import threadpool_limits

from training.examples import CLICKS, LATTICE, Example, shard
from training.protocols import MOST_VOXELS

_LARGE_FIELD_MM = 115

VOLUME = np.dtype([("start", "i8"), ("shape", "i8", 3), ("origin", "f8", 3), ("step", "f8", 3)])
"""Where a volume's values are kept, and where they lie."""
LESION = np.dtype(
    [
        ("image", VOLUME),
        ("depth", VOLUME),
        ("centre", "f8", 3),
        ("half_extent", "f8", 3),
        ("volume_ml", "f8"),
        ("mean", "f8"),
        ("clicks", "f4", (CLICKS, 3)),
        ("background_clicks", "f4", (CLICKS, 3)),
        ("has_background", "?"),
        ("holds_centre", "?"),
        ("wide", "?"),
        ("main", "?"),
    ]
)
Packed = tuple[np.ndarray, np.ndarray]
"""The values of a shard's volumes, end to end, and a `LESION` for each of its labels."""


def simulated(seeds: Iterable[int]) -> Iterator[Packed]:
    """Each seed's shard, in order. Workers run a few shards ahead, and leave a core to train on.

    petvol's `Runner` will not do: it keeps no order, and its workers idle while a step runs.
    """
    count = max(1, os.cpu_count() - 1)
    with ProcessPoolExecutor(count, get_context("spawn")) as executor:
        pending = deque()
        for seed in seeds:
            pending.append(executor.submit(_packed_shard, seed))
            if len(pending) > 4 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _packed_shard(seed: int) -> Packed:
    with threadpool_limits(1):
        return pack(shard(seed))


def pack(examples: list[Example]) -> Packed:
    volumes, lesions = [], []

    def keep(array: np.ndarray, origin: np.ndarray, step: np.ndarray) -> tuple:
        start = sum(volume.size for volume in volumes)
        volumes.append(array.ravel())
        return start, array.shape, origin, step

    for example in examples:
        image = keep(example.array, np.zeros(3), example.voxel_mm)
        background = example.background_clicks
        for label in example.labels:
            middle = np.rint((label.centre - label.origin) / label.step).astype(int)
            lesion = (
                image,
                keep(label.depth, label.origin, label.step),
                label.centre,
                label.half_extent,
                label.volume_ml,
                label.mean,
                label.clicks,
                np.resize(background, (CLICKS, 3)),
                len(background) > 0,
                label.depth[tuple(middle.clip(0, LATTICE - 1))] > 1,
                example.wide,
                label is example.labels[0],
            )
            # Large scenes are slow to simulate, so there are few, and each is seen more often.
            lesions += [lesion] * (1 + (example.protocol.sampling.field_mm > _LARGE_FIELD_MM))
    volumes.append(np.zeros(MOST_VOXELS, np.float16))  # rows are read at full length
    return np.concatenate(volumes), np.array(lesions, LESION)
