"""How well a mask agrees with a reference."""

from dataclasses import asdict, dataclass

import numpy as np

from petvol.core import Mask, PetvolError
from petvol.measurement.morphology import surface


@dataclass(frozen=True)
class Overlap:
    """Agreement by counting voxels. An undefined figure is `None`."""

    ce_percent: float
    """The classification error: false positives plus false negatives, over the reference."""
    dice: float
    volume_error_percent: float
    """Positive where the mask is the larger."""
    sensitivity: float
    ppv: float | None
    """The positive predictive value: the share of the mask that is in the reference."""


@dataclass(frozen=True)
class Agreement(Overlap):
    """Overlap, and distances between the centres of the two masks' surface voxels."""

    hausdorff95_mm: float | None
    """The 95th percentile of the distances from one surface to the other, the worse way round."""
    mean_surface_mm: float | None
    """The mean distance to the other surface, over the voxels of both."""


def count_overlap(mask: Mask, reference: Mask) -> Overlap:
    """The part of `compare` that needs no distances, and so takes next to no time."""
    shared, found, true = (mask & reference).voxels, mask.voxels, reference.voxels
    if not true:
        raise PetvolError("The reference mask is empty. Give one that holds at least one voxel.")
    return Overlap(
        ce_percent=100 * (found + true - 2 * shared) / true,
        dice=2 * shared / (found + true),
        volume_error_percent=100 * (found - true) / true,
        sensitivity=shared / true,
        ppv=shared / found if found else None,
    )


def compare(mask: Mask, reference: Mask) -> Agreement:
    """Overlap and surface distances of two masks on one grid."""
    from scipy.spatial import KDTree

    overlap = asdict(count_overlap(mask, reference))
    if not mask:
        return Agreement(**overlap, hausdorff95_mm=None, mean_surface_mm=None)
    ours, theirs = (
        Mask.from_array(surface(m.block), reference.grid, m.window).points
        for m in (mask, reference)
    )
    distances = KDTree(theirs).query(ours)[0], KDTree(ours).query(theirs)[0]
    return Agreement(
        **overlap,
        hausdorff95_mm=max(float(np.percentile(way, 95)) for way in distances),
        mean_surface_mm=float(np.concatenate(distances).mean()),
    )
