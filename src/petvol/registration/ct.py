"""Registering one CT of a patient rigidly to another, and telling how well images agree."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from petvol.core import Bools, Doubles, Floats, Grid, Image, PetvolError, Source
from petvol.core.errors import advice
from petvol.core.motion import moved
from petvol.core.resampling import resample_image
from petvol.core.units import AIR_HU
from petvol.io.guard import last_line, quiet
from petvol.io.transforms import matrix_of
from petvol.io.volumes.itk import image_of

_BONE_HU = 1000.0  # metal and contrast agent count for no more
_TISSUE_HU = -500.0
_VOXEL_MM = 3.0
_SEARCH_MM = 9.0
_SKIN_MM = 9.0
_SAMPLES = 40_000
_FEWEST_VOXELS = 16


def coarse(ct: Image, voxel_mm: float = _VOXEL_MM) -> Image:
    """The CT from air to bone, as the means of blocks of about that size."""
    size = np.clip(np.rint(voxel_mm / ct.grid.spacing_mm), 1, ct.grid.shape).astype(int)
    shrunk = sitk.BinShrink(
        sitk.GetImageFromArray(ct.array.clip(AIR_HU, _BONE_HU)), size[::-1].tolist()
    )
    to_fine = np.diag([*size, 1.0])
    to_fine[:3, 3] = (size - 1) / 2
    array = sitk.GetArrayFromImage(shrunk)
    return Image(
        array, Grid(array.shape, ct.grid.affine @ to_fine), ct.unit, Source(ct.source.path)
    )


def register(pet_ct: Image, ct: Image) -> Doubles:
    """The rigid 4x4 from a point of `pet_ct` to that of `ct`. Both are `coarse`.

    Only the patient and the air next to the skin count, since couches differ.
    """
    for each in (pet_ct, ct):
        if not _body(each).any() or min(each.grid.shape) < _FEWEST_VOXELS:
            raise PetvolError(
                f"{each.source.path} shows too little of a patient to register.",
                advice("Give a CT in HU, of at least 16 slices and 6 cm, or a $transform."),
            )
    body = _body(ct)
    near = ndimage.distance_transform_edt(~body, ct.grid.spacing_mm) <= _SKIN_MM
    centre = ct.grid.to_patient(ndimage.center_of_mass(body))
    transform = sitk.Euler3DTransform(centre.tolist(), 0, 0, 0, _first_shift(pet_ct, ct).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetInitialTransform(transform, inPlace=True)
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(image_of(near.astype(np.uint8), ct.grid))
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel(
        [min(1, _SAMPLES * share / int(near.sum())) for share in (8, 2, 1)], seed=1
    )
    method.SetInterpolator(sitk.sitkLinear)
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([4 * _VOXEL_MM, 2 * _VOXEL_MM, _VOXEL_MM])
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 200, gradientMagnitudeTolerance=1e-12)
    method.SetOptimizerScalesFromPhysicalShift()
    try:
        with quiet():
            method.Execute(image_of(ct.array, ct.grid), image_of(pet_ct.array, pet_ct.grid))
    except RuntimeError as error:
        raise PetvolError(
            f"The two CTs could not be registered: {last_line(error)}.",
            advice("Check that they are of one patient, or give a $transform."),
        ) from error
    return np.asarray(np.linalg.inv(matrix_of(transform)), np.float64)


def correlation(pet_ct: Image, ct: Image, pet_to_ct: Doubles) -> float:
    """Of the two CTs' values, over what both cover of the patient in either."""
    grid = moved(ct.grid, np.asarray(np.linalg.inv(pet_to_ct), np.float64))
    theirs = resample_image(pet_ct, grid, outside=np.nan).array
    covered = ~np.isnan(theirs)
    theirs = np.nan_to_num(theirs, nan=AIR_HU)
    counted = covered & (_body(ct) | _body(Image(theirs, ct.grid)))
    return _pearson(ct.array[counted], theirs[counted])


def uptake_in_body(pet: Image, ct: Image, pet_to_ct: Doubles) -> float:
    """Of the PET's uptake within the CT's field of view, the share that lies in the patient."""
    body = Image(_body(ct).astype(np.float32), ct.grid)
    inside = resample_image(body, moved(pet.grid, pet_to_ct), outside=np.nan).array
    covered = ~np.isnan(inside)
    uptake = pet.array[covered].clip(min=0)
    return float((uptake * inside[covered]).sum() / uptake.sum()) if uptake.any() else 0.0


def _body(ct: Image) -> Bools:
    """Tissue with the lungs and gas that it encloses, and without the couch's thin shell."""
    across = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(across, ct.grid.patient_order[0], 0)[::2] = False
    tissue = ndimage.binary_opening(ct.array > _TISSUE_HU, across, iterations=2)
    air, _ = ndimage.label(~tissue, across)
    rims = [air.take([0, -1], axis).ravel() for axis in ct.grid.patient_order[1:]]
    return tissue | ~np.isin(air, np.concatenate(rims))


def _first_shift(pet_ct: Image, ct: Image) -> Doubles:
    """From `ct` to `pet_ct`. They may cover different lengths, so every height is tried."""
    (fixed, start), (moving, other_start) = _centred(ct), _centred(pet_ct)
    least = (min(len(fixed), len(moving)) + 1) // 2

    def fit(step: int) -> float:
        first, last = max(0, -step), min(len(fixed), len(moving) - step)
        ours, theirs = fixed[first:last], moving[first + step : last + step]
        tissue = np.maximum(ours, theirs) > _TISSUE_HU
        return _pearson(ours[tissue], theirs[tissue])

    step = max(range(least - len(fixed), len(moving) - least + 1), key=fit)
    return np.asarray(other_start - start + (0, 0, step * _SEARCH_MM))


def _centred(ct: Image) -> tuple[Floats, Doubles]:
    """The patient in axial slices of one size, centred on their long axis; and the first corner."""
    body, heights = _body(ct), ct.grid.corners[:, 2]
    x, y, _ = ct.grid.to_patient(ndimage.center_of_mass(body))
    shape = (int(np.ptp(heights) / _SEARCH_MM) + 1, 64, 64)
    corner = np.array([x - 32 * _SEARCH_MM, y - 32 * _SEARCH_MM, heights.min()])
    patient = coarse(replace(ct, array=np.where(body, ct.array, AIR_HU)), _SEARCH_MM)
    grid = Grid.axial(shape, _SEARCH_MM, corner)
    return resample_image(patient, grid, outside=AIR_HU).array, corner


def _pearson(first: Floats, second: Floats) -> float:
    varies = first.size and np.ptp(first) and np.ptp(second)
    return float(np.corrcoef(first, second)[0, 1]) if varies else 0.0
