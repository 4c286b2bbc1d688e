"""One reader's list of a cohort's scans."""

from functools import partial
from pathlib import Path

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.scans.qc_flags import Concern, urgency
from petvol.cohort.trial.patient_reads import PatientReads, State
from petvol.core import PetvolError
from petvol.viewer.review.read_scan import SIGN_AGAIN, ReadScan
from petvol.viewer.review.scan_list import ScanList
from petvol.viewer.views import Json


class Worklist(ScanList[ReadScan]):
    def __init__(
        self, folder: Path, reader: str, manifest: Path | None = None, model: Path | None = None
    ) -> None:
        super().__init__(folder, reader, manifest, model)
        self._rows: dict[str, Json] = {}
        for timeline in self.cohort.units:
            self._update_rows(timeline)
        if not self._rows:
            raise PetvolError(f"Every scan in {folder} failed. See its failures.csv.")
        self.scans = self._ordered()

    def _row(self, position: int) -> Json:
        return self._rows[self.scans[position].folder]

    def _update_rows(self, timeline: Timeline) -> None:
        reads = PatientReads(self.cohort, timeline)
        for scan in timeline.visits:
            if not (summary := reads.proposed(scan)):
                continue
            state, flags = reads.state(scan, self.reader.casefold()), summary["doubts"]
            again = SIGN_AGAIN.get(state)
            self._rows[scan.folder] = {
                "title": scan.title,
                "done": state is State.SIGNED,
                "status": "signed"
                if state is State.SIGNED
                else "sign again"
                if again
                else "unread",
                "urgency": urgency([(Concern.REFUSED, again), *flags] if again else flags),
                "flags": [again] if again else [text for c, text in flags if c < Concern.NOTED],
            }

    def _ordered(self) -> list[CohortScan]:
        """Unread before signed, and flagged first. A patient's visits stay together, in order."""
        runs = [
            [scan for scan in each.visits if self._rows.get(scan.folder, {}).get("done") is done]
            for done in (False, True)
            for each in self.cohort.units
        ]

        def rank(run: list[CohortScan]) -> tuple[bool, list[int]]:
            rows = (self._rows[scan.folder] for scan in run)
            return min((row["done"], row["urgency"]) for row in rows)

        return [scan for run in sorted(filter(None, runs), key=rank) for scan in run]

    def next_unsigned(self, position: int) -> int | None:
        """The patient's first visit that is not signed, or else the next such scan in the list."""
        for visit in self.cohort.unit_of(self.scans[position]).visits:
            if (
                visit != self.scans[position]
                and self._rows.get(visit.folder, {}).get("done") is False
            ):
                return self.scans.index(visit)
        return super().next_unsigned(position)

    def _open_scan(self, position: int) -> ReadScan:
        scan = self.scans[position]
        opened = ReadScan(
            self.cohort, scan, self.reader, partial(self._logged, scan), self._manifest
        )
        first, later = opened.first, opened.session.image.source
        if first and (mismatch := first.image.source.why_not_comparable(later)):
            flags, note = self._rows[scan.folder]["flags"], in_manifest_terms(mismatch)
            flags += [note] * (note not in flags)
        opened.session.__enter__()
        return opened

    def _logged(self, scan: CohortScan) -> None:
        self.tables.expire()
        self._update_rows(self.cohort.unit_of(scan))
