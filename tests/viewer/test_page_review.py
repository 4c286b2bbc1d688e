"""Two readers read a trial in a browser, and the tables, the response and the agreement follow."""

import signal
from dataclasses import replace

import pytest
from anatomy_builders import AXILLA, GRID, LIVER, LUNG
from patient import table
from playwright.sync_api import expect
from trial import Trial

from petvol import io
from petvol.cli import main
from petvol.report.upright import Upright


def arrive(screen, place, count=4):
    expect(screen.page.locator("#worklist")).to_have_text(f"Scan {place} of {count}")
    screen.settle()


def test_two_readers_read_a_cohort_with_two_time_points(screens, start, tmp_path):
    trial = Trial(tmp_path, ("007", "008"))
    servers = {name: start(trial.out, "--reader", name, command="review") for name in ("AB", "CD")}
    tabs = {name: screens() for name in servers}
    for name, screen in tabs.items():
        screen.grid = Upright(GRID).grid
        screen.open(servers[name])
    for place in range(1, 5):
        for name, screen in tabs.items():
            page = screen.page
            arrive(screen, place)
            assert len(screen.text(".organ")) == 5
            if (name, place) == ("AB", 2):
                page.keyboard.press("w")
                expect(page.locator("#progress")).to_contain_text("Left to do: 3 unread.")
                page.keyboard.type("007")
                assert screen.text("#scans a") == ["007 (baseline)", "007 (week 6)"]
                page.get_by_label("Only what is left to do").check()
                assert screen.text("#scans a") == ["007 (week 6)"]
                screen.press("Close")
            page.keyboard.press("n")
            screen.settle()
            if place == 1:
                assert "SUL 1.8" in screen.text("#liver")[0]
                screen.press("Set liver")
                screen.click(LUNG)
                expect(page.get_by_role("alert")).to_contain_text("liver's right lobe")
                screen.click(LIVER)
                expect(page.locator("[data-tool=outline]")).to_have_attribute(
                    "aria-pressed", "true"
                )
            if (name, place) == ("AB", 1):
                screen.press("Eraser")
                screen.drag(screen.find(AXILLA, -20), screen.find(AXILLA, 20))
                corrected = screen.text("#total-volume")[0]
            if place % 2 == 0:
                expect(page.locator("#baseline-axial")).to_be_visible()
                assert screen.text("#category") == ["PMR"]
            page.keyboard.press("Enter")
    for screen in tabs.values():
        expect(screen.page.locator("#progress")).to_contain_text("signed 4 of 4")
    servers["CD"].kill()
    servers["AB"].process.send_signal(signal.SIGINT)
    servers["AB"].process.communicate()

    assert trial.table("response", "patient", "percist", "provisional") == [
        (name, "PMR", "false") for name in trial.patients
    ]
    reads = {(r["id"], r["time_point"], r["reader"]): r for r in trial.table("reads")}
    ours, theirs = (float(reads["007", "baseline", name]["volume_ml"]) for name in servers)
    assert theirs > ours == pytest.approx(float(corrected.split()[0]), abs=0.05)
    assert float(trial.table("response")[0]["tmtv_ml_from"]) == ours
    assert main(["study", "repeatability", str(trial.out), "--out", str(tmp_path / "agree")]) == 0
    dice = sorted(float(row["dice"]) for row in table(tmp_path / "agree" / "dice.csv"))
    assert 0.8 < dice[0] < dice[-1] == 1


def give_reason(screen, reason, verb):
    screen.page.get_by_label("Reason").fill(reason)
    screen.press(verb)


def test_what_is_signed_in_the_page_is_what_the_tables_hold(screens, start, relapse):
    def opened(reader, *words):
        (screen := screens()).grid = Upright(GRID).grid
        screen.server = start(relapse.out, "--reader", reader, *words, command="review")
        screen.open(screen.server)
        return screen

    def sign(screen, place):
        arrive(screen, place, 3)
        screen.page.keyboard.press("Shift+N")
        screen.settle()
        screen.page.keyboard.press("Enter")

    def stop(screen):
        screen.server.process.send_signal(signal.SIGINT)
        screen.server.process.communicate()
        return relapse.table("response", "percist", "reader", "status")

    first = opened("AB")
    page = first.page
    sign(first, 1)
    arrive(first, 2, 3)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("probably normal uptake")
    page.locator("#lesions li", has_text="bladder").locator(".summary").click()
    first.press("This is a lesion")
    assert first.text("#category") == ["PMD"]
    first.press("Normal uptake")
    assert first.text("#category") == ["PMR"]
    sign(first, 2)

    arrive(first, 3, 3)  # a new lesion lies where the heart was
    page.keyboard.press("Shift+N")
    first.settle()
    expect(page.get_by_role("button", name="Accept")).to_be_in_viewport(ratio=1)
    page.locator(".track .quiet").first.click()
    first.press("At baseline…")
    page.get_by_label("Present, but not outlined").focus()
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
        first.settle()
    expect(page.locator(".track .new")).to_have_text("new, by the reader")
    assert not list(relapse.out.glob("reads/*week+12/log.jsonl"))
    first.press("Sign as AB")
    expect(page.locator("#progress")).to_contain_text("signed 3 of 3")

    (relapse.out / "response.csv").write_text("edited")
    second = opened("CD")
    arrive(second, 1, 3)
    second.page.keyboard.press("PageDown")
    sign(second, 2)  # AB's baseline is not CD's
    expect(second.page.get_by_role("alert")).to_contain_text("Sign 007 (baseline) first")
    second.page.keyboard.press("PageUp")
    sign(second, 1)
    arrive(second, 2, 3)
    second.press("Overrule")
    second.page.get_by_label("Category").select_option("SMD")
    give_reason(second, "Motion", "Use this category")
    sign(second, 2)
    arrive(second, 3, 3)
    path = relapse.folder / "007 week 12.nii"
    original, image = path.read_bytes(), io.read(path)
    io.write_image(replace(image, array=2 * image.array), path, overwrite=True)
    second.press("Accept")
    sign(second, 3)
    expect(second.page.get_by_role("alert")).to_contain_text("has changed")
    path.write_bytes(original)
    assert stop(second) == [(name, "AB", "awaiting adjudication") for name in ("PMR", "PMD")]

    assert list(relapse.out.glob("response-edited-*.csv"))
    assert "awaiting adjudication" in (relapse.out / "index.html").read_text("utf-8")

    third = opened("EF", "--adjudicate")
    expect(third.page.locator("#adjudication td a")).to_contain_text(["PMR", "SMD"])
    third.press("Choose AB")
    give_reason(third, "No motion", "Decide")
    expect(third.page.locator("#progress")).to_contain_text("decided on 5 of 5")
    assert stop(third) == [("PMR", "AB", "signed"), ("PMD", "AB", "signed")]

    first.open(first.server)
    first.press("Reopen")
    give_reason(first, "A second look", "Reopen the read")
    sign(first, 1)
    arrive(first, 2, 3)
    expect(page.locator("#obstacles")).to_contain_text("changed since you signed")
    stop(first)
    events = len(relapse.table("audit"))
    relapse.labels["week 12"] = "week 14"
    relapse.run(overwrite=True)
    assert relapse.table("response", "percist", "status") == [("PMR", "stale"), ("PMD", "stale")]
    assert len(relapse.table("audit")) == events + 1
