"""The reference for commands and columns says what the code does."""

import csv
import re
import shlex
from pathlib import Path

import pytest

from petvol import io, studies
from petvol.cli.app import app_for
from petvol.cohort.tables.rows import COLUMNS
from scripts.write_reference import PAGES, ROOT, filled

COMMANDS_PAGE, COLUMNS_PAGE, _ = (page.read_text(encoding="utf-8") for page in PAGES)
SECTIONS = dict(re.findall(r"(?ms)^### (.+?)\n(.*?)(?=^#|\Z)", COLUMNS_PAGE))
BY_ANCHOR = {title.replace(".", "").replace(" ", "-"): title for title in SECTIONS}
IN_HATT2011 = {
    "summary.csv": "summary.csv of study robustness",
    "calibration.csv": "summary.csv of study calibrate",
    "spheres.csv": "spheres.csv of study calibrate",
    "repeatability.csv": "summary.csv of study repeatability",
    "lesions.csv": "lesions.csv of study repeatability",
    "failures.csv": "failures.csv of a study",
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_page_is_up_to_date(page):
    text = page.read_text(encoding="utf-8")
    is_current = text == filled(text)  # pytest would take minutes to show how two pages differ
    assert is_current, "run: python scripts/write_reference.py"


def test_every_command_has_an_example_that_parses():
    sections = re.findall(r"(?ms)^## (petvol .+?)\n(.*?)(?=^## )", COMMANDS_PAGE)
    assert len(sections) > 20
    for command, text in sections:
        _, *words = shlex.split(re.search(rf"Example: `({command}.*)`", text)[1])
        app_for(words).parse_args(words)


def test_every_table_that_the_source_names_is_on_the_page():
    texts = (file.read_text(encoding="utf-8") for file in (ROOT / "src").rglob("*.py"))
    code = (line for text in texts for line in text.splitlines() if ">>>" not in line)
    named = {name for line in code for name in re.findall(r'"([\w-]+\.csv)"', line)}
    assert named - set(re.findall(r"[\w-]+\.csv", COLUMNS_PAGE)) == set()


def described(title):
    cells = re.findall(r"(?m)^\| (`.+?) \|", SECTIONS[title])
    return set(re.findall(r"`(\w+)`", " ".join(cells)))


def test_the_columns_that_are_written_are_those_that_are_described(
    petvol, dicom, nema_scan, cube_table, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    io.write_image(nema_scan.image, "nema.nii.gz")
    small = "--scanner discovery-ls --voxels large --minutes 1 --contrast 8"
    for line in (
        f"tmtv {shlex.quote(str(dicom))} --out scan",
        f"manifest {shlex.quote(str(dicom))} --out manifest.csv",
        f"validate {cube_table.name} --method t50 --jobs 0 --out validate",
        "phantom analyse nema.nii.gz --ratio 8 --method t50 --out analyse",
        "phantom harmonise nema.nii.gz --ratio 8 --standard earl1 --out harmonise",
        f"phantom simulate {small} --cylinder 1 --out cylinder",
        "phantom uniformity cylinder/scan.nii.gz --out uniformity",
        f"phantom simulate {small} --out spheres",
        "phantom simulate --patient fdg --field pelvis --voxel-mm 8 --out patient",
        f"study scans {small} --jobs 0 --out simulated",
        "study hatt2011 simulated/scans.csv --method t50 --runs 2 --jobs 0 --out hatt2011",
    ):
        assert petvol(*shlex.split(line)).status == 0, line
    masks = {"sphere": nema_scan.truths[0].mask}
    reads = [studies.Read("a", "a", None, reader, masks, nema_scan.image) for reader in "AB"]
    studies.agreement(reads).write("an agreement study")

    written = {title: set() for title in SECTIONS}

    def add(name, writer, columns):
        title = f"{name} of {writer}" if f"{name} of {writer}" in SECTIONS else name
        written[title] |= {re.sub(r"^(rc_\w+_)\d+$", r"\1D", column) for column in columns}

    for name, columns in COLUMNS.items():
        add(f"{name}.csv", "a cohort", columns)
    for file in [*Path().glob("*/*.csv"), Path("manifest-key.csv")]:
        renamed = file.parent.name == "hatt2011" or file.name == "failures.csv"
        name = IN_HATT2011.get(file.name, file.name) if renamed else file.name
        add(name, file.parent.name, next(csv.reader(file.read_text("utf-8-sig").splitlines())))

    for title, columns in written.items():
        linked = (BY_ANCHOR[each] for each in re.findall(r"\]\(#(.+?)\)", SECTIONS[title]))
        assert columns, f"this test writes no {title}"
        assert columns - described(title).union(*map(described, linked)) == set(), title
        assert described(title) - columns == set(), title
