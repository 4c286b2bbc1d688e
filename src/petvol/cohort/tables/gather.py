"""The cohort's tables and index page, made from the scans' folders one scan at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.cohort_scan import LABELS, CohortScan
from petvol.cohort.manifest.visits import Timeline
from petvol.cohort.reads import CurrentResult, ReadLog, Signature
from petvol.cohort.scans.qc_flags import Concern, QcFlag
from petvol.cohort.scans.update import UNCHECKED, scan_folder
from petvol.cohort.tables.changes import CHANGE_COLUMNS, change_rows
from petvol.cohort.tables.index import Tile, index_page, tile
from petvol.cohort.tables.patients import MISMATCH, PAIR_COLUMNS, Row, folder_of, pair_of, rows_of
from petvol.io.tables import write_csv, write_workbook
from petvol.pipeline import LESION_COLUMNS, SITE_COLUMNS, WholeBody
from petvol.response import RESPONSE_COLUMNS, TRACK_COLUMNS
from petvol.storage.files import write_text

_SIGNED = ("reader", "signed_at", "contours_sha256")
_TOTALS = (
    *("method", "name", "lesions", "refused", "volume_ml", "tlg", "peak", "dmax_mm"),
    *("sul_peak", "sul_formula", "percist_threshold", "measurable"),
)
_REFERENCE = (
    *("liver_sul_mean", "liver_sul_sd", "liver_x", "liver_y", "liver_z"),
    *("aorta_sul_mean", "aorta_sul_sd", "preselection", "harmonised"),
)
_ABOUT_SCAN = ("unit", "scanner", "reconstruction", "uptake_min", "doubts", "folder")
_COVERAGE = ("coverage_mm", "coverage")
_TRACER = ("tracer", "tracer_reason")
_COLUMNS = {
    "lesions": (*LABELS, *LESION_COLUMNS, *_SIGNED),
    "totals": (*LABELS, *_TOTALS, *_ABOUT_SCAN, *_REFERENCE, *_SIGNED, *_COVERAGE, *_TRACER),
    "sites": (*LABELS, *SITE_COLUMNS, *_SIGNED),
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
class CohortTables:
    cohort: Cohort

    def write(self, draft: Path) -> int:
        """Write those of `FILES` that apply, and return how many lesions' rows are refusals."""
        scans, timelines = self.cohort.scans, self.cohort.timelines
        tables: dict[str, Callable[[], Iterator[Row]]] = {
            "lesions": self._lesions,
            "totals": self._totals,
            "failures": self._failures,
        }
        if any(isinstance(scan.request.lesions, WholeBody) for scan in scans):
            tables["sites"] = self._sites
        if any(scan.time_point for scan in scans):
            tables |= {"changes": self._changes, "response": self._response, "tracks": self._tracks}
        if any(self._audit()):
            tables |= {"reads": self._reads, "audit": self._audit}
        for name, rows in tables.items():
            write_csv(draft / f"{name}.csv", _COLUMNS[name], rows())
        write_workbook(draft / _WORKBOOK, {n: (_COLUMNS[n], rows()) for n, rows in tables.items()})
        timeline_of = {scan.folder: timeline for timeline in timelines for scan in timeline.visits}
        tiles = [self._tile(scan, timeline_of.get(scan.folder)) for scan in scans]
        files = [name for name in FILES if (draft / name).exists()]
        write_text(draft / _INDEX, index_page(tiles, files, list(self._response())))
        return sum("lesion" in row for row in self._failures())

    def _current_results(self) -> Iterator[tuple[CohortScan, CurrentResult]]:
        results = ((scan, self.cohort.current_result(scan)) for scan in self.cohort.scans)
        return ((scan, current) for scan, current in results if current)

    def _qc_flags(self, scan: CohortScan, current: CurrentResult | None) -> list[QcFlag]:
        status = self.cohort.statuses[scan.folder]
        if current is None:
            return [(Concern.FAILED, f"Row {scan.row()}: {status.redacted_failure}")]
        reads, valid = current.reads, current.reads.valid(current.reading)
        texts = [
            *(f"{name} was edited later. The figures do not show that." for name in status.edited),
            *(
                f"The read by {each.reader} is stale: the scan or its reading options changed."
                for name, each in reads.signatures.items()
                if name not in valid
            ),
        ]
        if reason := scan_folder(self.cohort.out, scan).record.get(UNCHECKED):
            texts.append(f"The scan could not be checked, so these are earlier results. {reason}")
        if len(valid) > 1 and not reads.named:
            texts.append(f"None of {len(valid)} reads is named final, so the first signed is used.")
        return [*current.summary["doubts"], *((Concern.DOUBTFUL, text) for text in texts)]

    def _lesions(self) -> Iterator[Row]:
        for scan, current in self._current_results():
            about = scan.labels | _signed(current.signature)
            yield from (about | row for row in current.summary["lesions"])

    def _totals(self) -> Iterator[Row]:
        for scan, current in self._current_results():
            flags = " ".join(text for _, text in self._qc_flags(scan, current))
            about = {**scan.labels, **current.summary, "doubts": flags, "folder": current.folder}
            yield from (about | _signed(current.signature) | t for t in current.summary["totals"])

    def _sites(self) -> Iterator[Row]:
        for scan, current in self._current_results():
            about = scan.labels | _signed(current.signature)
            yield from (about | row for row in current.summary.get("sites", ()))

    def _failures(self) -> Iterator[Row]:
        for scan in self.cohort.scans:
            where: Row = {**scan.labels, "row": scan.row()}
            if not (current := self.cohort.current_result(scan)):
                yield where | {"reason": self.cohort.statuses[scan.folder].redacted_failure}
                continue
            for row in current.summary["lesions"]:
                if row["refusal"]:
                    yield where | row | {"row": scan.row(row["lesion"]), "reason": row["refusal"]}

    def _reads(self) -> Iterator[Row]:
        for scan in self.cohort.scans:
            current = self.cohort.current_result(scan)
            reads = current.reads if current else ReadLog(self.cohort.out, scan)
            for each in reads.signatures.values():
                row = scan.labels | _signed(each) | {"status": "stale"}
                if current and each.reading == current.reading:
                    status = "final" if each == current.signature else "signed"
                    totals = reads.figures(each)["totals"][0]
                    row |= totals | {"status": status, "folder": each.name}
                yield row

    def _audit(self) -> Iterator[Row]:
        for scan in self.cohort.scans:
            yield from (scan.labels | event for event in ReadLog(self.cohort.out, scan).events)

    def _response(self) -> Iterator[Row]:
        for timeline in self.cohort.timelines:
            if timeline.problem:
                patient, reason = timeline.visits[0].patient, f"No baseline: {timeline.problem}."
                yield {"patient": patient, "percist": "not evaluable", "reason": reason}
            yield from (
                row | {"page": f"{folder_of(timeline)}/index.html"}
                for row in rows_of(self.cohort, timeline, "responses")
            )

    def _tracks(self) -> Iterator[Row]:
        for timeline in self.cohort.timelines:
            yield from rows_of(self.cohort, timeline, "tracks")

    def _changes(self) -> Iterator[Row]:
        for timeline in self.cohort.timelines:
            first, *others = timeline.visits
            if timeline.problem:
                yield {"patient": first.patient, "flags": f"no baseline: {timeline.problem}"}
                continue
            for later in others:
                yield from self._changes_from_baseline(timeline, later)

    def _changes_from_baseline(self, timeline: Timeline, later: CohortScan) -> Iterator[Row]:
        first, result_of = timeline.visits[0], self.cohort.current_result
        (response,), tracks = (
            [row for row in rows_of(self.cohort, timeline, table) if row["to"] == later.time_point]
            for table in ("responses", "tracks")
        )
        if mismatch := response.get(MISMATCH):
            return iter([pair_of(first, later) | {"flags": mismatch.rstrip(".")}])
        return change_rows(first, result_of(first), later, result_of(later), tracks)

    def _tile(self, scan: CohortScan, timeline: Timeline | None) -> Tile:
        current = self.cohort.current_result(scan)
        flags, changes = self._qc_flags(scan, current), []
        if timeline and timeline.problem:
            flags.append((Concern.DOUBTFUL, f"No change is given: {timeline.problem}."))
        elif timeline and current and scan is not timeline.visits[0]:
            changes = list(self._changes_from_baseline(timeline, scan))
        return tile(scan, current, flags, changes)


def _signed(signature: Signature | None) -> Row:
    values = (signature.reader, signature.time, signature.contours) if signature else ()
    return dict(zip(_SIGNED, values, strict=False))
