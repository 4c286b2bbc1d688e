"""Keeping a cohort's tables up to date while it is read."""

import threading
from functools import partial
from pathlib import Path

from petvol.cohort.tables.refresh import refresh
from petvol.core.errors import as_flags
from petvol.parallel.outcome import Failure, attempt
from petvol.parallel.pools import LocalPool

_PAUSE_S = 1.0  # for the next scan to come up first


class Tables:
    """They are rewritten in another process, so that no signature waits for a large cohort's."""

    def __init__(self, out: Path, manifest: Path | None) -> None:
        self._job = partial(attempt, partial(refresh, manifest=manifest), out)
        self._changed = threading.Condition()
        self._due, self._busy, self._closing = True, False, False  # a killed server leaves them due
        self.failure: str | None = None
        self._thread = threading.Thread(target=self._keep_up, daemon=True)
        self._thread.start()

    def expire(self) -> None:
        with self._changed:
            self._due = True
            self._changed.notify()

    @property
    def status(self) -> str:
        if self._due or self._busy:
            return "The cohort's tables are being updated."
        if self.failure:
            return as_flags("The cohort's tables are out of date.", self.failure)
        return "The cohort's tables are up to date."

    def close(self) -> None:
        """Waits until they hold every signature."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join()

    def _keep_up(self) -> None:
        pool = LocalPool(1)
        while self._next():
            outcome = attempt(lambda job: pool.submit(job).result(), self._job)
            self.failure = outcome.reason if isinstance(outcome, Failure) else None
        pool.close()

    def _next(self) -> bool:
        with self._changed:
            self._busy = False
            self._changed.wait_for(lambda: self._due or self._closing)
            self._changed.wait_for(lambda: self._closing, _PAUSE_S)
            self._busy, self._due = self._due, False
            return self._busy
