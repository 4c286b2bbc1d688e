"""The cohort's tables and index page, from the scans' folders. One digest is held at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petvol.cohort.cohort import Cohort, CurrentResult
from petvol.cohort.manifest.cohort_scan import LABELS, CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import ReadLog, Signature
from petvol.cohort.scans.qc_flags import Concern, QcFlag
from petvol.cohort.scans.summary import FACTS
from petvol.cohort.scans.update import UNCHECKED, scan_folder
from petvol.cohort.tables.changes import CHANGE_COLUMNS, change_rows
from petvol.cohort.tables.index import Tile, index_page, tile
from petvol.cohort.tables.patients import MISMATCH, PAIR_COLUMNS, folder_of, pair_of, patient_folder
from petvol.io.tables import write_csv, write_workbook
from petvol.pipeline import LESION_COLUMNS
from petvol.response import RESPONSE_COLUMNS, TRACK_COLUMNS
from petvol.storage.files import write_text

Row = dict[str, Any]

_SIGNED = ("reader", "signed_at", "contours_sha256")
_TOTALS = (
    *("method", "name", "lesions", "refused", "volume_ml", "tlg", "peak", "dmax_mm"),
    *("sul_peak", "sul_formula", "percist_threshold", "measurable"),
)
_REFERENCE = (
    *("liver_sul_mean", "liver_sul_sd", "liver_x", "liver_y", "liver_z"),
    *("aorta_sul_mean", "aorta_sul_sd", "preselection", "harmonised"),
)
_COVERAGE = ("coverage_mm", "coverage")
_COLUMNS = {
    "lesions": (*LABELS, *LESION_COLUMNS, *_SIGNED),
    "totals": (*LABELS, *_TOTALS, *FACTS, "doubts", "folder", *_REFERENCE, *_SIGNED, *_COVERAGE),
    "failures": (*LABELS, "row", "lesion", "method", "reason"),
    "changes": CHANGE_COLUMNS,
    "response": (*PAIR_COLUMNS, *RESPONSE_COLUMNS),
    "tracks": (*PAIR_COLUMNS, *TRACK_COLUMNS),
    "reads": (*LABELS, "status", *_SIGNED, *_TOTALS, "folder", *_COVERAGE),
    "audit": (*LABELS, "time", "event", "reader", "reason", "contours", "petvol_version"),
}
_WORKBOOK, _INDEX = "tables.xlsx", "index.html"
FILES = (*(f"{name}.csv" for name in _COLUMNS), _WORKBOOK, _INDEX)


@dataclass(frozen=True)
class Gathering:
    cohort: Cohort

    def write(self, draft: Path) -> int:
        """Write those of `FILES` that apply, and return how many lesions' rows are refusals."""
        cases, courses = self.cohort.cases, self.cohort.courses
        tables: dict[str, Callable[[], Iterator[Row]]] = {
            "lesions": self._lesions,
            "totals": self._totals,
            "failures": self._failures,
        }
        if any(case.time_point for case in cases):
            tables |= {"changes": self._changes, "response": self._response, "tracks": self._tracks}
        if any(self._audit()):
            tables |= {"reads": self._reads, "audit": self._audit}
        for name, rows in tables.items():
            write_csv(draft / f"{name}.csv", _COLUMNS[name], rows())
        write_workbook(draft / _WORKBOOK, {n: (_COLUMNS[n], rows()) for n, rows in tables.items()})
        course_of = {case.folder: course for course in courses for case in course.visits}
        tiles = [self._tile(case, course_of.get(case.folder)) for case in cases]
        files = [name for name in FILES if (draft / name).exists()]
        write_text(draft / _INDEX, index_page(tiles, files, list(self._response())))
        return sum("lesion" in row for row in self._failures())

    def _standings(self) -> Iterator[tuple[CohortScan, CurrentResult]]:
        standings = ((case, self.cohort.standing(case)) for case in self.cohort.cases)
        return ((case, standing) for case, standing in standings if standing)

    def _qc_flags(self, case: CohortScan, standing: CurrentResult | None) -> list[QcFlag]:
        outcome = self.cohort.outcomes[case.folder]
        if standing is None:
            return [(Concern.FAILED, f"Row {case.row()}: {outcome.failure_to_file}")]
        reads, valid = standing.reads, standing.reads.valid(standing.reading)
        texts = [
            *(f"{name} was edited later. The figures do not show that." for name in outcome.edited),
            *(
                f"The read by {each.reader} is stale: the scan or its reading options changed."
                for name, each in reads.signatures.items()
                if name not in valid
            ),
        ]
        if reason := scan_folder(self.cohort.out, case).record.get(UNCHECKED):
            texts.append(f"The scan could not be checked, so these are earlier results. {reason}")
        if len(valid) > 1 and not reads.named:
            texts.append(f"None of {len(valid)} reads is named final, so the first signed stands.")
        return [*standing.digest["doubts"], *((Concern.DOUBTFUL, text) for text in texts)]

    def _lesions(self) -> Iterator[Row]:
        for case, standing in self._standings():
            about = case.labels | _signed(standing.signature)
            yield from (about | row for row in standing.digest["lesions"])

    def _totals(self) -> Iterator[Row]:
        for case, standing in self._standings():
            flags = " ".join(text for _, text in self._qc_flags(case, standing))
            about = {**case.labels, **standing.digest, "doubts": flags, "folder": standing.folder}
            yield from (about | _signed(standing.signature) | t for t in standing.digest["totals"])

    def _failures(self) -> Iterator[Row]:
        for case in self.cohort.cases:
            where: Row = {**case.labels, "row": case.row()}
            if not (standing := self.cohort.standing(case)):
                yield where | {"reason": self.cohort.outcomes[case.folder].failure_to_file}
                continue
            for row in standing.digest["lesions"]:
                if row["refusal"]:
                    yield where | row | {"row": case.row(row["lesion"]), "reason": row["refusal"]}

    def _reads(self) -> Iterator[Row]:
        for case in self.cohort.cases:
            standing = self.cohort.standing(case)
            reads = standing.reads if standing else ReadLog(self.cohort.out, case)
            for each in reads.signatures.values():
                row = case.labels | _signed(each) | {"status": "stale"}
                if standing and each.reading == standing.reading:
                    status = "final" if each == standing.signature else "signed"
                    row |= reads.figures(each)["totals"][0] | {
                        "status": status,
                        "folder": each.name,
                    }
                yield row

    def _audit(self) -> Iterator[Row]:
        for case in self.cohort.cases:
            yield from (case.labels | event for event in ReadLog(self.cohort.out, case).events)

    def _response(self) -> Iterator[Row]:
        for course in self.cohort.courses:
            if course.problem:
                reason = f"No baseline: {course.problem}."
                yield {
                    "patient": course.visits[0].patient,
                    "percist": "not evaluable",
                    "reason": reason,
                }
            yield from (
                row | {"page": f"{folder_of(course)}/index.html"}
                for row in self._of(course, "responses")
            )

    def _tracks(self) -> Iterator[Row]:
        for course in self.cohort.courses:
            yield from self._of(course, "tracks")

    def _of(self, course: Timeline, name: str) -> Sequence[Row]:
        rows: list[Row] = [] if course.problem else patient_folder(self.cohort, course).record[name]
        return rows

    def _changes(self) -> Iterator[Row]:
        for course in self.cohort.courses:
            if course.problem:
                yield {
                    "patient": course.visits[0].patient,
                    "flags": f"no baseline: {course.problem}",
                }
                continue
            for later in course.visits[1:]:
                yield from self._between(course, later)

    def _between(self, course: Timeline, later: CohortScan) -> Iterator[Row]:
        first, standing = course.visits[0], self.cohort.standing
        (response,), tracks = (
            [row for row in self._of(course, table) if row["to"] == later.time_point]
            for table in ("responses", "tracks")
        )
        if mismatch := response.get(MISMATCH):
            return iter([pair_of(first, later) | {"flags": mismatch.rstrip(".")}])
        return change_rows(first, standing(first), later, standing(later), tracks)

    def _tile(self, case: CohortScan, course: Timeline | None) -> Tile:
        standing = self.cohort.standing(case)
        flags, changes = self._qc_flags(case, standing), []
        if course and course.problem:
            flags.append((Concern.DOUBTFUL, f"No change is given: {course.problem}."))
        elif course and standing and case is not course.visits[0]:
            changes = list(self._between(course, case))
        return tile(case, standing, flags, changes)


def _signed(signature: Signature | None) -> Row:
    facts = (signature.reader, signature.time, signature.contours) if signature else ()
    return dict(zip(_SIGNED, facts, strict=False))
