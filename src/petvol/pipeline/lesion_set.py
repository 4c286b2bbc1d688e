"""A scan's lesions. Commands, the viewer and cohorts all change them by the same `steps`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from petvol import measurement
from petvol.core import Image, Mask, Point, RefusedError
from petvol.measurement.morphology import meet
from petvol.pipeline.finding import Finding
from petvol.pipeline.outliner import Outliner
from petvol.pipeline.request import LeanMass, WholeBody


@dataclass(frozen=True)
class LesionSet:
    """It never changes in place, so undo keeps old values.

    Every finding in it has voxels and figures, and a number that no other has had.
    """

    outliner: Outliner
    findings: tuple[Finding, ...] = ()
    """By number, with the removed regions among them."""
    next_number: int = 1
    protocol: WholeBody | None = None
    """The threshold and the least volume, once the whole body has been preselected."""
    reviewed: bool = False
    """Whether a reader has checked these contours. Any change to them withdraws it."""
    liver: Point | None = None
    aorta: Point | None = None
    liver_in_view: bool = True
    lean_mass: LeanMass | None = None
    """The formula for SUL, if PERCIST's figures are wanted."""
    left_out: tuple[str, ...] = ()
    """A sentence for each ROI of a loaded file that encloses no volume, wholly or in part."""

    @property
    def image(self) -> Image:
        return self.outliner.image

    @cached_property
    def kept(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if not finding.removed)

    @cached_property
    def removed(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.removed)

    @cached_property
    def masks(self) -> tuple[Mask, ...]:
        """Of the kept lesions."""
        return tuple(finding.mask for finding in self.kept)

    @cached_property
    def burden(self) -> measurement.Burden:
        return measurement.total_burden(self.image, self.masks)

    @cached_property
    def _numbered(self) -> dict[int, Finding]:
        return {finding.number: finding for finding in self.findings}

    def __contains__(self, number: object) -> bool:
        return number in self._numbered

    def __getitem__(self, number: int) -> Finding:
        if number not in self:
            raise RefusedError(f"There is no lesion {number}. Choose one from the list.")
        return self._numbered[number]

    def name_of(self, finding: Finding) -> str:
        unreviewed = self.protocol and not self.reviewed
        noun = "Region" if finding.removed else "Candidate" if unreviewed else "Lesion"
        return finding.name or f"{noun} {finding.number}"

    def holding(self, voxel: tuple[int, ...]) -> Finding | None:
        """The smallest finding on a voxel, since loaded contours can lie inside each other."""
        inside = [finding for finding in self.findings if voxel in finding.mask]
        return min(inside, key=lambda each: (each.removed, each.mask.voxels), default=None)

    def meeting(self, mask: Mask) -> list[Finding]:
        """The findings that share a voxel with `mask`."""
        return [finding for finding in self.findings if meet(finding.mask, mask)]

    def put(self, *findings: Finding) -> "LesionSet":
        """With `findings` added, or in place of those of their numbers."""
        if empty := [finding for finding in findings if not finding.mask]:
            raise RefusedError(
                f"This would leave nothing of {self.name_of(empty[0])}. Delete it instead."
            )
        numbered = self._numbered | {each.number: self.measured(each) for each in findings}
        return self._with(numbered[number] for number in sorted(numbered))

    def noting(self, left_out: Iterable[str]) -> "LesionSet":
        """With these sentences added to `left_out`."""
        return replace(self, left_out=tuple(dict.fromkeys((*self.left_out, *left_out))))

    def drop(self, *numbers: int) -> "LesionSet":
        gone = set(numbers)
        return self._with(finding for finding in self.findings if finding.number not in gone)

    def measured(self, finding: Finding) -> Finding:
        if finding.figures or finding.refusal:
            return finding
        return replace(finding, figures=measurement.measure(self.image, finding.mask))

    def _with(self, findings: Iterable[Finding]) -> "LesionSet":
        new = tuple(findings)
        next_number = max(self.next_number, new[-1].number + 1 if new else 1)
        changed = replace(self, findings=new, next_number=next_number)
        if changed.masks != self.masks:
            return replace(changed, reviewed=False)
        if "burden" in vars(self):  # the same contours need no new total
            vars(changed)["burden"] = self.burden
        return changed
