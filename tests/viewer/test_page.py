"""The page, driven in Chromium as a reader would."""

import numpy as np
import pytest
from contour_builders import structure_set
from patient import (
    BLADDER,
    BRAIN,
    LIVER,
    NODE,
    TUMOUR,
    ball,
    marked,
    mass,
    restored,
    table,
    write_ct,
)
from playwright.sync_api import expect

from petvol import io
from petvol.core.formatting import format_value
from petvol.report.upright import Upright

VIEWS = ("axial", "coronal", "sagittal", "projection")


def test_click_edit_undo_reload_and_export_on_the_real_scan(screen, start, data, tmp_path):
    scan, tumour = data / "whole-body" / "image", (44.5, 44.5, -789.7)
    image = io.read(scan)
    screen.grid = Upright(image.grid).grid
    screen.open(server := start(tmp_path, scan))
    screen.click(tumour)
    assert screen.text(".max") == ["7.91"]
    drawn = screen.text(".summary")

    screen.press("Brush")
    screen.drag(screen.find(tumour, 0, 20), screen.find(tumour, -40, 60))
    assert screen.text(".edited") == ["edited"]
    assert not screen.text(".estimate")
    painted = screen.text(".summary")
    screen.press("Eraser")
    screen.drag(screen.find(tumour), screen.find(tumour, 30))
    assert screen.text(".summary") not in (drawn, painted)
    for button, expected in (("Undo", painted), ("Undo", drawn), ("Redo", painted)):
        screen.press(button)
        assert screen.text(".summary") == expected

    screen.page.reload()
    screen.settle()
    assert screen.text(".summary") == painted
    server.kill()
    screen.page.mouse.click(300, 300)
    expect(screen.page.get_by_role("alert")).to_contain_text("start petvol again")
    screen.open(start(tmp_path, scan))
    assert screen.text(".summary") == painted

    folder = screen.export(tmp_path, "rtstruct", "sr")
    (row,) = table(folder / "lesions.csv")
    for column in ("max", "peak", "mean", "tlg"):
        assert screen.text(f".{column}") == [format_value(float(row[column]), 3)]
    for name in ("mask-mixed.nii.gz", "seg-mixed.dcm", "rtstruct-mixed.dcm"):
        (mask,) = io.read_masks(folder / name, image).values()
        assert screen.text(".volume") == [f"{format_value(mask.volume_ml, 3)} mL"]
    assert row["edited"] == "true"
    with screen.page.expect_download() as download:
        screen.page.get_by_role("link", name="sr-mixed.dcm").click()
    assert download.value.path().read_bytes() == (folder / "sr-mixed.dcm").read_bytes()


@pytest.mark.parametrize(
    ("order", "signs"), [((0, 1, 2), (1, 1, 1)), ((2, 0, 1), (-1, 1, -1)), ((1, 0, 2), (1, -1, -1))]
)
def test_a_marker_is_on_its_side_in_every_view(screen, start, tmp_path, order, signs):
    io.write_image(restored(marked(), order, signs), scan := tmp_path / "marked.nii")
    screen.open(server := start(tmp_path, scan))
    screen.press("Locate")
    screen.page.keyboard.press("h")

    def black(view):
        pixels = screen.pixels(view)
        spots = np.argwhere((pixels.max(axis=2) < 106) & (np.ptp(pixels, axis=2) == 0))  # half way
        return spots, spots.mean(axis=0) - np.divide(pixels.shape[:2], 2)

    y, x = black("projection")[0].mean(axis=0)
    screen.page.locator("#projection canvas").click(position={"x": x, "y": y})
    expect(screen.page.locator("#readout")).to_contain_text("9.00 SUVbw")
    screen.settle()
    for view, letters in zip(
        VIEWS, screen.run("main", "return it.panes.map((p) => p.letters)"), strict=True
    ):
        spots, (y, x) = black(view)
        assert {letters[int(x > 0)], letters[2 + int(y > 0)]} < {"L", "A", "S"}, view
        assert np.ptp(spots[:, 0]) == pytest.approx(np.ptp(spots[:, 1]), rel=0.05)
    for _ in range(18):
        screen.page.mouse.wheel(0, 100)
    screen.settle()
    assert black("projection")[1][1] < 0
    assert screen.run("main", "return it.panes[3].letters[0]") == "L"
    server.kill()


