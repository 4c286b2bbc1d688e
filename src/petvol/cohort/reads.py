"""One scan's signed reads, and the append-only log of what was done with them."""

import json
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock

from petvol.cohort.layout import LOG, READS
from petvol.cohort.manifest.cohort_scan import CohortScan, safe_name
from petvol.cohort.scans.summary import ScanSummary
from petvol.core import PetvolError, RefusedError
from petvol.core.version import VERSION
from petvol.lesions import work_file
from petvol.lesions.delineator import Delineator
from petvol.lesions.keys import contours_hash, reading_key
from petvol.lesions.lesion_set import LesionSet
from petvol.pipeline import MIXED
from petvol.storage.files import append_line, os_errors, sync_folders
from petvol.storage.versioned_json import read_json, write_json

Row = dict[str, Any]
Event = dict[str, Any]

_LOG_VERSION = 2
_FIGURES = ("read-figures", 2)


class FollowUp(TypedDict):
    """A follow-up's rows of response.csv, tracks.csv and changes.csv, from one comparison."""

    response: Row
    tracks: list[Row]
    changes: list[Row]


class Assessment(TypedDict):
    """What a signature covers besides the contours and their figures."""

    criteria: str
    rules: int
    """The version of petvol's rules for categories and scores."""
    deauville: str | None
    deauville_suggested: str | None
    deauville_reason: str
    compared: dict[str, str]
    """The `Signature.key` of the reader's read of each earlier visit, by its time point."""
    follow_up: FollowUp | None


@dataclass(frozen=True)
class Signature:
    reader: str
    time: str
    contours: str
    """The SHA-256 of the contours."""
    reading: str
    """The scan's `reading_key` at signing. If that key changes, the read is stale."""
    name: str
    """The stem of the read's files, relative to the cohort's folder."""
    compared: tuple[str, ...] | None
    """The keys of the reads that it was compared with. None if only contours were signed."""
    criteria: str | None
    category: str | None
    deauville: str | None

    @property
    def key(self) -> str:
        """Identifies this signature in the cohort, whatever its scan is called."""
        return f"{self.reading}/{self.name.split('/', 2)[2]} at {self.time}"


def require_reason(reason: str, purpose: str) -> str:
    """The reason on one line. An empty one is refused."""
    if not (reason := " ".join(reason.split())):
        raise RefusedError(f"Give a reason for {purpose}.")
    return reason


