"""The rows of the cohort's tables, from one patient's record."""

from collections.abc import Iterator, Mapping

from petvol.cohort.manifest.cohort_scan import LABELS, CohortScan
from petvol.cohort.reads import ReadLog, Row, Signature
from petvol.cohort.scans.qc_flags import Concern, QcFlag
from petvol.cohort.scans.update import CT_PROBLEM, UNCHECKED, scan_folder
from petvol.cohort.trial.changes import CHANGE_COLUMNS, PAIR_COLUMNS
from petvol.cohort.trial.patient_reads import State
from petvol.cohort.trial.patient_record import DISPUTED, NOT_SIGNED, SIGNED, STALE, PatientRecord
from petvol.pipeline import LESION_COLUMNS, SITE_COLUMNS
from petvol.response import NOT_EVALUABLE, RESPONSE_COLUMNS, TRACK_COLUMNS

Tables = dict[str, list[Row]]

_SIGNED = ("reader", "signed_at", "contours_sha256")
"""The columns of a signed read.

- `reader`: The reader who signed the scan. It is empty if nobody has.
- `signed_at`: The time of the signature, in UTC.
- `contours_sha256`: The SHA-256 of the signed contours.
"""
_TOTALS = (
    *("method", "name", "lesions", "refused", "volume_ml", "tlg", "peak", "dmax_mm"),
    *("sul_peak", "sul_formula", "percist_threshold", "measurable"),
)
_REFERENCE = (
    *("liver_sul_mean", "liver_sul_sd", "liver_x", "liver_y", "liver_z"),
    *("aorta_sul_mean", "aorta_sul_sd", "preselection", "harmonised"),
)
_ABOUT_SCAN = ("unit", "scanner", "reconstruction", "uptake_min", "doubts", "folder")
"""The columns that a cohort adds to totals.csv.

- `unit`: The unit of the uptake figures, such as `SUVbw`.
- `scanner`, `reconstruction`: The scanner and the reconstruction, as the headers give them.
- `uptake_min`: The time from the injection to the scan.
- `doubts`: The reasons to check this scan before the others.
- `folder`: The folder that holds the scan's report and contours.
- `deauville`: The signed Deauville score, or else the suggested one. Only the scan's first row has
  it.
"""
_COVERAGE = ("coverage_mm", "coverage")
_LATER_TOTALS = (*_COVERAGE, "tracer", "tracer_reason", "deauville")
_ASSESSMENT = ("criteria", "category", "deauville")
_CATEGORY = ("criteria", "category", "category_reason", "overruled", "overruled_reason")
"""The columns that a trial adds to response.csv.

- `criteria`: The trial's criteria: `percist`, `lugano` or `recip`.
- `category`, `category_reason`: The response by those criteria, and the rule that decided it.
- `status`: `signed`, `not signed`, `stale` or `awaiting adjudication`.
- `reader`, `signed_at`: Who signed the follow-up, and when. Both are empty while the row compares
  the lesions that `batch` found.
- `overruled`, `overruled_reason`: The calculated category and its reason, if the reader signed a
  different one. The columns of the other criteria are then empty.
"""
_EVENT = ("time", "event", "reader", "reason", "contours", "petvol_version")
COLUMNS = {
    "lesions": (*LABELS, *LESION_COLUMNS, *_SIGNED),
    "totals": (*LABELS, *_TOTALS, *_ABOUT_SCAN, *_REFERENCE, *_SIGNED, *_LATER_TOTALS),
    "sites": (*LABELS, *SITE_COLUMNS, *_SIGNED),
    "failures": (*LABELS, "row", "lesion", "method", "reason"),
    "changes": (*CHANGE_COLUMNS, "reader", "status"),
    "response": (*PAIR_COLUMNS, *RESPONSE_COLUMNS, "reader", "status", "signed_at", *_CATEGORY),
    "tracks": (*PAIR_COLUMNS, *TRACK_COLUMNS, "reader"),
    "best-response": (
        *("patient", "criteria", "best_response", "best_at", "first_progression"),
        *("reader", "status", "provisional", "note"),
    ),
    "adjudication": (
        *(*LABELS, "reader", "category", "deauville", "status"),
        *("final_reader", "adjudicator", "reason"),
    ),
    "reads": (*LABELS, "status", *_SIGNED, *_TOTALS, "folder", *_COVERAGE, *_ASSESSMENT),
    "audit": (*LABELS, *_EVENT, *_ASSESSMENT, "overruled", "rules", "compared", "adjudicator"),
}
WHY_TO_SIGN_AGAIN = {
    State.SCAN_CHANGED: (
        "is stale, because the scan or its options have changed. It must be signed again"
    ),
    State.EARLIER_READ_CHANGED: (
        "is stale, because an earlier visit's read has changed. It must be signed again"
    ),
    State.CONTOURS_ONLY: (
        "was signed with an earlier release of petvol, which stored no response category. It must "
        "be signed again"
    ),
}