def test_the_list_its_refusals_and_the_whole_body_flow(screen, start, scan, tmp_path):
    page = screen.page
    screen.open(start(tmp_path, scan, "--method", "t42"))
    assert "<img src=x" in screen.text("#about")[0]
    screen.click(LIVER)
    expect(page.get_by_role("alert")).to_contain_text("box")
    bubble, (x, y) = page.get_by_role("alert").bounding_box(), screen.find(LIVER)
    assert (bubble["x"], bubble["y"]) == pytest.approx((x, y), abs=20)

    screen.click(TUMOUR)
    page.get_by_label("Name").fill(name := "<img src=x onerror=alert(2)>")
    page.keyboard.press("Enter")
    screen.settle()
    page.get_by_label("Overlay a method").select_option("t50")
    screen.settle()
    (compared,) = screen.text(".overlay")
    page.get_by_label("Lesion's method").select_option("t50")
    screen.settle()
    assert screen.text(".name") == [name]
    assert screen.text(".volume")[0] in compared

    whole = screen.text("#total-volume")
    screen.press("Split")
    screen.drag(screen.find(TUMOUR, 2, -30), screen.find(TUMOUR, 2, 30))
    assert (screen.text("#total-count"), screen.text("#total-volume")) == (["2"], whole)
    screen.press("Merge")
    page.locator(".summary").last.click()
    screen.settle()
    screen.press("Box")
    screen.drag(screen.find(TUMOUR, 0, -30), screen.find(TUMOUR, 30, 30))
    assert screen.text("#total-count") == ["1"]
    assert screen.text("#total-volume") != whole
    screen.press("Delete")

    page.get_by_text("Preselect").click()
    screen.settle()
    for organ in (BRAIN, BLADDER):
        screen.click(organ)
    screen.press("Outline")
    screen.click(NODE)
    assert "No liver is in view" in screen.text("#review")[0]
    assert "TMTV" not in page.inner_text("body")
    page.get_by_label("Reviewed").click()
    expect(page.locator("#total")).to_contain_text("TMTV")
    (total,) = table(screen.export(tmp_path) / "totals.csv")
    assert (total["name"], total["method"], total["lesions"]) == ("TMTV", "suv4", "2")
    assert screen.text("#total-volume") == [f"{format_value(float(total['volume_ml']), 3)} mL"]
    assert format_value(float(total["sul_peak"]), 3) in screen.text("#review")[0]


def test_looking_fusion_and_loading_contours(screen, start, scan, tmp_path):
    page = screen.page
    screen.open(start(tmp_path, scan, "--ct", write_ct(tmp_path / "ct")))
    page.mouse.move(*screen.find(TUMOUR))
    expect(page.locator("#readout")).to_contain_text("700 HU at 42.0,-18.0,-291.0")
    page.keyboard.press("h")
    page.fill("#blend", "0")
    bone = np.argwhere(screen.pixels("axial").min(axis=2) > 240)
    box = page.locator("#axial").bounding_box()
    centre = bone.mean(axis=0)[::-1] + np.array([box["x"], box["y"]])
    assert centre == pytest.approx(screen.find(TUMOUR), abs=1.5)
    page.mouse.wheel(0, 100)
    expect(page.locator("#readout")).to_contain_text("-18.0,-294.0")

    spot, apart = screen.find(TUMOUR), screen.find(TUMOUR, 20)[0] - screen.find(TUMOUR)[0]
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    screen.drag(spot, (spot[0] - 40, spot[1]))
    assert screen.find(TUMOUR, 20)[0] == pytest.approx(spot[0] - 40 + 1.25 * apart, abs=1.5)
    screen.drag(spot, (spot[0] + 139, spot[1]), button="right")
    assert page.input_value("#top") == "12"

    io.write_rtstruct({"<b>GTV": ball(TUMOUR, 17)}, io.read(scan), path := tmp_path / "rs")
    screen.press("Load contours")
    page.set_input_files("[type=file]", path)
    screen.press("Load")
    expect(page.locator(".name")).to_have_text("<b>GTV")
    assert screen.text(".volume") == [f"{ball(TUMOUR, 17).volume_ml:.1f} mL"]
    assert (screen.export(tmp_path, "rtstruct") / "pet-mask-given.nii.gz").exists()


