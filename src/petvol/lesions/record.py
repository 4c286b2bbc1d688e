"""One lesion as outlined by one method, or the reason why the method gave no contour."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from petvol.core import Grid, Lesion, Mask, PetvolError, Point, RefusedError
from petvol.lesions.corrections import Corrections
from petvol.measurement.figures import Figures
from petvol.parallel.outcome import Failure

FROM_FILE, MANUAL = "given", "manual"
"""The `method` of a contour that was loaded from a file, and of one that was drawn by hand."""
NOT_OUTLINED = (0,)
"""The `origin` of a lesion that was on the baseline, but has no contour there."""

Slice = tuple[int, int]
"""An axis of the stored array, and an index along it."""


@dataclass(frozen=True, eq=False)
class LesionRecord:
    """One row of the lesion table. In a `LesionSet` its mask is never empty."""

    number: int
    """Counted from 1. It is also the lesion's label in the label map."""
    name: str
    method: str
    lesion: Lesion
    """Its mask is empty if the method refused."""
    figures: Figures | None = None
    at: Point | None = None
    refusal: str | None = None
    fault: bool = False
    """Whether the refusal was caused by an error, rather than by the method finding no lesion."""
    edited: bool = False
    traced: tuple[Slice, ...] = ()
    """The slices on which the reader has dragged a drawing tool, which guide interpolation."""
    corrections: Corrections = field(default_factory=Corrections)
    box: Mask | None = None
    """The region to which the method is confined."""
    open_axis: int | None = None
    """The axis along which the box may grow, because the reader drew it on a single slice."""
    overlays: tuple["LesionRecord", ...] = ()
    """Other methods' contours, shown for comparison and never exported."""
    preselected: bool = False
    removed: bool = False
    """Whether the reader removed this preselected region as normal uptake. It can be restored."""
    organ: str | None = None
    """The organ whose normal uptake this preselected region is."""
    origin: tuple[int, ...] | None = None
    """The reader's link to the baseline: the numbers of the lesions there that became this one.

    None leaves the matching to the alignment. An empty tuple accepts the lesion as new, and
    `NOT_OUTLINED` says that it was there without a contour.
    """
    probable: bool = False
    """Whether `organ` is only probable. The region then counts until a reader removes it."""
    site: str | None = None
    """Where it lies, in words. Only the lesions of a whole-body review have one."""
    likelihood: float | None = None
    """For the network's proposal, how likely it is to be a lesion, from 0 to 1."""
    confirmed: bool = False
    """Whether a reader has called it a lesion, so that it is never labelled as normal again."""

    @property
    def normal(self) -> bool:
        """Whether it is certainly normal uptake, which may be removed without a look at it."""
        return bool(self.organ) and not self.probable

    @property
    def mask(self) -> Mask:
        return self.lesion.mask

    @property
    def weights(self) -> str | None:
        """The SHA-256 of the localiser's model, if it had a part in the contour."""
        return str(self.lesion.details.get("weights", "")) or None

    @property
    def by_hand(self) -> bool:
        """Whether the contour was edited or loaded. A method redraws it only on request."""
        return self.edited or self.method == FROM_FILE

    @property
    def notes(self) -> tuple[str, ...]:
        """The method's notes, then the measurement's, unless the former explain an empty mask."""
        measured = self.figures and (self.mask or not self.lesion.notes)
        return self.lesion.notes + (self.figures.notes if self.figures and measured else ())

    def with_lesion(self, lesion: Lesion) -> "LesionRecord":
        """Return a copy with another contour, and with no figures until that is measured."""
        return self if lesion is self.lesion else replace(self, lesion=lesion, figures=None)

    def refused(self, reason: str) -> "LesionRecord":
        empty = Lesion(Mask.empty(self.mask.grid), self.method)
        return replace(self, lesion=empty, figures=None, refusal=reason)


Finding = LesionRecord
"""Another name for `LesionRecord`, which `petvol.pipeline` exports."""


def empty_record(grid: Grid, method: str, number: int = 0, name: str = "") -> LesionRecord:
    """Return a record with an empty mask, for a method or a stroke to fill."""
    return LesionRecord(number, name, method, Lesion(Mask.empty(grid), method))


def try_outline(
    record: LesionRecord, draw: Callable[[], Lesion], catching: type[Exception] = PetvolError
) -> LesionRecord:
    """Return `record` with the contour from `draw`, or with the error as its refusal."""
    try:
        return record.with_lesion(draw())
    except catching as error:
        refused = record.refused(Failure.of(error).reason)
        return replace(refused, fault=not isinstance(error, RefusedError))


AUTOMATIC_NAME = re.compile(r"(?:Lesion |Candidate )?(\d+)")
"""Matches an automatic name, such as "Lesion 3", as opposed to one that a user chose."""
