"""Makes the manual's pictures from simulated patients and three public scans.

python tests/manual_pictures.py
"""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from anatomy_builders import AXILLA, GROIN, NECK, pose, whole_body, write_organs
from follow_up_builders import Body, scan
from PIL import Image as Bitmap
from playwright.sync_api import sync_playwright
from screen import Screen
from site_builders import Exam, zipped

import petvol
from petvol import io
from petvol.report.upright import Upright

sys.path.append(str(Path(__file__).parents[1]))
from scripts.fetch_test_data import data_folder

IMAGES = Path(__file__).parents[1] / "docs" / "images"
GRID = petvol.Grid.axial((226, 112, 112), (4, 4, 4), (-222, -222, -903))
LUNG = (-80, 10, -325)
MASS = [(LUNG, 19, 9), ((-68, 2, -312), 13, 9), ((-90, 16, -338), 11, 7)]
HILUM, NODE = (-46, -13, -132), (-39.8, -25.8, -98.6)
CERVIX = (-2.7, 57.4, 90.7)
NODES = [(NECK, 9, 8), (AXILLA, 12, 7), (GROIN, 14, 9)]


@contextmanager
def served(screen, *words):
    command = [sys.executable, "-m", "petvol", *words, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            screen.page.goto(server.stdout.readline())
            screen.settle()
            yield
        finally:
            server.kill()


def save(screen, name, **part):
    screen.page.screenshot(path=(path := IMAGES / f"{name}.png"), **part)
    Bitmap.open(path).convert("RGB").quantize(dither=0, method=0).save(path, optimize=True)


def scanner_checks(folder, screen):
    cylinder, nema = (
        petvol.phantom.simulate(each, "digital-psf", voxels=["large"])[0].image
        for each in (petvol.phantom.cylinder(1), petvol.phantom.nema(10))
    )
    for name, check, height in (
        ("uniformity", petvol.studies.uniformity(cylinder), 1100),
        ("harmonise", petvol.studies.harmonise(nema, "earl1", ratio=10, name="Site A"), 1046),
    ):
        check.write(folder / name)
        screen.page.goto((folder / name / "report.html").as_uri())
        save(screen, name, full_page=True, clip={"x": 113, "y": 0, "width": 1140, "height": height})


def validation(folder, screen):
    scans = sorted((data_folder() / "sarcoma" / "nifti").iterdir())[:3]
    rows = (f"{s.name},{s / 'PET_image.nii.gz'},{s / 'PET_mask.nii.gz'},SUV\n" for s in scans)
    (table := folder / "contours.csv").write_text("id,scan,truth,unit\n" + "".join(rows))
    petvol.studies.validate(table, runner=petvol.Runner(jobs=0)).write(folder / "validation")
    screen.page.goto((folder / "validation" / "report.html").as_uri())
    top = screen.page.locator(".worst").bounding_box()["y"]
    clip = {"x": 113, "y": top, "width": 1140, "height": 530}
    save(screen, "validation", full_page=True, clip=clip)


def main(folder, screen):
    scanner_checks(folder, screen)
    validation(folder, screen)
    trial(folder / "trial", screen)
    weaker = [(at, mm - 3, 0.62 * suv) for at, mm, suv in (*MASS, NODES[2])]
    for name, lesions, motion in (("a", MASS + NODES, None), ("b", weaker, pose((6, 4, -9)))):
        image = whole_body(lesions, grid=GRID, motion=motion, noise=0.13, heart=5)
        io.write_image(image, folder / f"{name}.nii")
        write_organs(folder / name, motion)

    with served(screen, "view", folder / "a.nii", "--out", folder, "--label", "007"):
        for at in (LUNG, *(node[0] for node in NODES)):
            screen.click(at)
        screen.page.locator(".summary").first.click()
        screen.page.get_by_label("Name").fill("Right lower lobe")
        screen.page.keyboard.press("Enter")
        screen.settle()
        report = screen.export(folder) / "report.html"
    screen.page.goto(report.as_uri())
    save(screen, "report", full_page=True, clip={"x": 113, "y": 0, "width": 1140, "height": 1420})

    (manifest := folder / "manifest.csv").write_text(
        "id,visit,scan,protocol,weight,height,sex,action,mask\n"
        "007,baseline,a.nii,whole-body,75,175,M,label,a\n"
        "007,week 6,b.nii,whole-body,75,175,M,label,b"
    )
    petvol.batch(manifest, folder / "cohort")
    with served(screen, "review", folder / "cohort", "--reader", "AB"):
        for place, keys in enumerate((["Shift+N", "Enter"], ["Shift+N"]), 1):
            screen.page.wait_for_selector(f"text=Scan {place} of")
            for key in keys:
                screen.page.keyboard.press(key)
        screen.settle()
        screen.find(LUNG)
        save(screen, "review")

    for picture in (viewer, tutorial, outline, burden, radiotherapy):
        picture(folder, screen)
    intake(folder, screen)


@contextmanager
def viewing(screen, folder, scan, *options):
    screen.grid = Upright(petvol.read(scan).grid).grid
    with served(screen, "view", scan, "--out", folder, *options):
        yield


def run(folder, command):
    subprocess.run([sys.executable, "-m", "petvol", *command.split()], cwd=folder, check=True)


def save_between(screen, name, top, bottom):
    """Saves a report from the top of one element to the bottom of another."""
    first, last = (screen.page.locator(each).first.bounding_box() for each in (top, bottom))
    height = last["y"] + last["height"] - first["y"]
    clip = {"x": 113, "y": first["y"] - 12, "width": 1140, "height": height + 24}
    save(screen, name, full_page=True, clip=clip)


def zoom(screen, at, steps):
    screen.page.mouse.move(*screen.find(at))
    for _ in range(steps):
        screen.page.keyboard.press("+")
    screen.settle()


def viewer(folder, screen):
    thorax = data_folder() / "thorax"
    with viewing(screen, folder, thorax / "pet", "--ct", thorax / "ct"):
        screen.page.fill("#top", "25")
        screen.click(NODE)
        screen.click(HILUM)
        zoom(screen, HILUM, 2)
        screen.page.screenshot(path=IMAGES / "viewer.png")  # in full colour, for the README


def tutorial(folder, screen):
    run(folder, "phantom simulate --patient fdg --field thorax --seed 4 --format dicom --out p")
    run(folder, "segment p/scan --at 38,-75,388 --out first")
    screen.page.goto((folder / "first" / "report.html").as_uri())
    save_between(screen, "tutorial", ".overview", ".close-up")


def outline(folder, screen):
    with viewing(screen, folder, data_folder() / "cervix" / "pet"):
        screen.page.fill("#top", "15")
        screen.click(CERVIX)
        screen.page.get_by_label("Overlay a method").select_option("t42")
        zoom(screen, CERVIX, 6)
        save(screen, "outline")


def burden(folder, screen):
    with viewing(screen, folder, data_folder() / "whole-body" / "image"):
        screen.page.get_by_role("button", name="Preselect").click()
        screen.settle()
        screen.page.keyboard.press("Shift+N")
        screen.settle()
        screen.find((44.5, 44.5, -789.7))
        save(screen, "burden")


def radiotherapy(folder, screen):
    shutil.copytree(data_folder() / "thorax", folder, dirs_exist_ok=True)
    run(folder, "segment pet --at -46,-13,-132 --ct ct --ctv-mm 5 --ptv-mm 4 --out targets")
    screen.page.goto((folder / "targets" / "report.html").as_uri())
    save_between(screen, "fusion", "section:has-text('Fusion')", "section:has-text('GTV1')")


def intake(folder, screen):
    scanner = {"Manufacturer": "SIEMENS", "ManufacturerModelName": "Biograph mCT"}
    scanner["ReconstructionMethod"] = "OSEM 3i21s"
    image, site = whole_body(), folder / "site"
    later = {"AcquisitionTime": "112400", "PatientWeight": None}
    for who, days, pets in (
        ("H-4711", 0, [{}]),
        ("H-4711", 43, [{}, {"ReconstructionMethod": "PSF+TOF 2i21s", "SeriesNumber": 5}]),
        ("H-0815", 5, [{"PatientWeight": 82}]),
        ("H-0815", 46, [later]),
    ):
        exam = Exam(who, days)
        files = exam.ct(image.array, image.grid, ConvolutionKernel="B30f") + exam.uncorrected()
        files += (each for changes in pets for each in exam.pet(image, **scanner | changes))
        zipped(files, site / f"{days}.zip")
    shutil.copy(site / "0.zip", site / "again.zip")
    command = [sys.executable, "-m", "petvol", "manifest", site, "--out", folder / "site.csv"]
    subprocess.run(command, check=True)
    screen.page.goto((folder / "site-intake.html").as_uri())
    save(screen, "intake", full_page=True, clip={"x": 113, "y": 0, "width": 1140, "height": 1120})


def trial(folder, screen):
    """Two readers and an adjudicator read simulated follow-ups of the thorax scan."""
    body, page = Body.read(data_folder(), "thorax"), screen.page
    rows, cohort = ["id,visit,scan,protocol,weight,height,sex"], folder / "cohort"
    for number, change in enumerate((0.76, 1.5, 0.55, 0.35), 1):
        for visit, tumour in (("baseline", 0.5), ("week 6", 0.5 * change)):
            image = scan(body, tumour=tumour, spacing_mm=(4, 4, 4), seed=len(rows))
            io.write_image(image, folder / f"{len(rows)}.nii")
            rows.append(f"{number:03},{visit},{len(rows)}.nii,whole-body,70,175,M")
    (manifest := folder / "manifest.csv").write_text("\n".join(rows))
    petvol.batch(manifest, cohort)
    for reader, scans in (("AB", 8), ("CD", 2)):
        with served(screen, "review", cohort, "--reader", reader):
            for place in range(1, scans + 1):
                page.wait_for_selector(f"text=Scan {place} of")
                screen.settle()
                page.keyboard.press("Shift+N")
                screen.settle()
                while page.get_by_role("button", name="Dismiss").count():
                    page.get_by_role("button", name="Dismiss").first.click()
                    screen.settle()
                if (reader, place) == ("CD", 2):
                    screen.press("Overrule")
                    page.get_by_label("Category").select_option("PMR")
                    page.get_by_label("Reason").fill("Clearly less uptake")
                    screen.press("Use this category")
                page.keyboard.press("Enter")
            page.wait_for_selector("text=signed 8 of 8" if scans == 8 else "text=Scan 3 of")
    with served(screen, "review", cohort, "--reader", "EF", "--adjudicate"):
        save(screen, "adjudication")
        screen.press("Choose AB")
        page.get_by_label("Reason").fill("The fall is under 30%")
        screen.press("Decide")
        page.wait_for_selector("text=decided on")
    petvol.batch(manifest, cohort)
    page.goto((cohort / "index.html").as_uri())
    save(screen, "cohort", full_page=True, clip={"x": 113, "y": 160, "width": 1140, "height": 800})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = Screen(browser.new_page(viewport={"width": 1366, "height": 768}))
        tab.grid = Upright(GRID).grid
        main(Path(temporary), tab)
