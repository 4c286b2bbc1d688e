"""A made-up trial of whole-body scans."""

from anatomy_builders import (
    AXILLA,
    GROIN,
    NECK,
    pose,
    posed,
    threshold_network,
    whole_body,
    write_organs,
)
from patient import table

import petvol
from petvol import io

MOTION = pose((12, -20, 300), (1, 0, 3))
LATER_AXILLA, LATER_NECK = (tuple(posed(at, MOTION)) for at in (AXILLA, NECK))


class Trial:
    """Each patient has two lesions at baseline, and later only a weaker one in the axilla."""

    def __init__(self, folder, patients=("007",)):
        self.folder, self.out, self.patients = folder, folder / "out", patients
        for n, name in enumerate(patients):
            first = whole_body([(AXILLA, 20 + 2 * n, 10 + n), (GROIN, 15, 8)], seed=n)
            later = whole_body([(AXILLA, 18 + 2 * n, 5.5)], motion=MOTION, seed=9 + n)
            for visit, image in (("baseline", first), ("week 6", later)):
                io.write_image(image, folder / f"{name} {visit}.nii")
        for visit, motion in (("baseline", None), ("week 6", MOTION)):
            write_organs(folder / f"{visit} organs", motion)
        self.run()

    def run(self, height_cm=175, **options):
        rows = [
            f"{name},{visit},{name} {visit}.nii,whole-body,75,{height_cm},M,label,{visit} organs"
            for name in self.patients
            for visit in ("week 6", "baseline")
        ]
        manifest = self.folder / "manifest.csv"
        header = "id,visit,scan,protocol,weight,height,sex,action,mask"
        manifest.write_text("\n".join([header, *rows]))
        with threshold_network():
            return petvol.batch(manifest, self.out, runner=petvol.Runner(jobs=0), **options)

    def table(self, name, *columns):
        rows = table(self.out / f"{name}.csv")
        return [tuple(row[column] for column in columns) for row in rows] if columns else rows
