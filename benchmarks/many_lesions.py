"""Work that must grow no faster than the number of lesions, clicks or scans.

python benchmarks/many_lesions.py
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from timing import WHOLE_BODY, summarise, timed

import petvol
from petvol import export, io, pipeline
from petvol.lesions import steps
from petvol.viewer import OpenScan, Session


def spots(count: int) -> tuple[petvol.Image, list[petvol.core.Point]]:
    """Blurred lesions of about 20 mm, on a lattice."""
    grid = petvol.Grid.axial((120, 112, 112), (4, 4, 4))
    centres = (np.argwhere(np.ones((7, 7, 7))) * 14 + 12)[:count]
    array = np.zeros(grid.shape)
    array[tuple(centres.T)] = 600
    array = 1 + ndimage.gaussian_filter(array, 1.7)
    array += np.random.default_rng(0).normal(0, 0.08, grid.shape)
    return petvol.Image(array, grid, petvol.Unit.SUV_BW), list(map(tuple, grid.to_patient(centres)))


def regions(folder: Path) -> None:
    for n, limits in enumerate(({}, {}, {"threshold_suv": 1, "min_ml": 0})):
        request = pipeline.Request(WHOLE_BODY, pipeline.WholeBody(**limits))
        _, taken = timed(export.produce, request, folder / f"tmtv-{n}")
        count = len((folder / f"tmtv-{n}" / "lesions.csv").read_text().splitlines()) - 1
        if n:  # the first run pays for the imports
            print(f"| `tmtv` with {count:,} regions | {taken} |")


def renames(folder: Path) -> None:
    for count in (30, 300):
        request = pipeline.Request(Path("scan.nii"), pipeline.Clicks(()))
        with Session(request, spots(count)[0], None, folder) as session:
            session.change(partial(steps.preselect, protocol=pipeline.WholeBody(min_ml=0)))
            scan = OpenScan(session)
            messages = ({"action": "rename", "number": 7, "name": str(n)} for n in range(21))
            taken = summarise(timed(scan.act, each)[1] for each in messages)
            print(f"| A rename with {len(session.lesions.kept)} lesions | {taken} |")


def failures(folder: Path) -> None:
    logging.disable()
    for count in (200, 800):
        (scans := folder / f"broken-{count}").mkdir()
        for n in range(count):
            (scans / f"{n}.nii").write_text("no image")
        rows = "".join(f"{n},{n}.nii,0,0,0\n" for n in range(count))
        (manifest := scans / "manifest.csv").write_text(f"id,scan,x,y,z\n{rows}")
        runner = petvol.Runner(jobs=0, progress=False)
        _, taken = timed(petvol.batch, manifest, scans / "out", runner=runner)
        print(f"| {count} failing scans in one folder | {taken} |")


def clicks(folder: Path) -> None:
    image, points = spots(200)
    io.write_image(image, scan := folder / "spots.nii")
    request = pipeline.Request(scan, pipeline.Clicks(tuple(points)))
    _, taken = timed(export.produce, request, folder / "clicks")
    print(f"| `segment` with 200 clicks | {taken} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for benchmark in (regions, renames, failures, clicks):
            benchmark(Path(temporary))
