"""The comparisons that no signature covers. They are worked out by a worker, and stored.

They are those of `batch`'s own lesions, and those within one reader's timeline that was signed
before signatures covered categories.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypedDict

from petvol import report
from petvol.cohort.layout import PATIENT_LAYOUT, PATIENTS
from petvol.cohort.manifest.cohort_scan import CohortScan, safe_name
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import FollowUp
from petvol.cohort.scans.update import failed, scan_folder
from petvol.cohort.trial.assessment import History, assess, not_compared, scan_pair, with_foci
from petvol.cohort.trial.changes import change_rows
from petvol.cohort.trial.links import with_links_to
from petvol.cohort.trial.patient_reads import PatientReads, State
from petvol.core.version import VERSION
from petvol.lesions.delineator import Delineator
from petvol.lesions.lesion_set import LesionSet
from petvol.parallel import Failure
from petvol.response import RULES_VERSION, counted_lesions
from petvol.storage.files import remove_drafts
from petvol.storage.run_folder import RunFolder

COMPARISONS = "comparisons"
"""In a patient's record: a `StoredComparison` by reader, and then by the follow-up's folder."""


class StoredComparison(TypedDict):
    visits: list[Any] | None
    """The scans and lesions that were compared. None if the comparison is to be tried again."""
    rules: list[Any]
    follow_up: FollowUp
    picture: str | None
    """The follow-up's projection, with the lesions that counted."""


def folder_of(timeline: Timeline) -> str:
    return f"{PATIENTS}/{safe_name(timeline.visits[0].patient)}"


def projection_svg(lesions: LesionSet) -> str:
    counted = counted_lesions(lesions)
    outlines = [report.Outline(each.mask, label=str(each.number)) for each in counted]
    return str(report.mip_svg(lesions.image, outlines))


class UnsignedComparisons:
    def __init__(self, reads: PatientReads) -> None:
        self._reads, self._cohort = reads, reads.cohort
        self._rules = [VERSION, RULES_VERSION, self._cohort.criteria]

    @cached_property
    def folder(self) -> RunFolder:
        return RunFolder(self._cohort.out / folder_of(self._reads.timeline), PATIENT_LAYOUT)

    @cached_property
    def stored(self) -> dict[str, dict[str, StoredComparison]]:
        return {name: dict(each) for name, each in self.folder.record.get(COMPARISONS, {}).items()}

    def follow_up(self, scan: CohortScan, reader: str) -> FollowUp:
        """A reader's comparison as it was signed; or else their unsigned one; or else `batch`'s."""
        log = self._reads.log(scan)
        signature = log.signatures.get(reader)
        assessment = signature and log.assessment(signature)
        if assessment and assessment["follow_up"]:
            return assessment["follow_up"]
        own = self._reads.state(scan, reader) is State.CONTOURS_ONLY
        return self.stored[reader if own else ""][scan.folder]["follow_up"]

    def are_current(self) -> bool:
        return all(self._is_current(scan, reader) for scan, reader in self._needed())

    def update(self) -> None:
        """Work out what is out of date. A comparison that fails is not evaluable, for now."""
        needed = list(self._needed())
        for scan, reader in needed:
            if not self._is_current(scan, reader):
                self.stored.setdefault(reader, {})[scan.folder] = self._attempt(scan, reader)
        kept: dict[str, dict[str, StoredComparison]] = {}
        for scan, reader in needed:
            kept.setdefault(reader, {})[scan.folder] = self.stored[reader][scan.folder]
        remove_drafts(self.folder.path)
        if kept:
            self.folder.update(**{COMPARISONS: kept})

    def lesions(self, scan: CohortScan, reader: str) -> LesionSet:
        """Read a scan, with the lesions that it has in a reader's timeline."""
        is_baseline = scan == self._reads.visits[0]
        delineator = self._baseline if is_baseline else self._cohort.delineator(scan)
        return self._cohort.lesions(scan, self._reads.signature(scan, reader), delineator)

    @cached_property
    def _baseline(self) -> Delineator:
        return self._cohort.delineator(self._reads.visits[0])

    def _needed(self) -> Iterator[tuple[CohortScan, str]]:
        reads = self._reads
        for scan in () if reads.timeline.problem else reads.visits[1:]:
            yield scan, ""
            readers = (r for r in reads.readers if reads.state(scan, r) is State.CONTOURS_ONLY)
            yield from ((scan, reader) for reader in readers)

    def _is_current(self, scan: CohortScan, reader: str) -> bool:
        stored = self.stored.get(reader, {}).get(scan.folder)
        inputs = self._visits(scan, reader), self._rules
        return bool(stored and (stored["visits"], stored["rules"]) == inputs)

    def _visits(self, scan: CohortScan, reader: str) -> list[Any]:
        sources = [self.source(each, reader) for each in (*self._reads.timeline.before(scan), scan)]
        earlier = (self.follow_up(each, reader) for each in self._reads.earlier(scan)[1:])
        return [*sources, *(each["response"]["category_reason"] for each in earlier)]

    def source(self, scan: CohortScan, reader: str) -> list[Any]:
        """What a scan's lesions in a reader's timeline depend on, in JSON's types."""
        if failure := self._cohort.statuses[scan.folder].redacted_failure:
            return [scan.title, failure]
        record = scan_folder(self._cohort.out, scan).record
        signature = self._reads.signature(scan, reader)
        return [scan.title, record.get("image"), signature.key if signature else record["files"]]

    def _attempt(self, later: CohortScan, reader: str) -> StoredComparison:
        visits: list[Any] | None = self._visits(later, reader)
        scan = self._reads.visits[0]
        picture = None
        try:
            baseline = self.lesions(scan, reader)
            lesions = self.lesions(scan := later, reader)
            follow_up, picture = self._compare(later, reader, baseline, lesions)
        except Exception as error:
            status = self._cohort.statuses[scan.folder]
            earlier = self.stored.get(reader, {}).get(later.folder)
            if status.unchecked and earlier and earlier["visits"] == visits:
                return earlier
            if not status.redacted_failure:
                status, visits = failed(scan, self._cohort.out, Failure.of(error).reason), None
            reason = f"At {scan.time_point}: {status.redacted_failure}"
            follow_up = not_compared(reason, self._cohort.criteria or "percist")
        first = self._reads.visits[0]
        was, now = (self._reads.result(each, reader) for each in (first, later))
        follow_up["changes"] = list(change_rows(first, was, later, now, follow_up))
        return {"visits": visits, "rules": self._rules, "follow_up": follow_up, "picture": picture}

    def _compare(
        self, scan: CohortScan, reader: str, baseline: LesionSet, later: LesionSet
    ) -> tuple[FollowUp, str]:
        if pair := scan_pair(self._cohort, baseline.image, later.image):
            later = with_links_to(later, baseline, "") if reader else later
            later = with_foci(scan, later, baseline, pair)
        earlier = [self.follow_up(each, reader) for each in self._reads.earlier(scan)[1:]]
        follow_up = assess(later, History(baseline, pair, earlier), self._cohort.criteria)
        assert follow_up["follow_up"]
        return follow_up["follow_up"], projection_svg(later)
