"""A cohort's scan that is open in the viewer, with the same reader's baseline beside it."""

from collections.abc import Callable, Sequence

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.trial.assessment import scan_pair
from petvol.lesions.record import LesionRecord
from petvol.viewer.ct_slices import CtSlices
from petvol.viewer.open_scan import OpenScan
from petvol.viewer.review.baseline import Baseline
from petvol.viewer.review.ct_loader import CtLoader
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.views import Json, Views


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
        sessions = {"scan": self.session, "baseline": first if pair else None}
        self._with_ct = {name: each for name, each in sessions.items() if each and each.scan.ct}

    def load_cts(self, loader: CtLoader) -> None:
        """Start to read the CTs. The loader keeps them, since a baseline's serves several scans."""
        self._ct_loader = loader
        for session in self._with_ct.values():
            loader.load(session.scan, session.image)

    @property
    def with_ct(self) -> list[str]:
        return list(self._with_ct)

    def ct_slice(self, which: str | None, axis: int, index: int) -> Json:
        if not (session := self._with_ct.get(which or "scan")):
            return {}
        loading = self._ct_loader.load(session.scan, session.image)
        if not loading.done():
            return {"loading": True}
        if not isinstance(ct := loading.result(), CtSlices):
            return {"problem": ct}
        warp = self.baseline.pair.deformation if self.baseline and which == "baseline" else None
        return ct.slice(self.views.upright.grid, axis, index, warp)

    def display(self, which: str | None) -> tuple[Views, Sequence[LesionRecord]]:
        if which == "baseline" and self.baseline:
            return self.baseline.views, self.baseline.records
        return super().display(which)
