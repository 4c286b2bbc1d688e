"""A made-up trial of whole-body scans."""

import shutil
from contextlib import contextmanager
from copy import copy

from anatomy_builders import (
    AXILLA,
    GROIN,
    HEART,
    NECK,
    pose,
    posed,
    threshold_network,
    whole_body,
    write_organs,
)
from patient import table
from reading import voxel

import petvol
from petvol import io
from petvol.cohort.tables.refresh import Refresher
from petvol.viewer.review import Worklist

MOTION = pose((12, -20, 300), (1, 0, 3))
LATER_AXILLA, LATER_NECK = (tuple(posed(at, MOTION)) for at in (AXILLA, NECK))


class Trial:
    """Each patient has two lesions at baseline, and at week 6 only a weaker one in the axilla.

    With a `relapse`, the heart is cold at week 12, and a new lesion lies where it was hot.
    """

    def __init__(self, folder, patients=("007",), *, relapse=False):
        self.folder, self.out, self.patients = folder, folder / "out", patients
        self.labels = {visit: visit for visit in ["week 6", "baseline", *["week 12"] * relapse]}
        for n, name in enumerate(patients):
            images = {
                "baseline": whole_body([(AXILLA, 20 + 2 * n, 10 + n), (GROIN, 15, 8)], seed=n),
                "week 6": whole_body([(AXILLA, 18 + 2 * n, 5.5)], motion=MOTION, seed=9 + n),
            }
            if relapse:
                images["week 12"] = whole_body([(AXILLA, 18, 5.5), (HEART, 15, 9)], heart=1.7)
            for visit, image in images.items():
                io.write_image(image, folder / f"{name} {visit}.nii")
        for visit in self.labels:
            write_organs(folder / f"{visit} organs", MOTION if visit == "week 6" else None)
        (folder / "week 12 organs" / "heart.nii.gz").unlink(missing_ok=True)
        self.run()

    def copy_to(self, folder):
        shutil.copytree(self.folder, folder)
        other = copy(self)
        other.folder, other.out, other.labels = folder, folder / "out", dict(self.labels)
        return other

    def run(self, height_cm=175, **options):
        rows = [
            f"{name},{label},{name} {visit}.nii,whole-body,75,{height_cm},M,label,{visit} organs"
            for name in self.patients
            for visit, label in self.labels.items()
        ]
        manifest = self.folder / "manifest.csv"
        header = "id,visit,scan,protocol,weight,height,sex,action,mask"
        manifest.write_text("\n".join([header, *rows]))
        with threshold_network():
            return petvol.batch(manifest, self.out, runner=petvol.Runner(jobs=0), **options)

    def table(self, name, *columns):
        rows = table(self.out / f"{name}.csv")
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows


class Idle:
    """Stands in for the process that rewrites the tables, which `reading` does at its end."""

    def __init__(self, *_):
        self.expire = self.close = lambda: None


@contextmanager
def reading(trial, reader, kind=Worklist):
    with kind(trial.out, reader) as scans:
        yield scans
    Refresher(trial.out).write_tables()


def visit(scans, time_point):
    """Open a scan as the page does."""
    scan = scans.scan([each.time_point for each in scans.scans].index(time_point))
    scan.work()
    return scan


def do(scan, action, at=None, **message):
    place = at and voxel(at, grid=scan.session.image.grid)
    return scan.act({"action": action, "voxel": place, "path": [place], "axis": 0} | message)


def read(scan, *, erasing_mm=0):
    """Remove the organs, accept every new focus, and sign."""
    scan.work()
    follow_up = do(scan, "organs")["baseline"]
    for track in follow_up["tracks"] if follow_up else ():
        if track["undecided"]:
            do(scan, "link", number=track["after"][0], to="new")
    if erasing_mm:
        do(scan, "eraser", AXILLA, radius_mm=erasing_mm, ball=True)
    return do(scan, "sign")
