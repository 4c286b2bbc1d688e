"""A cohort's folder as `batch` left it: its scans, their proposed lesions, and their reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from petvol import pipeline
from petvol.cohort.layout import PROPOSAL
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.summary import ScanSummary
from petvol.cohort.scans.update import ScanStatus, scan_folder
from petvol.core import PetvolError
from petvol.lesions import work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import reading_key
from petvol.lesions.lesion_set import LesionSet


@dataclass(frozen=True)
class Cohort:
    out: Path
    scans: Sequence[CohortScan]
    statuses: Mapping[str, ScanStatus]
    """By the scan's folder."""
    timelines: Sequence[Timeline]
    provenance: Mapping[str, Any]
    """The manifest's path and hash, and the options that it was run with."""

    @property
    def criteria(self) -> str | None:
        """The trial's response criteria, if it has chosen any."""
        return self.provenance.get("criteria")

    @cached_property
    def units(self) -> list[Timeline]:
        """What is read as one: each patient's timeline, and each scan that is in no timeline."""
        return list(
            {each.visits[0].folder: each for each in map(self.unit_of, self.scans)}.values()
        )

    def unit_of(self, scan: CohortScan) -> Timeline:
        return self._timeline_of.get(scan.folder) or Timeline((scan,))

    @cached_property
    def _timeline_of(self) -> dict[str, Timeline]:
        return {scan.folder: each for each in self.timelines for scan in each.visits}

    def only(self, timeline: Timeline) -> "Cohort":
        """The part of the cohort with only these visits, small enough to send to a worker."""
        statuses = {scan.folder: self.statuses[scan.folder] for scan in timeline.visits}
        return replace(self, scans=timeline.visits, statuses=statuses, timelines=[timeline])

    def proposed(self, scan: CohortScan) -> ScanSummary | None:
        """The summary of the results of `batch`, or `None` for a scan that failed."""
        if self.statuses[scan.folder].failure:
            return None
        summary: ScanSummary | None = scan_folder(self.out, scan).record.get("digest")
        if summary is None:
            raise PetvolError(
                f"The results of {scan.title} are not in {self.out}. Give a folder that this "
                "machine and every worker see under the same path."
            )
        return summary

    def delineator(self, scan: CohortScan) -> Delineator:
        """Read the scan for outlining. It must not have changed since `batch` ran."""
        image, summary = pipeline.read_scans(scan.request)[0], self.proposed(scan)
        if not summary or summary["reading"] != reading_key(image):
            raise PetvolError(
                f"The scan {scan.title} has changed. Run petvol batch, then restart the review."
            )
        return Delineator(image, scan.request.settings)

    def lesions(
        self, scan: CohortScan, signature: Signature | None, delineator: Delineator
    ) -> LesionSet:
        """The lesions of a signed read or, without a signature, those that `batch` proposed."""
        if signature:
            return ReadLog(self.out, scan).lesions(signature, delineator)
        return work_file.load(self.out / scan.folder / PROPOSAL, delineator)
