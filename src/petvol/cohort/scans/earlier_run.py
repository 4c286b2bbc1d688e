"""What stands from the last finished run, while a scan's disk or archive cannot be read."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.scans import fingerprint
from petvol.cohort.scans.update import UNCHECKED, Outcome, scan_folder
from petvol.core.errors import PetvolError
from petvol.storage.files import remove_drafts
from petvol.storage.result_folder import ResultFolder


@dataclass(frozen=True)
class EarlierRun:
    out: Path
    same_manifest: bool
    """Whether its manifest and options were those of this run."""
    failed: frozenset[str]
    """The folders of the scans that it left out of the tables."""
    courses: Mapping[str, tuple[list[str], str | None]]
    """By a visit's folder: the folders of that patient's visits in order, and any problem."""

    @classmethod
    def of(cls, folder: ResultFolder, origin: Mapping[str, Any]) -> Self:
        stored = folder.record.get("cohort", {})
        return cls(
            folder.path,
            stored.get("origin") == json.loads(json.dumps(origin)),
            frozenset(name for name, (failure, _) in stored.get("outcomes", {}).items() if failure),
            {name: (names, why) for names, why in stored.get("courses", ()) for name in names},
        )

    def settle(self, case: CohortScan, outcome: Outcome) -> Outcome:
        """A scan that is unavailable keeps its results, if they are what its row still asks for."""
        if outcome.unavailable and case.folder not in self.failed:
            with suppress(PetvolError):  # a damaged record costs only its own scan
                remove_drafts(self.out / case.folder)
                if self._answers(folder := scan_folder(self.out, case), case):
                    folder.update(**{UNCHECKED: outcome.failure_to_file})
                    return Outcome(edited=tuple(folder.edited()), unchecked=outcome.failure)
        return outcome

    def _answers(self, folder: ResultFolder, case: CohortScan) -> bool:
        if row := folder.record.get("row"):
            return bool(row == fingerprint.of_row(case.request))
        return bool(folder.record) and self.same_manifest  # releases up to 0.4 recorded no row

    def is_of_another_scan(self, case: CohortScan) -> bool:
        """Whether the results in the case's folder came from other files than its row now names."""
        with suppress(PetvolError):
            if row := scan_folder(self.out, case).record.get("row"):
                return bool(row["location"] != fingerprint.of_row(case.request)["location"])
        return False

    def course(
        self, visits: Sequence[CohortScan], outcomes: Mapping[str, Outcome]
    ) -> Timeline | None:
        """The patient's earlier course, if a scan's date is unknown only because of an outage.

        Dates are written nowhere, so the order cannot be worked out again. New visits must wait.
        """
        cases = {case.folder: case for case in visits}
        own = [outcomes[name] for name in cases]
        unchanged = self.same_manifest and all(outcome.reused for outcome in own)
        if not any(each.unchecked or (unchanged and not each.header_date) for each in own):
            return None
        for names, problem in filter(None, map(self.courses.get, cases)):
            remaining = tuple(cases[name] for name in names if name in cases)
            if names[0] in cases and len(remaining) > 1:
                return Timeline(remaining, problem)
        return None