def scan_rows(record: PatientRecord, scan: CohortScan, flags: list[QcFlag]) -> Tables:
    """A scan's rows of the tables that list scans. Those of failures.csv have these columns:

    - `row`: The number of the row in the manifest.
    - `lesion`, `method`: The lesion and the method that refused it. Both are empty if the whole
      scan failed.
    - `reason`: What went wrong.
    """
    log, where = record.reads.log(scan), {**scan.labels, "row": scan.row()}
    tables = {"reads": list(_reads(record, scan)), "audit": list(_audit(log, scan.labels))}
    if not (result := record.results[scan.folder]):
        reason = record.reads.cohort.statuses[scan.folder].redacted_failure
        return tables | {"failures": [where | {"reason": reason}]}
    summary, about = result.summary, scan.labels | _signed(result.signature)
    doubts = " ".join(text for _, text in flags)
    shared = {**summary, **about, "doubts": doubts, "folder": result.folder, "deauville": None}
    totals = [shared | row for row in summary["totals"]]
    totals[0]["deauville"] = _deauville(record, scan)
    return tables | {
        "lesions": [about | row for row in summary["lesions"]],
        "totals": totals,
        "sites": [about | row for row in summary.get("sites", ())],
        "failures": [
            where | row | {"row": scan.row(row["lesion"]), "reason": row["refusal"]}
            for row in summary["lesions"]
            if row["refusal"]
        ],
    }


def patient_rows(record: PatientRecord) -> Tables:
    """A patient's rows of the tables that compare visits or readers."""
    tables = {"adjudication": list(_adjudication(record))}
    if problem := record.timeline.problem:
        about, reason = {"patient": record.timeline.visits[0].patient}, f"No baseline: {problem}."
        response = about | {"percist": NOT_EVALUABLE, "category": NOT_EVALUABLE}
        return tables | {
            "response": [response | {"reason": reason, "category_reason": reason}],
            "changes": [about | {"flags": f"no baseline: {problem}"}],
            "best-response": [about | {"best_response": NOT_EVALUABLE, "note": reason}],
        }
    follow_ups = record.follow_ups.values()
    return tables | {
        "response": [each["response"] for each in follow_ups],
        "changes": [row for each in follow_ups for row in each["changes"]],
        "tracks": [row for each in follow_ups for row in each["tracks"]],
        "best-response": [record.overall] if follow_ups else [],
    }


def unlisted_rows(log: ReadLog) -> Tables:
    """The reads and events of a scan that is no longer in the manifest."""
    scan_id, _, time_point = log.folder.name.replace("+", " ").partition("@")
    labels = {"id": scan_id, "time_point": time_point}  # release 0.4.0 logged no labels
    for event in log.events:
        labels |= event.get("scan", {})
    reads = [_read(log, each) | labels for each in log.signatures.values()]
    return {
        "reads": [row | {"status": "not in the manifest"} for row in reads],
        "audit": list(_audit(log, labels)),
    }


