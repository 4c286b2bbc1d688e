"""A scan that a reader has open: its category so far, the reader's judgement, and signing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from petvol import pipeline
from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.reads import Assessment, require_reason
from petvol.cohort.record import require_unchanged
from petvol.cohort.scans.summary import summarise
from petvol.cohort.trial.assessment import History, as_signed, assess, with_foci
from petvol.cohort.trial.changes import change_rows
from petvol.cohort.trial.links import link, with_links_to
from petvol.cohort.trial.patient_reads import CurrentResult, PatientReads, State
from petvol.core import RefusedError
from petvol.lesions import steps
from petvol.lesions.judgement import Overruling
from petvol.lesions.lesion_set import LesionSet
from petvol.response import CRITERIA, DEAUVILLE_SCORES, NOT_EVALUABLE
from petvol.viewer.review.baseline import describe_follow_up
from petvol.viewer.review.cohort_view import CohortView
from petvol.viewer.review.read_session import ReadSession
from petvol.viewer.session import StaleError
from petvol.viewer.views import Json

SIGN_AGAIN = {
    State.SCAN_CHANGED: "This scan's data have changed since you signed it.",
    State.EARLIER_READ_CHANGED: "An earlier visit's read has changed since you signed this scan.",
    State.CONTOURS_ONLY: (
        "You signed this scan with an earlier release of petvol, which stored no response category."
    ),
}


class ReadScan(CohortView):
    def __init__(
        self,
        cohort: Cohort,
        scan: CohortScan,
        reader: str,
        on_logged: Callable[[], None],
        manifest: Path | None = None,
    ) -> None:
        super().__init__(cohort, scan, reader, on_logged)
        self._manifest, self._reader = manifest, reader.casefold()
        self._history: History | None = None
        self._assessed: tuple[int, Assessment | None] | None = None

    def work(self, since: LesionSet | None = None) -> Json:
        session = self.session
        with session.locked():
            if since is None or not self._seen:
                self._catch_up()
            assessment, decision = self._assessment(), self._reads.decision
            again = SIGN_AGAIN.get(session.state)
            read = {
                "signed_at": session.signature and session.signature.time,
                "stale": session.state.is_stale,
                "note": again and f"{again} Check the contours and sign again.",
                "obstacles": [] if session.signature else list(self._obstacles()),
                "final": bool(decision) and self._reads.final_reader == self._reader,
                "assessment": assessment and {**assessment, "follow_up": None},
            }
            follow_up = None
            if assessment and assessment["follow_up"] and self.first:
                visit = self.first.scan.time_point
                follow_up = describe_follow_up(
                    assessment["follow_up"], visit, self.baseline, self.views
                )
            return super().work(since) | {"read": read, "baseline": follow_up}

    def _catch_up(self) -> bool:
        """Take in what the reader has done on earlier visits. Return whether anything changed."""
        session, first = self.session, self.first
        self._reads = reads = session.patient_reads()
        visits = [*reads.earlier(session.scan), session.scan]
        seen = (
            [(reads.state(v, self._reader), reads.signature(v, self._reader)) for v in visits],
            first and first.saved_stamp,
        )
        if seen == self._seen:
            return False
        session.reload()
        if first:
            self._history = history = self._history_from(first, reads)
            if history.pair and not session.signature:  # these are saved with the next step
                linked = with_links_to(session.lesions, history.baseline, first.scan_key)
                session.lesions = with_foci(session.scan, linked, history.baseline, history.pair)
        self._seen = seen
        return True

    def _history_from(self, first: ReadSession, reads: PatientReads) -> History:
        first.reload()
        baseline = first.lesions if first.signature else as_signed(first.lesions)
        if self.baseline:
            self.baseline.show(baseline)
        scan, follow_ups = self.session.scan, []
        for visit in reads.earlier(scan)[1:]:
            signature = reads.signature(visit, self._reader)
            assessment = signature and reads.log(visit).assessment(signature)
            if assessment and assessment["follow_up"]:
                follow_ups.append(assessment["follow_up"])
        pair = self.baseline.pair if self.baseline else None
        return History(baseline, pair, follow_ups, reads.compared(scan, self._reader))

    def _assessment(self) -> Assessment | None:
        """What was signed, or else what would be. The page shows this, and signing stores it."""
        session = self.session
        if not self._assessed or self._assessed[0] != session.revision:
            if session.signature:
                assessment = session.log.assessment(session.signature)
            else:
                lesions = as_signed(session.lesions)
                assessment = assess(lesions, self._history, session.cohort.criteria)
            self._assessed = session.revision, assessment
        return self._assessed[1]

    def _obstacles(self) -> Iterator[str]:
        """What the reader must settle before signing."""
        session, assessment = self.session, self._assessment()
        assert assessment
        if visits := self._reads.to_sign_first(session.scan, self._reader):
            yield f"Sign {visits[0].title} first, since this scan is compared with it."
        tracks = assessment["follow_up"]["tracks"] if assessment["follow_up"] else []
        if count := sum(len(track["after"]) for track in tracks if track["undecided"]):
            yield f"Accept or dismiss {'the new focus' if count == 1 else f'{count} new foci'}."
        if labelled := [each for each in session.lesions.kept if each.organ]:
            organs = ", ".join(dict.fromkeys(str(each.organ) for each in labelled))
            key = "N" if all(each.normal for each in labelled) else "Shift+N"
            yield (
                f"Some regions are probably normal uptake: {organs}. Remove them with {key}, or "
                "select one and click “This is a lesion”."
            )
        if assessment["criteria"] == "lugano" and assessment["deauville"] not in (
            *DEAUVILLE_SCORES,
            None,
        ):
            yield f"Choose the Deauville score: {assessment['deauville']}."

    def _handle(self, message: Json) -> Json:
        session = self.session
        if not self._seen:
            self._catch_up()
        match message:
            case {"action": "sign"}:
                self._sign()
            case {"action": "reopen", "reason": str(reason)}:
                session.reopen(reason)
            case {"action": "final"}:
                session.require_signed()
                if not session.patient_reads().name_final(session.reader):
                    raise RefusedError("An adjudicator has already decided on this patient.")
            case _:
                return self._judge(message)
        self._on_logged()
        self._catch_up()
        return {}

    def _judge(self, message: Json) -> Json:
        match message:
            case {"action": "link", "number": int(number), "to": choice} if self._history:
                baseline = self._history.baseline
                if isinstance(choice, int | list) and self.first and not self.first.signature:
                    raise RefusedError(
                        "Sign the baseline first, so that its lesions can be linked."
                    )
                self.session.change(lambda lesions: link(lesions, number, baseline, choice))
            case {"action": "deauville", "score": score} if score in (*DEAUVILLE_SCORES, None):
                self._set_judgement(deauville=score)
            case {"action": "overrule", "category": None}:
                self._set_judgement(overruling=None)
            case {"action": "overrule", "category": str(category), "reason": str(reason)}:
                self._set_judgement(overruling=self._overruling(category, reason))
            case _:
                return super()._handle(message)
        return {}

    def _set_judgement(self, **changes: Any) -> None:
        self.session.require_unlocked()
        self.session.change(lambda it: replace(it, judgement=replace(it.judgement, **changes)))

    def _overruling(self, category: str, reason: str) -> Overruling | None:
        assessment = self._assessment()
        if not (assessment and assessment["follow_up"] and self.baseline):
            raise RefusedError("This scan is not compared with a baseline, so it has no category.")
        categories = (*CRITERIA[assessment["criteria"]].categories, NOT_EVALUABLE)
        if category not in categories:
            raise RefusedError(f"The category is {category}. Choose from {', '.join(categories)}.")
        response = assessment["follow_up"]["response"]
        if category == (calculated := response.get("overruled") or response["category"]):
            return None
        return Overruling(category, calculated, require_reason(reason, "overruling the category"))

    def _sign(self) -> None:
        """Store what the page shows, unless anything that it rests on has changed."""
        session = self.session
        require_unchanged(session.cohort, self._manifest)
        for each in filter(None, (session, self.first)):
            each.require_same_scan()
        if self._catch_up():
            raise StaleError(
                "An earlier visit's read has changed, so nothing was signed. The page now shows "
                "the current comparison."
            )
        session.require_unlocked()
        if obstacles := list(self._obstacles()):
            raise RefusedError(*obstacles)
        lesions, assessment = as_signed(session.lesions), self._assessment()
        lesions = steps.call_lesion(lesions, *(each.number for each in lesions.kept))
        assert assessment
        figures = summarise(pipeline.result_of(session.request, lesions, session.ct))
        if (follow_up := assessment["follow_up"]) and self.first:
            first, now = self.first.scan, CurrentResult(figures, session.scan.folder)
            was = self._reads.result(first, self._reader)
            follow_up["changes"] = list(change_rows(first, was, session.scan, now, follow_up))
        session.sign(lesions, figures, assessment)
