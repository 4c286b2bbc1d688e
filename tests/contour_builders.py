"""Small structure sets for tests, built with pydicom alone."""

import numpy as np
from dicom_builders import item, strings
from pydicom import uid
from pydicom.dataset import FileMetaDataset

FRAME = "1.2.826.0.1.3680043.8.498.2"


def square(z, low=3, high=9):
    """Holds 3x3 voxel centres by default."""
    return [(low, low, z), (high, low, z), (high, high, z), (low, high, z)]


def structure_set(path, regions, frame=FRAME, refers_to=None, kind="CLOSED_PLANAR"):
    """A contour of one point is a POINT, and one of two is an open line."""

    def contour(points):
        own = {1: "POINT", 2: "OPEN_PLANAR"}.get(len(points), kind)
        made = item(ContourGeometricType=own, ContourData=strings(np.ravel(points)))
        if refers_to:
            made.ContourImageSequence = [item(ReferencedSOPInstanceUID=refers_to)]
        return made

    made = item(
        SOPClassUID=uid.RTStructureSetStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="RTSTRUCT",
        StructureSetROISequence=[
            item(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for n, (name, _) in enumerate(regions)
        ],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=[contour(p) for p in polygons])
            for n, (_, polygons) in reversed(list(enumerate(regions)))
        ],
    )
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    made.save_as(path := path / "rs.dcm", enforce_file_format=True)
    return path
