"""The place and shape of a preselected region."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import Body
from petvol.core import Doubles, Floats, Image, Mask
from petvol.measurement.morphology import label

_NODULE_MM = 6


def _directions(count: int) -> Doubles:
    """Unit vectors spread evenly, along a Fibonacci spiral."""
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - 5**0.5) * np.arange(count)
    return np.column_stack([z, *(np.sqrt(1 - z**2) * f(angle) for f in (np.sin, np.cos))])


@dataclass(frozen=True, eq=False)
class HotRegion:
    mask: Mask
    image: Image
    body: Body

    @cached_property
    def places(self) -> Doubles:
        return self.body.places(self.mask)

    @cached_property
    def centre(self) -> Doubles:
        return np.asarray(self.places.mean(axis=0))

    @cached_property
    def values(self) -> Floats:
        """Of its voxels, in multiples of soft tissue's uptake."""
        return self.image.array[self.mask.window][self.mask.block] / self.body.tissue

    @cached_property
    def _covariance(self) -> Doubles:
        offsets = self.places - self.centre
        steps = self.body.place(self.mask.grid.to_patient(np.eye(4, 3)))
        voxel = steps[:3] - steps[3]
        return np.asarray(offsets.T @ offsets / len(offsets) + voxel.T @ voxel / 12)

    @cached_property
    def radii_mm(self) -> Doubles:
        """Of the solid ellipsoid with the same moments, shortest first."""
        return np.asarray(np.sqrt(5 * np.linalg.eigvalsh(self._covariance)))

    @property
    def solidity(self) -> float:
        """Its volume over that ellipsoid's: 1 if it is solid, less if hollow or branched."""
        return float(1000 * self.mask.volume_ml / (4 / 3 * np.pi * self.radii_mm.prod()))

    def protruding_ml(self, factor: float) -> float:
        """Its volume outside a smooth surface fitted to its outside, and enlarged by `factor`."""
        offsets = (self.places - self.centre) @ np.linalg.cholesky(np.linalg.inv(self._covariance))
        radii = np.linalg.norm(offsets, axis=1) + 1e-9
        directions = _directions(min(max(len(offsets) // 10, 14), 80))
        rays = (offsets @ directions.T).argmax(axis=1)
        outer = np.zeros(len(directions))
        np.maximum.at(outer, rays, radii)
        x, y, z = directions.T
        terms = np.column_stack([x, y, z, x * x, y * y, z * z, x * y, y * z, z * x])
        weights = (outer > 0) * 1.0
        # Least absolute errors, in which those outside count less: a lump must not draw it out.
        for _ in range(15):
            surface = terms @ np.linalg.lstsq(terms * weights[:, None], outer * weights)[0]
            pull = np.where(outer > surface, 0.5, 1) * (outer > 0)
            weights = np.sqrt(pull / (np.abs(outer - surface) + 0.02))
        return float((radii > factor * surface[rays]).mean() * self.mask.volume_ml)

    def has_second_peak(self) -> bool:
        """Whether some threshold parts it into two pieces that both stand well above it."""
        block, uptake = self.mask.block, self.image.array[self.mask.window]
        smooth = ndimage.gaussian_filter(np.nan_to_num(uptake), 1.5 / self.mask.grid.spacing_mm)
        values = smooth[block]
        for threshold in np.geomspace(values.min(), values.max(), 12):
            pieces = label(block & (smooth >= threshold))[block]
            if len(np.unique(pieces[values > 1.25 * threshold])) > 1:
                return True
        return False

    def has_hot_focus(self) -> bool:
        """Whether a small part is far hotter than the rest."""
        return bool(self.values.max() > 2.2 * np.percentile(self.values, 90))

    def has_nodule(self) -> bool:
        """Whether it holds a ball of high, level uptake. Urine in a kidney has narrower peaks."""
        grid, threshold = self.mask.grid, self.values.min()
        high = self.values > 1.25 * threshold
        index = grid.to_index(self.mask.points[high][:, None] + _NODULE_MM * _directions(16))
        around = ndimage.map_coordinates(self.image.array, index.T, order=1) / self.body.tissue
        floor = np.maximum(1.15 * threshold, 0.45 * self.values[high])
        return bool((around > floor).all(axis=0).any())
