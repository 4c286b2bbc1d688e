"""Reading a cohort in Chromium: from the key that signs one scan to the pictures of the next.

python benchmarks/review.py WHOLE_BODY_SCAN

Every patient has the scan as baseline and as follow-up. `batch` runs on one patient, whose
folders are then copied, since 2,000 scans would take most of an hour.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import petvol
from petvol.cohort.cohort import Cohort, origin_of
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import cases_of
from petvol.cohort.manifest.visits import by_patient, course
from petvol.cohort.scans.update import Outcome
from petvol.cohort.tables.refresh import write_results

READING_S = 4  # how long the reader looks at each scan
HERE = petvol.Runner(jobs=0, progress=False)


def write_manifest(path: Path, scan: Path, patients: int) -> Path:
    rows = (f"{n},{visit},{scan},whole-body" for n in range(patients) for visit in (1, 2))
    path.write_text("\n".join(["id,time_point,scan,protocol", *rows]))
    return path


def copied(first: Path, scan: Path, patients: int) -> Path:
    out = first.with_name(f"cohort-{patients}")
    manifest = write_manifest(out.with_suffix(".csv"), scan, patients)
    cases = cases_of(manifest, Defaults()).cases
    for case in cases:
        source = first / replace(case, id="0").folder
        shutil.copytree(
            source, out / case.folder, copy_function=lambda a, b: Path(b).hardlink_to(a)
        )
    courses = [course(visits, {}) for visits in by_patient(cases)]
    outcomes = dict.fromkeys((case.folder for case in cases), Outcome())
    cohort = Cohort(out, cases, outcomes, courses, origin_of(manifest, out, Defaults()))
    for each in courses:
        folder = patients.patient_folder(cohort, each).path
        record = shutil.copytree(first / "patients" / "0", folder) / "batch-patient.json"
        inputs = {"inputs": patients.inputs_of(cohort, each)}
        record.write_text(json.dumps(json.loads(record.read_text()) | inputs))
    start = time.perf_counter()
    write_results(cohort, HERE, overwrite=False)
    print(f"| The tables of {len(cases):,} scans | {time.perf_counter() - start:.1f} s |")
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
        print(f"| {what}, of {scans:,} | {statistics.median(ms):.0f} ms | most {max(ms):.0f} ms |")


def main(scan: Path, folder: Path) -> None:
    start = time.perf_counter()
    petvol.batch(write_manifest(folder / "one.csv", scan, 1), folder / "one", runner=HERE)
    print(f"| One patient's two scans and response | {time.perf_counter() - start:.1f} s |")
    for patients in (10, 1000):
        out = copied(folder / "one", scan, patients)
        command = [sys.executable, "-m", "petvol", "review", out, "--reader", "A", "--no-browser"]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
            sync_playwright() as playwright,
        ):
            try:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--disable-gpu"]
                )
                page = browser.new_page(viewport={"width": 1366, "height": 720})
                page.goto(server.stdout.readline())
                read(page, 2 * patients)
            finally:
                server.kill()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]).absolute(), Path(temporary))
