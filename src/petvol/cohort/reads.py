"""One scan's signed reads, and the append-only log that says which of them are in force."""

import json
import stat
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from petvol.cohort.layout import READS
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

Event = dict[str, Any]

_LOG_VERSION = 1
_FIGURES = ("read-figures", 1)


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


class ReadLog:
    """A scan's log, read once on first use. Make a new `ReadLog` to see later events."""

    def __init__(self, out: Path, scan: CohortScan) -> None:
        self._out, self._name = out, f"{READS}/{scan.name}"
        self._log = out / self._name / "log.jsonl"

    def folder_of(self, reader: str) -> Path:
        return self._out / self._name / safe_name(reader.casefold())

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
            raise PetvolError(f"A later release wrote {self._log}. Upgrade petvol.")
        return events

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        """Signatures that were not reopened, by lower-case reader, in order of first signing."""
        latest: dict[str, Signature | None] = {}
        for event in self.events:
            if event["event"] == "signed":
                details = (event[key] for key in ("reader", "time", "contours", "reading", "name"))
                latest[event["reader"].casefold()] = Signature(*details)
            elif event["event"] == "reopened":
                latest[event["reader"].casefold()] = None
        return {reader: signature for reader, signature in latest.items() if signature}

    @property
    def named(self) -> str | None:
        """The reader whose read was last named final."""
        names = [event["reader"] for event in self.events if event["event"] == "named final"]
        return str(names[-1]).casefold() if names else None

    def valid(self, reading: str | None) -> dict[str, Signature]:
        return {name: each for name, each in self.signatures.items() if each.reading == reading}

    def final(self, reading: str | None) -> Signature | None:
        """The named reader's read; until one is named, the first that was signed."""
        valid = self.valid(reading)
        return valid.get(self.named) if self.named else next(iter(valid.values()), None)

    def figures(self, signature: Signature) -> ScanSummary:
        """A read's figures as they were signed, whichever release reads them."""
        file = self._out / f"{signature.name}-figures.json"
        summary: ScanSummary = read_json(file, *_FIGURES)["digest"]
        for row in (*summary["lesions"], *summary["totals"]):
            if row["method"] == "final":  # its name up to release 0.4.0
                row["method"] = MIXED
        return summary

    def lesions(self, signature: Signature, delineator: Delineator) -> LesionSet:
        lesions = work_file.load(file := self._out / f"{signature.name}.json", delineator)
        if contours_hash(lesions) != signature.contours:
            raise PetvolError(f"{file} is not what was signed. Restore it from a backup.")
        return lesions

    def sign(self, reader: str, lesions: LesionSet, figures: ScanSummary) -> None:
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
            write_json(files[1], *_FIGURES, {"digest": figures}, overwrite=True)
            for file in files:
                file.chmod(file.stat().st_mode & ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH))
            sync_folders(self._out, [name])  # the viewer made the reader's folder, and did not sync
        self._record(
            "signed",
            reader,
            contours=contours_hash(lesions),
            reading=reading_key(lesions.image),
            name=name,
        )

    def reopen(self, reader: str, reason: str) -> None:
        if not (reason := " ".join(reason.split())):
            raise RefusedError("Give a reason for reopening this signed read.")
        self._record("reopened", reader, reason=reason)

    def name_final(self, reader: str) -> None:
        if self.named != reader.casefold():
            self._record("named final", reader)

    def _record(self, event: str, reader: str, **details: str) -> None:
        line = {
            "format_version": _LOG_VERSION,
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            "event": event,
            "reader": reader,
            **details,
            "petvol_version": VERSION,
        }
        with os_errors("write", self._log), FileLock(self._log.with_name(".log.lock")):
            append_line(self._log, json.dumps(line))


@dataclass(frozen=True)
class CurrentResult:
    """The result that the tables show for a scan: its final read, or else that of `batch`."""

    summary: ScanSummary
    folder: str
    """The folder of its report and contours, relative to the cohort's."""
    reads: ReadLog
    signature: Signature | None
    reading: str
