"""Divides a hot region into lesion and normal uptake, voxel by voxel."""

from dataclasses import dataclass

import cc3d
import numpy as np
import scipy

from petvol.anatomy.basins import follow, passes, uphill
from petvol.anatomy.body_map import BodyMap
from petvol.anatomy.organ_network import CLASSES, MAYBE_LESION
from petvol.core import Bools, Doubles, Floats, Image, Ints, Mask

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
_DOUBT = len(CLASSES)
"""Added to an organ's label once if its peak is in doubt, and twice if it may be a lesion."""

_SURELY_LESION, _SURELY_ORGAN, _SURELY_NOT_LESION = 0.6, 0.7, 0.02
_SLIGHT_SUSPICION = 0.06
"""An organ is only probable if its peak, or the whole part, has a higher probability of lesion."""
_TOP = 0.75
"""A peak is judged together with the voxels that climb to it from above this share of it."""
_PLATEAU = 0.85
"""Uptake that stays above this share of a peak is no valley."""
LEAST_LESION_ML, _LEAST_ORGAN_ML = 1.0, 5.0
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
    A peak that is in doubt stays apart as probable, unless no valley parts it from a neighbour.
    A peak is in doubt too if it shares a plateau with one that may be a lesion.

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
    window, inside = region.window, region.block
    image.grid.require_same(region.grid)
    image.grid.require_same(body_map.lattice.scan)
    if not region:
        return []
    seen, confidence, lesion = body_map.sample(region)
    classes = seen.astype(np.intp)
    if lesion.min() > _SURELY_LESION or not _IS_NORMAL[classes].any():
        return [Part(region)]
    values = np.nan_to_num(image.array[window], posinf=0, neginf=0)
    following = uphill(values, inside, image.grid.spacing_mm)
    values = values[inside]

    removable = np.isin(CLASSES, CERTAIN[body_map.tracer])
    sure = removable[classes] & (confidence > _SURELY_ORGAN) & (lesion < _SURELY_NOT_LESION)
    sure |= lesion > _SURELY_LESION
    ends = follow(np.where(sure, np.arange(len(sure)), following))
    peaks = follow(following)
    labels = _own_labels(classes, lesion, values, peaks)[ends]
    top = (values >= _TOP * values[ends]) & ~sure[ends]
    neighbours = _plateau_neighbours(peaks, inside, values)
    plateau_lesion = np.where(sure, lesion, np.maximum(lesion, lesion[neighbours]))
    suspicion = np.maximum(plateau_lesion[ends], _means(ends, lesion, top)[ends])
    unsure = (confidence[ends] < 0.5) | (classes[ends] != labels)
    doubt = (unsure | (suspicion > _SLIGHT_SUSPICION)).astype(np.intp) + (suspicion > MAYBE_LESION)
    labels += _DOUBT * doubt * removable[labels]
    labels = _join_plateaus(labels, inside, values)
    labels = _join_shoulders(labels, inside, values, following, image.grid.voxel_ml)

    pieces = _pieces(labels, inside)
    numbered = np.zeros(inside.shape, dtype=np.int32)
    numbered[inside] = pieces + 1
    is_certain = np.bincount(pieces, (classes == labels) & (confidence > _SURELY_ORGAN)) > 0
    is_certain &= _means(pieces, lesion, np.square(values, dtype=np.float64)) < _SLIGHT_SUSPICION
    piece_labels = np.zeros(len(is_certain), dtype=np.intp)
    piece_labels[pieces] = labels
    parts = []
    for number, box in enumerate(scipy.ndimage.find_objects(numbered)):
        placed = tuple(
            slice(w.start + b.start, w.start + b.stop) for w, b in zip(window, box, strict=True)
        )
        mask = Mask.from_array(numbered[box] == number + 1, region.grid, placed)
        index = piece_labels[number] % _DOUBT
        certain = bool(removable[index] and is_certain[number])
        parts.append(Part(mask, _NORMAL.get(CLASSES[index]), certain))
    return sorted(parts, key=lambda part: -part.mask.voxels)


def _own_labels(classes: Ints, lesion: Floats, values: Floats, peaks: Ints) -> Ints:
    """Each voxel's label by the network alone, given the peak to which each climbs.

    A small organ's peak can lie just outside its outline. So a peak that is neither a lesion nor of
    any class takes the label of the hottest normal uptake that climbs to it.
    """
    labels = np.where(_IS_NORMAL[classes] & (lesion < 0.5), classes, _LESION)
    unnamed = (classes == CLASSES.index("other")) & (lesion < _SLIGHT_SUSPICION)
    named = np.flatnonzero((labels != _LESION) & unnamed[peaks])
    named = named[np.argsort(values[named])]
    labels[peaks[named]] = labels[named]
    return labels


def _plateau_neighbours(peaks: Ints, inside: Bools, values: Floats) -> Ints:
    """For each peak, the neighbouring peak on the same plateau, or itself if there is none.

    Of several, it is the one with the shallowest dip between them. The equal voxels of a flat top
    are not each other's neighbours.
    """
    neighbours = np.arange(len(peaks))
    if np.ptp(peaks):
        own, other, height = passes(peaks, inside, values)
        shallow = (height > _PLATEAU * values[own]) & (height < values[own])
        neighbours[own[shallow]] = other[shallow]  # the highest pass comes last, and so counts
    return neighbours


def _means(groups: Ints, values: Floats, weights: Doubles | Bools) -> Doubles:
    """The weighted mean of each numbered group; 0 where it has no weight."""
    return np.bincount(groups, weights * values) / (np.bincount(groups, weights) + 1e-300)


def _pieces(labels: Ints, inside: Bools) -> Ints:
    """Numbers the connected pieces of equal label, from 0."""
    if not np.ptp(labels):
        return np.zeros_like(labels)
    block = np.zeros(inside.shape, dtype=np.uint8)
    block[inside] = labels + 1
    return np.asarray(cc3d.connected_components(block)[inside], dtype=np.intp) - 1


def _join_plateaus(labels: Ints, inside: Bools, values: Floats) -> Ints:
    """Gives each doubtful piece to a lesion or to its organ, if no valley parts it from that.

    If it meets both, it goes to the side with the higher pass. A piece that may be a lesion is
    never given to the organ.
    """
    if labels.max() < _DOUBT or not np.ptp(labels):
        return labels
    pieces = _pieces(labels, inside)
    peak, label = np.zeros(pieces.max() + 1, np.float32), np.zeros(pieces.max() + 1, np.intp)
    np.maximum.at(peak, pieces, values)
    label[pieces] = labels
    own, other, height = passes(pieces, inside, values)
    joins = (label[other] == _LESION) | (np.abs(label[other] - label[own]) == _DOUBT)
    joins &= (label[own] >= _DOUBT) & (height > _PLATEAU * peak[own])
    joins &= (label[own] < 2 * _DOUBT) | (label[other] == _LESION)
    label[own[joins]] = label[other[joins]]  # the highest pass comes last, and so counts
    return label[pieces]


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
    least_ml = np.where(labels[hottest] == _LESION, LEAST_LESION_ML, _LEAST_ORGAN_ML)
    small = np.bincount(pieces) * voxel_ml < least_ml
    joined = follow(np.where(small, pieces[following[hottest]], np.arange(len(hottest))))
    return np.asarray(labels[hottest[joined]][pieces])
