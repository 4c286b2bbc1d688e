"""Find, and another program's proposals, in a browser."""

from patient import BLADDER, BRAIN, GRID, NODE, TUMOUR, ball, table
from playwright.sync_api import expect

from petvol import io


def test_proposals_are_removed_restored_and_accepted(screen, start, scan, tmp_path):
    io.write_labels([ball(at, 8) for at in (TUMOUR, NODE, BLADDER)], GRID, tmp_path / "model.nii")
    for name, at in (("urinary_bladder", BLADDER), ("brain", BRAIN)):
        io.write_labels([ball(at, 22)], GRID, tmp_path / "organs" / f"{name}.nii")
    given = ("--proposals", tmp_path / "model.nii", "--organ-mask", tmp_path / "organs")
    screen.open(start(out := tmp_path / "work", scan, *given))
    page = screen.page
    assert screen.text(".organ") == ["bladder"]
    assert "The tracer is not stated" in screen.text("#tracer")[0]
    page.get_by_text("By site").click()
    expect(page.locator("#sites")).to_contain_text("normal uptake")

    for key, count in (("n", "2"), ("Control+z", "3"), ("n", "2")):
        page.keyboard.press(key)
        expect(page.locator("#total-count")).to_have_text(count)
    expect(page.locator("#sites table")).to_be_visible()
    for _ in range(2):
        screen.press("Find")
    expect(page.get_by_text("No further lesion was found.")).to_be_visible()
    page.get_by_label("Reviewed").check()
    expect(page.locator("#total")).to_contain_text("TMTV")
    rows = table(screen.export(out) / "lesions.csv")
    assert [row["site"] for row in rows[:2]] == screen.text(".site")[:2]
    assert {row["status"] for row in rows} == {"reviewed"}
