"""Registering two CTs of one patient, and checking a registration."""

import numpy as np
from scipy import ndimage

from petvol.core import Bools, Doubles, Grid, Image, PetvolError, Source
from petvol.core.errors import advice
from petvol.core.motion import inverse, moved
from petvol.core.resampling import resample_image
from petvol.core.units import AIR_HU
from petvol.registration.coarsening import coarsen
from petvol.registration.rigid import align

_BONE_HU = 1000.0  # metal and contrast agent are clipped to this
_TISSUE_HU = -500.0
_VOXEL_MM = 3.0
_MAX_LENGTH_MM = 2500
_SKIN_VOXELS = 2
_MIN_VOXELS = 16


def coarse(ct: Image) -> Image:
    """A smoothed copy of the CT on cubic voxels, clipped to the range from air to bone."""
    above_air = ct.array.clip(AIR_HU, _BONE_HU)
    above_air -= AIR_HU
    small = coarsen(Image(above_air, ct.grid), _VOXEL_MM, int(_MAX_LENGTH_MM / _VOXEL_MM))
    return Image(small.array + AIR_HU, small.grid, ct.unit, Source(ct.source.path))


def thinned(ct: Image) -> Image:
    """A quick stand-in for `coarse` that is not smoothed, and serves only to find the body."""
    steps = np.maximum(_VOXEL_MM // ct.grid.spacing_mm, 1).astype(int)
    array = ct.array[:: steps[0], :: steps[1], :: steps[2]]
    return Image(array, Grid(array.shape, ct.grid.affine * [*steps, 1]))


def register(pet_ct: Image, ct: Image) -> Doubles:
    """The rigid 4x4 matrix from points of `pet_ct` to points of `ct`. Both come from `coarse`."""
    return align(_patient_density(pet_ct), _patient_density(ct)).matrix


def correlation(pet_ct: Image, ct: Image, pet_to_ct: Doubles) -> float:
    """The correlation of the two CTs, over the voxels that both cover and either shows as body."""
    resampled = resample_image(pet_ct, moved(ct.grid, inverse(pet_to_ct)), outside=np.nan).array
    covered = ~np.isnan(resampled)
    resampled = np.nan_to_num(resampled, nan=AIR_HU)
    counted = covered & (_body(ct) | _body(Image(resampled, ct.grid)))
    first, second = ct.array[counted], resampled[counted]
    varies = first.size and np.ptp(first) and np.ptp(second)
    return float(np.corrcoef(first, second)[0, 1]) if varies else 0.0


def uptake_in_body(pet: Image, ct: Image, pet_to_ct: Doubles) -> float:
    """Of the PET's uptake within the CT's field of view, the share that lies in the patient."""
    body = Image(_body(ct).astype(np.float32), ct.grid)
    inside = resample_image(body, moved(pet.grid, pet_to_ct), outside=np.nan).array
    covered = ~np.isnan(inside)
    uptake = pet.array[covered].clip(min=0)
    return float((uptake * inside[covered]).sum() / uptake.sum()) if uptake.any() else 0.0


def _patient_density(ct: Image) -> Image:
    """The density relative to water, and 0 away from the patient, since couches differ."""
    body = _body(ct)
    if not body.any() or min(ct.grid.shape) < _MIN_VOXELS:
        raise PetvolError(
            f"{ct.source.path} shows too little of a patient to register.",
            advice("Give a CT in HU that covers at least 5 cm, or a $transform."),
        )
    near = ndimage.maximum_filter(body, 2 * _SKIN_VOXELS + 1)
    return Image(np.where(near, 1 - ct.array / AIR_HU, 0), ct.grid)


def _body(ct: Image) -> Bools:
    """Tissue with the lungs and gas that it encloses, and without the couch's thin shell."""
    across = ndimage.generate_binary_structure(3, 1)
    np.moveaxis(across, ct.grid.patient_order[0], 0)[::2] = False
    tissue = ndimage.binary_opening(ct.array > _TISSUE_HU, across, iterations=2)
    air, _ = ndimage.label(~tissue, across)
    rims = [air.take([0, -1], axis).ravel() for axis in ct.grid.patient_order[1:]]
    return tissue | ~np.isin(air, np.concatenate(rims))
