"""Reading the CT that goes with a PET, and placing it in the PET's frame of reference."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from petvol.core import Image, PetvolError, Unit
from petvol.core.errors import advice
from petvol.core.location import Location, parse_location
from petvol.core.motion import inverse, moved
from petvol.core.planning import Planning
from petvol.core.registered_ct import RegisteredCt
from petvol.io.scans import read_modality
from petvol.radiotherapy.options import check_planning
from petvol.storage.files import StrPath
from petvol.suv.overrides import Overrides

_MIN_CORRELATION = 0.78
_MIN_IN_BODY = 0.75
_CLEARLY_MORE_IN_BODY = 0.03


def read_ct(
    path: StrPath, image: Image, *, series: str | None = None, **planning: Unpack[Planning]
) -> Image:
    """Read the CT that goes with a PET, in Hounsfield units and in the PET's frame of reference.

    Parameters
    ----------
    path
        A DICOM folder, zip or file, a series' DICOMweb address, or a NIfTI, NRRD or MHA file.
    image
        The PET.
    series
        The CT's number, description or UID, if `path` holds several.
    **planning
        For a CT in another frame of reference: a `transform`, or the PET's own CT as `pet_ct`,
        which is registered to it. With both, `pet_ct` only checks the transform. `ct_phase` and
        `pet_ct_phase` choose, from 1, where a series holds several phases. `ct_aligned` states
        that the PET's own CT, which is `pet_ct` if that is given, has the PET's coordinates though
        its frame of reference differs. It says nothing of whose CT it is.

    Returns
    -------
    Image
        With `transform`, `pet_ct` or `ct_aligned`, a `RegisteredCt`: its grid is moved, and no
        voxel is resampled. The DICOM writers and `read_masks` use its own coordinates. A CT whose
        slice spacing changes is interpolated onto a regular grid, and they use its own slices.

    Raises
    ------
    PetvolError
        If the CT is another patient's, if the frames of reference differ and nothing links them,
        if the link is not rigid or poor, or if the CT covers no part of the PET.

    Examples
    --------
    >>> from petvol import Grid, Image, io
    >>> path, grid = "ct.nii", Grid.axial((1, 1, 2), 4)
    >>> io.write_image(Image([[[-1000, 40]]], grid), path)
    >>> print(io.read_ct(path, Image([[[0, 9]]], grid)).unit)
    HU
    """
    check_planning(planning, has_ct=True)
    transform, own = planning.get("transform"), planning.get("pet_ct")
    if not (transform or own):
        remedy = "Give the CT of the same examination. A planning CT needs $transform or $pet_ct."
        return read_own_ct(path, image, series, planning, remedy)
    ct = _read(path, series, planning.get("ct_phase"), "ct", image)
    pet_ct = _read_pet_ct(own, planning, image) if own else None
    return _register(ct, image, parse_location(transform) if transform else None, pet_ct)


def read_own_ct(
    path: StrPath,
    pet: Image,
    series: str | None,
    options: Planning,
    remedy: str = "Give the CT of the same examination.",
) -> Image:
    """Read the CT of the PET's own examination. `remedy` is for one in another frame."""
    ct = _read(path, series, options.get("ct_phase"), "ct", pet)
    if options.get("ct_aligned"):
        return _as_aligned(ct, pet)
    _require_same_frame(ct, pet, remedy)
    _require_overlap(ct, pet)
    return ct


def _read(path: StrPath, series: str | None, phase: int | None, option: str, pet: Image) -> Image:
    """Read a CT. Errors name the options that start with `option`, such as pet_ct_series."""
    location = parse_location(path)
    try:
        ct = read_modality(location, Overrides(series=series, frame=phase), "CT")
    except PetvolError as error:
        own = dict.fromkeys(("series", "ct_series"), advice(f"${option}_series"))
        own["frame"] = advice(f"${option}_phase")
        raise PetvolError(error.message.worded(own.get), path=error.path) from error
    pet.source.identity.require_same(ct.source.identity, f"The PET and the CT in {location}")
    # Files that go with the CT are checked against what either scan says of the patient.
    identity = ct.source.identity.completed_by(pet.source.identity)
    return replace(ct, unit=Unit.HU, source=replace(ct.source, identity=identity))


