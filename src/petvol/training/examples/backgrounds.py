"""Real scans, which serve only as backgrounds for simulated lesions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from petvol.core import Floats, Grid, Image, Mask
from petvol.methods.localiser.patch import resample
from petvol.simulation.phantoms.scene import centred_grid
from petvol.simulation.scanner.projector import blur
from petvol.training.examples.protocols import MAX_VOXELS, draw_voxel_mm

TISSUE_SUV = 0.25
ORGAN_SUV = 4.5
_FOCUS_SUV = 3.3
_ORGAN_MM = 50  # uptake this wide is taken for the liver or the spleen, and is kept


@dataclass(frozen=True, eq=False)
class BackgroundScan:
    """A real scan in SUV, with the axial axis first."""

    array: Floats
    voxel_mm: np.ndarray
    plain: np.ndarray
    """The voxels that are well clear of any focus of uptake."""
    tissue: np.ndarray
    """The indices of voxels in the body (n x 3)."""

    def block(self, rng: np.random.Generator) -> tuple[Floats, np.ndarray, Grid]:
        """A random block, its `plain` voxels and its grid. Most are rotated and resampled."""
        matrix, voxel_mm = np.eye(3), self.voxel_mm
        if resampled := rng.random() < 0.7:
            voxel_mm = draw_voxel_mm(rng)
            turn = Rotation.from_euler("xyz", rng.normal(0, (0.8, 0.15, 0.15))).as_matrix()
            matrix = turn * voxel_mm * np.exp(rng.normal(0, 0.13, 3)) / self.voxel_mm[:, None]
        grid = centred_grid(tuple(np.minimum(MAX_VOXELS, 340 // voxel_mm).astype(int)), voxel_mm)
        middle = matrix @ np.floor_divide(grid.shape, 2)
        offset = self.tissue[rng.integers(len(self.tissue))] - middle
        array = ndimage.affine_transform(
            self.array, matrix, offset, grid.shape, order=1 if resampled else 0, mode="mirror"
        )
        plain = ndimage.affine_transform(
            self.plain, matrix, offset, grid.shape, order=0, mode="mirror"
        )
        knots = rng.normal(0, rng.uniform(0, 0.3), (5, 5, 5)).astype(np.float32)
        nodes = [np.linspace(0, 4, count) for count in grid.shape]
        gain = np.exp(resample(knots, np.ones(3), nodes, np.ones(3)))
        return gain * array ** np.float32(rng.uniform(0.8, 1.15)), plain, grid


def background_scan(image: Image, tumours: Iterable[Mask] = ()) -> BackgroundScan:
    """A scan in SUV, with its tumours and hot foci filled in.

    Those foci have no labels, so the network would otherwise learn that they are not lesions.
    """
    grid, array = image.grid, image.array.clip(0)
    smooth = blur(array, grid, 9, 9)
    cube = tuple(np.rint(_ORGAN_MM / grid.spacing_mm).astype(int))
    broad = ndimage.grey_dilation(ndimage.grey_opening(smooth, cube), cube)
    hot = smooth > np.maximum(1.8 * broad, _FOCUS_SUV)
    for mask in tumours:
        hot |= mask.array
    array = _filled_in(array, grid, ndimage.distance_transform_edt(~hot, grid.spacing_mm) < 11)

    smooth, around = (blur(array, grid, mm, mm) for mm in (11, 55))
    foci = (smooth > 1.75 * np.maximum(around, 0.8)) & (smooth > 1.5 * broad)
    plain = ndimage.distance_transform_edt(~foci & (smooth < ORGAN_SUV), grid.spacing_mm) > 14
    order = grid.patient_order
    tissue = np.argwhere(smooth.transpose(order) > TISSUE_SUV)[::7]
    array, plain = array.astype(np.float32).transpose(order), plain.transpose(order)
    return BackgroundScan(array, grid.spacing_mm[order], plain, tissue)


def _filled_in(array: Floats, grid: Grid, removed: np.ndarray) -> Floats:
    """`array`, with the `removed` voxels set to the level of the tissue round them, plus noise."""
    kept = (~removed).astype(np.float32)
    level, weight = (
        blur(a, grid, 20, 20) + 0.02 * blur(a, grid, 70, 70) for a in (array * kept, kept)
    )
    noise = np.random.default_rng(0).standard_normal(grid.shape, np.float32)
    noise = blur(noise, grid, 4, 6)
    return np.where(removed, level / weight * np.exp(0.15 * noise / noise.std()), array)
