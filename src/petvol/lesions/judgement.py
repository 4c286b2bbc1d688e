"""What a reader has decided about a scan of a trial, besides its contours."""

from dataclasses import dataclass

from petvol.core import Point


@dataclass(frozen=True)
class Overruling:
    """The reader's response category. It lapses if the calculated one is no longer `instead_of`."""

    category: str
    instead_of: str
    reason: str


@dataclass(frozen=True)
class Judgement:
    deauville: str | None = None
    """The reader's own score. None accepts the suggested one."""
    overruling: Overruling | None = None
    baseline: str | None = None
    """The `scan_key` of the baseline to whose lesions the records' `origin` refers."""
    linked_points: tuple[tuple[int, tuple[Point, ...]], ...] = ()
    """Links from a work file of version 4 or earlier: a lesion's number, and baseline points."""
