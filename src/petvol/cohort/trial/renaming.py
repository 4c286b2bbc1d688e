"""Reads follow a scan whose time point or id is changed in the manifest."""

import logging
from pathlib import Path

from petvol.cohort.cohort import Cohort
from petvol.cohort.layout import READS, SCAN_LAYOUT, SCANS
from petvol.cohort.manifest.cohort_scan import CohortScan, safe_name
from petvol.cohort.reads import ReadLog
from petvol.storage.files import os_errors, sync_folders
from petvol.storage.run_folder import RunFolder

log = logging.getLogger(__name__)


def read_folders(out: Path) -> list[str]:
    """The name of each scan's folder of reads, whether or not the manifest still has that scan."""
    return sorted(folder.name for folder in (out / READS).glob("[!.]*/"))


def follow_renamed_scans(cohort: Cohort) -> None:
    """Move reads to the new name of their scan, which must have the same data and patient."""
    listed, folders = {scan.name: scan for scan in cohort.scans}, set(read_folders(cohort.out))
    if not folders:
        return
    summaries = {name: cohort.proposed(scan) for name, scan in listed.items()}
    readings = {name: summary["reading"] for name, summary in summaries.items() if summary}
    misplaced = {
        name: reading
        for name in sorted(folders)
        if name in readings or name not in listed
        if (reading := _reading_in(cohort.out, name)) != readings.get(name)
    }
    for name in sorted(misplaced, key=lambda each: each in listed):  # first those that free no name
        unread = (listed[each] for each in readings.keys() - folders)
        same = [scan for scan in unread if readings[scan.name] == misplaced[name]]
        same = [scan for scan in same if _is_same_patient(ReadLog(cohort.out, name), scan)]
        if len(same) == 1:
            _move(cohort.out, name, same[0])
            folders ^= {name, same[0].name}


def _reading_in(out: Path, name: str) -> str | None:
    """The `reading_key` of the scan on which a folder's reads were made."""
    if signed := [each for each in ReadLog(out, name).events if each["event"] == "signed"]:
        return str(signed[-1]["reading"])
    reading: str | None = (
        RunFolder(out / SCANS / name, SCAN_LAYOUT).record.get("digest", {}).get("reading")
    )
    return reading


def _is_same_patient(reads: ReadLog, scan: CohortScan) -> bool:
    patients = (event.get("scan", {}).get("patient") for event in reads.events)
    return reads.folder.name.partition("@")[0] == safe_name(scan.id) or scan.patient in patients


def _move(out: Path, name: str, scan: CohortScan) -> None:
    reads = ReadLog(out, scan)
    with os_errors("write", reads.folder):
        (out / READS / name).rename(reads.folder)
        sync_folders(out / READS, [scan.name])
    if reads.events:
        reads.note_renaming(name)
    log.warning("The reads in %s/%s now belong to %s.", READS, name, scan.title)
