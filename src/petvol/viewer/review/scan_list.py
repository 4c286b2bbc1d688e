"""A list of a cohort's scans to go through. The next one loads while the current one is open."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Generic, Self, TypeVar

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.record import open_cohort, require_unchanged
from petvol.viewer.review.cohort_view import CohortView
from petvol.viewer.review.ct_loader import CtLoader
from petvol.viewer.review.table_updater import TableUpdater
from petvol.viewer.views import Json

View = TypeVar("View", bound=CohortView)

_MAX_OPEN_SCANS = 3


class ScanList(ABC, Generic[View]):
    """Use it in a `with` block. The page identifies a scan by its position in the list."""

    scans: list[CohortScan]
    adjudicating = False

    def __init__(
        self, folder: Path, reader: str, manifest: Path | None = None, model: Path | None = None
    ) -> None:
        self.cohort = open_cohort(folder, manifest, model)
        self.reader, self._manifest = reader, manifest
        self._open: OrderedDict[int, Future[View]] = OrderedDict()
        self._opening = threading.Lock()

    @abstractmethod
    def _row(self, position: int) -> Json:
        """An entry's `title`, `status` and `flags`, and whether it is `done`."""

    @abstractmethod
    def _open_scan(self, position: int) -> View: ...

    def __enter__(self) -> Self:
        self._loader, self._cts = ThreadPoolExecutor(2), CtLoader()
        self.tables = TableUpdater(self.cohort.out, self._manifest)
        self._load(0)
        return self

    def __exit__(self, *_: object) -> None:
        self._loader.shutdown(cancel_futures=True)
        self._cts.close()
        for future in self._open.values():
            _close(future)
        self.tables.close()

    def scan(self, position: int) -> View:
        future = self._load(position)
        if future.exception():  # forget the failure, so that the next request tries again
            with self._opening:
                self._open.pop(position, None)
        return future.result()

    def describe(self, position: int) -> Json:
        """Describe a position, and start to load the next scan that is to be done."""
        if (upcoming := self.next_unsigned(position)) is not None:
            self._load(upcoming)
        return {
            **self._row(position),
            "reader": self.reader,
            "position": position,
            "next": upcoming,
            "count": len(self.scans),
        }

    def listing(self) -> Json:
        return {"scans": list(map(self._row, range(len(self.scans)))), "tables": self.tables.status}

    def next_unsigned(self, position: int) -> int | None:
        """The position of the next entry that is not done."""
        positions = ((position + step) % len(self.scans) for step in range(1, len(self.scans)))
        return next((each for each in positions if not self._row(each)["done"]), None)

    def _load(self, position: int) -> Future[View]:
        with self._opening:
            if position not in self._open:
                self._open[position] = self._loader.submit(self._prepared, position)
            self._open.move_to_end(position)
            while len(self._open) > _MAX_OPEN_SCANS:
                self._open.popitem(last=False)[1].add_done_callback(_close)
            return self._open[position]

    def _prepared(self, position: int) -> View:
        require_unchanged(self.cohort, self._manifest)
        opened = self._open_scan(position)
        try:
            opened.load_cts(self._cts)
            _ = opened.description, opened.work()  # computed now, in the background
        except BaseException:
            opened.session.__exit__()
            raise
        return opened


def _close(future: Future[View]) -> None:
    if not (future.cancelled() or future.exception()):
        with (session := future.result().session).locked():
            session.__exit__()
