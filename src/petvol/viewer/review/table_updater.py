"""Keep a cohort's tables up to date while it is being reviewed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

from petvol.cohort.tables.refresh import Refresher
from petvol.core.errors import as_flags
from petvol.parallel.outcome import Failure, attempt
from petvol.parallel.pools import LocalPool

_Result = TypeVar("_Result")
_refresher = cache(Refresher)
"""The worker keeps its `Refresher`, which remembers the rows that have not changed."""


class TableUpdater:
    """Rewrites the tables in another process, so that signing never waits for a large cohort."""

    def __init__(self, out: Path, manifest: Path | None) -> None:
        self._cohort = out, manifest
        self._pool, self._queue = LocalPool(1), ThreadPoolExecutor(1)
        self._asked = self._written = 0
        self.failure: str | None = None
        self.set_aside: list[str] = []
        """The new names of the tables that a user had edited."""
        self.expire()  # a server that was killed may have left them out of date

    def expire(self) -> None:
        self._asked += 1
        self._queue.submit(self._update)

    @property
    def status(self) -> str:
        if self._written < self._asked:
            return "The cohort's tables are being updated."
        if self.failure:
            return as_flags("The cohort's results are out of date.", self.failure)
        kept = (f" A table that you edited is kept as {name}." for name in self.set_aside)
        return "The cohort's tables are up to date." + "".join(kept)

    def close(self) -> None:
        """Wait until the tables include every signed read."""
        self._queue.shutdown()
        self._pool.close()

    def _update(self) -> None:
        """Write the tables and then, unless they are due again already, the slower reports."""
        if (asked := self._asked) == self._written:
            return
        self.set_aside += self._in_worker(Refresher.write_tables) or []
        self._written = asked
        more = not self.failure
        while more and asked == self._asked:
            more = bool(self._in_worker(Refresher.write_next_reports))

    def _in_worker(self, method: Callable[[Refresher], _Result]) -> _Result | None:
        job = partial(attempt, partial(_call, method), self._cohort)
        outcome = attempt(lambda each: self._pool.submit(each).result(), job)
        self.failure = outcome.reason if isinstance(outcome, Failure) else None
        return None if isinstance(outcome, Failure) else outcome


def _call(method: Callable[[Refresher], _Result], cohort: tuple[Path, Path | None]) -> _Result:
    return method(_refresher(*cohort))
