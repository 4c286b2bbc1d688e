"""Find a uniform phantom in a scan, and measure its level, axial profile and noise."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from petvol.core import Bools, Floats, Image, Mask, PetvolError
from petvol.measurement.morphology import label

WALL_MARGIN_MM = 20.0
"""The margin from the wall and lids, which excludes their blur and any bubble."""
END_MARGIN_MM = 10.0
"""The margin from the first and last slices, which hold few counts."""
_SMOOTHING_MM = 4.0
_MAX_UNEVENNESS = 0.5
_MIN_ML = 100.0


@dataclass(frozen=True)
class SliceFigures:
    z: float
    mean: float
    noise_percent: float


@dataclass(frozen=True)
class UniformRegion:
    """The figures of `region`, in the image's unit."""

    region: Mask
    diameter_mm: float
    """The diameter of a circle with the area of the phantom's cross-section."""
    mean: float
    noise_percent: float
    """The SD of the voxels over their mean."""
    slices: tuple[SliceFigures, ...]
    """From the feet to the head."""


def measure_uniform(image: Image) -> UniformRegion:
    """Measure inside a uniform phantom, which may be off centre, tilted or partly in view."""
    grid, axis = image.grid, image.grid.patient_order[0]
    smooth = ndimage.gaussian_filter(image.array, _SMOOTHING_MM / grid.spacing_mm)
    if not (body := Mask.from_array(_body(smooth, axis), grid)):
        raise _not_found(image, "it holds no activity")
    window = grid.pad(body.window, 1)
    inside = body.over(window)
    for across in {0, 1, 2} - {axis}:  # the image's sides count as a wall, and its ends do not
        np.moveaxis(inside, across, 0)[[0, -1]] = False
    deep = ndimage.distance_transform_edt(inside, grid.spacing_mm) >= WALL_MARGIN_MM

    planes = np.moveaxis(deep, axis, 0)
    areas, number = planes.sum(axis=(1, 2)), np.r_[window[axis]]
    from_end_mm = np.minimum(number, grid.shape[axis] - 1 - number) * grid.spacing_mm[axis]
    used = (areas > areas.max() / 2) & (from_end_mm >= END_MARGIN_MM)
    planes[~used] = False
    if (region := Mask.from_array(deep, grid, window)).volume_ml < _MIN_ML:
        raise _not_found(
            image, f"less than {_MIN_ML:g} mL lies clear of its walls and of the image's ends"
        )

    values, smoothed = (np.moveaxis(each[window], axis, 0) for each in (image.array, smooth))
    slices = []
    for index in np.flatnonzero(used):
        own, even = values[index][planes[index]], smoothed[index][planes[index]]
        if own.mean() <= 0 or np.abs(even / np.median(even) - 1).max() > _MAX_UNEVENNESS:
            raise _not_found(image, "the object has hot or cold regions")
        centre = np.insert(np.argwhere(planes[index]).mean(axis=0), axis, index)
        slices.append(
            SliceFigures(float(grid.crop(window).to_patient(centre)[2]), *_statistics(own))
        )
    section = np.median(np.moveaxis(inside, axis, 0)[used].sum(axis=(1, 2)))
    area_mm2 = section * 1000 * grid.voxel_ml / grid.spacing_mm[axis]
    return UniformRegion(
        region,
        float(2 * np.sqrt(area_mm2 / np.pi)),
        *_statistics(values[planes]),
        tuple(sorted(slices, key=lambda each: each.z)),
    )


def _body(smooth: Floats, axis: int) -> Bools:
    """The largest region above half the activity-weighted median, with its holes filled."""
    ordered = np.sort(np.maximum(smooth[::2, ::2, ::2], 0), axis=None)
    held = ordered.cumsum(dtype=np.float64)
    pieces = label(smooth > ordered[np.searchsorted(held, held[-1] / 2)] / 2)
    sizes = np.bincount(pieces.ravel(), minlength=2)[1:]
    body: Bools = pieces == 1 + sizes.argmax()
    for plane in np.moveaxis(body, axis, 0):
        plane[:] = ndimage.binary_fill_holes(plane)
    return body


def _statistics(values: Floats) -> tuple[float, float]:
    mean = float(values.mean(dtype=np.float64))
    return mean, 100 * float(values.std(ddof=1, dtype=np.float64)) / mean


def _not_found(image: Image, cause: str) -> PetvolError:
    return PetvolError(
        f"No uniform cylinder was found in {image.source.path or 'the image'}: {cause}. Check "
        "that this is the attenuation-corrected PET of a well-mixed phantom without inserts."
    )
