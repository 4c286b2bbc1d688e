"""The truth of a real scan: nominal spheres where the PET or a CT has them, or a given mask."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from petvol import io
from petvol.core import Image, Mask, PetvolError
from petvol.core.location import Location
from petvol.io.masks import Masks
from petvol.measurement.morphology import label
from petvol.phantom import locate_spheres, place_by_ct
from petvol.radiotherapy.ct import read_ct
from petvol.simulation.phantoms.iec import NEMA_DIAMETERS_MM
from petvol.simulation.phantoms.scene import Insert
from petvol.simulation.phantoms.shapes import Sphere
from petvol.simulation.scan import Truth

_MAX_PIECES = 100


@dataclass(frozen=True)
class GroundTruth:
    truths: tuple[Truth, ...]
    origin: str
    notes: tuple[str, ...] = ()


def find_truths(
    image: Image,
    *,
    mask: Location | None = None,
    ct: Location | None = None,
    resample: bool = False,
) -> GroundTruth:
    if mask and ct:
        raise PetvolError("Both a truth mask and a CT were given. Give only one as the truth.")
    if mask:
        masks = io.read_masks(mask, image, resample=resample)
        return GroundTruth(
            _from_masks(image, masks, mask, resample), "the given mask", masks.left_out
        )
    nominal = spheres = locate_spheres(image)
    found = [sphere.diameter_mm for sphere in nominal]
    notes = [f"The {d:g} mm sphere was not found." for d in NEMA_DIAMETERS_MM if d not in found]
    if ct:
        anatomy = read_ct(ct, image)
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


def _from_masks(
    image: Image, structures: Masks, path: Location, resample: bool
) -> tuple[Truth, ...]:
    """One truth for each structure or, if there is only one structure, for each of its pieces."""
    masks = {n: m for n, m in structures.items() if m}
    if not resample:
        io.refuse_cut(path, masks)
    if len(masks) == 1:
        ((name, whole),) = masks.items()
        pieces = label(whole.block)
        if (count := pieces.max()) > _MAX_PIECES:
            raise PetvolError(f"{path} has {count} separate pieces. Label each object in it.")
        if count > 1:
            masks = {
                f"{name}.{n}": Mask.from_array(pieces == n, whole.grid, whole.window)
                for n in range(1, count + 1)
            }
    if not masks:
        raise PetvolError(
            f"{path} marks no voxel of the scan.",
            *structures.left_out,
            "Give a mask of its objects.",
        )
    return tuple(
        Truth.of_share(name, image, mask.window, mask.block.astype(np.float32), diameter)
        for (name, mask), diameter in zip(masks.items(), _diameters_mm(masks.values()), strict=True)
    )


def _diameters_mm(masks: Collection[Mask]) -> list[float]:
    """The NEMA diameters if the masks match them, or else each mask's equivalent diameter.

    The masks are matched as a set, since coarse voxels can make 13 mm look like 10 mm.
    """
    measured = np.cbrt([6000 * mask.volume_ml / np.pi for mask in masks])
    gaps = np.abs(measured[:, None] - NEMA_DIAMETERS_MM)
    own, nominal = linear_sum_assignment(gaps**2)
    tolerance = max(1.5, *(0.75 * np.cbrt(1000 * mask.grid.voxel_ml) for mask in masks))
    if 3 <= len(masks) == len(own) and gaps[own, nominal].max() <= tolerance:
        return [NEMA_DIAMETERS_MM[index] for index in nominal]
    return [float(round(diameter)) for diameter in measured]
