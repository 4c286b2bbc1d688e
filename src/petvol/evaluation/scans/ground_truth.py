"""The truth of a real scan: nominal spheres where the PET or a CT has them, or a given mask."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist

from petvol import io
from petvol.core import Image, Mask, PetvolError, Point
from petvol.core.grid import format_point
from petvol.core.location import Location
from petvol.io.masks import Masks
from petvol.measurement.morphology import dilate, fill_holes, label
from petvol.phantom import locate_spheres, place_by_ct
from petvol.radiotherapy.ct import read_ct
from petvol.radiotherapy.options import check_planning
from petvol.simulation.phantoms.iec import NEMA_DIAMETERS_MM, RING_RADIUS_MM
from petvol.simulation.phantoms.scene import Insert
from petvol.simulation.phantoms.shapes import Sphere
from petvol.simulation.scan import Truth

_MAX_PIECES = 100
_NEAR_MM = 8.0
_NEMA_SPACINGS_MM = RING_RADIUS_MM * np.array([1, np.sqrt(3), 2])
"""The distances between the centres of two spheres of the NEMA phantom."""
_SPACING_TOLERANCE_MM = 6.0


@dataclass(frozen=True)
class GroundTruth:
    truths: tuple[Truth, ...]
    origin: str
    notes: tuple[str, ...] = ()
    nema: bool = True
    """Whether they are the spheres of the NEMA phantom."""


def find_truths(
    image: Image,
    *,
    mask: Location | None = None,
    ct: Location | None = None,
    ct_aligned: bool = False,
    resample: bool = False,
) -> GroundTruth:
    check_planning({"ct_aligned": ct_aligned}, has_ct=bool(ct))
    if mask and ct:
        raise PetvolError("Both a truth mask and a CT were given. Give only one as the truth.")
    if mask:
        return _from_masks(image, io.read_masks(mask, image, resample=resample), mask, resample)
    nominal = spheres = locate_spheres(image)
    found = [sphere.diameter_mm for sphere in nominal]
    notes = [f"The {d:g} mm sphere was not found." for d in NEMA_DIAMETERS_MM if d not in found]
    if ct:
        anatomy = read_ct(ct, image, ct_aligned=ct_aligned)
        notes += ["The user states that the PET and the CT are aligned."] * ct_aligned
        spheres = tuple(place_by_ct(sphere, anatomy) for sphere in nominal)
        moves = [np.subtract(b.centre, a.centre) for a, b in zip(nominal, spheres, strict=True)]
        notes.append(
            f"The spheres lie {np.linalg.norm(moves, axis=1).mean():.1f} mm apart in the CT and "
            "the PET, on average. The methods' errors include that misalignment."
        )
    notes += [
        f"The {sphere.diameter_mm:g} mm sphere is faint, so it was placed from the other spheres."
        for sphere in spheres
        if sphere.faint
    ]
    truths = (
        Truth.of(Insert(f"{d:g} mm", Sphere(sphere.centre, d), d), image)
        for sphere in spheres
        if (d := sphere.diameter_mm)
    )
    origin = "spheres fitted to the CT" if ct else "nominal spheres, at centres fitted to the PET"
    return GroundTruth(tuple(truths), origin, tuple(notes))


def truth_of(name: str, image: Image, mask: Mask, diameter_mm: float | None = None) -> Truth:
    """The truth that a mask gives. Its diameter is by default that of a sphere of its volume."""
    diameter_mm = diameter_mm or float(round(equivalent_diameter_mm(mask.volume_ml)))
    return Truth.of_share(name, image, mask.window, mask.block.astype(np.float32), diameter_mm)


def equivalent_diameter_mm(volume_ml: float) -> float:
    return float(np.cbrt(6000 * volume_ml / np.pi))


def pieces_of(name: str, mask: Mask, path: Location) -> dict[str, Mask]:
    """The connected pieces of a structure. Several are named `name.1`, `name.2` and so on."""
    labels = label(mask.block)
    if (count := labels.max()) > _MAX_PIECES:
        raise PetvolError(
            f"{path} has {count} separate pieces. Give each object in it a label of its own."
        )
    if count < 2:
        return {name: mask}
    corner, pieces = np.array([span.start for span in mask.window]), {}
    for number, part in enumerate(ndimage.find_objects(labels), start=1):
        window = mask.grid.clip(corner + [s.start for s in part], corner + [s.stop for s in part])
        pieces[f"{name}.{number}"] = Mask.from_array(labels[part] == number, mask.grid, window)
    return pieces


def truth_at(click: Point, truths: Sequence[Truth], image: Image) -> Truth | None:
    """The truth that a click is on or close to. It is `None` only if there are no truths."""
    voxel = image.grid.voxel_at(click)
    near = [t for t in truths if voxel in dilate(fill_holes(t.mask), _NEAR_MM)]
    if truths and not near:
        raise PetvolError(
            f"The point {format_point(click)} is not on any object in the truth mask. Correct x, "
            "y and z, or leave them empty to study every object."
        )
    return min(near, key=lambda t: np.square(t.mask.points - click).sum(1).min(), default=None)


def _from_masks(image: Image, structures: Masks, path: Location, resample: bool) -> GroundTruth:
    """One truth for each structure or, if there is only one structure, for each of its pieces."""
    masks = {n: m for n, m in structures.items() if m}
    if not masks:
        raise PetvolError(
            f"{path} marks no voxel of the scan.",
            *structures.left_out,
            "Give a mask of its objects.",
        )
    if not resample:
        io.refuse_cut(path, masks)
    empty = [f"The contour {n!r} holds no voxel of the scan." for n in structures if n not in masks]
    if len(masks) == 1:
        masks = pieces_of(*masks.popitem(), path)
    nominal = _nema_diameters_mm(masks.values())
    diameters = dict(zip(masks, nominal, strict=False))
    truths = tuple(truth_of(name, image, mask, diameters.get(name)) for name, mask in masks.items())
    return GroundTruth(truths, "the given mask", (*structures.left_out, *empty), bool(nominal))


def _nema_diameters_mm(masks: Collection[Mask]) -> list[float]:
    """The masks' nominal diameters, if they have the sizes and the layout of the NEMA spheres.

    The masks are matched as a set, since coarse voxels can make 13 mm look like 10 mm.
    """
    if not 3 <= len(masks) <= len(NEMA_DIAMETERS_MM):
        return []
    measured = np.array([equivalent_diameter_mm(mask.volume_ml) for mask in masks])
    gaps = np.abs(measured[:, None] - NEMA_DIAMETERS_MM)
    own, nominal = linear_sum_assignment(gaps**2)
    tolerance = max(1.5, *(0.75 * np.cbrt(1000 * mask.grid.voxel_ml) for mask in masks))
    spacings = pdist([mask.points.mean(axis=0) for mask in masks])
    misplaced_mm = np.abs(spacings[:, None] - _NEMA_SPACINGS_MM).min(axis=1).max()
    if gaps[own, nominal].max() > tolerance or misplaced_mm > _SPACING_TOLERANCE_MM:
        return []
    return [NEMA_DIAMETERS_MM[index] for index in nominal]
