"""One scan or visit, as the manifest, its key and the source each know it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from petvol.core.location import Location
from petvol.intake.visits import Visit
from petvol.io.listing import ListedSeries
from petvol.io.tables import Row

Status = Literal["added", "listed", "to choose", "unusable", "no PET", "left out"]


@dataclass(eq=False)
class Entry:
    """A line of the key, with the manifest's rows for it and its visit, where those exist."""

    id: str
    person: tuple[str, str]
    """The patient's ID and its issuer."""
    day: date | None
    patient: str = ""
    """The patient's code in the key. The user may have given another in the manifest."""
    time_point: str = ""
    """The time point that petvol gave. The user may have renamed it."""
    pending: set[str] = field(default_factory=set)
    """The columns that petvol has yet to fill.

    With `scan`, it has yet to write the row. With `series`, the row is of a candidate only.
    """
    candidates: set[str] = field(default_factory=set)
    """The codes of the visit's candidates at the time that one was chosen."""
    key_row: Row | None = None
    rows: Sequence[Row] = ()
    edits: dict[str, object] = field(default_factory=dict)
    """The manifest's cells that this run writes."""
    visit: Visit | None = None
    pet: ListedSeries | None = None
    ct: ListedSeries | None = None
    is_main: bool = True
    """Whether it is the scan of its visit that is compared with other visits."""
    waits_for: "Entry | None" = None
    """The earlier visit that must be settled before this one gets a time point."""
    arrived_late: bool = False

    @property
    def is_listed(self) -> bool:
        return bool(self.rows or self.edits)

    @property
    def status(self) -> Status:
        if self.is_listed:
            return "listed" if self.rows else "added"
        if self.visit and not self.visit.pets:
            return "no PET"
        if "scan" not in self.pending:
            return "left out"
        can_choose = self.visit and any(not pet.fault for pet in self.visit.candidates)
        return "to choose" if can_choose else "unusable"

    def cell(self, column: str) -> str:
        """The text that the manifest has in a column, once it is saved."""
        if column in self.edits:
            return str(self.edits[column] or "")
        return next(filter(None, (row.text(column) for row in self.rows)), "")

    def location(self, column: str) -> Location | None:
        """Where the saved rows say that the scan or the CT is."""
        return next(filter(None, (row.path(column) for row in self.rows)), None)

    @property
    def listed_patient(self) -> str:
        """The patient, as `batch` will call them."""
        return self.cell("patient") or self.cell("id") or self.patient
