"""Keep a cohort's tables up to date while it is being reviewed."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from petvol.cohort.tables.refresh import refresh
from petvol.core.errors import as_flags
from petvol.parallel.outcome import Failure, attempt
from petvol.parallel.pools import LocalPool

_PAUSE_S = 1.0  # lets the next scan open first


class TableUpdater:
    """Rewrites the tables in another process, so that signing never waits for a large cohort."""

    def __init__(self, out: Path, manifest: Path | None) -> None:
        self._job = partial(attempt, partial(refresh, manifest=manifest), out)
        self._pool, self._queue = LocalPool(1), ThreadPoolExecutor(1)
        self._closing, self._due = threading.Event(), False
        self.failure: str | None = None
        self.expire()  # a server that was killed may have left them out of date

    def expire(self) -> None:
        """Schedule an update, unless one is already waiting to start."""
        if not self._due:
            self._due = True
            self._latest = self._queue.submit(self._update)

    @property
    def status(self) -> str:
        if not self._latest.done():
            return "The cohort's tables are being updated."
        if self.failure:
            return as_flags("The cohort's tables are out of date.", self.failure)
        return "The cohort's tables are up to date."

    def close(self) -> None:
        """Wait until the tables include every signed read."""
        self._closing.set()
        self._queue.shutdown()
        self._pool.close()

    def _update(self) -> None:
        self._closing.wait(_PAUSE_S)
        self._due = False
        outcome = attempt(lambda job: self._pool.submit(job).result(), self._job)
        self.failure = outcome.reason if isinstance(outcome, Failure) else None
