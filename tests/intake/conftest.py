import csv

import pytest
from dicom_builders import save
from patient import table

import petvol


class Lab:
    """A folder of deliveries, and the manifest that is kept for it."""

    def __init__(self, folder):
        self.site, self.manifest = folder / "site", folder / "manifest.csv"

    def receive(self, datasets, where):
        return save(datasets, self.site / where)

    def run(self, folder=None, **options):
        self.intake = petvol.write_manifest(folder or self.site, self.manifest, **options)
        return self.intake.visits

    def column(self, name):
        return [row.get(name) for row in table(self.manifest)]

    def edit(self, change):
        """Save the rows that `change` returns, or else the ones that it was given."""
        rows = table(self.manifest)
        rows = change(rows) or rows
        with self.manifest.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, {name: 0 for row in rows for name in row})
            writer.writeheader()
            writer.writerows(rows)

    def read(self):
        """Each scan's PET and CT, read as `batch` reads them."""
        found = []
        for scan in petvol.cohort.read_manifest(self.manifest).scans:
            pet = petvol.read(scan.request.scan, **scan.request.reading)
            found.append((pet, scan.ct and scan.ct.read(pet)))
        return found

    def uids(self):
        return [tuple(i and i.source.dicom.series_uid for i in pair) for pair in self.read()]


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
