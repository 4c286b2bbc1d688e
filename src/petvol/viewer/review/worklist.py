"""One reader's list of a cohort's scans. The next scan loads while the current one is read."""

import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.lesion_columns import in_manifest_terms
from petvol.cohort.reads import ReadLog
from petvol.cohort.record import open_cohort
from petvol.cohort.scans.qc_flags import Concern, urgency
from petvol.core import PetvolError
from petvol.viewer.review.baseline import Baseline
from petvol.viewer.review.read_scan import ReadScan
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.review.table_updater import TableUpdater
from petvol.viewer.views import Json

_MAX_OPEN_SCANS = 3


class Worklist:
    """Use it in a `with` block. The page identifies a scan by its position in the list."""

    def __init__(
        self, folder: Path, reader: str, manifest: Path | None = None, model: Path | None = None
    ) -> None:
        self.cohort = open_cohort(folder, manifest, model)
        self.reader, self._manifest = reader, manifest
        self._rows: dict[str, Json] = {}
        for scan in self.cohort.scans:
            if summary := self.cohort.proposed(scan):
                self._rows[scan.folder] = self._row(scan, summary["reading"], summary["doubts"])
        if not self._rows:
            raise PetvolError(f"Every scan in {folder} failed. See its failures.csv.")
        timelines = [each for each in self.cohort.timelines if not each.problem]
        self._baselines = {v.folder: each.visits[0] for each in timelines for v in each.visits[1:]}
        self.scans = self._ordered()
        self._open: OrderedDict[int, Future[ReadScan]] = OrderedDict()
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        self._loader = ThreadPoolExecutor(2)
        self.tables = TableUpdater(self.cohort.out, self._manifest)
        self._load(0)
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.shutdown(cancel_futures=True)
        for future in self._open.values():
            _close(future)
        self.tables.close()

    def scan(self, position: int) -> ReadScan:
        future = self._load(position)
        if future.exception():  # forget the failure, so that the next request tries again
            with self._opening:
                self._open.pop(position, None)
        return future.result()

    def describe(self, position: int) -> Json:
        """Describe the reader's position, and start to load the next unsigned scan."""
        if (upcoming := self.next_unsigned(position)) is not None:
            self._load(upcoming)
        return {
            **self._rows[self.scans[position].folder],
            "reader": self.reader,
            "position": position,
            "next": upcoming,
            "count": len(self.scans),
        }

    def listing(self) -> Json:
        return {"scans": [self._rows[c.folder] for c in self.scans], "tables": self.tables.status}

    def next_unsigned(self, position: int) -> int | None:
        """The next scan that this reader has not signed."""
        positions = ((position + step) % len(self.scans) for step in range(1, len(self.scans)))
        return next((n for n in positions if not self._rows[self.scans[n].folder]["signed"]), None)

    def _row(self, scan: CohortScan, reading: str, flags: list[tuple[int, str]]) -> Json:
        signature = ReadLog(self.cohort.out, scan).signatures.get(self.reader.casefold())
        stale = bool(signature and signature.reading != reading)
        flags = [(Concern.REFUSED, "The data have changed since you signed.")] * stale + flags
        return {
            "title": scan.title,
            "signed": bool(signature) and not stale,
            "urgency": urgency(flags),
            "flags": [text for concern, text in flags if concern < Concern.NOTED],
        }

    def _ordered(self) -> list[CohortScan]:
        """Unread before signed, and flagged first. A patient's visits stay together, in order."""
        groups = {scan.folder: [scan] for scan in self.cohort.scans}
        for timeline in self.cohort.timelines:
            for visit in timeline.visits:
                groups[visit.folder] = []
            groups[timeline.visits[0].folder] = list(timeline.visits)
        runs = [
            [scan for scan in group if self._rows.get(scan.folder, {}).get("signed") is signed]
            for signed in (False, True)
            for group in groups.values()
        ]

        def rank(run: list[CohortScan]) -> tuple[bool, list[int]]:
            rows = (self._rows[scan.folder] for scan in run)
            return min((row["signed"], row["urgency"]) for row in rows)

        return [scan for run in sorted(filter(None, runs), key=rank) for scan in run]

    def _load(self, position: int) -> Future[ReadScan]:
        with self._opening:
            if position not in self._open:
                self._open[position] = self._loader.submit(self._open_scan, self.scans[position])
            self._open.move_to_end(position)
            while len(self._open) > _MAX_OPEN_SCANS:
                self._open.popitem(last=False)[1].add_done_callback(_close)
            return self._open[position]

    def _open_scan(self, scan: CohortScan) -> ReadScan:
        session, baseline = self._session(scan), None
        if (first := self._baselines.get(scan.folder)) and first.folder in self._rows:
            earlier = self._session(first)
            if mismatch := earlier.image.source.why_not_comparable(session.image.source):
                note = f"The baseline is not shown. {in_manifest_terms(mismatch)}"
                flags = self._rows[scan.folder]["flags"]
                flags += [note] * (note not in flags)
            else:
                baseline = Baseline(earlier, session.image)
        opened = ReadScan(session, baseline, partial(self._read_changed, session))
        _ = opened.description  # computed now, in the background
        session.__enter__()
        return opened

    def _session(self, scan: CohortScan) -> ReadSession:
        return ReadSession(self.cohort, scan, self.reader, self.cohort.delineator(scan))

    def _read_changed(self, session: ReadSession) -> None:
        self._rows[session.scan.folder]["signed"] = bool(session.signature)
        self.tables.expire()


def _close(future: Future[ReadScan]) -> None:
    if not (future.cancelled() or future.exception()):
        with (session := future.result().session).locked():
            session.__exit__()
