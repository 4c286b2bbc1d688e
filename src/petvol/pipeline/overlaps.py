"""The one rule for voxels that two contours hold.

A contour takes only voxels that are free, with three exceptions. Loaded contours overlap anything.
A new click divides what it shares with a neighbour that a method drew. And a removed region is
free for the one contour whose lesion it is part of.
"""

from dataclasses import replace

from petvol import methods
from petvol.core import Mask, RefusedError
from petvol.methods.disjoint import lies_in, reduced, repeats, same_lesion
from petvol.pipeline.finding import GIVEN, Finding
from petvol.pipeline.lesion_set import LesionSet


class NoLesionError(RefusedError):
    """A click added no lesion. `row` stands for it in a table, and `same_as` is one it repeats."""

    def __init__(self, reason: str, row: Finding, same_as: int | None = None) -> None:
        super().__init__(reason)
        self.row, self.same_as = row, same_as


def rivals(lesions: LesionSet, finding: Finding, mask: Mask) -> list[Finding]:
    """The kept lesions that hold voxels of `mask`, and may not share them with `finding`."""
    if finding.method == GIVEN:
        return []
    others = (each for each in lesions.meeting(mask) if each.number != finding.number)
    return [other for other in others if not other.removed and other.method != GIVEN]


def admit(lesions: LesionSet, new: Finding, *, asked: bool = True) -> LesionSet:
    """Add a method's contour. One that no reader `asked` for keeps off every removed region."""
    if not new.mask:
        reason = new.refusal or "No lesion stands out here. Draw a box round one, or use the brush."
        raise NoLesionError(reason, new)
    for other in sorted(lesions.meeting(new.mask), key=lambda each: each.mask.voxels):
        if other.removed and lies_in(new.mask, other.mask):
            reason = f"It lies in {lesions.name_of(other)}, which is removed. Keep that region."
            raise NoLesionError(reason, new.refused(reason))
        if not other.removed and _repeats(lesions, new, other):
            raise _repeated(new, other)
    new = _off_removed(lesions, new, asked)
    neighbours = rivals(lesions, new, new.mask)
    new = _without(lesions, new, [each for each in neighbours if each.by_hand])
    drawn = [*(each for each in neighbours if not each.by_hand), new]
    shares = methods.make_disjoint(
        lesions.image, [each.lesion for each in drawn], [each.number for each in drawn]
    )
    if not shares[-1].mask and neighbours:
        raise _repeated(new, neighbours[0])
    return lesions.put(*map(Finding.holding, drawn, shares))


def fitted(lesions: LesionSet, redrawn: Finding) -> Finding:
    """A lesion's new contour, less the voxels that are not free."""
    redrawn = _off_removed(lesions, redrawn, asked=True)
    neighbours = rivals(lesions, redrawn, redrawn.mask)
    if not (rest := _without(lesions, redrawn, neighbours)).mask and neighbours:
        raise RefusedError(
            f"This uptake is outlined already, as {lesions.name_of(neighbours[0])}. "
            "Merge the two, or draw a box round the part that you mean."
        )
    return rest


def leave_out(finding: Finding, taken: Mask, owner: str) -> Finding:
    if not finding.mask & taken:
        return finding
    notes = [f"Voxels of {owner} were left out."]
    return finding.holding(reduced(finding.lesion, finding.mask - taken, notes))


def _without(lesions: LesionSet, finding: Finding, others: list[Finding]) -> Finding:
    for other in others:
        finding = leave_out(finding, other.mask, lesions.name_of(other))
    return finding


def _off_removed(lesions: LesionSet, finding: Finding, asked: bool) -> Finding:
    """A contour that only spills into removed uptake must not bring that back."""
    regions = [each for each in lesions.meeting(finding.mask) if each.removed]
    if regions and asked:
        tissue = lesions.outliner.target(finding).tissue
        regions = [region for region in regions if not lies_in(region.mask, tissue)]
    return _without(lesions, finding, regions)


def _repeats(lesions: LesionSet, new: Finding, other: Finding) -> bool:
    """Whether `other` has this contour, or would have by the same method."""
    if same_lesion(new.mask, other.mask):
        return True
    if other.by_hand and not lies_in(other.mask, new.mask):
        return other.method != GIVEN and lies_in(new.mask, other.mask)  # a tumour lies in BODY too
    return same_lesion(new.mask, lesions.outliner.redraw(other, new.method).mask)


def _repeated(new: Finding, other: Finding) -> NoLesionError:
    note = repeats(other.number)
    empty = reduced(new.lesion, Mask.empty(new.mask.grid), [note])
    return NoLesionError(note, replace(new, lesion=empty), other.number)
