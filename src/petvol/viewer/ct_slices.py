"""A CT's slices in the planes of a PET, in Hounsfield units. The page applies the window."""

import numpy as np
import SimpleITK as sitk

from petvol.core import Grid, Image
from petvol.core.resampling import index_transform
from petvol.registration.deformation import Deformation
from petvol.report.upright import Upright

NOT_COVERED = -(2**15)
"""The value of the pixels that lie outside the CT."""


class CtSlices:
    """A CT in 16 bits, which take half the memory of an `Image`."""

    def __init__(self, ct: Image) -> None:
        self._grid = ct.grid
        self._volume = sitk.Image(ct.grid.shape[::-1], sitk.sitkInt16)
        for index, plane in enumerate(ct.array):  # one at a time, so that no third copy is made
            hu = np.rint(plane.clip(NOT_COVERED + 1, -NOT_COVERED - 1)).astype(np.int16)
            self._volume[:, :, index] = sitk.GetImageFromArray(hu)

    def slice(
        self, pet: Grid, axis: int, index: int, deformation: Deformation | None = None
    ) -> dict[str, object]:
        """The CT in the plane of a slice of an upright PET, in pixels as fine as its own.

        `hu` holds 16-bit integers, and `area` their top, left, height and width in the PET slice's
        pixels. With a `deformation`, the CT is the baseline's and `pet` is the follow-up's grid.
        """
        corners = self._grid.corners
        corners = pet.to_index(deformation.to_follow_up(corners) if deformation else corners)
        start, step = corners.min(axis=0), Upright(self._grid).grid.spacing_mm / pet.spacing_mm
        shape = np.rint(np.ptp(corners, axis=0) / step).astype(int) + 1
        start[axis], shape[axis] = index, 1
        to_pet = np.diag([*step, 1])
        to_pet[:3, 3] = start
        grid = Grid(tuple(shape.tolist()), pet.affine @ to_pet)
        transform = (
            deformation.warp_transform(self._grid, grid)
            if deformation
            else index_transform(self._grid, grid)
        )
        sampled = sitk.Resample(
            self._volume,
            grid.shape[::-1],
            transform,
            defaultPixelValue=NOT_COVERED,
            outputPixelType=sitk.sitkFloat32,
        )
        hu = np.rint(sitk.GetArrayViewFromImage(sampled)).astype("<i2")
        area = np.delete([start + 0.5 - step / 2, shape * step], axis, axis=1)
        return {
            "hu": hu.tobytes(),
            "shape": np.delete(shape, axis).tolist(),
            "area": area.ravel().tolist(),
        }
