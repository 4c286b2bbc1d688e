"""The second step, in a browser: what the reader chose stays chosen, and no tab acts blind."""

import re

import numpy as np
import pytest
from patient import BLADDER, GRID, LIVER, NODE, TUMOUR, ball, table
from playwright.sync_api import expect

from petvol import io
from petvol.core.formatting import format_value
from petvol.core.profile import ScannerProfile


@pytest.fixture
def server(start, scan, tmp_path):
    yield (server := start(tmp_path, scan, "--method", "t42"))
    server.kill()


def state(screen, key):
    return screen.run("store", "return it.state[value]", key)


def hold_answers(screen):
    """Steps wait at the browser's door until the function returned is called."""
    held = []
    screen.page.route(re.compile(r"/act\?"), lambda route: held.append(route), times=1)

    def release():
        expect(screen.page.locator("#saved")).to_have_text("Working…")
        screen.page.wait_for_timeout(100)
        held.pop().continue_()
        screen.settle()

    return release


def test_a_stale_tab_is_refreshed_and_does_nothing(screens, server, tmp_path):
    one, other = screens(), screens()
    one.open(server)
    for point in (TUMOUR, NODE):
        one.click(point)
    other.open(server)
    other.page.locator(".summary").last.click()
    other.settle()
    for act in (lambda: other.press("Delete"), lambda: other.press("Undo")):
        one.page.locator(".summary").last.click()
        one.press("Delete")
        one.click(BLADDER)
        shown = one.text(".summary")
        act()
        expect(other.page.get_by_role("alert")).to_contain_text("another tab")
        assert other.text(".summary") == shown
    assert one.text(".number") == ["1", "4"]
    one.press("Delete")
    other.press("Export")
    other.press("Write files")
    expect(other.page.locator("#export-dialog .refusal")).to_contain_text("another tab")
    other.press("Write files")
    rows = table(tmp_path / other.page.inner_text("#exported") / "lesions.csv")
    assert [row["lesion"] for row in rows] == other.text(".number") == ["1"]


def test_a_tab_undoes_only_its_own_steps_even_after_a_reload(screens, server):
    one, other = screens(), screens()

    def key(screen, name, message=None):
        screen.page.keyboard.press(name)
        screen.settle()
        alert = expect(screen.page.locator("#bubble"))
        alert.to_contain_text(message) if message else alert.to_be_hidden()
        return screen.text(".number")

    one.open(server)
    one.click(TUMOUR)
    other.open(server)
    other.click(NODE)
    key(one, "Control+z", "another tab")
    assert key(one, "Control+z", "only that tab can undo") == ["1", "2"]
    other.page.reload()
    other.settle()
    assert key(other, "Control+z") == ["1"]
    assert key(other, "Control+z", "only that tab can undo") == ["1"]
    key(one, "Control+y", "another tab")
    assert key(one, "Control+y", "only that tab can redo") == ["1"]
    assert key(one, "Control+z") == []
    assert key(one, "Control+y") == ["1"]


def test_a_double_click_or_a_held_key_is_one_step_and_number_fields_keep_no_letter(screen, server):
    page = screen.page

    def double_click(row):
        page.locator(".summary").nth(row).hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            screen.settle()

    screen.open(server)
    screen.press("Brush")
    for point in (TUMOUR, NODE, BLADDER, LIVER):
        page.keyboard.press("Escape")
        page.mouse.dblclick(*screen.find(point))
        screen.settle()
        expect(page.locator("#bubble")).to_be_hidden()
    page.click("#above")
    page.keyboard.type("-2,5e")
    assert (state(screen, "above"), state(screen, "tool")) == (-2.5, "eraser")
    page.click("#top")
    page.keyboard.press("m")
    page.keyboard.press("Escape")
    page.locator(".summary").first.click()
    double_click(1)
    assert screen.text(".number") == ["1", "3", "4"]
    page.keyboard.down("Control")
    for _ in range(3):
        page.keyboard.down("z")
    page.keyboard.up("z")
    page.keyboard.up("Control")
    screen.settle()
    assert screen.text(".number") == ["1", "2", "3", "4"]

    screen.run("steps", "it.act({ action: 'larger' }); await it.act({ action: 'delete' })")
    expect(page.locator("#bubble")).to_be_hidden()  # the first step's refusal
    assert screen.text(".number") == ["2", "3", "4"]


def test_only_the_reader_moves_the_selection(screen, server):
    page = screen.page
    screen.open(server)
    for point in (TUMOUR, NODE, TUMOUR):
        screen.click(point)
    node = screen.text(".volume")[1]
    screen.press("Brush")
    screen.drag(screen.find(TUMOUR), screen.find(TUMOUR, 30))
    screen.find(BLADDER)
    screen.press("Undo")
    assert state(screen, "cursor")[0] == np.rint(screen.grid.to_index(TUMOUR))[0]
    screen.drag(screen.find(TUMOUR), screen.find(TUMOUR, -30))
    assert (state(screen, "selected"), screen.text(".volume")[1]) == (1, node)

    spot, release = screen.find(LIVER), hold_answers(screen)
    page.mouse.click(*spot)
    page.keyboard.press("Escape")
    release()
    assert state(screen, "selected") is None

    page.locator(".summary").first.click()
    screen.press("Outline")
    spot, release = screen.find(BLADDER), hold_answers(screen)
    page.mouse.click(*spot)
    page.get_by_label("Name").fill("")
    page.keyboard.type("Pri")
    release()
    page.keyboard.type("mary\n")
    screen.settle()
    assert screen.text(".name") == ["Primary", "Lesion 2", "Lesion 3"]
    assert state(screen, "tool") == "outline"


