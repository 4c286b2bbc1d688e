"""One scan's reference regions, and its totals over the sites of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from petvol.anatomy.reference import reference_region
from petvol.core import Ints, Mask
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.reference_regions import (
    PercistReferences,
    ReferenceRegion,
    placement_problem,
)
from petvol.measurement import Burden
from petvol.measurement.uptake import Organ, values_in
from petvol.response.measurements import ScanMeasurements
from petvol.response.sites import normal_uptake
from petvol.response.tracks import Scan, Side

_CLEARLY_ABOVE: dict[Organ, float] = {"liver": 1.5, "aorta": 2}
"""Noise in the liver does not take a peak to this multiple of the reference's mean."""


@dataclass(frozen=True)
class Totals:
    scan: Scan

    @cached_property
    def sul(self) -> PercistReferences:
        """The factor from SUV to SUL, and the liver and the aorta in SUL."""
        return self.scan.meter.references(self.scan.lesions)

    @cached_property
    def _means(self) -> dict[Organ, float]:
        return reference_means(self.scan.lesions, self.sul)

    @cached_property
    def burden(self) -> Burden:
        return self.scan.meter.burden(tuple(each.mask for each in self.scan.counted))

    def remains(self, side: Side) -> bool:
        """Whether a site still holds disease: it stands out, or it is above the reference."""
        if self.scan.lesions.is_psma or not self._means:
            return bool(side.lesions) or side.uptake.visible
        peak, (organ, mean) = side.uptake.peak or 0, next(iter(self._means.items()))
        if side.lesions:
            return peak > mean or any(self.scan.uptake_in(r.mask).visible for r in side.lesions)
        return side.uptake.visible or peak > _CLEARLY_ABOVE[organ] * mean

    def to_sul(self, value: float | None) -> float | None:
        return value * self.sul.factor if value is not None and self.sul.factor else None

    def measurements(
        self,
        sides: Sequence[Side],
        names: Sequence[str],
        reference: ReferenceRegion | None = None,
        tumour_ml: float = 0.0,
    ) -> ScanMeasurements:
        measured = [side.uptake for side in sides if side.uptake.peak is not None]
        left = [(name, s.uptake) for name, s in zip(names, sides, strict=True) if self.remains(s)]
        peaks = [each.peak or 0 for each in [uptake for _, uptake in left] or measured]
        ratios = {organ: max(peaks) / mean for organ, mean in self._means.items() if peaks}
        return ScanMeasurements(
            sul_peak=self.to_sul(max((each.peak or 0 for each in measured), default=None)),
            suv_max=max((each.max or 0 for each in measured), default=None),
            percist_tlg=self._tlg(sides, reference) if reference else None,
            tumour_ml=tumour_ml,
            threshold=reference.threshold if reference else None,
            lesion_to_liver=ratios.get("liver"),
            lesion_to_blood_pool=ratios.get("aorta"),
            remaining=[name for name, _ in left],
        )

    def volume_above(self, sites: Sequence[tuple[Mask, float]]) -> float:
        """The volume, outside this scan's contours, at which each site reaches its level."""
        image = self.scan.lesions.image
        hot = [self._above([site], level) for site, level in sites]
        outlined = [self.scan.meter.voxels(each.mask, 0) for each in self.scan.counted]
        voxels = np.setdiff1d(_joined(hot), _joined([self._normal, *outlined])) if hot else ()
        return len(voxels) * image.grid.voxel_ml

    def _tlg(self, sides: Sequence[Side], reference: ReferenceRegion) -> float:
        image, factor = self.scan.lesions.image, self.sul.factor or 1
        sites = [site for side in sides if self.remains(side) for site in side.sites]
        level = (reference.mean + 2 * reference.sd) / factor
        voxels = np.setdiff1d(self._above(sites, level), self._normal)
        return float(image.array.flat[voxels].sum(dtype=np.float64)) * factor * image.grid.voxel_ml

    def _above(self, sites: Sequence[Mask], level: float) -> Ints:
        voxels = _joined([self.scan.meter.voxels(site) for site in sites])
        return np.asarray(voxels[self.scan.lesions.image.array.flat[voxels] >= level])

    @cached_property
    def _normal(self) -> Ints:
        """The voxels of normal uptake and of its spill."""
        return _joined([self.scan.meter.voxels(r.mask) for r in normal_uptake(self.scan.lesions)])


def reference_means(lesions: LesionSet, sul: PercistReferences) -> dict[Organ, float]:
    """The liver's and the aorta's means in the scan's own unit, since a ratio needs no SUL."""
    if sul.factor:
        return {each.organ: each.mean / sul.factor for each in (sul.liver, sul.aorta) if each}
    return {
        organ: float(
            values_in(lesions.image, reference_region(lesions.image.grid, at, organ)).mean()
        )
        for organ, at in zip(_CLEARLY_ABOVE, (lesions.liver, lesions.aorta), strict=True)
        if at and not placement_problem(lesions, organ, at)
    }


def _joined(voxels: Sequence[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, np.intp), *voxels])