def qc_flags(record: PatientRecord, scan: CohortScan) -> list[QcFlag]:
    reads, cohort = record.reads, record.reads.cohort
    status, signatures = cohort.statuses[scan.folder], reads.log(scan).signatures
    if not (result := record.results[scan.folder]):
        return [(Concern.FAILED, f"Row {scan.row()}: {status.redacted_failure}")]
    texts = [
        f"{name} was edited after petvol wrote it. The figures do not include that edit."
        for name in status.edited
    ]
    for reader, signature in signatures.items():
        if why := WHY_TO_SIGN_AGAIN.get(reads.state(scan, reader)):
            texts.append(f"The read by {signature.reader} {why}.")
    stored = scan_folder(cohort.out, scan).record
    texts += filter(None, [stored.get(CT_PROBLEM)])
    if reason := stored.get(UNCHECKED):
        texts.append(f"The scan could not be checked, so these are earlier results. {reason}")
    if record.is_disputed:
        texts.append("The readers differ, so this patient awaits adjudication.")
    elif len(reads.readers) > 1 and not reads.decision:
        name = reads.readers[reads.final_reader]
        texts.append(f"No reader's reads are marked as final, so the reads by {name} are used.")
    return [*result.summary["doubts"], *((Concern.DOUBTFUL, text) for text in texts)]


def _deauville(record: PatientRecord, scan: CohortScan) -> object:
    """The signed score, or else the suggested one."""
    result, follow_up = record.results[scan.folder], record.follow_ups.get(scan.folder)
    assert result
    if result.signature and result.signature.compared is not None:
        return result.signature.deauville
    if follow_up and follow_up["response"]["status"] == NOT_SIGNED and follow_up["tracks"]:
        return follow_up["response"]["deauville"]
    return result.summary.get("deauville")


def _reads(record: PatientRecord, scan: CohortScan) -> Iterator[Row]:
    """The rows of reads.csv.

    - `status`: `final`, `signed`, `stale` or `not in the manifest`.
    - `criteria`, `category`, `deauville`: The trial's criteria, and the category and Deauville
      score that were signed.
    - `folder`: The folder that holds the read's report and contours.
    """
    reads, log = record.reads, record.reads.log(scan)
    for reader, signature in log.signatures.items():
        status = "final" if reader == reads.final_reader else SIGNED
        status = STALE if reads.state(scan, reader).is_stale else status
        yield _read(log, signature) | scan.labels | {"status": status}


def _read(log: ReadLog, signature: Signature) -> Row:
    assessed = {name: getattr(signature, name) for name in _ASSESSMENT}
    totals = log.figures(signature)["totals"][0]
    return totals | assessed | _signed(signature) | {"folder": signature.name}


def _audit(log: ReadLog, labels: Mapping[str, object]) -> Iterator[Row]:
    """The rows of audit.csv: the events, each under the labels that its scan had at the time.

    - `time`: When it happened, in UTC.
    - `event`: `signed`, `reopened`, `named final`, `adjudicated` or `renamed`.
    - `reader`: The reader. For an adjudication, it is the one whose reads were chosen.
    - `adjudicator`: Who made that choice.
    - `reason`: The reason that was given for reopening, overruling or adjudicating. For a renaming,
      the scan's former folder.
    - `contours`: The SHA-256 of the signed contours.
    - `criteria`, `category`, `deauville`: The trial's criteria, and the category and Deauville
      score that were signed.
    - `overruled`: The calculated category, if the reader signed a different one.
    - `compared`: The earlier signed reads that this one was compared with.
    - `rules`, `petvol_version`: The versions of the response rules and of petvol.
    """
    for event in log.events:
        compared = "; ".join(f"{name}: {key}" for name, key in event.get("compared", {}).items())
        yield {**labels, **event.get("scan", {}), **event, "compared": compared}


def _adjudication(record: PatientRecord) -> Iterator[Row]:
    """The rows of adjudication.csv.

    - `reader`, `category`, `deauville`: A reader, and the category and Deauville score that they
      signed.
    - `status`: `awaiting adjudication` or `adjudicated`.
    - `final_reader`: The reader whose reads the adjudicator chose.
    - `adjudicator`, `reason`: Who decided, and why.
    """
    decision: Row = {"status": DISPUTED}
    if event := record.adjudication:
        decision = event | {"status": "adjudicated", "final_reader": event["reader"]}
    for scan in record.differences:
        for reader, outcome in record.outcomes(scan).items():
            signature = record.reads.log(scan).signatures[reader]
            own = {"reader": signature.reader, "deauville": signature.deauville}
            yield decision | scan.labels | own | {"category": outcome}


def _signed(signature: Signature | None) -> Row:
    values = (signature.reader, signature.time, signature.contours) if signature else ()
    return dict(zip(_SIGNED, values, strict=False))
