"""A scan's lesions. Commands, the viewer and cohorts all change them by the same `steps`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

from petvol import measurement
from petvol.anatomy.body_map import BodyMap
from petvol.anatomy.organs import TracerChoice, body_map_of, site_in
from petvol.core import Image, Mask, Point, RefusedError
from petvol.lesions.delineator import Delineator
from petvol.lesions.judgement import Judgement
from petvol.lesions.protocol import LeanMass, WholeBody
from petvol.lesions.record import LesionRecord
from petvol.measurement.morphology import masks_overlap


@dataclass(frozen=True)
class LesionSet:
    """An immutable set of lesions: each step returns a new one, so undo just keeps the old.

    Every record has voxels and figures, and a lesion's number is never used again.
    """

    delineator: Delineator
    records: tuple[LesionRecord, ...] = ()
    """Sorted by number, and including the removed regions."""
    next_number: int = 1
    protocol: WholeBody | None = None
    """The sources of the candidates and their thresholds, once a whole-body review has begun."""
    reviewed: bool = False
    """Whether a reader has checked these contours. Any change to a contour resets it."""
    liver: Point | None = None
    aorta: Point | None = None
    liver_in_view: bool = True
    lean_mass: LeanMass | None = None
    """The formula for SUL, if PERCIST's figures are wanted."""
    left_out: tuple[str, ...] = ()
    """A sentence for each ROI of a loaded file that encloses no volume, wholly or in part."""
    preselection: str | None = None
    """The key of the candidates as they were found; see `keys.preselection_key`."""
    tracer: TracerChoice | None = None
    """The tracer whose normal uptake was looked for, once the anatomy has been needed."""
    organ_weights: str | None = None
    """The SHA-256 of the organ network, once it has proposed or labelled regions."""
    judgement: Judgement = field(default_factory=Judgement)
    given_map: BodyMap | None = field(default=None, compare=False)
    """The body map with the user's own organ masks in it. It is not saved."""

    @property
    def image(self) -> Image:
        return self.delineator.image

    @property
    def body_map(self) -> BodyMap:
        """The scan's anatomy. The first use for an image runs the organ network."""
        return self.given_map or body_map_of(self.image)

    @property
    def is_psma(self) -> bool:
        stated = self.image.source.tracer
        return stated.is_psma if stated.name else bool(self.tracer and self.tracer.name == "PSMA")

    @cached_property
    def kept(self) -> tuple[LesionRecord, ...]:
        return tuple(record for record in self.records if not record.removed)

    @cached_property
    def removed(self) -> tuple[LesionRecord, ...]:
        return tuple(record for record in self.records if record.removed)

    @cached_property
    def masks(self) -> tuple[Mask, ...]:
        """The masks of the kept lesions."""
        return tuple(record.mask for record in self.kept)

    @cached_property
    def burden(self) -> measurement.Burden:
        return measurement.total_burden(self.image, self.masks)

    @cached_property
    def _numbered(self) -> dict[int, LesionRecord]:
        return {record.number: record for record in self.records}

    def __contains__(self, number: object) -> bool:
        return number in self._numbered

    def __getitem__(self, number: int) -> LesionRecord:
        if number not in self:
            raise RefusedError(f"There is no lesion {number}. Choose one from the list.")
        return self._numbered[number]

    def name_of(self, record: LesionRecord) -> str:
        unreviewed = self.protocol and not self.reviewed
        noun = "Region" if record.removed else "Candidate" if unreviewed else "Lesion"
        return record.name or f"{noun} {record.number}"

    def record_at(self, voxel: tuple[int, ...]) -> LesionRecord | None:
        """The smallest record that contains a voxel. Loaded contours can be nested."""
        inside = [record for record in self.records if voxel in record.mask]
        return min(inside, key=lambda each: (each.removed, each.mask.voxels), default=None)

    def overlapping(self, mask: Mask) -> list[LesionRecord]:
        """The records that share a voxel with `mask`."""
        return [record for record in self.records if masks_overlap(record.mask, mask)]

    def put(self, *records: LesionRecord) -> "LesionSet":
        """Return a set with `records` added. Each replaces any record of the same number."""
        if empty := [record for record in records if not record.mask]:
            raise RefusedError(
                f"This would leave nothing of {self.name_of(empty[0])}. Delete it instead."
            )
        new = {each.number: self._with_site(self.measured(each)) for each in records}
        numbered = self._numbered | new
        return self._with(numbered[number] for number in sorted(numbered))

    def with_left_out(self, left_out: Iterable[str]) -> "LesionSet":
        """Return a set with these sentences added to `left_out`."""
        return replace(self, left_out=tuple(dict.fromkeys((*self.left_out, *left_out))))

    def drop(self, *numbers: int) -> "LesionSet":
        gone = set(numbers)
        return self._with(record for record in self.records if record.number not in gone)

    def measured(self, record: LesionRecord) -> LesionRecord:
        if record.figures or record.refusal:
            return record
        return replace(record, figures=measurement.measure(self.image, record.mask))

    def _with_site(self, record: LesionRecord) -> LesionRecord:
        if not self.protocol or record.site or record.normal or record.removed:
            return record
        return replace(record, site=site_in(self.image, record.mask, self.body_map))

    def _with(self, records: Iterable[LesionRecord]) -> "LesionSet":
        new = tuple(records)
        next_number = max(self.next_number, new[-1].number + 1 if new else 1)
        changed = replace(self, records=new, next_number=next_number)
        if changed.masks != self.masks:
            return replace(changed, reviewed=False)
        if "burden" in vars(self):  # the contours are unchanged, so reuse their total
            vars(changed)["burden"] = self.burden
        return changed
