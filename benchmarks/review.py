"""Reading a cohort in Chromium: from the key that signs one scan to the pictures of the next,
and to the tables. Then an edit on a follow-up with 400 lesions, and the next scan with its CT.

python benchmarks/review.py [ct]

Every patient has the whole-body scan as baseline and follow-up. `batch` runs on one patient, whose
folders are then copied, since 2,000 scans would take most of an hour.
"""

import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pydicom
from browser import opened, print_times
from playwright.sync_api import Page
from scipy import ndimage
from timing import DATA, WHOLE_BODY, summarise, timed

import petvol
from petvol.cohort.cohort import Cohort
from petvol.cohort.manifest.defaults import Defaults
from petvol.cohort.manifest.reader import read_manifest
from petvol.cohort.manifest.visits import by_patient, order_visits
from petvol.cohort.record import open_cohort, provenance_of
from petvol.cohort.scans.update import ScanStatus
from petvol.cohort.tables.patients import page_key
from petvol.cohort.tables.refresh import Refresher, write_results
from petvol.cohort.trial.patient_record import PatientRecord
from petvol.cohort.trial.unsigned import folder_of
from petvol.viewer.review.read_scan import ReadScan

READING_S = 4  # how long the reader looks at each scan
FIRST_WERE_FUSED = """async () => {
  const { panes } = await import(new URL("static/main.js", document.baseURI));
  const first = await Promise.all(panes.map((pane) => pane.firstShown));
  return first.every((picture) => !picture.ctNote);
}"""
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
    shutil.copytree(first / "alignments", out / "alignments")
    for each in timelines:
        patient = each.visits[0].patient
        folder = shutil.copytree(first / "patients" / "0", out / folder_of(each))
        text = (file := folder / "batch-patient.json").read_text()
        file.write_text(text.replace("/0@", f"/{patient}@").replace('"0 (', f'"{patient} ('))
        record = PatientRecord(cohort, each)
        record.unsigned.folder.update(page=page_key(record))
    _, taken = timed(write_results, cohort, IN_PROCESS, overwrite=False)
    print(f"| The tables of {len(scans):,} scans | {taken} |")
    return out


def sign_and_wait(page: Page, place: int) -> tuple[float, float, float]:
    """In ms: when Enter was pressed, the signature's time, and that to the next scan's pictures."""
    pressed_ms = 1000 * time.time()
    with page.expect_response(lambda response: "/act" in response.url) as signed:
        page.keyboard.press("Enter")
    signature_ms = signed.value.request.timing["responseStart"]
    page.wait_for_selector(f"text=Scan {place + 1} of")
    shown = "performance.timeOrigin + performance.getEntriesByName('pictures')[0].startTime"
    return pressed_ms, signature_ms, page.evaluate(shown) - pressed_ms


def read(page: Page, out: Path, scans: int) -> None:
    signatures, waits, tables = [], [], []
    page.wait_for_selector("text=Scan 1 of", timeout=120_000)
    while "up to date" not in page.evaluate("fetch('worklist').then((it) => it.text())"):
        page.wait_for_timeout(500)
    for place in range(1, 9):
        page.wait_for_selector(f"text=Scan {place} of")
        page.keyboard.press("Shift+N")
        page.wait_for_timeout(1000 * READING_S)
        pressed_ms, signature_ms, wait_ms = sign_and_wait(page, place)
        signatures.append(signature_ms)
        waits.append(wait_ms)
        while (written_ms := written_at(out)) < pressed_ms:
            page.wait_for_timeout(100)
        tables.append(written_ms - pressed_ms)
    times = {"A signature": signatures, "To a follow-up": waits[::2], "To a baseline": waits[1::2]}
    for what, ms in (times | {"To the tables": tables}).items():
        print_times(f"{what}, of {scans:,}", ms)


def written_at(out: Path) -> float:
    """When the tables were last moved into place, in ms. Their record is moved last."""
    try:
        return (out / "batch.json").stat().st_ctime_ns / 1e6
    except FileNotFoundError:
        return 0


def cpu_times(out: Path, scans: int) -> None:
    """The same steps without a browser, where the CPU time of each can be told apart."""
    cohort, refresher = open_cohort(out), Refresher(out)
    print(f"| The tables at the start, of {scans:,} | {timed(refresher.write_tables)[1]} |")
    baseline = ReadScan(cohort, cohort.scans[-2], "B", lambda: None)
    later, opening = timed(ReadScan, cohort, cohort.scans[-1], "B", lambda: None)
    with baseline.session, later.session:
        print(f"| Preparing a follow-up | {opening}, then {timed(later.work)[1]} |")
        baseline.act({"action": "labelled"})
        print(f"| A signature | {timed(baseline.act, {'action': 'sign'})[1]} |")
        print(f"| The tables after it, of {scans:,} | {timed(refresher.write_tables)[1]} |")
        print(f"| Comparing the follow-up | {timed(later.work)[1]} |")


