"""Measure the uptake at a lesion's site in one way, whether or not the scan has a contour there."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

import numpy as np
from scipy import ndimage

from petvol import measurement
from petvol.anatomy.organ_network import tissue_level
from petvol.anatomy.organs import HOSTS
from petvol.core import Bools, Image, Ints, Mask, Point
from petvol.core.grid import as_point
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.lesions.reference_regions import percist_references
from petvol.measurement.morphology import dilate

REACH_MM = 5.0
"""How far from its carried site a lesion's peak is looked for, since alignment is not exact."""
SURROUNDINGS_MM = (12.0, 22.0)
BLOOD_POOL = 2.5
"""The blood pool's usual uptake, in multiples of soft tissue's."""
_SPILL_MM = 8.0
_BRIGHT_SURROUNDINGS = 0.85
"""This quantile of the surroundings is their level, so that the edge of an organ is not a focus."""
_VISIBLE_RATIO, _VISIBLE_EXCESS = 1.25, 1.0
"""A visible peak has this multiple of that level, and exceeds it by this much soft tissue."""
_STEADY, _GROWN = 1 / 1.3, 0.5
"""Uptake is not new if the baseline had the first share of its peak, or a focus with the second."""
CACHED = 16384


@dataclass(frozen=True)
class Uptake:
    """The uptake at a site, in the scan's unit. All is None if other uptake hides the site."""

    peak: float | None = None
    max: float | None = None
    at: Point | None = None
    surroundings: float | None = None
    visible: bool = False
    """Whether the peak stands out from the surroundings."""


class MaskIndex:
    """Finds which of many masks lie near another, by their bounding boxes."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        self.masks = [mask for mask in masks if mask]
        boxes = np.array([_box(mask) for mask in self.masks]).reshape(-1, 2, 3)
        self._starts, self._stops = boxes[:, 0].T.copy(), boxes[:, 1].T.copy()

    def near(self, mask: Mask, margin_mm: float = 0) -> tuple[Mask, ...]:
        start, stop = _box(mask, margin_mm)
        close = ((self._starts < stop[:, None]) & (self._stops > start[:, None])).all(axis=0)
        return tuple(self.masks[n] for n in np.flatnonzero(close).tolist())


@lru_cache(CACHED)
def _box(mask: Mask, margin_mm: float = 0) -> tuple[Ints, Ints]:
    window = mask.grid.pad(mask.window, margin_mm)
    return np.array([s.start for s in window]), np.array([s.stop for s in window])


class SiteMeter:
    """Measures sites on one image. It remembers each result by the masks that it depends on."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.soft_tissue = tissue_level(np.nan_to_num(image.array[::2, ::2, ::2])) or 1.0
        self._uptake = lru_cache(CACHED)(self._measure)
        self.references = lru_cache(2)(percist_references)
        self.burden = lru_cache(2)(lambda masks: measurement.total_burden(image, masks))
        self._spilt = lru_cache(CACHED)(lambda mask: dilate(mask, _SPILL_MM))
        self.voxels = lru_cache(CACHED)(self._voxels)

    def outlined(self, mask: Mask, hot: MaskIndex) -> Uptake:
        """The uptake in a contour. The `hot` masks are kept out of its surroundings."""
        return self._uptake(mask, None, hot.near(mask, SURROUNDINGS_MM[1] + _SPILL_MM))

    def residual(
        self,
        site: Mask,
        taken: MaskIndex,
        hot: MaskIndex,
        labelled: Container[Mask] = (),
        reach_mm: float = REACH_MM,
    ) -> Uptake:
        """The uptake at a site with no contour, without the slopes of any neighbour's uptake.

        Peaks in the `taken` masks belong to other lesions or to organs. But if one of them is
        only `labelled` as an organ, and covers most of the site, it may be the lesion.
        """
        others = tuple(
            mask
            for mask in taken.near(site, REACH_MM + _SPILL_MM)
            if not (mask in labelled and 2 * (mask & site).voxels > site.voxels)
        )
        return self._uptake(site, others, hot.near(site, SURROUNDINGS_MM[1] + _SPILL_MM), reach_mm)

    def _voxels(self, site: Mask, margin_mm: float = REACH_MM) -> Ints:
        """The voxels of a site and of a margin round it, as indices of the flattened image."""
        reach = dilate(site, margin_mm) if margin_mm else site
        index = np.argwhere(reach.block) + [s.start for s in reach.window]
        return np.asarray(np.ravel_multi_index(tuple(index.T), site.grid.shape))

    def _measure(
        self, site: Mask, taken: tuple[Mask, ...] | None, hot: tuple[Mask, ...], reach_mm: float = 0
    ) -> Uptake:
        image, grid = self.image, self.image.grid
        near, far = (dilate(site, margin_mm) for margin_mm in SURROUNDINGS_MM)
        window, values = far.window, image.array[far.window]
        known = far.block & np.isfinite(values)
        means = np.zeros(known.shape, np.float32)
        means[far.block] = measurement.sphere_means(image, far)

        def inside(masks: Sequence[Mask]) -> Bools:
            return reduce(or_, (mask.over(window) for mask in masks), np.zeros_like(known))

        shell = known & ~near.over(window)
        clear = shell & ~inside([self._spilt(mask) for mask in hot])
        around = means[clear if clear.any() else shell]
        level = float(np.quantile(around, _BRIGHT_SURROUNDINGS)) if around.size else 0.0

        own = known & site.over(window)
        if taken is not None:
            reach = known & (dilate(site, reach_mm) if reach_mm else site).over(window)
            reach &= ~inside(taken)
            summits = reach & (means == ndimage.maximum_filter(means, 3))
            # A site with no summit of its own is flat, or lies on the slope of a neighbour.
            own = summits if summits.any() else reach & (means <= level)
        if not own.any():
            return Uptake()
        voxel = np.unravel_index(np.where(own, means, -np.inf).argmax(), own.shape)
        if taken is not None:
            own = ndimage.binary_dilation(own, np.ones((3, 3, 3), bool), mask=reach)
        peak, at = float(means[voxel]), as_point(grid.crop(window).to_patient(voxel))
        least = max(_VISIBLE_RATIO * level, level + _VISIBLE_EXCESS * self.soft_tissue)
        return Uptake(peak, float(values[own].max()), at, level, peak > least)


def shows_lesion(before: Uptake, peak: float) -> bool:
    """Whether a site on the baseline already held what now has this peak, in the same unit."""
    least = _GROWN if before.visible else _STEADY
    return (before.peak or 0) >= least * peak


def counted_lesions(lesions: LesionSet) -> list[LesionRecord]:
    """The lesions that count. Until a scan is reviewed, regions labelled as organs do not."""
    return [each for each in lesions.kept if lesions.reviewed or not each.organ]


def normal_uptake(lesions: LesionSet) -> list[LesionRecord]:
    """The regions that are known to be normal. The liver and spleen may hide a metastasis."""
    normal = (r for r in lesions.records if r.removed or (r.normal and not lesions.reviewed))
    return [each for each in normal if each.organ not in HOSTS]
