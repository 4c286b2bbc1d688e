"""PERCIST's reference regions: placing the liver's, and refusing one that is misplaced."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from petvol.anatomy.body import Body
from petvol.anatomy.faults import fault_of
from petvol.anatomy.liver import locate_liver
from petvol.core import Grid, Image, Mask, PetvolError, Point, RefusedError
from petvol.core.grid import as_point, format_point
from petvol.measurement.morphology import ball, masks_overlap, voxel_mask
from petvol.measurement.uptake import REFERENCE_RADIUS_MM, Organ
from petvol.registration.coarsening import VOXEL_MM

_CYLINDER_MM = 5  # its radius, which is a quarter of its length
_CLEARANCE_MM = (19, 27)  # from the sphere's centre to an edge or a focus: least, and ample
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
        The centre in LPS mm, which `check_reference` accepts. `None` if no liver is seen under a
        lung, or if it has no room for the sphere.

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
    body = Body.of(image)
    if not (liver := locate_liver(body)):
        return None
    lesions = liver.lesions_among(lesions, image)
    free = liver.plateau.copy()
    for lesion in lesions:
        free[body.voxels(body.places(lesion))] = False
    room = Mask.from_array(free, body.grid)
    clearance = np.zeros(free.shape)
    padded = ndimage.distance_transform_edt(np.pad(room.block, 1), VOXEL_MM)
    clearance[room.window] = padded[1:-1, 1:-1, 1:-1]

    # The lobe's centroid moves little between scans, whereas its roomiest place follows the noise.
    places, (least_mm, ample_mm) = liver.right_lobe, _CLEARANCE_MM
    clear_mm = clearance[body.voxels(places)]
    cost = np.linalg.norm(places - places.mean(axis=0), axis=1) - 5 * clear_mm.clip(max=ample_mm)
    roomy = clear_mm >= least_mm
    for place in places[roomy][np.argsort(cost[roomy], kind="stable")[:20]]:
        at = as_point(body.grid.to_patient(place / VOXEL_MM))
        sphere = reference_region(image.grid, at, "liver")
        if not fault_of(body, place, "liver", liver) and not _touches(sphere, lesions):
            return at
    return None


def check_reference(image: Image, at: Point, organ: Organ, lesions: Sequence[Mask] = ()) -> None:
    """Refuse a reference region that cannot be in its organ.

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
    >>> anatomy.check_reference(Image(np.ones(grid.shape), grid), (99, 99, 99), "liver")
    Traceback (most recent call last):
    petvol.core.errors.RefusedError: The liver reference at 99,99,99 has 1.0 times the uptake ...
    """
    region, body = reference_region(image.grid, at, organ), Body.of(image)
    place, liver = body.place(at), locate_liver(body)
    if organ == "liver" and not liver:
        liver = locate_liver(body, near=place)
    if liver and organ == "liver":
        lesions = liver.lesions_among(lesions, image)
    fault = "touches a lesion" if _touches(region, lesions) else fault_of(body, place, organ, liver)
    if fault:
        cause = f"The {organ} reference at {format_point(at)} {fault}."
        raise RefusedError(cause, _REMEDIES[organ])


def _touches(region: Mask, lesions: Sequence[Mask]) -> bool:
    for lesion in lesions:
        region.grid.require_same(lesion.grid)
    return any(masks_overlap(region, lesion) for lesion in lesions)
