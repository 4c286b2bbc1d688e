"""One lesion by one method, or the reason that there is none."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from petvol.core import Grid, Lesion, Mask, PetvolError, Point, RefusedError
from petvol.lesions.corrections import Corrections
from petvol.measurement.figures import Figures
from petvol.parallel.outcome import Failure

GIVEN, MANUAL = "given", "manual"
"""Stand where a method's name would, for a contour from a file and for one begun by hand."""


@dataclass(frozen=True, eq=False)
class LesionRecord:
    """A row of the table. In a `LesionSet` it has voxels, and no name until one is given."""

    number: int
    """From 1; also the lesion's label in the label map."""
    name: str
    method: str
    lesion: Lesion
    """Its mask is empty if the method refused."""
    figures: Figures | None = None
    at: Point | None = None
    refusal: str | None = None
    fault: bool = False
    """Whether the refusal is of something that broke, and not of a method that declined."""
    edited: bool = False
    corrections: Corrections = field(default_factory=Corrections)
    box: Mask | None = None
    """What confines the method."""
    open_axis: int | None = None
    """The axis along which the reader gave the box no depth."""
    overlays: tuple["LesionRecord", ...] = ()
    """Other methods' contours, shown for comparison and never exported."""
    preselected: bool = False
    removed: bool = False
    """A preselected region that the reader took for normal uptake stays on record."""
    organ: str | None = None
    """The normal uptake that a preselected region probably is."""
    origin: tuple[Point, ...] | None = None
    """As a reader says: a point of the baseline in each lesion that this one continues.

    None leaves that to the alignment, and no points call it new.
    """

    @property
    def mask(self) -> Mask:
        return self.lesion.mask

    @property
    def by_hand(self) -> bool:
        """Whether the contour is a person's, which no method changes unasked."""
        return self.edited or self.method == GIVEN

    @property
    def notes(self) -> tuple[str, ...]:
        """An empty mask's figures add nothing to the method's reason for it."""
        measured = self.figures and (self.mask or not self.lesion.notes)
        return self.lesion.notes + (self.figures.notes if self.figures and measured else ())

    def holding(self, lesion: Lesion) -> "LesionRecord":
        """With another contour, which is yet to be measured."""
        return self if lesion is self.lesion else replace(self, lesion=lesion, figures=None)

    def refused(self, reason: str) -> "LesionRecord":
        empty = Lesion(Mask.empty(self.mask.grid), self.method)
        return replace(self, lesion=empty, figures=None, refusal=reason)


Finding = LesionRecord
"""The same class, as `petvol.pipeline` also names it."""


def unmade(grid: Grid, method: str, number: int = 0, name: str = "") -> LesionRecord:
    """A record for `attempt` to fill."""
    return LesionRecord(number, name, method, Lesion(Mask.empty(grid), method))


def attempt(
    record: LesionRecord, draw: Callable[[], Lesion], catching: type[Exception] = PetvolError
) -> LesionRecord:
    """`record` with what `draw` gives. A failure costs this one row, and never the others."""
    try:
        return record.holding(draw())
    except catching as error:
        refused = record.refused(Failure.of(error).reason)
        return replace(refused, fault=not isinstance(error, RefusedError))


NUMBERED = re.compile(r"(?:Lesion |Candidate )?(\d+)")
"""A name that nobody chose."""
