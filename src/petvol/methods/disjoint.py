"""Divides overlapping lesions, so that no voxel belongs to two of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from petvol.core import Image, Lesion, Mask
from petvol.measurement.morphology import dilate, masks_overlap, surface_points

_MIN_SHARED = 0.8


def make_disjoint(
    image: Image, lesions: Sequence[Lesion], numbers: Sequence[int] = ()
) -> list[Lesion]:
    """Give each voxel to only one of several lesions.

    A lesion that repeats an earlier one comes back empty. One that lies inside a larger one keeps
    its voxels; other shared voxels go to the lesion whose own voxels are nearest.

    Parameters
    ----------
    image
        The scan that they were drawn on.
    lesions
        The lesions of one method, in the order of their clicks.
    numbers
        The lesions' numbers, for the notes. By default they count from 1.

    Returns
    -------
    list of Lesion
        In the same order. A lesion that lost voxels has a note that says so, and no estimate.

    Raises
    ------
    PetvolError
        If a lesion is on another grid.

    Examples
    --------
    >>> import petvol
    >>> from petvol import methods
    >>> image = petvol.read("scan")
    >>> twice = [petvol.delineate(image, (x, 0, 0), "t50") for x in (52, 62)]
    >>> methods.make_disjoint(image, twice)[1].notes
    ('This is the same lesion as number 1, and is counted only there.',)
    """
    numbers = numbers or range(1, len(lesions) + 1)
    masks = [lesion.mask for lesion in lesions]
    notes: list[list[str]] = [[] for _ in lesions]
    for later in range(len(masks)):
        image.grid.require_same(masks[later].grid)
        for earlier in range(later):
            whole, again = lesions[earlier].mask, lesions[later].mask
            if not (masks[earlier] and masks_overlap(whole, again)):
                continue
            if same_lesion(whole, again):
                masks[later] = Mask.empty(image.grid)
                notes[later] = [duplicate_note(numbers[earlier])]
                break
        for earlier in range(later):
            if not masks_overlap(masks[earlier], masks[later]):
                continue
            shares = _divide(masks[earlier], masks[later])
            for own, other, share in zip((earlier, later), (later, earlier), shares, strict=True):
                if lost_ml := masks[own].volume_ml - share.volume_ml:
                    note = f"{lost_ml:.3g} mL of it is counted in lesion {numbers[other]}."
                    notes[own].append(note)
                masks[own] = share
    return [
        cut_down(lesion, mask, reasons) if reasons else lesion
        for lesion, mask, reasons in zip(lesions, masks, notes, strict=True)
    ]


def same_lesion(a: Mask, b: Mask) -> bool:
    return 2 * (a & b).voxels >= _MIN_SHARED * (a.voxels + b.voxels)


def lies_in(part: Mask, whole: Mask) -> bool:
    return (part & whole).voxels >= _MIN_SHARED * part.voxels


def duplicate_note(number: int) -> str:
    return f"This is the same lesion as number {number}, and is counted only there."


def _divide(a: Mask, b: Mask) -> tuple[Mask, Mask]:
    from scipy.spatial import KDTree

    both, only_a, only_b = a & b, a - b, b - a
    if lies_in(a, b) or lies_in(b, a):
        return (a, only_b) if a.voxels <= b.voxels else (only_a, b)
    to_a, to_b = (KDTree(surface_points(m)).query(both.points)[0] for m in (only_a, only_b))
    nearer_a = np.zeros_like(both.block)
    nearer_a[both.block] = to_a <= to_b + 1e-6
    for_a = Mask.from_array(nearer_a, both.grid, both.window)
    return only_a | for_a, b - for_a


def cut_down(lesion: Lesion, mask: Mask, notes: list[str]) -> Lesion:
    """`lesion`, cut down to `mask`, with `notes` that say why."""
    if not mask:
        return Lesion(mask, lesion.method, notes=tuple(notes))
    fraction = lesion.fraction
    if fraction is not None:
        window = mask.grid.window_of(fraction.grid)
        kept = (dilate(mask, 0) - (lesion.mask - mask)).over(window)  # with its partial voxels
        fraction = replace(fraction, array=np.where(kept, fraction.array, np.float32(0)))
    if lesion.estimate:
        notes = [*notes, "No volume estimate: the lesion has been divided."]
    return replace(
        lesion,
        mask=mask,
        notes=(*lesion.notes, *notes),
        subvolumes=tuple(part & mask for part in lesion.subvolumes),
        fraction=fraction,
        estimate=None,
    )
