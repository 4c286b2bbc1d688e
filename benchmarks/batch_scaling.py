"""Cohorts: the speed-up from a second worker, the parent's memory, and the cost of resuming.

    python benchmarks/batch_scaling.py

Every run is a fresh process, and its time includes starting the workers. Speed is timed on
simulated DICOM scans with the default method. The parent never holds a scan, so its memory is
measured on small ones and a threshold, which lets a thousand pass quickly.
"""

import sys
import tempfile
import threading
from pathlib import Path

import psutil
from timing import run_python, timed

import petvol


def simulate(folder: Path) -> str:
    """Write the scans `dicom` and `small.nii`, and return a click on both."""
    (scan,) = petvol.phantom.simulate(petvol.phantom.nema(), "gemini-tf")
    image, sphere = scan.image, scan.truths[3]
    petvol.io.write_pet_series(image, folder / "dicom")
    near = image.grid.pad(sphere.mask.window, 20)
    small = petvol.Image(image.array[near], image.grid.crop(near), image.unit)
    petvol.io.write_image(small, folder / "small.nii")
    return ",".join(f"{mm:.1f}" for mm in sphere.click)


def measure(manifest: str, out: str, jobs: str, method: str) -> None:
    """Run a cohort here, and print the time and this process's own peak memory."""
    process, done, peak = psutil.Process(), threading.Event(), 0

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    runner = petvol.Runner(int(jobs))
    summary, taken = timed(petvol.batch, manifest, out, methods=[method], runner=runner)
    done.set()
    assert not summary.failed, summary
    assert not summary.refused, summary
    print(taken.wall_s, peak / 1e6)


def main(folder: Path) -> None:
    click = simulate(folder)

    def run(scans: int, jobs: int, scan: str, method: str) -> tuple[float, float]:
        manifest = folder / "manifest.csv"
        rows = [f"{n},{scan},{click}" for n in range(scans)]
        manifest.write_text("\n".join(["id,scan,x,y,z", *rows]), encoding="utf-8")
        out = folder / f"{method}-{scans}-{jobs}"
        code = "from batch_scaling import measure; measure(*sys.argv[1:])"
        seconds, megabytes = run_python(sys.executable, code, manifest, out, jobs, method)
        print(f"| {scans} | {method} | {jobs} | {seconds:.1f} s | {megabytes:.1f} MB |", flush=True)
        return seconds, megabytes

    print("| Scans | Method | Workers | Time | Parent's peak memory |\n|---|---|---|---|---|")
    (one_s, _), (two_s, _) = (run(200, jobs, "dicom", "fraction") for jobs in (1, 2))
    (_, few_mb), (many_s, many_mb), (again_s, _) = (
        run(scans, 2, "small.nii", "t42") for scans in (100, 1000, 1000)
    )
    print(f"\nTwo workers are {one_s / two_s:.2f} times as fast as one.")
    print(f"Ten times the scans take {many_mb / few_mb:.2f} times the parent's memory.")
    print(f"The last row is a rerun with nothing to do: {again_s / many_s:.1%} of the time.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
