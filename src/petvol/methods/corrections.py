"""Makes a method's contour obey the user's points to include and to exclude."""

from dataclasses import replace

from petvol.core import Lesion, Mask
from petvol.core.grid import format_point
from petvol.measurement.morphology import ball, dilate, piece_at, voxel_mask
from petvol.methods.prompt import Prompt
from petvol.methods.region import BLUR_MM

_BALL_RADIUS_MM = 6.0


def corrected(lesion: Lesion, prompt: Prompt, tissue: Mask) -> Lesion:
    """`lesion`, changed to hold every point to include and no point to exclude.

    A threshold cannot take in a cold core, nor stop in the middle of even uptake. The edge of
    `tissue` is used there, and where that is wrong too, a small ball is added or removed.
    """
    mask, grid, notes = lesion.mask, prompt.image.grid, []
    for voxel in prompt.include:
        if voxel not in mask:
            mask |= _part_at(voxel, tissue, mask)
            notes.append(f"Tissue at {format_point(grid.to_patient(voxel))} was added as asked.")
    wanted = Mask.union((voxel_mask(grid, voxel) for voxel in prompt.include), grid)
    for voxel in prompt.exclude:
        if voxel in mask:
            mask -= _part_at(voxel, mask, tissue) - wanted
            notes.append(f"Tissue at {format_point(grid.to_patient(voxel))} was cut as asked.")
    if not notes:
        return lesion
    mask = mask & prompt.within if prompt.within else mask
    if lesion.estimate:
        notes.append("No estimate: the uptake does not show that part of the edge.")
    parts = tuple(part & mask for part in lesion.subvolumes)
    if parts:  # added tissue joins the coolest subvolume
        parts = (parts[0] | (mask - lesion.mask), *parts[1:])
    notes = [*lesion.notes, *notes]
    return replace(
        lesion, mask=mask, notes=tuple(notes), subvolumes=parts, fraction=None, estimate=None
    )


def _part_at(voxel: tuple[int, ...], whole: Mask, rest: Mask) -> Mask:
    """The part of `whole` at `voxel` that stands out from `rest` by more than an edge's width."""
    lobe = piece_at(whole - dilate(rest, BLUR_MM) if rest else whole, voxel)
    if lobe:
        return (dilate(lobe, BLUR_MM) & whole) - rest
    return ball(whole.grid, tuple(whole.grid.to_patient(voxel)), _BALL_RADIUS_MM)
