"""Images and masks to and from SimpleITK and nibabel, in memory, with their geometry."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import DTypeLike, NDArray

from petvol.core import Grid, Image, Lesion, Mask, PetvolError
from petvol.core.errors import advice
from petvol.core.mask_like import single_label_mask
from petvol.core.read_options import ReadOptions
from petvol.core.resampling import reindex, resample_mask
from petvol.io.file_errors import unsupported
from petvol.io.limits import check_geometry, directions
from petvol.io.masks import same_extent
from petvol.io.profiles import with_profile_read
from petvol.io.scans import read_volume
from petvol.suv.harmonisation import apply_profile, with_resolution
from petvol.suv.overrides import Overrides

_NAME = Path("The volume")
"""What error messages call an in-memory volume, in place of a path."""


@dataclass
class _ExternalVolume:
    """Another library's image, as a `VolumeFile` of one frame."""

    array: NDArray[Any]
    """Indexed (slice, row, column). It may be the other library's own memory."""
    grid: Grid
    remark: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    frames, note, step = 1, "", 0.0

    def read(self, frame: int = 0, dtype: DTypeLike | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype, order="C")


def to_sitk(volume: Image | Mask | Lesion) -> Any:
    """A copy as a SimpleITK image, with its spacing, origin and direction.

    Parameters
    ----------
    volume
        An image, which gives float32 in its unit; or a mask or a lesion, which gives 0 and 1 as
        uint8 on the whole grid.

    Returns
    -------
    SimpleITK.Image

    Raises
    ------
    PetvolError
        If the grid is sheared.

    Examples
    --------
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 30), spacing_mm=(4, 2, 2), origin=(-30, -20, 100))
    >>> labels = petvol.to_sitk(petvol.Mask.empty(grid))
    >>> labels.GetSize(), labels.GetSpacing(), labels.GetOrigin()
    ((30, 20, 10), (2.0, 2.0, 4.0), (-30.0, -20.0, 100.0))
    """
    from petvol.io.volumes.itk import to_itk_image

    return to_itk_image(*_array_and_grid(volume))


def to_nibabel(volume: Image | Mask | Lesion) -> Any:
    """A copy as a NIfTI image of nibabel's, indexed (column, row, slice) and placed in RAS.

    Parameters
    ----------
    volume
        An image, a mask or a lesion, as for `to_sitk`.

    Returns
    -------
    nibabel.Nifti1Image

    Raises
    ------
    PetvolError
        If the grid is sheared.

    Examples
    --------
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 30), spacing_mm=(4, 2, 2), origin=(-30, -20, 100))
    >>> labels = petvol.to_nibabel(petvol.Mask.empty(grid))
    >>> labels.shape, labels.affine[:3, 3].tolist()
    ((30, 20, 10), [30.0, 20.0, 100.0])
    """
    from petvol.io.volumes.nifti import image_of

    return image_of(*_array_and_grid(volume))


def as_image(volume: Any, **options: Unpack[ReadOptions]) -> Image:
    """A copy of a SimpleITK or nibabel image, with every voxel where it was in the patient.

    Parameters
    ----------
    volume
        A 3D `SimpleITK.Image`, or a 3D NIfTI image of nibabel's.
    **options
        As for `petvol.read`. Neither library knows what the values mean, so give `unit`.

    Returns
    -------
    Image
        In SUV if the options allow it; with none, its unit is unknown.

    Raises
    ------
    PetvolError
        If it is not 3D, does not say where it lies, or holds NaN amid its uptake.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> smoothed = sitk.SmoothingRecursiveGaussian(petvol.to_sitk(image), 3.0)
    >>> back = petvol.as_image(smoothed, unit="SUVbw")
    >>> back.grid.matches(image.grid), str(back.unit)
    (True, 'SUVbw')
    """
    overrides, found = Overrides.parse(with_profile_read(options)), _from_external(volume)
    if overrides.series is not None:
        raise PetvolError(f"{_NAME} has no series.", advice("Leave $series out."))
    _require_geometry(found.grid)
    image = read_volume(_NAME, found, overrides)
    image, profile = with_resolution(image, overrides.resolution_mm), overrides.scanner
    return apply_profile(image, profile, force=overrides.force_scanner) if profile else image