def test_keys_reach_the_views_after_a_control_was_used(screen, server):
    page = screen.page
    screen.open(server)
    screen.press("Brush")
    page.click("#radius")
    radius_mm, (index, *_) = state(screen, "radiusMm"), state(screen, "cursor")
    for key in ("ArrowDown", "]", "]", "[", "o"):
        page.keyboard.press(key)
    assert (state(screen, "cursor")[0], state(screen, "radiusMm")) == (index + 1, radius_mm + 1)
    page.click("#method")
    page.select_option("#method", "flab")
    page.keyboard.press("Escape")
    page.keyboard.press("e")
    assert (state(screen, "method"), state(screen, "tool")) == ("flab", "eraser")
    page.hover("#projection")
    page.keyboard.press("+")
    assert screen.run("main", "return it.panes.map((pane) => pane.view.zoom)") == [1, 1, 1, 1.25]


def test_tracing_fills_and_is_tinted_and_escape_cancels_a_drag(screen, server):
    page = screen.page
    screen.open(server)
    screen.press("Lasso")
    square = [
        screen.find(LIVER, *corner) for corner in ((-18, -18), (22, -18), (22, 22), (-18, 22))
    ]
    plain = screen.pixels("axial")
    page.mouse.move(*square[0])
    page.mouse.down()
    for corner in square[1:]:
        page.mouse.move(*corner)
    page.keyboard.press("Escape")
    page.mouse.up()
    screen.settle()
    assert not screen.text(".summary")
    screen.drag(*square)
    assert screen.text(".volume") == [f"{100 * GRID.voxel_ml:.2f} mL"]
    box = page.locator("#axial").bounding_box()
    x, y = np.subtract(screen.find(LIVER, 10, 10), (box["x"], box["y"])).astype(int)
    assert np.ptp(screen.pixels("axial")[y, x]) > 15 > np.ptp(plain[y, x])
    screen.find((*LIVER[:2], LIVER[2] - 12))
    screen.drag(*square)
    page.keyboard.press("i")
    expect(page.locator(".volume")).to_have_text(f"{500 * GRID.voxel_ml:.1f} mL")


def test_remove_takes_the_region_whose_number_or_uptake_is_clicked_once(screen, server):
    page = screen.page
    screen.open(server)
    page.get_by_text("Preselect").click()
    screen.settle()
    x, y = screen.run(
        "main",
        "const pane = it.panes[3]; const { x, y } = pane.toScreen(pane.shown.outlines[1].corner);"
        "return [x + 7, y]",
    )
    page.locator("#projection canvas").click(position={"x": x, "y": y})
    screen.settle()
    page.mouse.dblclick(*screen.find(BLADDER))
    screen.settle()
    assert screen.text(".removed .number") == ["2", "3"]
    page.locator(".summary").first.click()
    for _ in range(2):
        page.keyboard.press("Delete")
    screen.settle()
    assert screen.text(".removed .number") == ["1", "2", "3"]


def test_a_step_that_was_not_saved_says_so(screen, server, tmp_path):
    screen.open(server)
    screen.click(TUMOUR)
    (file := next(tmp_path.glob("work-*.json"))).unlink()
    file.mkdir()
    screen.click(NODE)
    assert (screen.text("#saved"), len(screen.text(".summary"))) == (
        ["The last step was not saved"],
        1,
    )
    file.rmdir()
    screen.click(BLADDER)
    assert screen.text("#saved") == ["Saved"]


def test_no_name_or_hint_is_cut_off_and_a_method_keeps_its_colour(screen, server):
    page = screen.page
    screen.open(server)
    screen.click(TUMOUR)
    page.get_by_label("Name").fill("Left lower lobe, posterior basal segment, nodule 2")
    page.keyboard.press("Enter")
    for tool in page.locator("[data-tool]").all():
        tool.click()
        for part in page.locator("#hint, .name, .bar").all():
            assert part.evaluate("(it) => it.scrollWidth <= it.clientWidth")
    for method in ("t50", "flab"):
        page.get_by_label("Overlay a method").select_option(method)
        screen.settle()
    first, second = (each.get_attribute("style") for each in page.locator(".swatch").all())
    page.hover("#hint")
    both = screen.pixels("axial")
    page.locator(".overlay").first.hover()
    assert (screen.pixels("axial") != both).any()
    screen.press("Stop showing t50")
    assert first != second == page.locator(".swatch").get_attribute("style")


def test_contours_given_at_the_start_do_not_bring_deleted_lesions_back(
    screen, start, scan, tmp_path
):
    io.write_labels([ball(TUMOUR, 10)], GRID, contours := tmp_path / "gtv.nii")
    screen.open(server := start(tmp_path, scan, "--contours", contours))
    screen.page.locator(".summary").click()
    screen.press("Delete")
    server.kill()
    screen.open(start(tmp_path, scan, "--contours", contours))
    assert not screen.text(".summary")


def test_a_harmonised_scan_can_be_shown_without_its_filter(screen, start, scan, tmp_path):
    io.write_profile(ScannerProfile(standard="earl1", fwhm_mm=12), file := tmp_path / "s.json")
    screen.open(start(tmp_path, scan, "--scanner", file))
    screen.click(NODE)
    figures = screen.text(".summary")
    for image in (io.read(scan, scanner=file), io.read(scan)):
        screen.page.mouse.move(*screen.find(NODE))
        value = image.array[GRID.voxel_at(NODE)]
        expect(screen.page.locator("#readout")).to_contain_text(format_value(float(value), 3))
        assert screen.text(".summary") == figures
        screen.press("Harmonised")
