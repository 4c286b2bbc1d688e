"""Rigid transforms from files, as 4x4 matrices from a point in the PET to that in the CT."""

from pathlib import Path

import numpy as np

from petvol.core import Doubles, Image, PetvolError
from petvol.core.errors import advice
from petvol.core.location import Location
from petvol.core.motion import inverse, is_rigid
from petvol.io.dicom.files.header import Header
from petvol.io.dicom.files.instances import find_one
from petvol.io.dicom.files.references import referenced_uids
from petvol.io.file_errors import damaged, reading, unsupported

_ITK = (".tfm", ".txt", ".h5", ".hdf5", ".mat")
_NOT_RIGID = "Give a rigid registration: rotations and shifts only."


def is_itk(path: Location) -> bool:
    return Path(path).suffix.lower() in _ITK


def read_transform(path: Location, pet: Image, ct: Image) -> Doubles:
    with reading(path):
        matrix = _read_itk(path) if is_itk(path) else _read_dicom(path, pet, ct)
        if not is_rigid(matrix, tolerance=5e-4):
            raise unsupported(path, "it scales, shears or mirrors", _NOT_RIGID)
    return matrix


def _read_itk(path: Location) -> Doubles:
    """ITK's transforms take points from the fixed image, here the CT, to the moving one."""
    import SimpleITK as sitk

    from petvol.io.volumes.itk import itk_warnings_off

    Path(path).stat()  # ITK's own error for a missing file is unclear
    with itk_warnings_off():
        transform = sitk.ReadTransform(str(path))
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise unsupported(path, "it is deformable, or not 3D", _NOT_RIGID)
    origin, *ends = np.array([transform.TransformPoint(p) for p in np.eye(4, 3, -1).tolist()])
    ct_to_pet = np.eye(4)
    ct_to_pet[:3] = np.column_stack([*(end - origin for end in ends), origin])
    return inverse(ct_to_pet)


def _read_dicom(path: Location, pet: Image, ct: Image) -> Doubles:
    """Read a DICOM registration, whose items map frames of reference to its own (C.20.2.1.1)."""
    header = find_one(path, ("REG",), f", or an ITK transform: {', '.join(_ITK)}").header
    ct.source.identity.require_same(header.identity, f"The scans and the registration {path}")
    if header.items("DeformableRegistrationSequence"):
        raise unsupported(path, "it is deformable", _NOT_RIGID)
    from_pet, from_ct = _matrix(path, header, pet, "PET"), _matrix(path, header, ct, "CT")
    return np.asarray(np.linalg.solve(from_ct, from_pet), np.float64)


def _matrix(path: Location, header: Header, image: Image, what: str) -> Doubles:
    """The matrix for one image: that of the item that lists its slices, or else its frame."""
    series, items = image.source.dicom, header.items("RegistrationSequence")
    frame, uids = (series.frame_of_reference_uid, series.instance_uids) if series else (None, ())
    found = [i for i in items if {*referenced_uids([i], "ReferencedImageSequence")} & {*uids}]
    found = found or [i for i in items if i.text("FrameOfReferenceUID") == frame]
    matrix = np.eye(4)
    if not found and header.text("FrameOfReferenceUID") == frame:
        return matrix
    if len(found) != 1:
        raise PetvolError(
            f"{path} holds {'several registrations' if found else 'no registration'} of the "
            f"{what}'s frame of reference ({frame or 'none'}).",
            advice("Give the one between these two DICOM series, or $pet_ct in its place."),
        )
    steps = found[0].item("MatrixRegistrationSequence").items("MatrixSequence")
    for step in steps or [Header()]:
        if len(numbers := step.numbers("FrameOfReferenceTransformationMatrix")) != 16:
            raise damaged(path, f"the {what}'s matrix has {len(numbers)} valid numbers, not 16")
        matrix = np.reshape(numbers, (4, 4)) @ matrix
    return matrix
