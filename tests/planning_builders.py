"""A planning CT in a frame of its own, and the files that say how it was moved."""

import numpy as np
import SimpleITK as sitk
from dicom_builders import ct_slices, item, save, strings
from pydicom import uid
from pydicom.dataset import FileMetaDataset
from scipy import ndimage
from scipy.spatial.transform import Rotation

from petvol import Grid

PLANNING_FRAME = "1.2.826.0.1.3680043.8.498.77"


def motion(centre, shift_mm=(18, -18, 16), turn_deg=(2.9, 2.9, 2.9)):
    """From a point in the PET to that in the planning CT: by default, 30 mm and 5 degrees."""
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(turn_deg, degrees=True).as_matrix()
    matrix[:3, 3] = np.add(centre, shift_mm) - matrix[:3, :3] @ centre
    return matrix


def applied(matrix, points):
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def write_planning_ct(folder, ct, matrix, shape, spacing_mm):
    """The moved patient, scanned again on axial slices with new noise."""
    middle = applied(matrix, ct.grid.corners.mean(axis=0))
    grid = Grid.axial(shape, spacing_mm, middle - (np.multiply(shape, spacing_mm) / 2)[::-1])
    to_source = np.linalg.solve(matrix @ ct.grid.affine, grid.affine)
    values = ndimage.affine_transform(ct.array, to_source, output_shape=shape, order=1, cval=-1000)
    values += np.random.default_rng(0).normal(0, 15, shape)
    patient = {"PatientID": ct.source.identity.patient_id, "PatientSex": ct.source.identity.sex}
    made = ct_slices(values + 1024, grid, FrameOfReferenceUID=PLANNING_FRAME, **patient)
    return save(made, folder)


def write_itk(path, matrix):
    """As ITK has it when the planning CT is the fixed image."""
    back = np.linalg.inv(matrix)
    sitk.WriteTransform(sitk.AffineTransform(back[:3, :3].ravel(), back[:3, 3]), str(path))
    return path


def write_reg(path, own_frame, steps):
    """`steps` gives, for each frame of reference, the matrices that take it into `own_frame`."""

    def registration(frame, matrices):
        sequence = [
            item(
                FrameOfReferenceTransformationMatrix=strings(matrix.ravel()),
                FrameOfReferenceTransformationMatrixType="RIGID",
            )
            for matrix in matrices
        ]
        holder = item(MatrixSequence=sequence, RegistrationTypeCodeSequence=[])
        return item(FrameOfReferenceUID=frame, MatrixRegistrationSequence=[holder])

    made = item(
        SOPClassUID=uid.SpatialRegistrationStorage,
        SOPInstanceUID=uid.generate_uid(),
        Modality="REG",
        FrameOfReferenceUID=own_frame,
        RegistrationSequence=[registration(*each) for each in steps.items()],
    )
    made.file_meta = FileMetaDataset()
    made.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    made.save_as(path, enforce_file_format=True)
    return path
