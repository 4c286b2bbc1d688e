"""The adjudicator's list: each reader's signed reads of the patients on whom the readers differ."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.tables.refresh import refresh
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.core import PetvolError, RefusedError
from petvol.lesions.lesion_set import LesionSet
from petvol.viewer.review.baseline import describe_follow_up
from petvol.viewer.review.cohort_view import CohortView
from petvol.viewer.review.scan_list import ScanList
from petvol.viewer.session import StaleError
from petvol.viewer.views import Json

_Positions = dict[tuple[str, str], int]
"""The position in the list of each read, by its scan's folder and its reader."""


class SignedScan(CohortView):
    """One reader's signed read, with the other readers' contours over it. Nothing can be edited."""

    def __init__(
        self,
        cohort: Cohort,
        scan: CohortScan,
        reader: str,
        on_logged: Callable[[], None],
        adjudicator: str,
        positions: _Positions,
    ) -> None:
        super().__init__(cohort, scan, reader, on_logged)
        self._adjudicator, self._positions = adjudicator, positions

    def work(self, since: LesionSet | None = None) -> Json:
        with self.session.locked():
            self._catch_up()
            record, scan, reader = self._record, self.session.scan, self.session.reader
            follow_up = None
            if self.first:
                own, visit = record.follow_up(scan, reader), self.first.scan.time_point
                follow_up = describe_follow_up(own, visit, self.baseline, self.views)
            return super().work(since) | {"baseline": follow_up, "adjudication": self._describe()}

    def _catch_up(self) -> bool:
        """Load the signed reads again if any has changed, and return whether one has."""
        session, cohort = self.session, self.session.cohort
        self._record = PatientRecord(cohort, cohort.unit_of(session.scan))
        reads = self._record.reads
        seen = [reads.log(each).signatures for each in reads.visits]
        if seen == self._seen:
            return False
        if not reads.signature(session.scan, session.reader):
            raise PetvolError("The reader has reopened this read. Choose another from the list.")
        signed = {
            reader: cohort.lesions(session.scan, signature, session.lesions.delineator)
            for reader in reads.readers
            if (signature := reads.signature(session.scan, reader))
        }
        session.lesions = signed.pop(session.reader)
        self.views.others = [mask for each in signed.values() for mask in each.masks]
        if (first := self.first) and self.baseline:
            signature = reads.signature(first.scan, session.reader)
            self.baseline.show(cohort.lesions(first.scan, signature, first.lesions.delineator))
        self._seen, session.revision = seen, session.revision + 1
        return True

    def _describe(self) -> Json:
        record, readers = self._record, self._record.reads.readers
        decision = record.adjudication
        return {
            "readers": list(readers.values()),
            "shown": readers[self.session.reader],
            "decision": decision
            and {k: decision.get(k) for k in ("reader", "adjudicator", "reason")},
            "visits": [
                {
                    "name": scan.time_point or scan.id,
                    "differs": scan in record.differences,
                    "reads": [self._cell(scan, reader) for reader in readers],
                }
                for scan in record.timeline.visits
            ],
        }

    def _cell(self, scan: CohortScan, reader: str) -> Json:
        record, reads = self._record, self._record.reads
        result = reads.result(scan, reader)
        if not (result and result.signature):
            return {"text": "not signed"}
        volume = f"{result.summary['totals'][0]['volume_ml']:.3g} mL"
        cell = {"position": self._positions.get((scan.folder, reader)), "text": volume}
        if reads.state(scan, reader).is_stale:
            return cell | {"text": "stale"}
        if scan in record.follow_up_scans:
            cell["reason"] = record.follow_up(scan, reader)["response"]["category_reason"]
        return cell | {"text": record.outcomes(scan).get(reader, volume)}

    def _handle(self, message: Json) -> Json:
        match message:
            case {"action": "adjudicate", "reader": str(chosen), "reason": str(reason)}:
                if self._catch_up():
                    raise StaleError(
                        "A read has changed, so no decision was recorded. The page now shows the "
                        "current reads."
                    )
                record, reads = self._record, self._record.reads
                if not (reader := reads.readers.get(chosen.casefold())):
                    raise RefusedError(f"{chosen} has not read this patient. Choose a reader.")
                self.session.require_in_place()
                self.session.require_same_scan()
                log = reads.log(reads.visits[0])
                log.adjudicate(self._adjudicator, reader, reason, record.differing_reads)
                self._on_logged()
                return {}
        raise RefusedError(
            "An adjudicator cannot change a read. Choose which reader's reads are final."
        )


class AdjudicationList(ScanList[SignedScan]):
    """Undecided patients come first, and each starts at the visits where the readers differ."""

    adjudicating = True

    def __init__(self, folder: Path, reader: str, manifest: Path | None = None) -> None:
        super().__init__(folder, reader, manifest)
        records = [PatientRecord(self.cohort, each) for each in self.cohort.units]
        if not all(record.unsigned.are_current() for record in records):
            refresh(self.cohort.out, manifest)  # an earlier release wrote them
            records = [PatientRecord(self.cohort, each) for each in self.cohort.units]
        records = [record for record in records if record.differences]
        if not records:
            raise PetvolError(f"No readers differ in {folder}, so there is nothing to adjudicate.")
        records = [record for record in records if reader.casefold() not in record.reads.readers]
        if not records:
            raise PetvolError(
                f"{reader} has read every patient on whom the readers differ. Give the ID of an "
                "adjudicator who has not."
            )
        self._entries = [
            (scan, name, record.reads.readers[name])
            for record in sorted(records, key=lambda each: not each.is_disputed)
            for scan in sorted(record.timeline.visits, key=lambda v: v not in record.differences)
            for name in record.reads.readers
            if record.reads.signature(scan, name)
        ]
        self.scans = [scan for scan, _, _ in self._entries]
        self._positions = {(s.folder, name): n for n, (s, name, _) in enumerate(self._entries)}
        self._decided = {each.timeline.visits[0].folder for each in records if not each.is_disputed}

    def _row(self, position: int) -> Json:
        scan, _, reader = self._entries[position]
        done = self.cohort.unit_of(scan).visits[0].folder in self._decided
        status = "decided" if done else "to decide"
        return {"title": f"{scan.title}, by {reader}", "done": done, "status": status, "flags": []}

    def _open_scan(self, position: int) -> SignedScan:
        scan, reader, _ = self._entries[position]
        logged = partial(self._logged, self.cohort.unit_of(scan))
        return SignedScan(self.cohort, scan, reader, logged, self.reader, self._positions)

    def _logged(self, timeline: Timeline) -> None:
        self._decided.add(timeline.visits[0].folder)
        self.tables.expire()
