"""Divides a hot region into lesion and normal uptake, voxel by voxel."""

from dataclasses import dataclass

import numpy as np
import scipy

from petvol.anatomy.basins import follow, uphill
from petvol.anatomy.body_map import CONNECTED, TAKEN_AS_NORMAL, BodyMap
from petvol.anatomy.organ_network import CLASSES
from petvol.core import Bools, Floats, Image, Ints, Mask

CERTAIN = {
    "FDG": ("brain", "heart", "liver", "kidney", "bladder"),
    "PSMA": ("lacrimal gland", "salivary gland", "liver", "spleen", "kidney", "bladder"),
}
"""For each tracer, the organs whose uptake may be removed without a look at each."""

_NORMAL = {name: name for names in CERTAIN.values() for name in names} | {
    name: name
    for name in (
        *("eye", "mouth and nose", "tonsil", "larynx", "thyroid", "gallbladder", "stomach"),
        *("bowel", "ureter", "testis", "muscle", "brown fat", "injection site"),
    )
}
_NORMAL["bone"] = "bone marrow"
_IS_NORMAL = np.isin(CLASSES, list(_NORMAL))
_LESION = 0
"""The label of all that is not normal uptake. The other labels are indices into `CLASSES`."""
_DOUBTFUL = len(CLASSES)
"""Added to the label of a peak that is only probably an organ's, to keep it apart from the rest."""

_SURELY_LESION, _MAYBE_LESION, _SURELY_NOT_LESION = 0.6, 0.3, 0.1
_SURELY_ORGAN, _MAYBE_ORGAN = 0.7, 0.5
_PLATEAU = 0.85
"""Uptake that stays above this share of a peak is no valley."""
_LEAST_LESION_ML, _LEAST_ORGAN_ML = 1.0, 5.0
"""A part with no peak of its own joins its hotter neighbour, if it is smaller than this."""


@dataclass(frozen=True, eq=False)
class Part:
    """A connected part of a region.

    Attributes
    ----------
    mask
        Its voxels.
    organ
        The organ whose normal uptake it is, or None if it is or may be a lesion.
    certain
        Whether it is safe to remove as normal uptake. An organ that is only probable, as bowel and
        ureters always are, is left for the reader to judge.
    """

    mask: Mask
    organ: str | None = None
    certain: bool = False


