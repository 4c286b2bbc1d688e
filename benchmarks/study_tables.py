"""Run the studies, and put their tables and figure in docs/explanation/studies.md.

python benchmarks/study_tables.py [hatt2011] [robustness] [repeatability]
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
from petvol.studies.repeatability import published_table as published_variability


def hatt2011() -> Iterator[tuple[str, Rows]]:
    study = studies.hatt2011()
    for part in (study.robustness, study.repeatability):
        complete(part)
    (DOCS / "robustness.svg").write_bytes(study.robustness.figure("region"))
    yield "conclusions", study.verdict_table()
    yield "region", study.tables()["III"]
    yield "margins", study.region_table()
    yield "calibration", study.tables()["II"]
    yield "crossed", study.calibration.cross_table()


def robustness() -> Iterator[tuple[str, Rows]]:
    study = complete(studies.robustness())
    yield "click", study.table("click", "diameter_mm")
    yield "overall", study.overall_table("click")
    yield "scanners", study.table("click", "scanner")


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


STUDIES = {"hatt2011": hatt2011, "robustness": robustness, "repeatability": repeatability}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or STUDIES:
        tables, taken = timed(list, STUDIES[chosen]())
        for title, table_rows in tables:
            publish("explanation/studies.md", title, table_rows)
        print(f"{chosen}: {taken.wall_s:.0f} s\n")
