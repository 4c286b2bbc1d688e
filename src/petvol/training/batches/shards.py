"""Examples packed into plain arrays, and simulated in other processes while the network trains."""

import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import Any

import loky
import numpy as np
from threadpoolctl import threadpool_limits

from petvol.training.examples.example import Example
from petvol.training.examples.labels import CLICKS, CORRECTIONS
from petvol.training.examples.protocols import MAX_VOXELS

Source = Callable[[int], list[Example]]
"""Makes a shard of examples from a seed."""

_LARGE_FIELD_MM = 115
_IDLE_S = 120  # an idle worker ends after this long, so that none outlives a killed run
_sources: list[Source] = []  # in a worker

VOLUME = np.dtype([("start", "i8"), ("shape", "i8", 3), ("origin", "f8", 3), ("step", "f8", 3)])
"""Where a volume starts among the shard's values, and its shape, origin and spacing."""
_OF_LABEL: list[tuple[Any, ...]] = [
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
        ("background_clicks", "f4", (CLICKS, 4)),
        ("has_background", "?"),
        ("fwhm_mm", "f8"),
        *_OF_LABEL,
    ]
)
"""One label as a record. Its two odds say how often it is drawn to refine, and to propose."""
Packed = tuple[np.ndarray, np.ndarray]
"""The values of a shard's volumes, end to end, and a `LESION` for each of its labels."""


def simulated(
    sources: Sequence[Source], seeds: range, workers: int
) -> Generator[Packed, None, None]:
    """The shard of each seed, in order. The seed's remainder chooses its source.

    petvol's `Runner` is not used, because its workers would idle while a step runs.
    """
    executor = loky.ProcessPoolExecutor(
        workers, timeout=_IDLE_S, initializer=_start_worker, initargs=(sources,)
    )
    try:
        pending: deque[Future[Packed]] = deque()
        for seed in seeds:
            pending.append(executor.submit(_packed_shard, seed))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(kill_workers=True)


def _start_worker(sources: Sequence[Source]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is left to the parent
    _sources[:] = sources


def _packed_shard(seed: int) -> Packed:
    with threadpool_limits(1):
        return pack(_sources[seed % len(_sources)](seed))


def pack(scans: list[Example]) -> Packed:
    volumes: list[np.ndarray] = []
    lesions = []

    def keep(array: np.ndarray, origin: np.ndarray, step: np.ndarray) -> tuple[object, ...]:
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
                np.resize(background, (CLICKS, 4)),
                len(background) > 0,
                scan.fwhm_mm,
                *(getattr(label, name) for name, *_ in _OF_LABEL),
            )
            lesions.append(lesion)
    volumes.append(np.zeros(MAX_VOXELS, np.float16))  # the pool reads past the last row's end
    return np.concatenate(volumes), np.array(lesions, LESION)


def _odds(scan: Example, odds: float, first: bool) -> tuple[float, float]:
    """A label's two odds. Edges are learnt most from reconstructions, proposals from bodies."""
    match scan.source:
        case "implant":  # rare structures must be outlined as well as common ones
            return 0.1 * odds**0.5, 0.9 * odds
        case "patient":
            return 0.25 * odds, 1.0 * odds
        case "contour":
            return 5 * odds, 10 * odds
    # Large scenes are slow to simulate, so there are few, and each is seen more often. They are
    # painted too coarsely to teach the edges of their small lesions.
    large = scan.array.shape[1] * scan.voxel_mm[1] > _LARGE_FIELD_MM
    return (1.0 + large) * first, (2.5 if large else 0.6) * odds
