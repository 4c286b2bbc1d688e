"""Examples from real scans with their lesions' contours, turned, scaled and made noisier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.methods.localiser.patch import resample
from petvol.simulation.phantoms.scene import centred_grid
from petvol.simulation.scanner.projector import blur
from petvol.training.examples.example import Example
from petvol.training.examples.labels import Intent, label
from petvol.training.examples.protocols import MAX_VOXELS, correlated_noise
from petvol.training.examples.solids import Sampled

SCANS_PER_SHARD = 14
_SURROUNDINGS_MM = 130
_STORED_VOXELS = 96


@dataclass(frozen=True, eq=False)
class ContouredLesion:
    """A block of a scan round one lesion, with the axial axis first."""

    volumes: np.ndarray
    """The uptake divided by the lesion's mean, and the share of each voxel in the lesion."""
    voxel_mm: Doubles

    @classmethod
    def of(cls, image: Image, mask: Mask) -> Self:
        grid = image.grid
        margin_mm = min(_SURROUNDINGS_MM, _STORED_VOXELS / 3 * grid.spacing_mm.max())
        window, order = grid.pad(mask.window, margin_mm), grid.patient_order
        uptake = np.nan_to_num(image.array[window], posinf=0).clip(0).transpose(order)
        inside, own_mm = mask.over(window).transpose(order), grid.spacing_mm[order]
        lengths = np.multiply(uptake.shape, own_mm)
        voxel_mm = np.maximum(own_mm, lengths / _STORED_VOXELS)
        nodes = [
            np.arange(0, n - mm / 2, s) for n, mm, s in zip(lengths, own_mm, voxel_mm, strict=True)
        ]
        uptake /= max(uptake[inside].mean(), 1e-30)
        uptake, shares = (
            resample(v, own_mm, nodes, voxel_mm) for v in (uptake, inside.astype(np.float32))
        )
        return cls(np.array([uptake.clip(0, 1e3), shares], np.float16), voxel_mm)


def shard(
    lesions: Sequence[ContouredLesion], seed: int, count: int = SCANS_PER_SHARD
) -> list[Example]:
    rng = np.random.default_rng(seed)
    order = np.resize(rng.permutation(len(lesions)), count).tolist()
    examples = [_example(rng, lesions[i]) for i in order]
    return [example for example in examples if example.labels]


def _example(rng: np.random.Generator, lesion: ContouredLesion) -> Example:
    uptake, shares = lesion.volumes.astype(np.float32)
    inside = np.argwhere(shares >= shares.max() / 2)
    stretch = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.08, 3))
    size_mm = (np.ptp(inside, axis=0) + 1) * lesion.voxel_mm * stretch
    size_mm[1:] = size_mm[1:].max()
    voxel_mm = np.maximum(lesion.voxel_mm * rng.uniform(0.8, 1.15), (size_mm + 50) / MAX_VOXELS)
    lengths = np.multiply(uptake.shape, lesion.voxel_mm) * stretch
    shape = np.minimum(MAX_VOXELS, np.ceil(lengths / voxel_mm)).astype(int)
    grid = centred_grid(tuple(shape), voxel_mm)

    turn = Rotation.from_euler("xyz", rng.normal(0, (2, 0.12, 0.12))).as_matrix()
    matrix = turn * (voxel_mm / stretch) / lesion.voxel_mm[:, None]
    offset = (inside.min(axis=0) + inside.max(axis=0)) / 2 - matrix @ (shape - 1) / 2
    array = ndimage.affine_transform(uptake, matrix, offset, grid.shape, order=1, mode="nearest")
    shares = ndimage.affine_transform(shares, matrix, offset, grid.shape, order=1).clip(0, 1)
    array = _degraded(rng, array ** np.float32(rng.uniform(0.8, 1.2)), grid)

    labels = []
    if mask := Mask.from_array(shares > 0.05, grid):
        solid = Sampled.from_shares(shares[mask.window], grid.crop(mask.window))
        background = float(np.percentile(array[grid.pad(mask.window, 10)], 40))
        labels.append(label(rng, Intent("contour", solid, background), array, grid, None, 0))
    seen = tuple(filter(None, labels))
    # A scan may hold lesions that nobody contoured, so none of it is taught to be background.
    return Example("contour", array.astype(np.float16), grid.spacing_mm, seen, np.empty((0, 4)))


def _degraded(rng: np.random.Generator, array: Floats, grid: Grid) -> Floats:
    """The block as a noisier or a smoother scanner might give it."""
    spread = np.float32(rng.uniform(0, 0.12)) / (array + 0.05) ** np.float32(0.4)
    array = array * np.exp(spread * correlated_noise(rng, grid) - spread**2 / 2)
    return blur(array, grid, *[rng.uniform(2, 6)] * 2) if rng.random() < 0.2 else array
