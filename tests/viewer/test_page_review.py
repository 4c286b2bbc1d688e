"""Two readers read a trial in a browser, and the tables, the response and the agreement follow."""

import signal

import pytest
from anatomy_builders import AXILLA, GRID, LIVER, LUNG
from patient import table
from playwright.sync_api import expect
from trial import Trial

from petvol.cli import main
from petvol.report.upright import Upright


def arrive(screen, place):
    expect(screen.page.locator("#worklist")).to_have_text(f"Scan {place} of 6")
    screen.settle()


def test_two_readers_read_a_cohort_with_two_time_points(screens, start, tmp_path):
    trial = Trial(tmp_path, ("007", "008", "009"))
    servers = {name: start(trial.out, "--reader", name, command="review") for name in ("AB", "CD")}
    tabs = {name: screens() for name in servers}
    for name, screen in tabs.items():
        screen.grid = Upright(GRID).grid
        screen.open(servers[name])
    for place in range(1, 7):
        for name, screen in tabs.items():
            page = screen.page
            arrive(screen, place)
            assert len(screen.text(".organ")) == 5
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
                assert screen.text("#percist") == ["PMR, provisional"]
            page.keyboard.press("Enter")
    for screen in tabs.values():
        expect(screen.page.locator("#progress")).to_contain_text("signed 6 of 6")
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
