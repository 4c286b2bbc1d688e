"""A cohort's scan that is open in the viewer. It adds signing and the baseline to `OpenScan`."""

from collections.abc import Callable, Sequence

from petvol.core import RefusedError
from petvol.lesions.lesion_set import LesionSet
from petvol.lesions.record import LesionRecord
from petvol.viewer.open_scan import OpenScan
from petvol.viewer.review.baseline import Baseline
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.views import Json, Views


class ReadScan(OpenScan):
    session: ReadSession

    def __init__(
        self, session: ReadSession, baseline: Baseline | None, on_read_changed: Callable[[], None]
    ) -> None:
        super().__init__(session)
        self.baseline, self._on_read_changed = baseline, on_read_changed

    def work(self, since: LesionSet | None = None) -> Json:
        session, baseline = self.session, self.baseline
        with session.locked():
            if baseline and since is None:
                baseline.reload()
                session.lesions = baseline.labelled(session.lesions)  # saved with the next step
            read = {
                "signed_at": session.signature and session.signature.time,
                "stale": session.stale,
                "final": session.reads.named == session.reader.casefold(),
            }
            follow_up = baseline and baseline.describe(session.lesions)
            return super().work(since) | {"read": read, "baseline": follow_up}

    def display(self, which: str | None) -> tuple[Views, Sequence[LesionRecord]]:
        if which == "baseline" and self.baseline:
            return self.baseline.views, self.baseline.records
        return super().display(which)

    def _handle(self, message: Json) -> Json:
        session = self.session
        match message:
            case {"action": "sign"}:
                self._require_no_organ(insisting=bool(message.get("insist")))
                session.sign()
            case {"action": "reopen", "reason": str(reason)}:
                session.reopen(reason)
            case {"action": "final"}:
                session.require_signed()
                session.reads.name_final(session.reader)
            case {"action": "link", "number": int(number), "to": choice} if self.baseline:
                baseline = self.baseline
                session.change(lambda lesions: baseline.link(lesions, number, choice))
                return {}
            case _:
                return super()._handle(message)
        self._on_read_changed()
        return {}

    def _require_no_organ(self, *, insisting: bool) -> None:
        organs = dict.fromkeys(str(each.organ) for each in self.session.lesions.kept if each.normal)
        if organs and not insisting:
            raise RefusedError(
                f"The total still includes what is probably normal uptake: {', '.join(organs)}. "
                "Press N to remove it, or Shift+Enter to sign anyway."
            )
