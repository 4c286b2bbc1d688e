"""A cohort's scan that is open in the viewer, with the same reader's baseline beside it."""

from collections.abc import Callable, Sequence

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.trial.assessment import scan_pair
from petvol.lesions.record import LesionRecord
from petvol.viewer.open_scan import OpenScan
from petvol.viewer.review.baseline import Baseline
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.views import Views


class CohortView(OpenScan):
    session: ReadSession

    def __init__(
        self, cohort: Cohort, scan: CohortScan, reader: str, on_logged: Callable[[], None]
    ) -> None:
        super().__init__(ReadSession(cohort, scan, reader))
        self._on_logged = on_logged
        self._seen: object = None
        """What the page's view depends on in the patient's other reads."""
        earlier = self.session.patient_reads().earlier(scan)
        self.first = first = ReadSession(cohort, earlier[0], reader) if earlier else None
        """The baseline's session. It is only read from, so it takes no lock."""
        pair = first and scan_pair(cohort, first.image, self.session.image)
        self.baseline = Baseline(pair) if pair else None

    def display(self, which: str | None) -> tuple[Views, Sequence[LesionRecord]]:
        if which == "baseline" and self.baseline:
            return self.baseline.views, self.baseline.records
        return super().display(which)
