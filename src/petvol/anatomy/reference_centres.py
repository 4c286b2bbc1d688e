"""Where to centre PERCIST's reference regions, in the liver and in the aorta."""

import numpy as np
import scipy

from petvol.anatomy.body_map import VOXEL_ML, BodyMap
from petvol.anatomy.organ_network import MAYBE_LESION, VOXEL_MM
from petvol.core import Image, Mask, Point

_LEAST_LIVER_ML = 300
_LEAST_CLEARANCE_MM, _AMPLE_CLEARANCE_MM = 20, 30
"""From the sphere's centre to the centre of the nearest voxel that is not healthy liver."""
_EVEN = 2
"""Even uptake has at most this many times the least coefficient of variation in the lobe."""
_BELOW_ARCH_MM = (60, 120)


def liver_centre(image: Image, body_map: BodyMap) -> Point | None:
    """The centre of PERCIST's 3 cm sphere in the right lobe of the liver.

    It lies as near to the middle of the lobe as it can, so that a follow-up finds the same place.
    It keeps to even uptake, well clear of lesions, the liver's edge and the end of the scan.

    Parameters
    ----------
    image
        The scan.
    body_map
        From `map_body`, for this scan.

    Returns
    -------
    Point or None
        In LPS mm. None if the scan shows no liver, or no healthy part of it can hold the sphere.

    Raises
    ------
    PetvolError
        If the map is of another grid.
    """
    image.grid.require_same(body_map.lattice.scan)
    grid = body_map.lattice.grid
    liver = Mask.from_array(body_map.is_class("liver"), grid)
    if liver.voxels * VOXEL_ML < _LEAST_LIVER_ML:
        return None
    healthy = liver.block & (body_map.lesion[liver.window] < MAYBE_LESION)
    clearance = scipy.ndimage.distance_transform_edt(np.pad(healthy, 1), VOXEL_MM)[1:-1, 1:-1, 1:-1]
    points, clearance = liver.points, clearance[liver.block]
    medial = -points[:, 0] if body_map.mirrored else points[:, 0]
    right_lobe = medial <= np.percentile(medial, 60)
    clearance *= right_lobe
    if clearance.max() < _LEAST_CLEARANCE_MM:
        return None
    uptake = body_map.uptake[liver.window].astype(np.float64)
    mean, square = (scipy.ndimage.uniform_filter(uptake**power, 7)[liver.block] for power in (1, 2))
    variation = np.sqrt(np.maximum(square / np.maximum(mean**2, 1e-12) - 1, 0))
    variation[clearance < min(clearance.max(), _AMPLE_CLEARANCE_MM)] = np.inf
    places = points[variation <= _EVEN * variation.min()]
    distances = np.linalg.norm(places - points[right_lobe].mean(axis=0), axis=1)
    x, y, z = places[distances.argmin()].tolist()
    return x, y, z


def aorta_centre(image: Image, body_map: BodyMap) -> Point | None:
    """The centre of PERCIST's blood-pool cylinder in the descending thoracic aorta.

    The network does not place the aorta precisely enough, so this needs the user's own mask of it.

    Parameters
    ----------
    image
        The scan.
    body_map
        With an `aorta` among the masks given to `map_body` or `BodyMap.with_organs`.

    Returns
    -------
    Point or None
        In LPS mm: the middle of the aorta's rearmost limb, 6 to 12 cm below its top, and as far
        from lesions as that allows. None without a mask of that length, or if lesions line it.

    Raises
    ------
    PetvolError
        If the map is of another grid.
    """
    image.grid.require_same(body_map.lattice.scan)
    if not (aorta := body_map.given.get("aorta")):
        return None
    points, half_slice_mm = aorta.points, image.grid.spacing_mm[image.grid.patient_order[0]] / 2
    grid, best, lowest = body_map.lattice.grid, None, MAYBE_LESION
    for z in points[:, 2].max() - np.linspace(*_BELOW_ARCH_MM, 7)[[3, 2, 4, 1, 5, 0, 6]]:
        level = points[np.abs(points[:, 2] - z) <= half_slice_mm + 2]
        if not len(level):
            continue
        limb = level[level[:, 1] >= level[:, 1].max() - 35].mean(axis=0)
        voxel = np.rint(grid.to_index(limb))
        lesion = body_map.lesion[grid.clip(voxel - 3, voxel + 4)].max(initial=0)
        if lesion < lowest - 0.05:
            best, lowest = (float(limb[0]), float(limb[1]), float(limb[2])), lesion
    return best
