"""Reading a cohort in Chromium: from the key that signs one scan to the pictures of the next.

python benchmarks/review.py

Every patient has the whole-body scan as baseline and follow-up. `batch` runs on one patient, whose
folders are then copied, since 2,000 scans would take most of an hour.
"""

import json
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from browser import opened, print_times
from playwright.sync_api import Page
from timing import WHOLE_BODY, timed

import petvol
from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import read_manifest
from petvol.cohort.manifest.visits import by_patient, order_visits
from petvol.cohort.record import provenance_of
from petvol.cohort.scans.update import ScanStatus
from petvol.cohort.tables.patients import inputs_of, patient_folder
from petvol.cohort.tables.refresh import write_results

READING_S = 4  # how long the reader looks at each scan
IN_PROCESS = petvol.Runner(jobs=0, progress=False)


def write_manifest(path: Path, patients: int) -> Path:
    rows = (f"{n},{visit},{WHOLE_BODY},whole-body" for n in range(patients) for visit in (1, 2))
    path.write_text("\n".join(["id,time_point,scan,protocol", *rows]))
    return path


def copy_cohort(first: Path, patients: int) -> Path:
    """Make the results of many patients from those of one, and time the writing of the tables."""
    out = first.with_name(f"cohort-{patients}")
    manifest = write_manifest(out.with_suffix(".csv"), patients)
    scans = read_manifest(manifest).scans
    for scan in scans:
        source = first / replace(scan, id="0").folder
        shutil.copytree(
            source, out / scan.folder, copy_function=lambda a, b: Path(b).hardlink_to(a)
        )
    timelines = [order_visits(visits, {}) for visits in by_patient(scans)]
    statuses = dict.fromkeys((scan.folder for scan in scans), ScanStatus())
    cohort = Cohort(out, scans, statuses, timelines, provenance_of(manifest, out, Defaults()))
    for each in timelines:
        folder = patient_folder(cohort, each).path
        record = shutil.copytree(first / "patients" / "0", folder) / "batch-patient.json"
        inputs = {"inputs": inputs_of(cohort, each)}
        record.write_text(json.dumps(json.loads(record.read_text()) | inputs))
    _, taken = timed(write_results, cohort, IN_PROCESS, overwrite=False)
    print(f"| The tables of {len(scans):,} scans | {taken} |")
    return out


def read(page: Page, scans: int) -> None:
    signatures, waits = [], []
    for place in range(1, 9):
        page.wait_for_selector(f"text=Scan {place} of")
        page.keyboard.press("n")
        page.wait_for_timeout(1000 * READING_S)
        pressed_ms = 1000 * time.time()
        with page.expect_response(lambda response: "/act" in response.url) as signed:
            page.keyboard.press("Shift+Enter")
        signatures.append(signed.value.request.timing["responseStart"])
        page.wait_for_selector(f"text=Scan {place + 1} of")
        shown = "performance.timeOrigin + performance.getEntriesByName('pictures')[0].startTime"
        waits.append(page.evaluate(shown) - pressed_ms)
    times = {"A signature": signatures, "To a follow-up": waits[::2], "To a baseline": waits[1::2]}
    for what, ms in times.items():
        print_times(f"{what}, of {scans:,}", ms)


def main(folder: Path, cohort_sizes: tuple[int, ...] = (10, 1000)) -> None:
    manifest = write_manifest(folder / "one.csv", 1)
    _, taken = timed(petvol.batch, manifest, folder / "one", runner=IN_PROCESS)
    print(f"| One patient's two scans and response | {taken} |")
    for patients in cohort_sizes:
        with opened("review", copy_cohort(folder / "one", patients), "--reader", "A") as page:
            read(page, 2 * patients)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
