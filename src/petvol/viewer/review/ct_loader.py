"""Reads a cohort's CTs in the background, so that no PET waits for one."""

import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import cast

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.scans.ct import NO_CT, ReportCt
from petvol.core import Image
from petvol.parallel.outcome import Failure, attempt
from petvol.parallel.pools import LocalPool
from petvol.viewer.ct_slices import CtSlices

_MAX_CTS = 4
"""Those of the scan on show, of the next one, and of their baselines."""


class CtLoader:
    """Reads one CT at a time, and keeps those that were last asked for.

    Another process reads them, since JPEG-LS decoding would keep the server's threads waiting.
    """

    def __init__(self) -> None:
        self._pool, self._queue, self._lock = LocalPool(1), ThreadPoolExecutor(1), threading.Lock()
        self._cts: OrderedDict[str, Future[CtSlices | str]] = OrderedDict()

    def load(self, scan: CohortScan, pet: Image) -> Future[CtSlices | str]:
        """The CT of a scan that has one, or else why it cannot be shown."""
        with self._lock:
            if scan.folder not in self._cts:
                self._cts[scan.folder] = self._queue.submit(self._in_worker, scan, pet)
            self._cts.move_to_end(scan.folder)
            if len(self._cts) > _MAX_CTS:
                self._cts.popitem(last=False)[1].cancel()
            return self._cts[scan.folder]

    def close(self) -> None:
        self._queue.shutdown(wait=False, cancel_futures=True)
        self._pool.close()

    def _in_worker(self, scan: CohortScan, pet: Image) -> CtSlices | str:
        ct = attempt(lambda job: self._pool.submit(job).result(), partial(_read, scan, pet))
        if isinstance(ct, Failure):
            return f"{NO_CT} The process that read it has stopped, as when memory runs out."
        return cast(CtSlices | str, ct)


def _read(scan: CohortScan, pet: Image) -> CtSlices | str:
    ct = ReportCt.read(scan.ct, pet)
    return CtSlices(ct.image) if ct.image else str(ct.redacted_problem)