def edit_among(count: int, folder: Path) -> None:
    """Brush strokes on a follow-up with many lesions, added to the whole-body scan."""
    body = petvol.read(WHOLE_BODY)
    step = np.ceil(28 / body.grid.spacing_mm).astype(int)
    tissue = ndimage.uniform_filter(body.array, step)
    places = step * np.argwhere(
        ((tissue > 0.45) & (tissue < 1.3))[:: step[0], :: step[1], :: step[2]]
    )
    spots = np.zeros_like(body.array)
    spots[centres := tuple(np.random.default_rng(0).permutation(places)[:count].T)] = 1
    spots = ndimage.gaussian_filter(spots, 7 / body.grid.spacing_mm)
    rows = ["id,time_point,scan,protocol,weight_kg,height_cm,sex"]
    for visit, suv in ((1, 14), (2, 11)):
        image = petvol.Image(
            body.array + suv * spots / np.median(spots[centres]), body.grid, body.unit
        )
        petvol.io.write_image(image, folder / f"many-{visit}.nii")
        rows.append(f"many,{visit},many-{visit}.nii,whole-body,{body.source.weight_kg},163,M")
    (manifest := folder / "many.csv").write_text("\n".join(rows))
    petvol.batch(manifest, folder / "many", runner=IN_PROCESS)
    cohort = open_cohort(folder / "many")
    scan = ReadScan(cohort, cohort.scans[1], "A", lambda: None)
    with scan.session:
        rows_shown = [row for row in scan.work()["lesions"] if not row["organ"]]
        strokes = (
            {"action": "brush", "selected": row["lesion"], "path": [row["voxel"]], "axis": 0}
            | {"radius_mm": 16}
            for row in rows_shown[:: len(rows_shown) // 20]
        )
        taken = summarise(timed(scan.act, each)[1] for each in strokes)
    print(f"| An edit on a follow-up with {len(rows_shown)} lesions | {taken} |")


def write_whole_body_ct(folder: Path, slices: int = 534) -> Path:
    """A JPEG-LS CT for the whole-body scan: the thorax CT's slices, repeated along its length."""
    pet, series = petvol.read(WHOLE_BODY), pydicom.uid.generate_uid()
    header = pydicom.dcmread(pet.source.dicom.files[0])
    files, heights = sorted((DATA / "thorax" / "ct").iterdir()), pet.grid.corners[:, 2]
    folder.mkdir()
    for n, z in enumerate(np.linspace(heights.min(), heights.max(), slices)):
        ct = pydicom.dcmread(files[n % len(files)])
        for keyword in ("FrameOfReferenceUID", "PatientID", "PatientSex", "PatientBirthDate"):
            setattr(ct, keyword, header.get(keyword))
        ct.SeriesInstanceUID, ct.SOPInstanceUID = series, pydicom.uid.generate_uid()
        ct.ImagePositionPatient[2] = f"{z:.3f}"
        ct.save_as(folder / f"{n}.dcm")
    return folder


def read_with_ct(out: Path, scan: Path, ct: Path | str, patients: int = 2) -> None:
    """From the key that signs a scan to the next one's pictures, once that has been prepared."""
    rows = (f"{n},{visit},{scan},{ct},whole-body" for n in range(patients) for visit in (1, 2))
    (manifest := out.with_suffix(".csv")).write_text(
        "\n".join(["id,time_point,scan,ct,protocol", *rows])
    )
    petvol.batch(manifest, out, runner=IN_PROCESS)
    assert "The CT cannot" not in (out / "totals.csv").read_text()
    steps, fused, memory = [], 0, []
    with opened("review", out, "--reader", "A") as page:
        ours = psutil.Process().children(recursive=True)
        (server,) = (each for each in ours if "review" in each.cmdline())
        page.wait_for_selector("text=Scan 1 of", timeout=120_000)
        for place in range(1, 2 * patients):
            page.keyboard.press("Shift+N")
            preparing_ms = wait_until_idle(page, server)
            memory.append(server.memory_info().rss // 10**6)
            browser = [p for p in psutil.Process().children(recursive=True) if "chrom" in p.name()]
            before = [cpu_ms([server]), cpu_ms(browser)]
            wait_ms = sign_and_wait(page, place)[2]
            used = np.subtract([cpu_ms([server]), cpu_ms(browser)], before)
            steps.append([wait_ms, *used, preparing_ms])
            fused += page.evaluate(FIRST_WERE_FUSED)
        peak_kb = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    names = ("elapsed", "server's CPU", "browser's CPU", "CPU beforehand")
    for what, rows in (("a follow-up", steps[::2]), ("a baseline", steps[1::2])):
        for name, ms in zip(names, zip(*rows, strict=True), strict=True):
            print_times(f"To {what}, {out.name}: {name}", ms)
    if ct:
        print(f"| Scans that opened with every CT in place | {fused} of {len(steps)} |")
    print(f"| The server's MB | {memory} | peak {int(peak_kb) * 1.024e-3:.0f} |")


def cpu_ms(processes: list[psutil.Process]) -> float:
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in processes if each.is_running())


def wait_until_idle(page: Page, server: psutil.Process) -> float:
    """Wait while the server and its workers prepare the next scan. Return their CPU time in ms."""
    used = [cpu_ms([server, *server.children()])]
    while len(used) < 2 or used[-1] - used[-2] > 20:
        page.wait_for_timeout(1500)
        used.append(cpu_ms([server, *server.children()]))
    return used[-1] - used[0]


def with_cts(folder: Path) -> None:
    thorax = DATA / "thorax"
    read_with_ct(folder / "thorax with CT", thorax / "pet", thorax / "ct")
    read_with_ct(folder / "whole body without CT", WHOLE_BODY, "")
    read_with_ct(folder / "whole body with CT", WHOLE_BODY, write_whole_body_ct(folder / "ct"))


def main(folder: Path, cohort_sizes: tuple[int, ...] = (10, 1000)) -> None:
    manifest = write_manifest(folder / "one.csv", 1)
    _, taken = timed(petvol.batch, manifest, folder / "one", runner=IN_PROCESS)
    print(f"| One patient's two scans and response | {taken} |")
    for patients in cohort_sizes:
        out = copy_cohort(folder / "one", patients)
        cpu_times(out, 2 * patients)
        with opened("review", out, "--reader", "A") as page:
            read(page, out, 2 * patients)
    edit_among(600, folder)
    with_cts(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        (with_cts if sys.argv[1:] == ["ct"] else main)(Path(temporary))
