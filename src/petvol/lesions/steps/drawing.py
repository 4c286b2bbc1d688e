"""Steps that edit contours by hand: paint, erase, interpolate, split and merge."""

from dataclasses import replace

from petvol.core import Doubles, Lesion, Mask, RefusedError
from petvol.lesions import interpolation, overlaps, strokes
from petvol.lesions.corrections import Corrections
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import FROM_FILE, MANUAL, LesionRecord, Slice, empty_record
from petvol.lesions.steps.outlining import require_kept
from petvol.measurement.pieces import pieces

_MAX_ISLANDS = 100


def paint(
    lesions: LesionSet,
    number: int | None,
    voxels: Mask,
    *,
    fill_axis: int | None = None,
    above: float | None = None,
    traced: tuple[Slice, ...] = (),
) -> LesionSet:
    """Add voxels that belong to no other lesion to lesion `number`, or start a new lesion.

    With `fill_axis`, holes that the stroke encloses on its slices are filled. With `above`, only
    voxels of at least that uptake are added. `traced` is the slice of a drag; a dab has none.
    """
    if not voxels:
        raise RefusedError("The stroke is outside the image. Paint on the slice.")
    grid = lesions.image.grid
    record = (
        empty_record(grid, MANUAL, lesions.next_number)
        if number is None
        else require_kept(lesions, number)
    )
    if fill_axis is not None:
        voxels = strokes.fill_enclosed(voxels, record.mask, fill_axis)
    if above is not None:
        voxels = _at_least(lesions, voxels, above, "under the stroke")
    free = voxels - record.mask
    for other in overlaps.conflicting(lesions, record, free):
        free -= other.mask
    if not free:
        raise RefusedError(
            "Every voxel of the stroke is in a lesion already. Paint further out, or merge them."
        )
    return lesions.put(with_manual_mask(record, record.mask | free, traced))


def _at_least(lesions: LesionSet, voxels: Mask, level: float, where: str) -> Mask:
    hot = voxels.block & (lesions.image.array[voxels.window] >= level)
    if not hot.any():
        raise RefusedError(
            f"No voxel {where} reaches {level:g}. Lower the value in Above, or clear it."
        )
    return Mask.from_array(hot, voxels.grid, voxels.window)


def erase(
    lesions: LesionSet, number: int | None, voxels: Mask, *, traced: tuple[Slice, ...] = ()
) -> LesionSet:
    """Erase voxels from one lesion, or from all without a `number`. An emptied one is deleted."""
    touched = [each for each in lesions.overlapping(voxels) if not each.removed]
    if number is not None:
        touched = [each for each in touched if each.number == number]
    if not touched:
        missed = "every lesion" if number is None else lesions.name_of(lesions[number])
        raise RefusedError(f"The stroke missed {missed}. Select a lesion, and drag over it.")
    for each in touched:
        if left := each.mask - voxels:
            lesions = lesions.put(with_manual_mask(each, left, traced))
        else:
            lesions = lesions.drop(each.number)
    return lesions


def interpolate(lesions: LesionSet, number: int, *, above: float | None = None) -> LesionSet:
    """Fill the empty slices between those that a lesion is drawn on; `above` is as for `paint`."""
    record = require_kept(lesions, number)
    axis = interpolation.drawing_axis(record.mask, record.traced)
    if not (between := interpolation.between_slices(record.mask, axis, record.traced)):
        raise RefusedError(
            f"{lesions.name_of(record)} has no gap to fill. Draw it on every few slices first, "
            "with contours that overlap from one to the next."
        )
    if above is not None:
        between = _at_least(lesions, between, above, "between the slices")
    # Strokes in other views are forgotten, so that filling again cannot go sideways.
    traced = tuple(each for each in record.traced if each[0] == axis)
    return paint(lesions.put(replace(record, traced=traced)), number, between)


def split(lesions: LesionSet, number: int | None, line: Doubles, axis: int) -> LesionSet:
    """Cut a lesion in two, through all its slices, along a line that crosses its bounding box."""
    drawn = strokes.brush_mask(lesions.image.grid, line, 0, axis)
    reached = [
        each for each in lesions.kept if drawn & strokes.box_mask(drawn.grid, each.mask.window)
    ]
    for each in sorted(reached, key=lambda r: (not r.mask & drawn, r.number != number)):
        if (part := strokes.one_side(each.mask, line, axis)) and (rest := each.mask - part):
            return _divided(lesions, each, [part, rest])
    raise RefusedError("The line does not divide a lesion. Drag it right across one.")


def separate(lesions: LesionSet, number: int) -> LesionSet:
    """Make each disconnected piece of a lesion a lesion of its own."""
    record = require_kept(lesions, number)
    islands = pieces(record.mask)
    if not 1 < len(islands) <= _MAX_ISLANDS:
        count = f"over {_MAX_ISLANDS} pieces" if islands[1:] else "one piece"
        raise RefusedError(
            f"{lesions.name_of(record)} is in {count}. To split it, drag a line across it."
        )
    return _divided(lesions, record, islands)


def merge(lesions: LesionSet, number: int, other_number: int) -> LesionSet:
    """Merge another lesion into lesion `number`, which takes the other's name if it has none."""
    record, other = require_kept(lesions, number), require_kept(lesions, other_number)
    if record is other:
        raise RefusedError(
            f"{lesions.name_of(other)} is selected. Now click the lesion to join to it."
        )
    method = (
        FROM_FILE if other.method == FROM_FILE else record.method
    )  # a loaded contour may overlap
    joined = replace(record, name=record.name or other.name, method=method, box=None, overlays=())
    joined = with_manual_mask(joined, record.mask | other.mask, other.traced)
    return lesions.drop(other.number).put(joined)


def with_manual_mask(
    record: LesionRecord, mask: Mask, traced: tuple[Slice, ...] = ()
) -> LesionRecord:
    """Return `record` with a manually edited mask, and without its method's estimates."""
    at = record.at if record.at and mask.grid.voxel_at(record.at) in mask else None
    by_hand = record.with_lesion(Lesion(mask, record.method))
    by_hand = replace(by_hand, traced=tuple(sorted({*record.traced, *traced})))
    return replace(
        by_hand, at=at, edited=True, corrections=Corrections(), organ=None, probable=False
    )


def _divided(lesions: LesionSet, record: LesionRecord, parts: list[Mask]) -> LesionSet:
    """Replace a lesion by its parts. The largest part keeps the number and the name."""
    record = replace(record, box=None, overlays=())
    largest, *others = sorted(parts, key=lambda part: -part.voxels)
    new = (
        with_manual_mask(replace(record, number=number, name="", origin=None, site=None), part)
        for number, part in enumerate(others, lesions.next_number)
    )
    return lesions.put(with_manual_mask(record, largest), *new)
