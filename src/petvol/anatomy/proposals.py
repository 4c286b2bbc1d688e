"""Proposes lesions with no click."""

from dataclasses import dataclass

import numpy as np
import scipy

from petvol.anatomy.basins import follow, passes, uphill
from petvol.anatomy.body_map import CONNECTED, BodyMap
from petvol.anatomy.division import LEAST_LESION_ML
from petvol.anatomy.organ_network import CLASSES, MAYBE_LESION
from petvol.core import Bools, Floats, Image, Ints, Mask, Point, Window

_NODES = ("nodes above the diaphragm", "nodes below the diaphragm")
_SITE_OF_CLASS = {
    **{name: name for name in (*_NODES, "right lung", "left lung", "liver", "spleen", "bone")},
    **{name: name for name in ("oesophagus", "breast", "prostate", "uterus")},
    **dict.fromkeys(("brain", "eye", "lacrimal gland", "salivary gland"), "head and neck"),
    **dict.fromkeys(("mouth and nose", "tonsil", "larynx", "thyroid"), "head and neck"),
    **dict.fromkeys(("gallbladder", "stomach", "bowel", "kidney"), "abdomen or pelvis"),
    **dict.fromkeys(("ureter", "bladder"), "abdomen or pelvis"),
    **dict.fromkeys(("heart", "brown fat"), _NODES[0]),
}
SITES = (*dict.fromkeys(_SITE_OF_CLASS.values()), "soft tissue")
"""Every site that a lesion can be given."""
_SITE_INDEX = np.array([SITES.index(_SITE_OF_CLASS.get(name, SITES[-1])) for name in CLASSES])

_VALLEY = 0.6
"""Two peaks are two lesions if the uptake between them falls below this share of the lower."""
_ROUGH_EDGE = 0.4
_FAINT_UPTAKE = 8
"""Below this multiple of soft tissue, which is about SUV 5, the odds of a lesion are lowered."""
_COST_OF_A_MISS = 1.5
"""The odds are raised by this factor. Synthetic patients then have about 2 false proposals each."""


@dataclass(frozen=True, eq=False)
class Proposal:
    """Uptake that may be a lesion.

    Attributes
    ----------
    at
        A point on its high uptake, in LPS mm, from which any method can outline it.
    mask
        A rough outline on the scan's grid, which holds `at`. It is not for measuring.
    likelihood
        From 0 to 1. It ranks the proposals, and is not a clinical probability.
    site
        One of `SITES`.
    """

    at: Point
    mask: Mask
    likelihood: float
    site: str


def propose_lesions(
    image: Image, body_map: BodyMap, *, min_likelihood: float = 0.5
) -> list[Proposal]:
    """Finds the uptake that the organ network takes for lesions, whatever its size or SUV.

    Parameters
    ----------
    image
        The scan.
    body_map
        From `map_body`, for this scan.
    min_likelihood
        A lower value, down to 0.3, finds more lesions and more normal uptake.

    Returns
    -------
    list of Proposal
        The most likely first. Their masks do not overlap.

    Raises
    ------
    PetvolError
        If the map is of another grid.
    """
    image.grid.require_same(body_map.lattice.scan)
    candidates, _ = scipy.ndimage.label(body_map.lesion > MAYBE_LESION, CONNECTED)
    proposals = []
    for number, box in enumerate(scipy.ndimage.find_objects(candidates), start=1):
        inside = candidates[box] == number
        uptake, probability = body_map.uptake[box], body_map.lesion[box]
        if _likelihood(probability[inside].max(), uptake[inside].max()) < min_likelihood:
            continue
        foci = _split_at_valleys(uptake * probability, inside)
        for focus in (foci == label for label in np.unique(foci[inside])):
            weight = np.where(focus, uptake * probability, 0) ** 2 + 1e-30 * focus
            likelihood = _likelihood(
                float(np.average(probability, weights=weight)), float(uptake[focus].max())
            )
            if likelihood >= min_likelihood and (found := _on_scan(image, body_map, box, focus)):
                at, mask = found
                proposals.append(Proposal(at, mask, likelihood, site_of(mask, body_map)))
    return sorted(proposals, key=lambda proposal: -proposal.likelihood)


def site_of(mask: Mask, body_map: BodyMap) -> str:
    """Where a lesion lies, in words: the one of `SITES` that holds most of its uptake.

    Raises
    ------
    PetvolError
        If the mask and the map are of different grids.
    """
    lattice = body_map.lattice
    mask.grid.require_same(lattice.scan)
    if not mask:
        return SITES[-1]
    classes = lattice.nearest(body_map.classes, mask.window)[mask.block]
    uptake = lattice.nearest(body_map.uptake, mask.window)[mask.block]
    return SITES[int(np.bincount(_SITE_INDEX[classes], uptake + 1e-6).argmax())]


def _likelihood(probability: float, peak: float) -> float:
    """Faint uptake is discounted: real patients have more benign kinds than synthetic ones do."""
    for_lesion = _COST_OF_A_MISS * probability * min(peak / _FAINT_UPTAKE, 1) ** 2
    return for_lesion / max(for_lesion + 1 - probability, 1e-12)


def _split_at_valleys(values: Floats, inside: Bools) -> Ints:
    """Labels the voxels inside by their peak, after joining peaks that no deep valley parts."""
    heights = values[inside]
    peaks = follow(uphill(values, inside, np.ones(3)))
    joined = np.arange(len(heights))
    highest_first = (column[::-1].tolist() for column in passes(peaks, inside, heights))
    for first, second, saddle in zip(*highest_first, strict=True):
        while joined[first] != first or joined[second] != second:
            first, second = joined[first], joined[second]
        lower, higher = sorted((first, second), key=heights.__getitem__)
        if saddle > _VALLEY * heights[lower]:
            joined[lower] = higher
    basins = np.full(inside.shape, -1)
    basins[inside] = follow(joined)[peaks]
    return basins


def _on_scan(
    image: Image, body_map: BodyMap, box: Window, focus: Bools
) -> tuple[Point, Mask] | None:
    """A focus's point and rough outline on the scan's own voxels; None if it is no lesion there."""
    lattice = body_map.lattice.crop(box)
    window = lattice.on_scan(lattice.grid.whole)
    if any(s.stop == s.start for s in window):
        return None
    values = np.nan_to_num(image.array[window]) * lattice.nearest(focus, window)
    probability = body_map.lattice.linear(body_map.lesion, window)
    peak = np.unravel_index((values * probability**2).argmax(), values.shape)
    if values[peak] <= 0:
        return None
    inside = (values >= _ROUGH_EDGE * values[peak]) & (probability >= probability[peak] / 2)
    mask = Mask.from_array(inside, image.grid, window)
    if mask.volume_ml < LEAST_LESION_ML and _is_slope(image, mask):
        return None
    x, y, z = image.grid.to_patient(np.add(peak, [s.start for s in window])).tolist()
    return (x, y, z), mask


def _is_slope(image: Image, mask: Mask) -> bool:
    """Whether a mask has no peak of its own, because a voxel beside its hottest is hotter."""
    values = np.where(mask.block, image.array[mask.window], -np.inf)
    voxel = np.add(np.unravel_index(values.argmax(), values.shape), [s.start for s in mask.window])
    return bool(image.array[image.grid.clip(voxel - 1, voxel + 2)].max() > values.max())
