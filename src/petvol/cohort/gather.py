"""The cohort's tables and index page, from the scans' folders. One digest is held at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from petvol.cohort.case import LABELS, Case
from petvol.cohort.changes import CHANGE_COLUMNS, change_rows
from petvol.cohort.digest import FACTS, Digest
from petvol.cohort.index import Tile, index_page, tile
from petvol.cohort.qc_flags import Concern, QcFlag
from petvol.cohort.visits import Course
from petvol.cohort.work import Outcome, scan_folder
from petvol.core.errors import PetvolError
from petvol.io.files import write_text
from petvol.io.tables import write_csv
from petvol.pipeline import LESION_COLUMNS

FILES = ("lesions.csv", "totals.csv", "failures.csv", "changes.csv", "index.html")

_FAILURE_COLUMNS = (*LABELS, "row", "lesion", "method", "reason")
_TOTAL_COLUMNS = (
    *("method", "name", "lesions", "refused", "volume_ml", "tlg", "peak", "dmax_mm"),
    *("sul_peak", "sul_formula", "percist_threshold", "measurable", "preselection"),
)

Row = dict[str, Any]


@dataclass(frozen=True)
class Gathering:
    out: Path
    cases: Sequence[Case]
    outcomes: Mapping[str, Outcome]
    """By the case's folder."""
    courses: Sequence[Course]

    def write(self, draft: Path) -> int:
        """Write `FILES`, and return how many rows of the lesions' table are refusals."""
        lesions, totals, failures, changes, index = (draft / name for name in FILES)
        write_csv(lesions, (*LABELS, *LESION_COLUMNS), self._lesions())
        write_csv(totals, (*LABELS, *_TOTAL_COLUMNS, *FACTS, "doubts", "folder"), self._totals())
        failure_rows = list(self._failures())
        write_csv(failures, _FAILURE_COLUMNS, failure_rows)
        if any(case.time_point for case in self.cases):
            write_csv(changes, CHANGE_COLUMNS, self._changes())
        courses = {case.folder: course for course in self.courses for case in course.visits}
        tiles = [self._tile(case, courses.get(case.folder)) for case in self.cases]
        tables = [name for name in FILES if (draft / name).exists()]
        write_text(index, index_page(tiles, tables))
        return sum("lesion" in row for row in failure_rows)

    def _digest(self, case: Case) -> Digest | None:
        if self.outcomes[case.folder].failure:
            return None
        digest: Digest | None = scan_folder(self.out, case).record.get("digest")
        if digest is None:
            raise PetvolError(
                f"The results of {case.title} are not in {self.out}. Give a folder that this "
                "machine and every worker see under the same path."
            )
        return digest

    def _digests(self) -> Iterator[tuple[Case, Digest | None]]:
        return ((case, self._digest(case)) for case in self.cases)

    def _qc_flags(self, case: Case, digest: Digest | None) -> list[QcFlag]:
        outcome = self.outcomes[case.folder]
        if digest is None:
            return [(Concern.FAILED, f"Row {case.row()}: {outcome.failure_to_file}")]
        edits = (
            f"{name} was edited later. The figures do not show that." for name in outcome.edited
        )
        return [*digest["qc_flags"], *((Concern.DOUBTFUL, text) for text in edits)]

    def _lesions(self) -> Iterator[Row]:
        for case, digest in self._digests():
            yield from (case.labels | row for row in (digest["lesions"] if digest else ()))

    def _totals(self) -> Iterator[Row]:
        for case, digest in self._digests():
            if digest:
                qc_flags = " ".join(text for _, text in self._qc_flags(case, digest))
                about = {**case.labels, **digest, "doubts": qc_flags, "folder": case.folder}
                yield from (about | total for total in digest["totals"])

    def _failures(self) -> Iterator[Row]:
        for case, digest in self._digests():
            where: Row = {**case.labels, "row": case.row()}
            if digest is None:
                yield where | {"reason": self.outcomes[case.folder].failure_to_file}
                continue
            for row in digest["lesions"]:
                if row["refusal"]:
                    yield where | row | {"row": case.row(row["lesion"]), "reason": row["refusal"]}

    def _changes(self) -> Iterator[Row]:
        for course in self.courses:
            first, *others = course.visits
            if course.problem:
                yield {"patient": first.patient, "flags": f"no baseline: {course.problem}"}
                continue
            for later in others:
                yield from self._between(first, later)

    def _between(self, first: Case, later: Case) -> Iterator[Row]:
        return change_rows(first, self._digest(first), later, self._digest(later))

    def _tile(self, case: Case, course: Course | None) -> Tile:
        digest = self._digest(case)
        qc_flags, changes = self._qc_flags(case, digest), []
        if course and course.problem:
            qc_flags.append((Concern.DOUBTFUL, f"No change is given: {course.problem}."))
        elif course and digest and case is not course.visits[0]:
            changes = list(self._between(course.visits[0], case))
        return tile(case, digest, qc_flags, changes)
