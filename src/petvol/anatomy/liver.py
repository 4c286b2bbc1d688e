"""The liver: a broad, even plateau of uptake in the right of the trunk, under a lung."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import LEAST_TRUNK, Body, ellipsoid, places_of
from petvol.core import Bools, Doubles, Floats, Image, Mask, Window
from petvol.core.grid import overlap
from petvol.measurement.morphology import dilate, label
from petvol.measurement.uptake import REFERENCE_RADIUS_MM
from petvol.registration.coarsening import VOXEL_MM

EVEN = 1.28
"""Uptake within this factor of a level, either way, belongs to it."""
GRADIENT = 1.5
"""One part of a liver may differ from the next by this factor."""

_LOBE = ellipsoid((42, 62, 48))  # half a litre, which an adult's right lobe holds
_LUNG, _MEDIASTINUM = ellipsoid((25, 45, 28), across=5), ellipsoid((25, 35, 20), across=5)
_LEAST_CHEST, _AMPLE_CHEST = 1.3, 2.0  # the mediastinum's uptake over the lung's
_LUNG_ABOVE_MM = (80, 110, 140)
_REACH_MM = (110, 140, 170)  # from the middle of the right lobe
_LEAST_UPTAKE = 1.4  # in multiples of soft tissue's
_MOST_TRIES = 4


def is_even(values: Floats, level: Floats | float, factor: float = EVEN) -> Bools:
    return (values * factor > level) & (values < level * factor)


@dataclass(frozen=True, eq=False)
class Liver:
    body: Body
    seed: Doubles
    """A place in the right lobe, which may lie on a lesion."""
    level: float
    """The median uptake of that lobe, in multiples of soft tissue's."""

    @cached_property
    def size(self) -> float:
        """The trunk's, where an adult's is 1. Beyond that, a trunk grows and its organs do not."""
        return min(float(self.body.size(self.seed[0])), 1.0)

    @cached_property
    def _window(self) -> Window:
        reach = np.multiply(_REACH_MM, self.size)
        low, high = self.body.voxels(self.seed - reach), self.body.voxels(self.seed + reach)
        return self.body.grid.clip(low, np.add(high, 1))

    @cached_property
    def plateau(self) -> Bools:
        """The voxels of the liver that are neither focus nor edge, without thin bridges."""
        body, window = self.body, self._window
        even = np.zeros(body.uptake.shape, bool)
        even[window] = is_even(body.uptake[window], self.level)
        pieces = np.zeros(even.shape, np.intp)
        pieces[window] = label(ndimage.binary_erosion(even[window]), connectivity=6)
        votes = np.bincount(pieces[body.voxels(self.seed + _LOBE * self.size)], minlength=2)
        core = pieces[window] == votes[1:].argmax() + 1
        even[window] &= ndimage.binary_dilation(core, np.ones((3, 3, 3), bool))
        return even

    @cached_property
    def right_lobe(self) -> Doubles:
        """The places of the plateau that lie well to the right of the midline."""
        places = places_of(self.plateau)
        return places[self.body.bearing(places)[1] < -0.2]

    @cached_property
    def dome_mm(self) -> float:
        """The height of the top of the right lobe."""
        return float(np.percentile(self.right_lobe[:, 0], 99))

    def lesions_among(self, masks: Sequence[Mask], image: Image) -> list[Mask]:
        """The masks in and round the liver, less those that are only its own uptake."""
        around = self.body.grid.crop(self.body.grid.pad(self._window, REFERENCE_RADIUS_MM))
        index = image.grid.to_index(around.corners)
        window = image.grid.clip(index.min(axis=0), index.max(axis=0) + 1)
        for mask in masks:
            image.grid.require_same(mask.grid)
        near = (m for m in masks if all(s.stop > s.start for s in overlap(m.window, window)))
        return [mask for mask in near if not self._is_own(mask, image)]

    def _is_own(self, mask: Mask, image: Image) -> bool:
        """Whether a threshold cut the mask out, and it is no hotter than the liver beside it."""
        body, threshold = self.body, image.array[mask.window][mask.block].min()
        if threshold > GRADIENT * self.level * body.tissue:
            return False
        rim = dilate(mask, 0) - mask
        if (image.array[rim.window][rim.block] >= threshold).any():
            return False
        coarse = body.mask(mask)
        own, beside = (
            body.uptake[m.window][m.block] for m in (coarse, dilate(coarse, 16) - coarse)
        )
        beside = beside[is_even(beside, self.level, GRADIENT)]
        level = max(self.level, float(np.median(np.append(beside, self.level))))
        return bool(is_even(own, level).mean() > 0.4)


