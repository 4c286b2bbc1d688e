"""What the benchmarks share: the timer, the measurement of memory, and the folder of scans."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

sys.path.append(str(Path(__file__).resolve().parents[1]))
from scripts.fetch_test_data import data_folder

DATA = data_folder()
WHOLE_BODY = DATA / "whole-body" / "image"

Job = Callable[[], object]
T = TypeVar("T")


class Timing(NamedTuple):
    """Elapsed time, and the CPU time of this process and of the subprocesses that have ended."""

    wall_s: float
    cpu_s: float

    def __str__(self) -> str:
        return f"{1000 * self.wall_s:,.1f} ms ({1000 * self.cpu_s:,.1f} CPU)"


def _now() -> Timing:
    used = os.times()
    children_s = used.children_user + used.children_system
    return Timing(time.perf_counter(), time.process_time() + children_s)


def timed(function: Callable[..., T], *arguments: object, **options: object) -> tuple[T, Timing]:
    """Call a function once, and return its result and the time that it took."""
    start, result, end = _now(), function(*arguments, **options), _now()
    return result, Timing(end.wall_s - start.wall_s, end.cpu_s - start.cpu_s)


def median_times(*jobs: Job, repeats: int = 7) -> list[Timing]:
    """Each job's median time. The jobs take turns, after one run each to warm up."""
    rounds = [[timed(job)[1] for job in jobs] for _ in range(repeats + 1)][1:]
    return [summarise(runs) for runs in zip(*rounds, strict=True)]


def summarise(timings, statistic=statistics.median) -> Timing:
    return Timing(*map(statistic, zip(*timings, strict=True)))


def race(work: str, ours: Job, peer_name: str, peer: Job, repeats: int = 7) -> None:
    """Time petvol and another program on the same work, and print both."""
    our_time, peer_time = median_times(ours, peer, repeats=repeats)
    print_row(work, our_time, peer_name, peer_time)


def print_row(work: str, ours: Timing, peer_name: str, peer: Timing) -> None:
    """Print both times, and how many times faster petvol is in elapsed time."""
    print(f"| {work} | {ours} | {peer_name} | {peer} | {peer.wall_s / ours.wall_s:.2f}x |")


def run_python(python: str, code: str, *arguments: object) -> list[float]:
    """Run code in a new interpreter, and return the numbers on the last line that it prints.

    The code can import this module, which needs only the standard library.
    """
    code = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{code}"
    command = [python, "-c", code, *map(str, arguments)]
    output = subprocess.run(command, check=True, capture_output=True).stdout
    return [float(word) for word in output.splitlines()[-1].split()]


def peak_memory_mb(code: str, *arguments: object) -> float:
    """The peak resident memory of a new interpreter that runs the code. It needs Linux."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    (kibibytes,) = run_python(sys.executable, f"{code}\n{report}", *arguments)
    return kibibytes * 1024 / 1e6
