"""Run the studies behind docs/studies.md, print their tables, and put them and the figure there.

python benchmarks/study_tables.py [robustness] [calibration] [repeatability]
"""

import sys
from collections.abc import Iterator

from pages import DOCS, publish
from timing import DATA, timed

import petvol
from petvol import studies
from petvol.evaluation.outputs import Rows
from petvol.methods import METHOD_NAMES
from petvol.methods.growing import hottest_voxel
from petvol.studies.calibration import published_table as published_calibration
from petvol.studies.repeatability import published_table as published_variability
from petvol.studies.robustness import published_table as published_errors


def robustness() -> Iterator[tuple[str, Rows]]:
    study = complete(studies.robustness())
    (DOCS / "robustness.svg").write_bytes(study.figure("region"))
    for start in study.starts:
        yield start, study.table(start, "diameter_mm")
    yield "published", published_errors()
    yield "overall", study.overall_table("click")
    yield "scanners", study.table("click", "scanner")


def calibrate() -> Iterator[tuple[str, Rows]]:
    study = complete(studies.calibrate())
    yield "calibration", [{k: v for k, v in row.items() if k != "File"} for row in study.table()]
    yield "crossed", study.cross_table()
    yield "published calibration", published_calibration()


def repeatability() -> Iterator[tuple[str, Rows]]:
    for name, scans in (("tumours", studies.simulated_tumours()), ("sarcomas", list(sarcomas()))):
        yield name, complete(studies.repeatability(scans, METHOD_NAMES)).table()
    yield "published variability", published_variability()


def sarcomas() -> Iterator[studies.ScanFile]:
    """Each sarcoma with a click on its hottest voxel. The anatomical contour is not its truth."""
    for folder in sorted((DATA / "sarcoma" / "nifti").iterdir()):
        image = petvol.read(scan := folder / "PET_image.nii.gz")
        (contour,) = petvol.read_masks(folder / "PET_mask.nii.gz", image).values()
        x, y, z = image.grid.to_patient(hottest_voxel(image, contour)).tolist()
        yield studies.ScanFile(folder.name, scan, clicks={"1": (x, y, z)}, reading={"unit": "SUV"})


def complete(study):
    """Return the study, or exit if a scan or run failed, so that no partial table is published."""
    attempts = getattr(study, "trials", getattr(study, "runs", ()))
    if broken := [*study.lost, *(attempt for attempt in attempts if attempt.fault)]:
        sys.exit(f"{len(broken)} scans or runs broke. The first: {broken[0]}")
    return study


STUDIES = {"robustness": robustness, "calibration": calibrate, "repeatability": repeatability}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or STUDIES:
        tables, taken = timed(list, STUDIES[chosen]())
        for title, table_rows in tables:
            publish("studies.md", title, table_rows)
        print(f"{chosen}: {taken.wall_s:.0f} s\n")
