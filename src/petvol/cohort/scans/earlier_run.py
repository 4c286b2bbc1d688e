"""The last finished run, whose results are kept while a scan's disk or archive cannot be read."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline, stored_timeline, unordered_in
from petvol.cohort.scans import fingerprint
from petvol.cohort.scans.update import UNCHECKED, ScanStatus, scan_folder
from petvol.core.errors import PetvolError
from petvol.storage.files import remove_drafts
from petvol.storage.run_folder import RunFolder


@dataclass(frozen=True)
class EarlierRun:
    out: Path
    same_manifest: bool
    """Whether its manifest and options were those of this run."""
    failed: frozenset[str]
    """The folders of the scans that it left out of the tables."""
    timelines: Mapping[str, tuple[list[str], str | None]]
    """By a visit's folder: the folders of that patient's visits in order, and any problem."""
    unordered: frozenset[tuple[str, str]] | None

    @classmethod
    def of(cls, folder: RunFolder, provenance: Mapping[str, Any]) -> Self:
        stored = folder.record.get("cohort", {})
        return cls(
            folder.path,
            stored.get("origin") == json.loads(json.dumps(provenance)),
            frozenset(name for name, (failure, _) in stored.get("outcomes", {}).items() if failure),
            {name: (names, why) for names, why in stored.get("courses", ()) for name in names},
            unordered_in(stored),
        )

    def keep_if_unavailable(self, scan: CohortScan, status: ScanStatus) -> ScanStatus:
        """Keep an unavailable scan's results, if its row has not changed since they were made."""
        if status.unavailable and scan.folder not in self.failed:
            with suppress(PetvolError):  # a damaged record costs only its own scan
                remove_drafts(self.out / scan.folder)
                if self._matches_row(folder := scan_folder(self.out, scan), scan):
                    folder.update(**{UNCHECKED: status.redacted_failure})
                    return ScanStatus(edited=tuple(folder.edited()), unchecked=status.failure)
        return status

    def _matches_row(self, folder: RunFolder, scan: CohortScan) -> bool:
        if row := folder.record.get("row"):
            return bool(row == fingerprint.of_row(scan.request))
        return bool(folder.record) and self.same_manifest  # releases up to 0.4 recorded no row

    def is_of_another_scan(self, scan: CohortScan) -> bool:
        """Whether the results in the scan's folder came from other files than its row now names."""
        with suppress(PetvolError):
            if row := scan_folder(self.out, scan).record.get("row"):
                return bool(row["location"] != fingerprint.of_row(scan.request)["location"])
        return False

    def timeline(
        self, visits: Sequence[CohortScan], statuses: Mapping[str, ScanStatus]
    ) -> Timeline | None:
        """The patient's earlier timeline, if a scan's date is unknown only because of an outage.

        Dates are never stored, so the order cannot be worked out again. New visits are left out.
        """
        scans = {scan.folder: scan for scan in visits}
        own = [statuses[name] for name in scans]
        unchanged = self.same_manifest and all(status.reused for status in own)
        if not any(each.unchecked or (unchanged and not each.header_date) for each in own):
            return None
        for names, problem in filter(None, map(self.timelines.get, scans)):
            remaining = tuple(scans[name] for name in names if name in scans)
            if names[0] in scans and len(remaining) > 1:
                return stored_timeline(remaining, problem, self.unordered)
        return None
