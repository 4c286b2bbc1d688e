"""Side-by-side timing, shared by every benchmark."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def median_ms(*jobs: Callable[[], object], repeats: int = 7) -> list[float]:
    """Each job's median time. Jobs take turns, after one run each to warm up."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            record.append(1000 * (time.perf_counter() - start))
    return [statistics.median(record[1:]) for record in times]


def race(
    work: str,
    ours: Callable[[], object],
    peer_name: str,
    peer: Callable[[], object],
    repeats: int = 7,
) -> None:
    our_ms, peer_ms = median_ms(ours, peer, repeats=repeats)
    print_row(work, our_ms, peer_name, peer_ms)


def print_row(work: str, our_ms: float, peer_name: str, peer_ms: float) -> None:
    """petvol's time, the peer's, and how many times faster petvol is."""
    print(
        f"| {work} | {our_ms:.1f} ms | {peer_name} | {peer_ms:.1f} ms | {peer_ms / our_ms:.2f}x |"
    )
