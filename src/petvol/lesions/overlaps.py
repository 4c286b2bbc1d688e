"""What happens when two contours overlap.

A contour takes only voxels that no other has, with three exceptions. Loaded contours may overlap
anything. A new click divides the shared voxels with a neighbour that a method drew. A contour may
take voxels of a removed region if that region is part of the lesion that was clicked.
"""

from dataclasses import replace

from petvol import methods
from petvol.core import Mask, RefusedError
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import FROM_FILE, LesionRecord
from petvol.methods.disjoint import cut_down, duplicate_note, lies_in, same_lesion


class NoLesionError(RefusedError):
    """A click added no lesion. `row` is its table row, and `same_as` the lesion it duplicates."""

    def __init__(self, reason: str, row: LesionRecord, same_as: int | None = None) -> None:
        super().__init__(reason)
        self.row, self.same_as = row, same_as


def conflicting(lesions: LesionSet, record: LesionRecord, mask: Mask) -> list[LesionRecord]:
    """The kept lesions that overlap `mask` and may not share voxels with `record`."""
    if record.method == FROM_FILE:
        return []
    others = (each for each in lesions.overlapping(mask) if each.number != record.number)
    return [other for other in others if not other.removed and other.method != FROM_FILE]


def add_contour(lesions: LesionSet, new: LesionRecord, *, asked: bool = True) -> LesionSet:
    """Add a method's contour. Unless a reader `asked` for it, it avoids all removed regions."""
    if not new.mask:
        reason = (
            new.refusal or "No lesion stands out here. Draw a box around one, or use the brush."
        )
        raise NoLesionError(reason, new)
    for other in sorted(lesions.overlapping(new.mask), key=lambda each: each.mask.voxels):
        if other.removed and lies_in(new.mask, other.mask):
            reason = (
                f"This uptake lies in {lesions.name_of(other)}, which was removed. Restore that "
                "region to count it."
            )
            raise NoLesionError(reason, new.refused(reason))
        if not other.removed and _is_duplicate(lesions, new, other):
            raise _duplicate_error(new, other)
    new = _without_removed(lesions, new, asked)
    neighbours = conflicting(lesions, new, new.mask)
    new = _without(lesions, new, [each for each in neighbours if each.by_hand])
    drawn = [*(each for each in neighbours if not each.by_hand), new]
    disjoint = methods.make_disjoint(
        lesions.image, [each.lesion for each in drawn], [each.number for each in drawn]
    )
    if not disjoint[-1].mask and neighbours:
        raise _duplicate_error(new, neighbours[0])
    return lesions.put(*map(LesionRecord.with_lesion, drawn, disjoint))


def trim_to_free(lesions: LesionSet, redrawn: LesionRecord) -> LesionRecord:
    """Return a redrawn lesion without the voxels that belong to others."""
    redrawn = _without_removed(lesions, redrawn, asked=True)
    neighbours = conflicting(lesions, redrawn, redrawn.mask)
    if not (rest := _without(lesions, redrawn, neighbours)).mask and neighbours:
        raise RefusedError(
            f"This uptake is outlined already, as {lesions.name_of(neighbours[0])}. Merge the "
            "two, or draw a box around the part that you mean."
        )
    return rest


def leave_out(record: LesionRecord, taken: Mask, owner: str) -> LesionRecord:
    if not record.mask & taken:
        return record
    notes = [f"Voxels of {owner} were left out."]
    return record.with_lesion(cut_down(record.lesion, record.mask - taken, notes))


def _without(lesions: LesionSet, record: LesionRecord, others: list[LesionRecord]) -> LesionRecord:
    for other in others:
        record = leave_out(record, other.mask, lesions.name_of(other))
    return record


def _without_removed(lesions: LesionSet, record: LesionRecord, asked: bool) -> LesionRecord:
    """Trim the removed regions from a contour, except those that the reader's click meant."""
    regions = [each for each in lesions.overlapping(record.mask) if each.removed]
    if regions and asked:
        tissue = lesions.delineator.prompt(record).tissue
        regions = [region for region in regions if not lies_in(region.mask, tissue)]
    return _without(lesions, record, regions)


def _is_duplicate(lesions: LesionSet, new: LesionRecord, other: LesionRecord) -> bool:
    """Whether `other` has the same contour as `new`, or would have by the same method."""
    if same_lesion(new.mask, other.mask):
        return True
    if other.by_hand and not lies_in(other.mask, new.mask):
        return other.method != FROM_FILE and lies_in(
            new.mask, other.mask
        )  # a tumour lies in BODY too
    return same_lesion(new.mask, lesions.delineator.redraw(other, new.method).mask)


def _duplicate_error(new: LesionRecord, other: LesionRecord) -> NoLesionError:
    note = duplicate_note(other.number)
    empty = cut_down(new.lesion, Mask.empty(new.mask.grid), [note])
    return NoLesionError(note, replace(new, lesion=empty), other.number)
