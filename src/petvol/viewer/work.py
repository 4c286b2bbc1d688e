"""What a reader has done so far. It never changes in place, so undo keeps old values."""

from dataclasses import dataclass, replace

from petvol.core import Mask, RefusedError
from petvol.pipeline import Finding, WholeBody
from petvol.pipeline.whole_body import region_name


@dataclass(frozen=True, eq=False)
class Entry:
    """A row of the lesion list. Its finding has no name until the reader gives one."""

    finding: Finding
    box: Mask | None = None
    overlays: tuple[Finding, ...] = ()
    """Other methods' contours, shown for comparison and never exported."""
    preselected: bool = False
    removed: bool = False

    @property
    def number(self) -> int:
        return self.finding.number

    @property
    def mask(self) -> Mask:
        return self.finding.mask


@dataclass(frozen=True)
class Work:
    entries: tuple[Entry, ...] = ()
    protocol: WholeBody | None = None
    """Set once the whole body has been preselected."""
    touched: int | None = None
    """The entry that the last step was about, which the page then selects."""

    @property
    def kept(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.removed]

    @property
    def next_number(self) -> int:
        return max((entry.number for entry in self.entries), default=0) + 1

    def name_of(self, entry: Entry) -> str:
        if entry.finding.name:
            return entry.finding.name
        if entry.removed:
            return f"Region {entry.number}"
        return region_name(self.protocol or WholeBody(reviewed=True), entry.number)

    def get(self, number: int) -> Entry:
        for entry in self.entries:
            if entry.number == number:
                return entry
        raise RefusedError(f"There is no lesion {number} any more. Reload the page.")

    def holding(self, voxel: tuple[int, ...]) -> Entry | None:
        """The smallest entry on a voxel, since loaded contours can lie inside each other."""
        inside = [entry for entry in self.entries if voxel in entry.mask]
        return min(inside, key=lambda entry: (entry.removed, entry.mask.voxels), default=None)

    def put(self, entry: Entry) -> "Work":
        """With `entry` added, or in place of the one of its number."""
        others = [other for other in self.entries if other.number != entry.number]
        entries = sorted([*others, entry], key=lambda each: each.number)
        return self._changed(entries, entry.number)

    def drop(self, number: int) -> "Work":
        return self._changed([entry for entry in self.entries if entry.number != number], None)

    def _changed(self, entries: list[Entry], touched: int | None) -> "Work":
        """A review covers the contours that were there; any change to them withdraws it."""
        work = Work(tuple(entries), self.protocol, touched)
        if self.protocol and [e.mask for e in work.kept] != [e.mask for e in self.kept]:
            return replace(work, protocol=replace(self.protocol, reviewed=False))
        return work
