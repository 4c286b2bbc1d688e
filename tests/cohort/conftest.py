import csv

import numpy as np
import pytest

import petvol
from petvol import io
from petvol.parallel import Runner


class Lab:
    """A folder of small scans, each with lesions at 0,0,0 and 40,0,0, and a manifest."""

    def __init__(self, folder):
        self.folder = folder
        self.manifest = folder / "manifest.csv"
        self.out = folder / "out"

    def image(self, radius_mm=12, uptake=8, unit="SUVbw"):
        grid = petvol.Grid.axial((25, 25, 37), (4, 4, 4), origin=(-52, -48, -48))
        z, y, x = np.ogrid[-48:49:4, -48:49:4, -52:93:4]
        hot = (x**2 + y**2 + z**2 <= radius_mm**2) | ((x - 40) ** 2 + y**2 + z**2 <= 8**2)
        return petvol.Image(np.where(hot, uptake, 1), grid, unit)

    def scan(self, name, **look):
        io.write_image(self.image(**look), self.folder / name, overwrite=True)
        return self.folder / name

    def write(self, *lines):
        self.manifest.write_text("\n".join(lines), encoding="utf-8")
        return self.manifest

    def fill(self, scans):
        """A manifest of so many scans, all different."""
        for n in range(scans):
            self.scan(f"{n}.nii", uptake=5 + n)
        self.write("id,scan,x,y,z", *(f"{n:03},{n}.nii,0,0,0" for n in range(scans)))

    def run(self, **options):
        defaults = {"out": self.out, "methods": ["t50"], "runner": Runner(jobs=0)}
        return petvol.batch(self.manifest, **defaults | options)

    def table(self, name="lesions.csv"):
        with (self.out / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def files(self, out=None):
        out = out or self.out
        return sorted(str(path.relative_to(out)) for path in out.rglob("*"))


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
