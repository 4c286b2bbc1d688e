"""From a site's folder to signed responses, by three commands and no hand-edited file."""

import signal

import numpy as np
from anatomy_builders import AXILLA, between, whole_body
from dicom_builders import save
from patient import table
from playwright.sync_api import expect
from site_builders import SECRETS, Exam, zipped

from petvol.report.upright import Upright


def chest(suv, seed):
    return between(whole_body([(AXILLA, 20, suv)], seed=seed, heart=1.7, kidney=2), -570, -220)


def deliver(site):
    """One patient responds, and comes in folders. The other progresses, and comes in one zip."""
    exams = []
    for seed, (who, days, suv) in enumerate(
        [("H-4711", 0, 10), ("H-4711", 42, 5.5), ("H-0815", 0, 8), ("H-0815", 40, 13)]
    ):
        exam, pet = Exam(who, days), chest(suv, seed)
        ct = np.where(pet.array > 0.3, 1064, 24)
        exams.append((exam.pet(pet), exam.uncorrected(), exam.ct(ct, pet.grid)))
    for visit, series in zip("ba", exams[:2], strict=True):
        for name, files in zip(("PET", "NAC", "CT"), series, strict=True):
            save(files, site / "Müller Zoë" / visit / name)
    zipped(
        [file for series in exams[2:] for files in series for file in files], site / "Okafor.zip"
    )
    zipped(exams[0][0], site / "Müller again.zip")
    for stray in ("Müller Zoë/b/PET/Thumbs.db", "Müller.pdf", "Müller Zoë/broken.dcm"):
        (site / stray).write_text("Müller")
    return pet.grid


def test_a_sites_folder_goes_to_signed_responses(petvol, screen, start, tmp_path):
    page, manifest, out = screen.page, tmp_path / "manifest.csv", tmp_path / "cohort"
    screen.grid = Upright(deliver(tmp_path / "site")).grid

    listing = petvol("manifest", tmp_path / "site", "--out", manifest)
    assert (listing.status, "Müller again.zip" in listing.err) == (0, True)
    page.set_content((tmp_path / "manifest-intake.html").read_text("utf-8"))
    expect(page.locator(".card").first).to_contain_text("4in the manifest")
    expect(page.locator(".finding")).to_contain_text(["Sent more than once"])

    assert petvol("batch", manifest, "--out", out, "--jobs", 0).status == 0

    screen.open(server := start(out, "--reader", "AB", command="review"))
    for place in range(1, 5):
        expect(page.locator("#worklist")).to_have_text(f"Scan {place} of 4")
        while screen.run("main", "return it.panes.filter((pane) => pane.shown?.ctNote).length"):
            page.wait_for_timeout(50)
        page.mouse.move(*screen.find(AXILLA))
        expect(page.locator("#readout")).to_contain_text(" 40 HU")
        page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_contain_text("signed 4 of 4")
    server.process.send_signal(signal.SIGINT)
    server.process.communicate()

    columns = ("from", "to", "percist", "status")
    assert {tuple(map(row.get, columns)) for row in table(out / "response.csv")} == {
        ("day 0", "day 42", "PMR", "signed"),
        ("day 0", "day 40", "PMD", "signed"),
    }
    written = [
        file for file in out.rglob("*") if file.suffix in (".csv", ".json", ".jsonl", ".html")
    ]
    text = "".join(f"{file.relative_to(out)} {file.read_text('utf-8')}" for file in written)
    assert not [secret for secret in SECRETS if secret in text]