def locate_liver(body: Body, near: Doubles | None = None) -> Liver | None:
    """The likeliest liver. `near` is a place said to be in it; the lung may then be out of view."""
    places = 2 * places_of(body.uptake[::2, ::2, ::2] > _LEAST_UPTAKE)
    (back, left), size = body.bearing(places), body.size(places[:, 0])
    possible = (size > LEAST_TRUNK) & (np.abs(back) < 0.45) & (left > -0.75) & (left < -0.25)
    if near is not None:
        possible &= np.linalg.norm(places - near, axis=1) < 50
    places, size = places[possible], size[possible].clip(max=1)[:, None, None]
    lobes = body.at(places[:, None] + _LOBE * size)
    level = np.median(lobes, axis=1)
    share = is_even(lobes, level[:, None]).mean(axis=1)
    # The fainter a plateau, the more even it must be: bowel is faint and patchy.
    score = share * np.log(level.clip(1, 3))
    broad = (share > 0.5) & (score > 0.45)
    places, size, level, score = places[broad], size[broad], level[broad], score[broad]

    chest = np.max([_chest_contrast(body, places, size, level, mm) for mm in _LUNG_ABOVE_MM], 0)
    if near is not None:
        chest[places[:, 0] + _LUNG_ABOVE_MM[1] > len(body.uptake) * VOXEL_MM] = _AMPLE_CHEST
    score *= np.log(chest.clip(1, _AMPLE_CHEST)) * (chest > _LEAST_CHEST)
    for _ in range(_MOST_TRIES):
        if not score.any():
            break
        best = score.argmax()
        liver = Liver(body, places[best], float(level[best]))
        if _is_shaped_like_one(liver):
            return liver
        score[is_even(level, liver.level) & (np.abs(places[:, 0] - liver.seed[0]) < 60)] = 0
    return None


def _chest_contrast(
    body: Body, places: Doubles, size: Doubles, level: Floats, height_mm: float
) -> Doubles:
    """At a height above each place, the mediastinum's uptake over the lung's; 0 without a lung.

    Above bowel or a mass in the pelvis, the side of the trunk is about as warm as its middle.
    """
    centres = places + size[:, 0] * (height_mm, 0, 0)
    above = centres[:, None] + _LUNG * size
    lung = np.median(body.at(above), axis=1)
    y, x, depth, _ = body.section(centres[:, 0])
    middles = np.column_stack([centres[:, 0], y - 0.08 * depth, x])
    mediastinum = np.median(body.at(middles[:, None] + _MEDIASTINUM * size), axis=1)
    in_trunk = body.inside[body.voxels(above)].mean(axis=1) > 0.9
    in_trunk &= mediastinum > 0.7
    in_trunk &= body.size(centres[:, 0]) > 0.8 * body.size(places[:, 0])
    return np.where(in_trunk & (lung < level / 1.6), mediastinum / lung.clip(0.1), 0.0)


def _is_shaped_like_one(liver: Liver) -> bool:
    """Whether it is large, lines the ribs from front to back, and fills one side of a trunk."""
    body, places = liver.body, liver.right_lobe
    if len(places) * body.grid.voxel_ml < 350 * liver.size**3:
        return False
    section = body.inside[body.voxels(liver.seed)[0]]
    cut = max(side.mean() for side in (section[0], section[-1], section[:, 0], section[:, -1]))
    mirrored = places.copy()
    mirrored[:, 2] = 2 * body.section(places[:, 0])[1] - places[:, 2]
    return bool(
        np.ptp(places[:, 1]) > 115 * liver.size
        and np.percentile(body.bearing(places)[1], 5) < -0.6
        and cut < 0.6
        and is_even(body.at(mirrored), liver.level).mean() < 0.8
    )