def as_mask(volume: Any, image: Image, *, label: int | None = None, resample: bool = False) -> Mask:
    """A SimpleITK or nibabel label map as a mask on an image's grid.

    Parameters
    ----------
    volume
        As for `as_image`. Its axes may be in any order and direction.
    image
        The scan that it belongs to.
    label
        The value to take, where it holds several.
    resample
        Whether one on another grid, such as a CT's, may be moved onto the image's.

    Returns
    -------
    Mask

    Raises
    ------
    PetvolError
        If it holds fractions or several labels and none is chosen, lacks the chosen one, is on
        another grid without `resample`, or reaches past the image.

    Examples
    --------
    >>> import nibabel
    >>> import petvol
    >>> image = petvol.read("scan")
    >>> mask = petvol.Box((40, -20, -20), (80, 20, 20)).on(image.grid)
    >>> turned = nibabel.as_closest_canonical(petvol.to_nibabel(mask))
    >>> petvol.compare(petvol.as_mask(turned, image), mask).dice
    1.0
    """
    found = _from_external(volume)
    array, grid = found.array, found.grid
    mask = (
        single_label_mask(array, grid) if label is None else Mask.from_array(array == label, grid)
    )
    if label is not None and not mask:
        raise PetvolError(
            f"{_NAME} does not hold the label {label!r}.", advice("Give another $label.")
        )
    if same_extent(grid, image.grid) and (moved := reindex(mask, image.grid)) is not None:
        return moved
    _require_geometry(grid)
    if not resample:
        raise PetvolError(
            f"{_NAME} is on another grid ({grid}), not on the image's ({image.grid}).",
            advice("Give $resample to move it onto the image's grid."),
        )
    return resample_mask(mask, image.grid)


def _array_and_grid(volume: Image | Mask | Lesion) -> tuple[NDArray[Any], Grid]:
    if not isinstance(volume, Image | Mask | Lesion):
        raise PetvolError(
            f"The volume is of type {type(volume).__name__}. Give a petvol.Image, Mask or Lesion."
        )
    grid = volume.mask.grid if isinstance(volume, Lesion) else volume.grid
    directions(grid)  # other programs would place a sheared one wrongly
    return np.array(volume, np.float32 if isinstance(volume, Image) else np.uint8), grid


def _from_external(volume: Any) -> _ExternalVolume:
    import SimpleITK as sitk
    from nibabel.nifti1 import Nifti1Pair

    from petvol.io.volumes.nifti import grid_of

    if isinstance(volume, sitk.Image):
        array = _scalars_in_3d(sitk.GetArrayViewFromImage(volume), volume.GetDimension())
        affine = np.eye(4)
        affine[:3, 2::-1] = np.reshape(volume.GetDirection(), (3, 3)) * volume.GetSpacing()
        affine[:3, 3] = volume.GetOrigin()
        found = _ExternalVolume(array, Grid(array.shape, affine))
        check_geometry(_NAME, array.shape, found.grid.spacing_mm.tolist())
    elif isinstance(volume, Nifti1Pair):
        # Copying updates the header from the affine, as saving would, and spares the original.
        copy: Any = type(volume)(volume.dataobj, volume.affine, volume.header)
        array = _scalars_in_3d(np.asarray(copy.dataobj).T, copy.ndim)
        found = _ExternalVolume(array, *grid_of(_NAME, copy.header))
    else:
        raise PetvolError(
            f"The volume is of type {type(volume).__name__}. Give a SimpleITK image or a NIfTI "
            "image of nibabel's; for an array, use petvol.Image or petvol.Mask.from_array."
        )
    directions(found.grid)
    return found


def _scalars_in_3d(array: NDArray[Any], axes: int) -> NDArray[Any]:
    if axes != 3 or array.ndim != 3 or array.dtype.kind not in "biuf":
        cause = f"it has {axes} axes, and an array of {array.dtype} of shape {array.shape}"
        raise unsupported(_NAME, cause, "Give one 3D frame with one value per voxel.")
    return array


def _require_geometry(grid: Grid) -> None:
    if np.isin(grid.affine[:3, :3], (-1, 0, 1)).all() and not grid.affine[:3, 3].any():
        raise PetvolError(
            f"{_NAME} has voxels of 1 mm from 0,0,0, as one made from a bare array does. Give it "
            "the scan's geometry, by CopyInformation or the affine. If that is its true geometry, "
            "use petvol.Image or petvol.Mask.from_array with a petvol.Grid."
        )
