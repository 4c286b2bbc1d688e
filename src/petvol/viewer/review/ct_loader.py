"""Reads a cohort's CTs in the background, so that no PET waits for one."""

import threading
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor

from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.scans.ct import ReportCt
from petvol.core import Image
from petvol.viewer.ct_slices import CtSlices

_MAX_CTS = 4
"""Those of the scan on show, of the next one, and of their baselines."""


class CtLoader:
    """Reads one CT at a time, and keeps those that were last asked for."""

    def __init__(self) -> None:
        self._reader, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._cts: OrderedDict[str, Future[CtSlices | str]] = OrderedDict()

    def load(self, scan: CohortScan, pet: Image) -> Future[CtSlices | str]:
        """The CT of a scan that has one, or else why it cannot be shown."""
        with self._lock:
            if scan.folder not in self._cts:
                self._cts[scan.folder] = self._reader.submit(_read, scan, pet)
            self._cts.move_to_end(scan.folder)
            if len(self._cts) > _MAX_CTS:
                self._cts.popitem(last=False)[1].cancel()
            return self._cts[scan.folder]

    def close(self) -> None:
        self._reader.shutdown(wait=False, cancel_futures=True)


def _read(scan: CohortScan, pet: Image) -> CtSlices | str:
    ct = ReportCt.read(scan.ct, pet)
    return CtSlices(ct.image) if ct.image else str(ct.redacted_problem)
