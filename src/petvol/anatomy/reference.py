"""PERCIST's reference regions: placing the liver's, and refusing one that is misplaced."""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import scipy

from petvol.anatomy.body_map import ORGANS, BodyMap
from petvol.anatomy.organ_network import CLASSES
from petvol.anatomy.organs import body_map_of, parts_of
from petvol.anatomy.reference_centres import liver_centre
from petvol.core import Grid, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import format_point
from petvol.measurement.morphology import ball, dilate, masks_overlap, voxel_mask
from petvol.measurement.uptake import REFERENCE_RADIUS_MM, Organ, values_in
from petvol.registration.coarsening import VOXEL_MM, coarsen, tissue_level

_CYLINDER_MM = 5  # its radius, which is a quarter of its length
_SAMPLED = 0.8  # of a region's size, since the coarse copy has spread each edge and focus
_EVEN = (1 / 1.45, 1.35)
_ABOVE_AIR, _ABOVE_MUSCLE, _MOST_BLOOD = 0.7, 1.3, 8  # in multiples of soft tissue's uptake
_BESIDE_AORTA = ("heart", "right lung", "left lung")
"""The network's organs are too coarse to say that a cylinder lies in one of these."""
_coarse_copies: WeakKeyDictionary[Image, Image] = WeakKeyDictionary()
_REMEDIES = {
    "liver": "Give a point in the middle of the liver's right lobe, clear of lesions and edges.",
    "aorta": "Give a point in the middle of the descending thoracic aorta, clear of lesions.",
}


def reference_region(grid: Grid, at: Point, organ: Organ) -> Mask:
    """PERCIST's sphere of 3 cm in the liver, or its cylinder 1 cm wide and 2 cm long in the aorta.

    Parameters
    ----------
    grid
        The scan's grid.
    at
        The centre in LPS mm.
    organ
        "liver" or "aorta". The cylinder runs from head to feet.

    Returns
    -------
    Mask
        The voxels whose centres lie in the region, and always the one that holds `at`.

    Raises
    ------
    PetvolError
        If `at` is outside the grid, or the organ is another.

    Examples
    --------
    >>> from petvol import Grid, anatomy
    >>> grid = Grid.axial((40, 40, 40), (1, 1, 1))
    >>> round(anatomy.reference_region(grid, (19.5, 19.5, 19.5), "aorta").volume_ml, 1)
    1.6
    """
    if organ not in _REMEDIES:
        raise PetvolError(f"There is no reference region in {organ!r}. Give 'liver' or 'aorta'.")
    region = ball(grid, at, REFERENCE_RADIUS_MM)
    if organ == "aorta":
        x, y, z = (region.points - at).T
        inside = region.block.copy()
        inside[region.block] = np.maximum(np.hypot(x, y), np.abs(z) / 2) <= _CYLINDER_MM + 1e-6
        region = Mask.from_array(inside, grid, region.window)
    return region | voxel_mask(grid, grid.voxel_at(at))


def find_liver(image: Image, lesions: Sequence[Mask] = ()) -> Point | None:
    """Place PERCIST's sphere in the liver's right lobe, clear of edges and of focal uptake.

    Parameters
    ----------
    image
        A PET scan in any unit that is proportional to uptake.
    lesions
        Masks on its grid to keep clear of. One that is the liver itself, as preselection gives
        where the liver is hot, is passed over.

    Returns
    -------
    Point or None
        The centre in LPS mm, which `check_reference` accepts. `None` if no liver is seen, or if
        it has no room for the sphere.

    Raises
    ------
    PetvolError
        If a mask is on another grid.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, anatomy
    >>> grid = Grid.axial((40, 40, 40), (8, 8, 8))
    >>> print(anatomy.find_liver(Image(np.ones(grid.shape), grid)))
    None
    """
    body_map = body_map_of(image)
    return place_in_liver(image, body_map, _without_liver(image, body_map, lesions))


def place_in_liver(image: Image, body_map: BodyMap, lesions: Sequence[Mask]) -> Point | None:
    """The sphere's centre in a map's liver, clear of the network's lesions and of these."""
    grid, probability = body_map.lattice.grid, body_map.lesion.copy()
    for lesion in filter(None, lesions):
        voxels = np.rint(grid.to_index(lesion.points)).astype(np.intp)
        probability[tuple(voxels.clip(0, np.subtract(grid.shape, 1)).T)] = 1
    at = liver_centre(image, replace(body_map, lesion=probability))
    if not at or _touches(reference_region(image.grid, at, "liver"), lesions):
        return None
    return None if _uptake_fault(image, at, "liver") else at


