"""Run the studies behind docs/studies.md, print their tables, and put them and the figure there.

python benchmarks/studies.py [robustness] [calibration] [repeatability]
"""

import sys
import time
from collections.abc import Iterator

from pages import DOCS, publish
from timing import DATA

import petvol
from petvol import studies
from petvol.evaluation.outputs import Rows
from petvol.methods import METHOD_NAMES
from petvol.methods.growing import hottest_voxel
from petvol.studies import accuracy, calibration, variability


def robustness() -> Iterator[tuple[str, Rows]]:
    study = complete(studies.robustness())
    (DOCS / "robustness.svg").write_bytes(study.figure("region"))
    for start in study.starts:
        yield start, study.table(start, "diameter_mm")
    yield "published", accuracy.published_table()
    yield "overall", study.overall_table("click")
    yield "scanners", study.table("click", "scanner")


def calibrate() -> Iterator[tuple[str, Rows]]:
    study = complete(studies.calibrate())
    yield "calibration", [{k: v for k, v in row.items() if k != "File"} for row in study.table()]
    yield "crossed", study.cross_table()
    yield "published calibration", calibration.published_table()


def repeatability() -> Iterator[tuple[str, Rows]]:
    for name, scans in (("tumours", studies.simulated_tumours()), ("sarcomas", list(sarcomas()))):
        yield name, complete(studies.repeatability(scans, METHOD_NAMES)).table()
    yield "published variability", variability.published_table()


def sarcomas() -> Iterator[studies.ScanFile]:
    """The first click is the hottest voxel in each anatomical contour, which is no PET truth."""
    for folder in sorted((DATA / "sarcoma" / "nifti").iterdir()):
        image = petvol.read(scan := folder / "PET_image.nii.gz")
        (contour,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
        x, y, z = image.grid.to_patient(hottest_voxel(image, contour)).tolist()
        yield studies.ScanFile(folder.name, scan, clicks={"1": (x, y, z)}, reading={"unit": "SUV"})


def complete(study):
    """A table in the docs must come from a study in which nothing broke."""
    attempts = getattr(study, "trials", getattr(study, "runs", ()))
    if broken := [*study.lost, *(attempt for attempt in attempts if attempt.fault)]:
        sys.exit(f"{len(broken)} scans or runs broke. The first: {broken[0]}")
    return study


STUDIES = {"robustness": robustness, "calibration": calibrate, "repeatability": repeatability}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or STUDIES:
        started = time.perf_counter()
        for title, table_rows in STUDIES[chosen]():
            publish("studies.md", title, table_rows)
        print(f"{chosen}: {time.perf_counter() - started:.0f} s\n")
