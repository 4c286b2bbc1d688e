"""Commands as whole processes: their time, and their peak memory on a total-body scan.

    python benchmarks/commands.py [PYTHON_WITH_ZRAD]

Z-Rad pins its own dependencies, so it lives in another environment.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import total_body
from timing import WHOLE_BODY, median_times, peak_memory_mb, race, timed

PETVOL = (sys.executable, "-m", "petvol")
ZRAD = "import sys; from zrad.image import Image; Image.from_dicom(sys.argv[1], 'PET')"
COMMAND = "from petvol.cli import main; assert main(sys.argv[1:]) == 0"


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
    for name, taken in zip(jobs, median_times(*jobs.values(), repeats=3), strict=True):
        print(f"| petvol {name} | {taken} |")
    for python in zrad_pythons:
        peer = partial(run, python, "-c", ZRAD, WHOLE_BODY)
        race("petvol segment, with its report", jobs["segment"], "Z-Rad, reading only", peer, 3)


def total_body_memory(out: Path) -> None:
    total_body.write_scan(scan := out / "scan.nii")
    limit_mb = 2 * scan.stat().st_size / 1e6 + 400
    clicks = [word for at in total_body.LESIONS for word in ("--at", ",".join(map(str, at)))]
    for name, *words in (("segment", *clicks), ("tmtv",)):
        peak_mb, taken = timed(peak_memory_mb, COMMAND, name, scan, *words, "--out", out / name)
        print(f"| petvol {name}, 440x440x645 | {taken} | {peak_mb:.0f} of {limit_mb:.0f} MB |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        whole_body(Path(folder), sys.argv[1:])
        if sys.platform == "linux":
            total_body_memory(Path(folder))
