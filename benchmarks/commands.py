"""Commands as whole processes: their time, and their peak memory on a total-body scan.

    python benchmarks/commands.py [PYTHON_WITH_ZRAD]

Z-Rad pins its own dependencies, so it lives in another environment.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import total_body
from timing import DATA, median_ms, race

from petvol.core.grid import format_point

WHOLE_BODY = DATA / "whole-body" / "image"
PETVOL = (sys.executable, "-m", "petvol")
ZRAD = "import sys; from zrad.image import Image; Image.from_dicom(sys.argv[1], 'PET')"
PEAK_MEMORY = """
import sys
from petvol.cli import main
assert main(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def run(*words: object) -> bytes:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True).stdout


def whole_body(out: Path, zrad_pythons: list[str]) -> None:
    click = ("segment", WHOLE_BODY, "--at", "44.5,44.5,-789.7", "--out", out, "--overwrite")
    jobs = {
        "--help": partial(run, *PETVOL, "--help"),
        "segment": partial(run, *PETVOL, *click),
        "segment --method flab": partial(run, *PETVOL, *click, "--method", "flab"),
        "tmtv": partial(run, *PETVOL, "tmtv", WHOLE_BODY, "--out", out, "--overwrite"),
    }
    for name, ms in zip(jobs, median_ms(*jobs.values(), repeats=3), strict=True):
        print(f"| petvol {name} | {ms:.0f} ms |")
    for python in zrad_pythons:
        peer = partial(run, python, "-c", ZRAD, WHOLE_BODY)
        race("petvol segment, with its report", jobs["segment"], "Z-Rad, reading only", peer, 3)


def largest(out: Path) -> None:
    total_body.write_scan(scan := out / "scan.nii")
    limit_mb = 2 * scan.stat().st_size / 1e6 + 400
    clicks = [word for at in total_body.LESIONS for word in ("--at", format_point(at))]
    for name, *words in (("segment", *clicks), ("tmtv",)):
        start = time.perf_counter()
        printed = run(sys.executable, "-c", PEAK_MEMORY, name, scan, *words, "--out", out / name)
        seconds, peak_mb = time.perf_counter() - start, int(printed.split()[-1]) * 1024 / 1e6
        print(
            f"| petvol {name}, 440x440x645 | {seconds:.1f} s | {peak_mb:.0f} of {limit_mb:.0f} MB |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        whole_body(Path(folder), sys.argv[1:])
        if sys.platform == "linux":
            largest(Path(folder))
