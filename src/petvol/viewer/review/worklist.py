"""One reader's way through a cohort. The next scan is opened while this one is read."""

import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Self

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import ReadLog
from petvol.cohort.scans.qc_flags import Concern, urgency
from petvol.cohort.scans.update import in_manifest_terms
from petvol.core import PetvolError
from petvol.viewer.review.baseline import Baseline
from petvol.viewer.review.read_scan import ReadScan
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.review.tables import Tables
from petvol.viewer.views import Json

_MOST_OPEN = 3


class Worklist:
    """Use it in a `with` block. A scan is known to the page by its place in the list."""

    def __init__(self, folder: Path, reader: str, manifest: Path | None = None) -> None:
        self.cohort, self.reader, self._manifest = Cohort.open(folder, manifest), reader, manifest
        self._rows: dict[str, Json] = {}
        for case in self.cohort.cases:
            if digest := self.cohort.proposed(case):
                self._rows[case.folder] = self._row(case, digest["reading"], digest["doubts"])
        if not self._rows:
            raise PetvolError(f"Every scan in {folder} failed. See its failures.csv.")
        courses = [each for each in self.cohort.courses if not each.problem]
        self._baselines = {v.folder: each.visits[0] for each in courses for v in each.visits[1:]}
        self.cases = self._ordered()
        self._open: OrderedDict[int, Future[ReadScan]] = OrderedDict()
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        self._loader = ThreadPoolExecutor(2)
        self.tables = Tables(self.cohort.out, self._manifest)
        self._load(0)
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.shutdown(cancel_futures=True)
        for future in self._open.values():
            _close(future)
        self.tables.close()

    def scan(self, place: int) -> ReadScan:
        future = self._load(place)
        if future.exception():  # it is tried afresh next time
            with self._opening:
                self._open.pop(place, None)
        return future.result()

    def describe(self, place: int) -> Json:
        """Where the reader is. The page asks once its pictures are up, so loading starts then."""
        if (upcoming := self.next_after(place)) is not None:
            self._load(upcoming)
        return {
            **self._rows[self.cases[place].folder],
            "reader": self.reader,
            "place": place,
            "next": upcoming,
            "count": len(self.cases),
        }

    def listing(self) -> Json:
        return {"scans": [self._rows[c.folder] for c in self.cases], "tables": self.tables.status}

    def next_after(self, place: int) -> int | None:
        """The next scan that this reader has not signed."""
        places = ((place + step) % len(self.cases) for step in range(1, len(self.cases)))
        return next((n for n in places if not self._rows[self.cases[n].folder]["signed"]), None)

    def _row(self, case: CohortScan, reading: str, flags: list[tuple[int, str]]) -> Json:
        signature = ReadLog(self.cohort.out, case).signatures.get(self.reader.casefold())
        stale = bool(signature and signature.reading != reading)
        flags = [(Concern.REFUSED, "Your read is stale.")] * stale + flags
        return {
            "title": case.title,
            "signed": bool(signature) and not stale,
            "urgency": urgency(flags),
            "flags": [text for concern, text in flags if concern < Concern.NOTED],
        }

    def _ordered(self) -> list[CohortScan]:
        """Unread before signed, and flagged first. A patient's visits stay together, in order."""
        groups = {case.folder: [case] for case in self.cohort.cases}
        for course in self.cohort.courses:
            for visit in course.visits:
                groups[visit.folder] = []
            groups[course.visits[0].folder] = list(course.visits)
        runs = [
            [case for case in group if self._rows.get(case.folder, {}).get("signed") is signed]
            for signed in (False, True)
            for group in groups.values()
        ]

        def rank(run: list[CohortScan]) -> object:
            return min(
                (self._rows[c.folder]["signed"], self._rows[c.folder]["urgency"]) for c in run
            )

        return [case for run in sorted(filter(None, runs), key=rank) for case in run]  # type: ignore[arg-type]

    def _load(self, place: int) -> Future[ReadScan]:
        with self._opening:
            if place not in self._open:
                self._open[place] = self._loader.submit(self._opened, self.cases[place])
            self._open.move_to_end(place)
            while len(self._open) > _MOST_OPEN:
                self._open.popitem(last=False)[1].add_done_callback(_close)
            return self._open[place]

    def _opened(self, case: CohortScan) -> ReadScan:
        session, baseline = self._session(case), None
        if (first := self._baselines.get(case.folder)) and first.folder in self._rows:
            earlier = self._session(first)
            if mismatch := earlier.image.source.why_not_comparable(session.image.source):
                note = f"The baseline is not shown. {in_manifest_terms(mismatch)}"
                flags = self._rows[case.folder]["flags"]
                flags += [note] * (note not in flags)
            else:
                baseline = Baseline(earlier, session.image)
        scan = ReadScan(session, baseline, partial(self._logged, session))
        scan.describe()
        session.__enter__()
        return scan

    def _session(self, case: CohortScan) -> ReadSession:
        return ReadSession(self.cohort, case, self.reader, self.cohort.delineator(case))

    def _logged(self, session: ReadSession) -> None:
        self._rows[session.case.folder]["signed"] = bool(session.signature)
        self.tables.expire()


def _close(future: Future[ReadScan]) -> None:
    if not (future.cancelled() or future.exception()):
        with (session := future.result().session).turn():
            session.__exit__()