def test_the_load_dialog_stays_open_to_name_rois_that_are_left_out(screen, start, scan, tmp_path):
    x, y, z = TUMOUR
    sides = [(-14, -14), (14, -14), (14, 14), (-14, 14)]
    cube = [[(x + u, y + v, z + w) for u, v in sides] for w in range(-12, 13, 3)]
    path = structure_set(tmp_path, [("<b>Isocentre", [[TUMOUR]]), ("GTV", cube)])
    screen.open(start(tmp_path / "out", scan))
    screen.press("Load contours")
    screen.page.set_input_files("[type=file]", path)
    screen.press("Load")
    outcome = screen.page.locator("#load-dialog .outcome")
    expect(outcome).to_contain_text("'<b>Isocentre' is left out: it has only points (POINT)")
    expect(outcome).to_be_visible()
    assert screen.text(".name") == ["GTV"]


def test_only_a_whole_body_total_states_its_coverage(screen, start, scan, tmp_path):
    screen.open(start(tmp_path, scan))
    assert not screen.text("#coverage")
    screen.press("Preselect SUV ≥ 4, ≥ 3 mL")
    (total,) = table(screen.export(tmp_path) / "totals.csv")
    assert screen.text("#coverage") == [f"The total covers {total['coverage']}."]


def test_without_a_scan_it_opens_the_demo_phantom(screen, start, tmp_path):
    screen.open(start(tmp_path))
    assert "Simulated" in screen.text("#about")[0]
    screen.press("Export")
    expect(screen.page.locator("[name=seg]")).to_be_disabled()
    screen.press("Write files")
    expect(screen.page.locator("#export-dialog .refusal")).to_contain_text("Click a lesion first")


def test_keys_step_between_outlines_and_modified_clicks_correct(screen, start, tmp_path):
    image, bulk = mass(nodule := (20, 0, 0)), (-20, 0, 0)
    io.write_image(image, scan := tmp_path / "mass.nii")
    screen.grid = Upright(image.grid).grid
    screen.open(start(tmp_path, scan))

    def volume_ml():
        screen.settle()
        return float(screen.text(".volume")[0].split()[0])

    screen.click(nodule)
    for key, true_ml in ((">", 230), ("<", 11.5)):
        for _ in range(3):
            screen.page.keyboard.press(key)
        assert volume_ml() == pytest.approx(true_ml, rel=0.3)
    volumes = []
    for key in ("Shift", "Control"):
        spot = screen.find(bulk)
        screen.page.keyboard.down(key)
        screen.page.mouse.click(*spot)
        screen.page.keyboard.up(key)
        volumes.append(volume_ml())
    assert volumes[1] < volumes[0] == pytest.approx(230, rel=0.15)
    screen.press("Undo")
    assert volume_ml() == volumes[0]
    assert len(screen.text(".summary")) == 1


def test_work_is_offered_when_the_scan_is_reopened_with_another_weight(
    screen, start, scan, tmp_path
):
    screen.open(first := start(tmp_path, scan))
    screen.click(TUMOUR)
    first.kill()
    screen.open(start(tmp_path, scan, "--weight-kg", "35"))
    expect(screen.page.locator("#earlier-work")).to_contain_text("Work with 1 contour was saved")
    screen.press("Open it to check")
    assert float(*screen.text(".max")) == pytest.approx(4, abs=0.2)
    expect(screen.page.locator("#earlier-work")).to_be_hidden()