class ReadLog:
    """A scan's log, read once on first use. Make a new `ReadLog` to see later events.

    A scan that is no longer in the manifest is given by the name of its folder in `reads`.
    """

    def __init__(self, out: Path, scan: CohortScan | str) -> None:
        name, self._labels = (scan, {}) if isinstance(scan, str) else (scan.name, scan.labels)
        self._out, self._name = out, f"{READS}/{name}"
        self.folder = out / self._name
        self._log = self.folder / LOG

    def folder_of(self, reader: str) -> Path:
        return self.folder / safe_name(reader.casefold())

    @cached_property
    def events(self) -> list[Event]:
        """The events, oldest first. A line that a power cut left unfinished is skipped."""
        with os_errors("read", self._log):
            lines = self._log.read_bytes().splitlines() if self._log.exists() else []
        try:
            events = [json.loads(line) for line in lines if line.endswith(b"}")]
        except ValueError as error:
            raise PetvolError(f"{self._log} is damaged. Restore it from a backup.") from error
        if any(event["format_version"] > _LOG_VERSION for event in events):
            raise PetvolError(f"A later release of petvol wrote {self._log}. Upgrade petvol.")
        return events

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """Signatures that were not reopened, by lower-case reader, in order of first signing."""
        latest: dict[str, Signature | None] = {}
        for event in self.events:
            if event["event"] == "signed":
                latest[event["reader"].casefold()] = self._signature(event)
            elif event["event"] == "reopened":
                latest[event["reader"].casefold()] = None
        return {reader: signature for reader, signature in latest.items() if signature}

    def _signature(self, event: Event) -> Signature:
        return Signature(
            reader=event["reader"],
            time=event["time"],
            contours=event["contours"],
            reading=event["reading"],
            name=f"{self._name}/{event['name'].split('/', 2)[2]}",  # the scan may have been renamed
            compared=tuple(event["compared"].values()) if "compared" in event else None,
            criteria=event.get("criteria"),
            category=event.get("category"),
            deauville=event.get("deauville"),
        )

    def figures(self, signature: Signature) -> ScanSummary:
        """A read's figures as they were signed, whichever release reads them."""
        summary: ScanSummary = self._stored(signature)["digest"]
        for row in (*summary["lesions"], *summary["totals"]):
            if row["method"] == "final":  # its name up to release 0.4.0
                row["method"] = MIXED
        return summary

    def assessment(self, signature: Signature) -> Assessment | None:
        """The assessment as it was signed. Up to release 0.4.0, a signature covered none."""
        assessment: Assessment | None = self._stored(signature).get("assessment")
        return assessment

    def _stored(self, signature: Signature) -> dict[str, Any]:
        return read_json(self._out / f"{signature.name}-figures.json", *_FIGURES)

    def lesions(self, signature: Signature, delineator: Delineator) -> LesionSet:
        lesions = work_file.load(file := self._out / f"{signature.name}.json", delineator)
        if contours_hash(lesions) != signature.contours:
            raise PetvolError(f"{file} has changed since it was signed. Restore it from a backup.")
        return lesions

    def sign(
        self,
        reader: str,
        lesions: LesionSet,
        figures: ScanSummary,
        assessment: Assessment | None = None,
    ) -> None:
        """Sign a read. Its files reach the disk before the log names them, so this is atomic."""
        signers = [each["reader"].casefold() for each in self.events if each["event"] == "signed"]
        stem = self.folder_of(reader) / f"signed-{signers.count(reader.casefold()) + 1}"
        name = stem.relative_to(self._out).as_posix()
        files = stem.with_suffix(".json"), stem.with_name(f"{stem.name}-figures.json")
        with os_errors("write", stem):
            for unsigned in files:  # left by a process that was killed
                if unsigned.exists():
                    unsigned.chmod(stat.S_IREAD | stat.S_IWRITE)
            work_file.save(files[0], lesions)
            content = {"digest": figures, "assessment": assessment}
            write_json(files[1], *_FIGURES, content, overwrite=True)
            for file in files:
                file.chmod(file.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
            sync_folders(self._out, [name])  # the viewer made the reader's folder, and did not sync
        self._record(
            "signed",
            reader,
            contours=contours_hash(lesions),
            reading=reading_key(lesions.image),
            name=name,
            **(_logged(assessment) if assessment else {}),
        )

    def reopen(self, reader: str, reason: str) -> None:
        reason = require_reason(reason, "reopening this signed read")
        self._record("reopened", reader, reason=reason)

    def name_final(self, reader: str) -> None:
        self._record("named final", reader)

    def adjudicate(self, adjudicator: str, reader: str, reason: str, seen: Sequence[str]) -> None:
        """Record whose timeline an adjudicator chose, and the keys of the signatures in view."""
        reason = require_reason(reason, "your decision")
        self._record("adjudicated", reader, adjudicator=adjudicator, reason=reason, seen=seen)

    def note_renaming(self, former_name: str) -> None:
        self._record("renamed", "", reason=f"The scan's folder was {former_name}.")

    def _record(self, event: str, reader: str, **details: object) -> None:
        line = {
            "format_version": _LOG_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "event": event,
            "reader": reader,
            "scan": self._labels,
            **details,
            "petvol_version": VERSION,
        }
        with os_errors("write", self._log), FileLock(self._log.with_name(".log.lock")):
            append_line(self._log, json.dumps(line))


def _logged(assessment: Assessment) -> Mapping[str, Any]:
    """The part of an assessment that the log repeats, so that the audit trail shows it."""
    response = assessment["follow_up"]["response"] if assessment["follow_up"] else {}
    return {
        **{key: value for key, value in assessment.items() if key != "follow_up"},
        "category": response.get("category"),
        "overruled": response.get("overruled"),
        "reason": response["category_reason"] if response.get("overruled") else None,
    }