def _read_pet_ct(path: StrPath, planning: Planning, pet: Image) -> Image:
    from petvol.registration.ct import coarse

    ct = _read(path, planning.get("pet_ct_series"), planning.get("pet_ct_phase"), "pet_ct", pet)
    if planning.get("ct_aligned"):
        return coarse(_as_aligned(ct, pet))
    _require_same_frame(ct, pet, "For $pet_ct, give the CT of the PET's own examination.")
    return coarse(ct)


def _require_same_frame(ct: Image, pet: Image, remedy: str) -> None:
    if (ours := pet.source.dicom) and (theirs := ct.source.dicom):
        found, wanted = theirs.frame_of_reference_uid, ours.frame_of_reference_uid
        if not found or found != wanted:
            raise PetvolError(
                f"The CT in {ct.source.path} is in another frame of reference "
                f"({found or 'none'}), not in the PET's ({wanted or 'none'}).",
                advice(remedy),
                advice("If the two are from the same examination and aligned, give $ct_aligned."),
            )


def _require_overlap(ct: Image, pet: Image) -> None:
    corners = pet.grid.to_index(ct.grid.corners)
    if (corners.max(axis=0) < -0.5).any() or (corners.min(axis=0) + 0.5 > pet.grid.shape).any():
        raise PetvolError(
            f"The CT in {ct.source.path} covers no part of the PET. Give the CT of the same "
            "examination, in the PET's coordinates."
        )


def _as_aligned(ct: Image, pet: Image) -> RegisteredCt:
    """The CT where its own coordinates put it, unless that is plainly wrong."""
    from petvol.registration.ct import thinned, uptake_in_body

    _require_overlap(ct, pet)
    if (in_body := uptake_in_body(pet, thinned(ct), np.eye(4))) < _MIN_IN_BODY:
        raise PetvolError(
            f"The CT in {ct.source.path} is stated to be aligned with the PET, but only "
            f"{in_body:.0%} of the uptake lies inside the patient on it. Give the CT of the same "
            "examination, or one that has been registered to the PET."
        )
    return RegisteredCt(
        *(ct.array, ct.grid, ct.unit, ct.source),
        own_grid=ct.grid,
        placed_by="The user's statement that the PET and the CT are aligned",
        uptake_in_body=in_body,
    )


def _register(
    ct: Image, pet: Image, transform: Location | None, pet_ct: Image | None
) -> RegisteredCt:
    from petvol.io.transforms import is_itk, read_transform
    from petvol.registration import ct as registration

    small = registration.coarse(ct)
    if transform:
        matrix = read_transform(transform, pet, ct)
        placed_by = "An ITK transform" if is_itk(transform) else "A DICOM spatial registration"
    else:
        assert pet_ct
        matrix, placed_by = registration.register(pet_ct, small), "Rigid registration by petvol"
    in_body = registration.uptake_in_body(pet, small, matrix)
    correlation = registration.correlation(pet_ct, small, matrix) if pet_ct else None
    if correlation is not None:
        if correlation < _MIN_CORRELATION:
            raise PetvolError(
                f"The registration is poor: the correlation of the two CTs is {correlation:.2f}, "
                f"and at least {_MIN_CORRELATION} is needed. Check that they show the same "
                "patient and pose.",
                advice("Or register them around the tumour in the planning system, and give"),
                advice("that $transform without $pet_ct."),
            )
    elif transform and is_itk(transform):  # an ITK file does not state its direction
        reverse = registration.uptake_in_body(pet, small, inverse(matrix))
        if reverse > max(in_body + _CLEARLY_MORE_IN_BODY, _MIN_IN_BODY):
            raise PetvolError(
                f"{transform} seems to be inverted: it puts {in_body:.0%} of the uptake inside "
                f"the patient on the CT, whereas its inverse puts {reverse:.0%} there.",
                advice("Give one for which the CT was the fixed image, or check it with $pet_ct."),
            )
    if correlation is None and in_body < _MIN_IN_BODY:
        raise PetvolError(
            f"The registration is poor: {transform} puts only {in_body:.0%} of the uptake inside "
            "the patient on the CT.",
            advice("Give the transform between these two scans, or $pet_ct."),
        )
    return RegisteredCt(
        *(ct.array, moved(ct.grid, inverse(matrix)), ct.unit, ct.source),
        own_grid=ct.grid,
        placed_by=placed_by,
        uptake_in_body=in_body,
        correlation=correlation,
        pet_ct=pet_ct,
    )