def check_reference(image: Image, at: Point, organ: Organ, lesions: Sequence[Mask] = ()) -> None:
    """Refuse a reference region that cannot be in its organ.

    A region in air, on an edge or on focal uptake is always refused. So is one that the organ
    network sees in a lesion or in another organ. Where the network recognises no body, as in a
    phantom, any even uptake is accepted.

    Parameters
    ----------
    image
        A PET scan in any unit that is proportional to uptake.
    at
        The centre of the `reference_region`, in LPS mm.
    organ
        "liver" or "aorta".
    lesions
        Masks that the region must not touch, as for `find_liver`.

    Raises
    ------
    RefusedError
        With the cause and the remedy.
    PetvolError
        If `at` is outside the image, the organ is another, or a mask is on another grid.

    Examples
    --------
    >>> import numpy as np
    >>> from petvol import Grid, Image, anatomy
    >>> grid = Grid.axial((40, 40, 40), (8, 8, 8))
    >>> anatomy.check_reference(Image(np.zeros(grid.shape), grid), (99, 99, 99), "liver")
    Traceback (most recent call last):
    petvol.core.errors.RefusedError: The liver reference at 99,99,99 has 0.0 times the uptake ...
    """
    region, body_map = reference_region(image.grid, at, organ), body_map_of(image)
    if _touches(region, _without_liver(image, body_map, lesions)):
        raise _refusal(at, organ, "touches a lesion")
    check_place(image, at, organ, body_map)


def check_place(image: Image, at: Point, organ: Organ, body_map: BodyMap | None = None) -> None:
    """Refuse a reference region by its uptake and, with a `body_map`, by the anatomy there."""
    fault = _uptake_fault(image, at, organ)
    if body_map and not fault:
        fault = _anatomy_fault(image, body_map, at, organ)
    if fault:
        raise _refusal(at, organ, fault)


def _refusal(at: Point, organ: Organ, fault: str) -> RefusedError:
    return RefusedError(f"The {organ} reference at {format_point(at)} {fault}.", _REMEDIES[organ])


def _relative_uptake(image: Image, at: Point, organ: Organ) -> tuple[float, bool]:
    """A region's median in multiples of soft tissue's uptake, and whether the region is even."""
    if image not in _coarse_copies:
        coarse = coarsen(image, VOXEL_MM)
        _coarse_copies[image] = Image(coarse.array / tissue_level(coarse.array), coarse.grid)
    coarse = _coarse_copies[image]
    offsets = reference_region(Grid.axial((9, 9, 9), 4, (-16, -16, -16)), (0, 0, 0), organ).points
    index = coarse.grid.to_index(np.add(at, _SAMPLED * offsets))
    values = scipy.ndimage.map_coordinates(coarse.array, index.T, order=1, mode="grid-constant")
    level = float(np.median(values))
    return level, bool(_EVEN[0] * level <= values.min() and values.max() <= _EVEN[1] * level)


def _uptake_fault(image: Image, at: Point, organ: Organ) -> str | None:
    level, is_even = _relative_uptake(image, at, organ)
    if level < _ABOVE_AIR:
        return f"has {level:.1f} times the uptake of soft tissue, so it lies in air or lung"
    if not is_even:
        return "is uneven, so it crosses an edge or holds focal uptake"
    if organ == "aorta" and level > _MOST_BLOOD:
        return f"has {level:.1f} times the uptake of soft tissue, which is too much for blood"
    return None


def _anatomy_fault(image: Image, body_map: BodyMap, at: Point, organ: Organ) -> str | None:
    region, lattice = reference_region(image.grid, at, organ), body_map.lattice
    classes, confidence, lesion = (
        lattice.nearest(array, region.window)[region.block]
        for array in (body_map.classes, body_map.confidence, body_map.lesion)
    )
    seen = CLASSES[np.bincount(np.where(confidence, classes, 0)).argmax()]
    if lesion.mean() > 0.5:
        return "lies in a lesion"
    if seen == organ:
        return None
    if seen in ORGANS and not (organ == "aorta" and seen in _BESIDE_AORTA):
        return f"lies in the {seen}"
    if organ == "liver" and body_map.is_class("liver").any():
        return "lies outside the liver"
    level, _ = _relative_uptake(image, at, organ)
    if level < _ABOVE_MUSCLE and any(body_map.is_class(name).any() for name in ORGANS):
        return f"has {level:.1f} times the uptake of soft tissue, so it lies in fat or muscle"
    return None


def _without_liver(image: Image, body_map: BodyMap, masks: Sequence[Mask]) -> list[Mask]:
    """The masks, less the liver's own uptake in those that a threshold cut out."""
    lesions = []
    for mask in masks:
        image.grid.require_same(mask.grid)
        if mask and _is_above_its_rim(image, mask):
            lesions += [p.mask for p in parts_of(image, mask, body_map) if p.organ != "liver"]
        else:
            lesions.append(mask)
    return lesions


def _is_above_its_rim(image: Image, mask: Mask) -> bool:
    rim = values_in(image, dilate(mask, 0) - mask)
    return not (rim >= values_in(image, mask).min()).any()


def _touches(region: Mask, lesions: Sequence[Mask]) -> bool:
    return any(masks_overlap(region, lesion) for lesion in lesions)
