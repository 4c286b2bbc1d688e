"""Examples packed into plain arrays, and simulated on all the processor's cores."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from training.localiser import bodies, examples, implants
from training.localiser.examples import Example
from training.localiser.labels import CLICKS, CORRECTIONS
from training.localiser.protocols import MAX_VOXELS

_LARGE_FIELD_MM = 115

VOLUME = np.dtype([("start", "i8"), ("shape", "i8", 3), ("origin", "f8", 3), ("step", "f8", 3)])
"""Where a volume's values are kept, and where they lie."""
_OF_LABEL = [
    ("centre", "f8", 3),
    ("half_extent", "f8", 3),
    ("faces", "f8", (2, 3)),
    ("site", "f8", (2, 3)),
    ("volume_ml", "f8"),
    ("mean", "f8"),
    ("exact", "?"),
    ("clicks", "f4", (CLICKS, 3)),
    ("corrections", "f4", (CORRECTIONS, 3)),
    ("included", "?", CORRECTIONS),
    ("corrected", "?"),
]
LESION = np.dtype(
    [
        ("image", VOLUME),
        ("depth", VOLUME),
        ("odds", "f8", 2),
        ("background_clicks", "f4", (CLICKS, 3)),
        ("has_background", "?"),
        *_OF_LABEL,
    ]
)
"""One label as a record. Its two odds weight its draws for refining and for proposing."""
Packed = tuple[np.ndarray, np.ndarray]
"""The values of a shard's volumes, end to end, and a `LESION` for each of its labels."""


def shard(seed: int, store: Path) -> list[Example]:
    """A seed's examples: reconstructed if it is odd, or else implanted in the scans of `store`."""
    return examples.shard(seed) if seed % 2 else implants.shard(seed, bodies.stored(store))


def simulated(first_seed: int, store: Path) -> Iterator[Packed | None]:
    """Shard after shard, or None while the next is not ready. One core is left to train on.

    petvol's `Runner` is not used, because its workers would idle while a step runs.
    """
    workers = max(1, os.cpu_count() - 1)
    executor = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        pending = deque()
        for seed in count(first_seed):
            pending.append(executor.submit(_packed_shard, seed, store))
            if len(pending) > 4 * workers:
                while not pending[0].done():
                    yield None
                yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)


def _packed_shard(seed: int, store: Path) -> Packed:
    with threadpool_limits(1):
        return pack(shard(seed, store))


def pack(scans: list[Example]) -> Packed:
    volumes, lesions = [], []

    def keep(array: np.ndarray, origin: np.ndarray, step: np.ndarray) -> tuple:
        start = sum(volume.size for volume in volumes)
        volumes.append(array.ravel())
        return start, array.shape, origin, step

    for scan in scans:
        image, background = keep(scan.array, np.zeros(3), scan.voxel_mm), scan.background_clicks
        for label in scan.labels:
            lesion = (
                image,
                keep(label.depth, label.origin, label.step),
                _odds(scan, label.odds, first=label is scan.labels[0]),
                np.resize(background, (CLICKS, 3)),
                len(background) > 0,
                *(getattr(label, name) for name, *_ in _OF_LABEL),
            )
            lesions.append(lesion)
    volumes.append(np.zeros(MAX_VOXELS, np.float16))  # rows are read at full length
    return np.concatenate(volumes), np.array(lesions, LESION)


def _odds(scan: Example, odds: float, first: bool) -> tuple[float, float]:
    """A label's two odds. Edges are learnt more from reconstructions, proposals from real scans."""
    if not scan.protocol:  # rare structures must be outlined as well as common ones
        return 0.1 * odds**0.5, 0.8 * odds
    # Large scenes are slow to simulate, so there are few, and each is seen more often. They are
    # painted too coarsely to teach the edges of their small lesions.
    large = scan.protocol.sampling.field_mm > _LARGE_FIELD_MM
    return (1.0 + large) * first, (2.5 if large else 0.55) * odds
