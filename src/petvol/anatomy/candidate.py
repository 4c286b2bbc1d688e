"""The place and shape of a preselected region."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import Body
from petvol.core import Doubles, Floats, Grid, Image, Mask
from petvol.measurement.morphology import label

_NODULE_ML = 1.5


@dataclass(frozen=True, eq=False)
class Candidate:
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
        """The share of that ellipsoid that it would fill: 1 if solid, less if hollow or branched."""
        return float(1000 * self.mask.volume_ml / (4 / 3 * np.pi * self.radii_mm.prod()))

    def beyond_ml(self, factor: float) -> float:
        """Its volume outside that ellipsoid, enlarged by `factor`."""
        offsets = self.places - self.centre
        squares = (offsets @ np.linalg.inv(5 * self._covariance) * offsets).sum(axis=1)
        return float((squares > factor**2).mean() * self.mask.volume_ml)

    def peaks(self) -> Iterator[list["Candidate"]]:
        """At each of a series of rising thresholds, the pieces that stand well above it."""
        mask, grid = self.mask, self.mask.grid
        uptake = np.nan_to_num(self.image.array[mask.window])
        smooth = ndimage.gaussian_filter(uptake, 1.5 / grid.spacing_mm)
        # Voxels of about 3 mm are fine enough.
        strides = np.maximum(1, 3.4 // grid.spacing_mm).astype(int)
        sample = tuple(slice(None, None, n) for n in strides)
        smooth, inside = smooth[sample], mask.block[sample]
        sparse = Grid(smooth.shape, grid.crop(mask.window).affine * [*strides, 1])
        image, values = Image(smooth, sparse), smooth[inside]
        for threshold in np.geomspace(self.values.min(), self.values.max(), 12) * self.body.tissue:
            labels = label(inside & (smooth >= threshold))
            yield [
                Candidate(Mask.from_array(labels == number, sparse), image, self.body)
                for number in np.unique(labels[inside][values > 1.25 * threshold])
            ]

    def holds_nodule(self) -> bool:
        """Whether part of it is a solid, round focus, as a lesion is and a renal calyx is not."""
        return any(
            piece.mask.volume_ml > _NODULE_ML
            and piece.values.min() > 0.3 * piece.values.max()
            and piece.solidity > 0.75
            and piece.radii_mm[2] < 1.6 * piece.radii_mm[0]
            for pieces in self.peaks()
            for piece in pieces
        )
