"""Cohorts: the speed-up from a second worker, the parent's memory, and the cost of resuming.

Every run is a fresh process on simulated DICOM scans, and its time includes starting the workers.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

import petvol

SCANNERS = ("gemini-tf", "biograph")


def simulate(folder: Path) -> list[str]:
    """A few scans, and for each the cells that follow its id in a manifest."""
    from petvol import io, phantom

    rows = []
    for scanner in SCANNERS:
        (scan,) = phantom.simulate(phantom.nema(), scanner)
        io.write_pet_series(scan.image, folder / scanner)
        rows.append(",".join([scanner, *(f"{mm:.1f}" for mm in scan.truths[0].click)]))
    return rows


def measure(manifest: str, out: str, jobs: str) -> None:
    """Run a cohort here, and print the time and this process's own peak memory."""
    me, done, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, me.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    summary = petvol.batch(manifest, out, runner=petvol.Runner(int(jobs)))
    done.set()
    assert not summary.failed, summary
    assert not summary.refused, summary
    print(json.dumps([time.perf_counter() - start, peak / 1e6]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--scans", type=int, default=100, help="the large cohort has ten times this"
    )
    small = parser.parse_args().scans
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = simulate(folder)

        def run(scans: int, jobs: int) -> tuple[float, float]:
            manifest = folder / f"{scans}.csv"
            lines = [f"{n},{rows[n % len(rows)]}" for n in range(scans)]
            manifest.write_text("\n".join(["id,scan,x,y,z", *lines]), encoding="utf-8")
            command = [sys.executable, __file__, "--measure", manifest, folder / f"{scans}-{jobs}"]
            seconds, megabytes = json.loads(subprocess.check_output([*command, str(jobs)]))
            print(f"| {scans} | {jobs} | {seconds:.1f} s | {megabytes:.1f} MB |", flush=True)
            return seconds, megabytes

        print("| Scans | Workers | Time | Parent's peak memory |\n|---|---|---|---|")
        (small_one_s, _), (small_s, small_mb) = run(small, 1), run(small, 2)
        (large_one_s, _), (large_s, large_mb) = run(10 * small, 1), run(10 * small, 2)
        again_s, _ = run(10 * small, 2)
    print(f"\nTwo workers are {small_one_s / small_s:.2f} times as fast as one on {small} scans,")
    print(f"and {large_one_s / large_s:.2f} times on {10 * small}.")
    print(f"Ten times the scans take {large_mb / small_mb:.2f} times the parent's memory.")
    print(f"The last row is a rerun with nothing to do: {again_s / large_s:.1%} of the time.")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure(*sys.argv[2:])
    else:
        main()
