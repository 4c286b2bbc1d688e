"""PET/CT examinations as a site sends them."""

from copy import deepcopy
from datetime import date, timedelta
from zipfile import ZipFile

import numpy as np
from archive_servers import encoded
from dicom_builders import SUV_PER_BQ_ML, ct_slices, edit, slices
from pydicom import uid

NAMES = {"H-4711": "Müller^Zoë", "H-0815": "Okafor^Ben"}
SECRETS = ("H-4711", "H-0815", "Müller", "müller", "Okafor", "2024-0", "20240314", "1.2.826.0")


class Exam:
    """One patient's examination, some days after 14 March 2024. Each method gives a new series."""

    def __init__(self, who="H-4711", days=0, **changes):
        day = f"{date(2024, 3, 14) + timedelta(days):%Y%m%d}"
        self.name = NAMES.get(who, who)
        self.common = {
            **dict.fromkeys(("StudyDate", "SeriesDate", "AcquisitionDate"), day),
            **{key: uid.generate_uid() for key in ("StudyInstanceUID", "FrameOfReferenceUID")},
            "PatientID": who,
            "PatientName": self.name,
        } | changes
        self.injection = {"RadiopharmaceuticalStartDateTime": f"{day}100000"}

    def pet(self, image=None, **changes):
        about = {"SeriesDescription": f"PET {self.name}", "Radiopharmaceutical": "FDG"}
        about |= {"SeriesType": ["WHOLE BODY", "IMAGE"], "ReconstructionMethod": "OSEM"}
        about |= self.injection | self.common
        if image is None:
            return slices(**about | changes)
        stored = np.rint(image.array / SUV_PER_BQ_ML / 5)
        return slices(stored, image.grid, RescaleSlope=5, **about | changes)

    def uncorrected(self, **changes):
        return self.pet(CorrectedImage="DECY", SeriesNumber=4, **changes)

    def ct(self, stored=None, grid=None, **changes):
        return ct_slices(stored, grid, SeriesDescription=f"CT {self.name}", **self.common | changes)

    def both(self, **changes):
        return self.pet(**changes) + self.ct()


def exported_again(series, **changes):
    """The same images, with new UIDs."""
    changes = {"SeriesInstanceUID": uid.generate_uid()} | changes
    return [edit(deepcopy(each), SOPInstanceUID=uid.generate_uid(), **changes) for each in series]


def zipped(datasets, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(path, "w") as archive:
        for number, dataset in enumerate(datasets):
            archive.writestr(f"{dataset.PatientName}/IM{number}", encoded(dataset))
    return path
