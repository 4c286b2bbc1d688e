"""All the reads of one patient: which are in force, and whose timeline is the final result."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import Event, ReadLog, Signature
from petvol.cohort.scans.summary import ScanSummary


class State(Enum):
    """Where one reader's read of one scan stands."""

    UNSIGNED = auto()
    SIGNED = auto()
    SCAN_CHANGED = auto()
    EARLIER_READ_CHANGED = auto()
    """The contours stand, but the reads that they were compared with are no longer in force."""
    CONTOURS_ONLY = auto()
    """A follow-up that was signed by a release whose signatures covered no category."""

    @property
    def is_stale(self) -> bool:
        return self in (State.SCAN_CHANGED, State.EARLIER_READ_CHANGED)


@dataclass(frozen=True)
class CurrentResult:
    """A scan's figures in one timeline: those of a signed read, or else those of `batch`."""

    summary: ScanSummary
    folder: str
    """The folder of its report and contours, relative to the cohort's."""
    signature: Signature | None = None


class PatientReads:
    """The logs of a timeline's scans, as they are when first used.

    Readers are given in lower case. The empty reader stands for `batch`, and has signed nothing.
    """

    def __init__(self, cohort: Cohort, timeline: Timeline) -> None:
        self.cohort, self.timeline, self.visits = cohort, timeline, timeline.visits
        self._logs = {scan.folder: ReadLog(cohort.out, scan) for scan in self.visits}
        self._proposed = {scan.folder: cohort.proposed(scan) for scan in self.visits}
        self._states: dict[tuple[str, str], State] = {}

    def log(self, scan: CohortScan) -> ReadLog:
        return self._logs[scan.folder]

    def proposed(self, scan: CohortScan) -> ScanSummary | None:
        return self._proposed[scan.folder]

    def earlier(self, scan: CohortScan) -> list[CohortScan]:
        """The visits that a scan is compared with: its baseline, then any earlier follow-ups."""
        before = self.timeline.before(scan)
        return list(filter(self.proposed, before)) if before and self.proposed(before[0]) else []

    def signature(self, scan: CohortScan, reader: str) -> Signature | None:
        """The reader's signature on a scan's contours, unless the scan has changed since."""
        signature, proposed = self.log(scan).signatures.get(reader), self.proposed(scan)
        unchanged = signature and proposed and signature.reading == proposed["reading"]
        return signature if unchanged else None

    def state(self, scan: CohortScan, reader: str) -> State:
        if (scan.folder, reader) not in self._states:
            self._states[scan.folder, reader] = self._state(scan, reader)
        return self._states[scan.folder, reader]

    def _state(self, scan: CohortScan, reader: str) -> State:
        if not (signature := self.signature(scan, reader)):
            return State.SCAN_CHANGED if reader in self.log(scan).signatures else State.UNSIGNED
        earlier = self.earlier(scan)
        if signature.compared is None:
            return State.CONTOURS_ONLY if earlier else State.SIGNED
        if self.to_sign_first(scan, reader) or signature.compared != (
            *self.compared(scan, reader).values(),
        ):
            return State.EARLIER_READ_CHANGED
        return State.SIGNED

    def to_sign_first(self, scan: CohortScan, reader: str) -> list[CohortScan]:
        """The earlier visits that the reader must sign before this scan."""
        return [each for each in self.earlier(scan) if self.state(each, reader) is not State.SIGNED]

    def compared(self, scan: CohortScan, reader: str) -> dict[str, str]:
        """The keys of the reader's signatures on the earlier visits, by time point."""
        signatures = ((each, self.signature(each, reader)) for each in self.earlier(scan))
        return {str(each.time_point): signature.key for each, signature in signatures if signature}

    def result(self, scan: CohortScan, reader: str) -> CurrentResult | None:
        """A scan's figures in a reader's timeline, or None if the scan failed."""
        if signature := self.signature(scan, reader):
            return CurrentResult(self.log(scan).figures(signature), signature.name, signature)
        return CurrentResult(proposed, scan.folder) if (proposed := self.proposed(scan)) else None

    @cached_property
    def readers(self) -> dict[str, str]:
        """The ID, as typed, of each reader who has a signature on one of the scans."""
        signatures = (each for log in self._logs.values() for each in log.signatures.items())
        return {reader: signature.reader for reader, signature in signatures}

    @cached_property
    def decision(self) -> Event | None:
        """The last adjudication, or else the last time that a reader was named final."""
        events = (event for log in self._logs.values() for event in log.events)
        decisions = [each for each in events if each["event"] in ("adjudicated", "named final")]
        decisions.sort(key=lambda each: (each["event"] == "adjudicated", each["time"]))
        return decisions[-1] if decisions else None

    @cached_property
    def final_reader(self) -> str:
        """Whose timeline the tables hold. Until that is decided, the first to get furthest."""
        if self.decision:
            return str(self.decision["reader"].casefold())
        return min(self.readers, key=self._rank, default="")

    def _rank(self, reader: str) -> tuple[int, int, tuple[str, int]]:
        """A key that puts first the reader who has signed the most, and who did so earliest."""
        contoured = [scan for scan in self.visits if self.signature(scan, reader)]
        signed = sum(self.state(scan, reader) is State.SIGNED for scan in self.visits)
        events = self.log(contoured[-1]).events if contoured else []
        own = ((e["time"], n) for n, e in enumerate(events) if e["reader"].casefold() == reader)
        return -len(contoured), -signed, next(own, ("", 0))

    def name_final(self, reader: str) -> bool:
        """Make a reader's timeline the final one, unless an adjudicator has chosen another."""
        decision, is_final = self.decision, self.final_reader == reader.casefold()
        if decision and (is_final or decision["event"] == "adjudicated"):
            return is_final
        self.log(self.visits[0]).name_final(reader)
        return True
