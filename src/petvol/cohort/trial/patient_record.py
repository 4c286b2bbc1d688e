"""One patient's final result, and where the readers differ. Every table is made from this."""

from functools import cached_property

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import Event, FollowUp, Row
from petvol.cohort.trial.changes import pair_of
from petvol.cohort.trial.patient_reads import CurrentResult, PatientReads, State
from petvol.cohort.trial.unsigned import UnsignedComparisons
from petvol.response import CRITERIA, NOT_EVALUABLE, best_response, first_progression

SIGNED, STALE, NOT_SIGNED, DISPUTED = "signed", "stale", "not signed", "awaiting adjudication"
"""The values of a response's `status`."""
_POSITIVE_SCORES = ("4", "5")


class PatientRecord:
    def __init__(self, cohort: Cohort, timeline: Timeline) -> None:
        self.timeline, self.reads = timeline, PatientReads(cohort, timeline)
        self.unsigned = UnsignedComparisons(self.reads)
        self.follow_up_scans = () if timeline.problem else timeline.visits[1:]

    @cached_property
    def results(self) -> dict[str, CurrentResult | None]:
        """Each scan's figures in the final timeline, by the scan's folder."""
        reader = self.reads.final_reader
        return {scan.folder: self.reads.result(scan, reader) for scan in self.timeline.visits}

    @cached_property
    def follow_ups(self) -> dict[str, FollowUp]:
        """Each follow-up's rows in the final timeline, by the scan's folder."""
        reader = self.reads.final_reader
        return {scan.folder: self.follow_up(scan, reader) for scan in self.follow_up_scans}

    def follow_up(self, scan: CohortScan, reader: str) -> FollowUp:
        """A follow-up's rows in one reader's timeline, with their labels and status."""
        stored, state = self.unsigned.follow_up(scan, reader), self.reads.state(scan, reader)
        about = pair_of(self.timeline.visits[0], scan)
        response = about | stored["response"] | {"status": NOT_SIGNED}
        signature = self.reads.log(scan).signatures.get(reader)
        if signature and signature.category:
            status = STALE if state.is_stale else DISPUTED if self.is_disputed else SIGNED
            if state.is_stale:  # the baseline may be another scan by now
                about |= {key: stored["changes"][0][key] for key in ("from", "id_from")}
            response |= about | {"reader": signature.reader, "signed_at": signature.time}
            response |= {"status": status, "provisional": status != SIGNED}
        elif signature and state is State.CONTOURS_ONLY:
            response |= {"reader": signature.reader, "provisional": True}
        about |= {"reader": response.get("reader")}
        return {
            "response": response,
            "tracks": [row | about for row in stored["tracks"]],
            "changes": [row | about | {"status": response["status"]} for row in stored["changes"]],
        }

    def outcomes(self, scan: CohortScan) -> dict[str, str]:
        """What readers must agree on, by reader. A stale read has none.

        It is the category or, for a Lugano trial's scan without one, which side of 3 the score is.
        """
        found = {}
        for reader, signature in self.reads.log(scan).signatures.items():
            if (state := self.reads.state(scan, reader)).is_stale:
                continue
            if state is State.CONTOURS_ONLY:
                found[reader] = self.unsigned.follow_up(scan, reader)["response"]["category"]
            elif signature.category:
                found[reader] = signature.category
            elif signature.criteria == "lugano" and signature.deauville:
                positive = signature.deauville in _POSITIVE_SCORES
                found[reader] = "Deauville 4 or 5" if positive else "Deauville 1 to 3"
        return found

    @cached_property
    def differences(self) -> list[CohortScan]:
        """The visits at which the readers' outcomes differ."""
        return [scan for scan in self.timeline.visits if len({*self.outcomes(scan).values()}) > 1]

    @cached_property
    def differing_reads(self) -> list[str]:
        """The keys of the signatures on those visits."""
        return [
            self.reads.log(scan).signatures[reader].key
            for scan in self.differences
            for reader in self.outcomes(scan)
        ]

    @cached_property
    def is_disputed(self) -> bool:
        """Whether the readers differ in a read that no adjudicator has seen."""
        return not {*self.differing_reads} <= {*(self.reads.decision or {}).get("seen", ())}

    @property
    def adjudication(self) -> Event | None:
        """The decision that settles the readers' differences, if there is one."""
        return self.reads.decision if self.differences and not self.is_disputed else None

    @cached_property
    def overall(self) -> Row:
        """The row of best-response.csv, from the final reader's visits alone.

        - `patient`, `criteria`: The patient, and the trial's criteria.
        - `best_response`: The best category up to the first progression.
        - `best_at`: The time point at which it was first reached.
        - `first_progression`: The time point of the first progression, if there was one.
        - `reader`: The reader whose reads count for this patient.
        - `status`: `signed` if every follow-up is. Otherwise `stale`, `awaiting adjudication` or
          `not signed`.
        - `provisional`: Whether the category of any follow-up is provisional.
        - `note`: Why the patient is not evaluable, if there is no baseline, or if there is a
          progression among follow-ups of unknown order.
        """
        everyone = [
            (scan, self.follow_ups[scan.folder]["response"]) for scan in self.follow_up_scans
        ]
        visits = [(scan, row) for scan, row in everyone if row.get("reader")] or everyone
        rows = [row for _, row in visits]
        criteria = next((r for r in rows if r["category"] != NOT_EVALUABLE), rows[0])["criteria"]
        categories = [row["category"] for row in rows]
        best, at = best_response(criteria, categories), first_progression(criteria, categories)
        statuses = {row["status"] for _, row in everyone}
        row: Row = {
            "patient": self.timeline.visits[0].patient,
            "criteria": criteria,
            "best_response": best,
            "best_at": None if best == NOT_EVALUABLE else rows[categories.index(best)]["to"],
            "first_progression": None if at is None else rows[at]["to"],
            "reader": rows[0].get("reader"),
            "status": next(s for s in (STALE, DISPUTED, NOT_SIGNED, SIGNED) if s in statuses),
            "provisional": any(row.get("provisional", True) for _, row in everyone),
        }
        progressed = {
            s.folder for s, r in visits if r["category"] == CRITERIA[criteria].categories[-1]
        }
        if any(progressed.intersection(pair) for pair in self.timeline.unordered):
            note = "The order of the follow-ups is not known. Give each scan a scan_date."
            row |= {"best_response": NOT_EVALUABLE, "best_at": None, "first_progression": None}
            row |= {"note": note}
        return row
