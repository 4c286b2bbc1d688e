"""How well a mask agrees with a reference."""

from dataclasses import asdict, dataclass

import numpy as np

from petvol.core import Lesion, Mask, MaskLike, PetvolError, mask_of
from petvol.measurement.morphology import surface_points


@dataclass(frozen=True)
class Overlap:
    """Agreement by counting voxels. An undefined figure is `None`."""

    ce_percent: float
    """The classification error: the false positive plus the false negative voxels, in percent of
    the reference's voxels.
    """
    dice: float
    """Twice the number of shared voxels, divided by the sum of the two masks' voxels."""
    volume_error_percent: float
    """The error of the volume, in percent of the reference's. It is positive if the mask is larger.
    """
    sensitivity: float
    """The share of the reference that is in the mask."""
    ppv: float | None
    """The positive predictive value: the share of the mask that is in the reference."""


@dataclass(frozen=True)
class Agreement(Overlap):
    """Overlap, and distances between the centres of the two masks' surface voxels."""

    hausdorff95_mm: float | None
    """The 95th percentile of the distances from one surface to the other, in whichever direction
    gives the larger value.
    """
    mean_surface_mm: float | None
    """The mean distance to the other surface, over the voxels of both."""


def count_overlap(mask: Mask, reference: Mask) -> Overlap:
    """The figures of `compare` that need only voxel counts, and so are fast."""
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


def compare(mask: MaskLike, reference: MaskLike) -> Agreement:
    """The overlap and the surface distances of two masks on one grid.

    Parameters
    ----------
    mask
        A `Mask` or a `Lesion`. One of the two may instead be an array, as for `measure`.
    reference
        What is taken as true. Errors are in percent of its volume.

    Returns
    -------
    Agreement
        `dice`, `ce_percent`, `volume_error_percent`, `sensitivity`, `ppv`, `hausdorff95_mm` and
        `mean_surface_mm`. The last three are `None` for an empty mask.

    Raises
    ------
    PetvolError
        If the reference is empty, the grids differ, or both are arrays, which have no voxel size.

    Examples
    --------
    >>> import petvol
    >>> grid = petvol.Grid.axial((10, 20, 20), spacing_mm=(2, 2, 2))
    >>> first, second = (petvol.Box((x, 0, 0), (x + 6, 6, 6)).on(grid) for x in (0, 2))
    >>> agreement = petvol.compare(first, reference=second)
    >>> agreement.dice, agreement.ce_percent, agreement.hausdorff95_mm
    (0.75, 50.0, 2.0)
    """
    from scipy.spatial import KDTree

    placed = [each for each in (mask, reference) if isinstance(each, Mask | Lesion)]
    if not placed:
        raise PetvolError(
            "Neither of the two is a Mask or a Lesion, so their voxel size is unknown. "
            "Give one as petvol.Mask.from_array(array, image.grid)."
        )
    grid = placed[0].mask.grid if isinstance(placed[0], Lesion) else placed[0].grid
    mask, reference = mask_of(mask, grid), mask_of(reference, grid)
    overlap = asdict(count_overlap(mask, reference))
    if not mask:
        return Agreement(**overlap, hausdorff95_mm=None, mean_surface_mm=None)
    ours = surface_points(Mask(reference.grid, mask.window, mask.block))
    theirs = surface_points(reference)
    distances = KDTree(theirs).query(ours)[0], KDTree(ours).query(theirs)[0]
    return Agreement(
        **overlap,
        hausdorff95_mm=max(float(np.percentile(way, 95)) for way in distances),
        mean_surface_mm=float(np.concatenate(distances).mean()),
    )