def divide_region(image: Image, region: Mask, body_map: BodyMap) -> list[Part]:
    """Divides a region of high uptake into its lesions and its organs.

    A voxel of which the network is sure keeps its label. Every other voxel takes the label of the
    voxel that it reaches by climbing the uptake, so the parts meet along the valleys between them.

    Parameters
    ----------
    image
        The scan.
    region
        Any mask on its grid, such as one region of SUV 4 and above.
    body_map
        From `map_body`, for this scan.

    Returns
    -------
    list of Part
        They hold each voxel of the region once, and the largest comes first. A region of one kind
        comes back whole.

    Raises
    ------
    PetvolError
        If the region or the map is of another grid.
    """
    lattice, window, inside = body_map.lattice, region.window, region.block
    image.grid.require_same(region.grid)
    image.grid.require_same(lattice.scan)
    if not region:
        return []
    lesion = lattice.linear(body_map.lesion, window)[inside]
    classes = lattice.nearest(body_map.classes, window)[inside].astype(np.intp)
    confidence = lattice.nearest(body_map.confidence, window)[inside]
    for name, mask in body_map.given.items():
        if name in TAKEN_AS_NORMAL:  # the user's mask is finer than the lattice
            given = mask.over(window)[inside]
            classes[given], confidence[given], lesion[given] = CLASSES.index(name), 1, 0
    if lesion.min() > _SURELY_LESION or not _IS_NORMAL[classes].any():
        return [Part(region)]
    values = np.nan_to_num(image.array[window])
    following = uphill(values, inside, image.grid.spacing_mm)
    values = values[inside]

    certain = CERTAIN[body_map.tracer]
    sure = np.isin(CLASSES, certain)[classes] & (confidence > _SURELY_ORGAN)
    sure = (sure & (lesion < _SURELY_NOT_LESION)) | (lesion > _SURELY_LESION)
    labels = np.where((lesion > _MAYBE_LESION) | ~_IS_NORMAL[classes], _LESION, classes)
    doubtful = (labels != _LESION) & ((lesion > _SURELY_NOT_LESION) | (confidence < _MAYBE_ORGAN))
    labels += _DOUBTFUL * (doubtful & np.isin(CLASSES, certain)[classes])
    labels = labels[follow(np.where(sure, np.arange(len(sure)), following))]
    labels = _join_plateaus(labels, inside, values)
    labels = _join_shoulders(labels, inside, values, following, image.grid.voxel_ml)

    pieces = _pieces(labels, inside) if np.ptp(labels) else np.zeros_like(labels)
    numbered = np.zeros(inside.shape, dtype=np.int32)
    numbered[inside] = pieces + 1
    weight = np.maximum(values, 1e-30, dtype=np.float64)
    weight *= classes == labels
    support = np.bincount(pieces, weight * confidence * (1 - lesion))
    support = support / (np.bincount(pieces, weight) + 1e-300)
    piece_labels = np.zeros(len(support), dtype=np.intp)
    piece_labels[pieces] = labels
    parts = []
    for number, box in enumerate(scipy.ndimage.find_objects(numbered)):
        placed = tuple(
            slice(w.start + b.start, w.start + b.stop) for w, b in zip(window, box, strict=True)
        )
        mask = Mask.from_array(numbered[box] == number + 1, region.grid, placed)
        organ = _NORMAL.get(CLASSES[piece_labels[number] % _DOUBTFUL])
        parts.append(Part(mask, organ, bool(organ in certain and support[number] > _SURELY_ORGAN)))
    return sorted(parts, key=lambda part: -part.mask.voxels)


def _pieces(labels: Ints, inside: Bools) -> Ints:
    """Numbers the connected pieces of equal label, from 0."""
    pieces, block = np.full_like(labels, -1), np.zeros_like(inside)
    for label in np.unique(labels):
        block[inside] = chosen = labels == label
        pieces[chosen] = scipy.ndimage.label(block, CONNECTED)[0][block] + pieces.max()
    return pieces


def _join_plateaus(labels: Ints, inside: Bools, values: Floats) -> Ints:
    """Gives an organ each of its doubtful pieces that no valley parts from it."""
    doubtful = np.intersect1d(labels[labels >= _DOUBTFUL] - _DOUBTFUL, labels)
    if not doubtful.size:
        return labels
    pieces, block = _pieces(labels, inside), np.zeros(inside.shape, dtype=np.float32)
    peak = np.zeros(pieces.max() + 1, dtype=np.float32)
    np.maximum.at(peak, pieces, values)
    for organ in doubtful:
        block[inside] = values * (labels == organ)
        contact = np.minimum(values, scipy.ndimage.maximum_filter(block, 3)[inside])
        level = (labels == organ + _DOUBTFUL) & (contact > _PLATEAU * peak[pieces])
        labels = np.where(np.isin(pieces, pieces[level]), organ, labels)
    return labels


def _join_shoulders(
    labels: Ints, inside: Bools, values: Floats, following: Ints, voxel_ml: float
) -> Ints:
    """Gives each small piece that is only the slope of another the label of that other."""
    if not np.ptp(labels):
        return labels
    pieces = _pieces(labels, inside)
    order = np.argsort(values)
    hottest = np.zeros(pieces.max() + 1, dtype=np.intp)
    hottest[pieces[order]] = order
    least_ml = np.where(labels[hottest] == _LESION, _LEAST_LESION_ML, _LEAST_ORGAN_ML)
    small = np.bincount(pieces) * voxel_ml < least_ml
    joined = follow(np.where(small, pieces[following[hottest]], np.arange(len(hottest))))
    return np.asarray(labels[hottest[joined]][pieces])
