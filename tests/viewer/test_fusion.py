"""The CT lies where the PET says, in the viewer and in the report, and no read depends on it."""

import base64
import io as streams
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from anatomy_builders import AXILLA, pose, threshold_network
from patient import ball, restored
from PIL import Image as Bitmap
from playwright.sync_api import expect
from trial import LATER_AXILLA, do, read, reading, visit

import petvol
from petvol import Grid, Image, io
from petvol.registration.alignment import Alignment
from petvol.registration.deformation import Deformation
from petvol.report.close_ups import CloseUp
from petvol.report.fusion import CT_WINDOWS, fused_close_up_svg, window_for
from petvol.report.upright import PLANES, Upright
from petvol.viewer.ct_slices import NOT_COVERED, CtSlices

SLOPE = np.array([11, -23, 17])
"""A CT number for each place, in HU a millimetre."""


def stored_anyhow(rng, grid, values):
    """An image of `values(points)`, tilted by up to 15 degrees, with its axes in any order."""
    grid = Grid(grid.shape, pose(degrees=rng.uniform(-15, 15, 3), about=(0, 0, 0)) @ grid.affine)
    image = Image(values(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))), grid)
    return restored(image, rng.permutation(3), rng.choice([1, -1], 3))


def pet_and_ct(seed, hu):
    rng = np.random.default_rng(seed)
    pet = stored_anyhow(
        rng, Grid.axial((25, 21, 23), (4, 5, 5), (-55, -50, -48)), lambda p: 0 * p[..., 0]
    )
    return pet, stored_anyhow(rng, Grid.axial((40, 60, 50), (2, 1.3, 1.6), (-41, -37, -40)), hu)


def decoded(answer):
    return np.frombuffer(answer["hu"], "<i2").reshape(answer["shape"])


@pytest.mark.parametrize("seed", range(6))
def test_each_pixel_of_a_ct_slice_lies_where_the_pet_does(seed):
    pet, ct = pet_and_ct(seed, lambda points: points @ SLOPE)
    grid, slices = Upright(pet.grid).grid, CtSlices(ct)
    nodes = Grid.axial((15, 15, 15), 20, -140)
    shifts = np.zeros((3, *nodes.shape), np.float32)
    shifts[0] = 0.1 * (np.arange(15) - 7)[:, None, None]
    moved = Deformation(Alignment(pose((5, -7, 3), (4, -3, 8), (0, 0, 0)), 0.9), nodes, shifts)
    for axis, deformation in ((axis, each) for axis in range(3) for each in (None, moved)):
        answer = slices.slice(grid, axis, 9, deformation)
        hu, (corner, size) = decoded(answer), np.reshape(answer["area"], (2, 2))
        pixels = np.argwhere(np.ones(hu.shape))
        in_plane = corner + (pixels + 0.5) * size / hu.shape - 0.5
        points = grid.to_patient(np.insert(in_plane, axis, 9, axis=1))
        points = deformation.to_baseline(points) if deformation else points
        index = ct.grid.to_index(points)
        inside = ((index >= 0) & (index + 1 <= ct.grid.shape)).all(axis=1)
        assert inside.sum() > 1200
        assert np.abs(hu.ravel() - points @ SLOPE)[inside].max() < 1.5
        assert (hu.ravel()[(index < -0.6).any(axis=1)] == NOT_COVERED).all()


def test_a_ct_along_the_pets_axes_keeps_its_own_pixels():
    hu = np.random.default_rng(0).integers(-1000, 3000, (9, 40, 50))
    ct = Image(hu, Grid.axial(hu.shape, (4, 0.977, 0.977), (-20.3, -17.1, 0)))
    pet = Upright(Grid.axial((9, 12, 12), (4, 4.7, 4.7), (-26, -26, 0))).grid
    assert np.array_equal(decoded(CtSlices(ct).slice(pet, 0, 2)), hu[-3])


@pytest.mark.parametrize("seed", range(4))
def test_a_close_up_shows_the_ct_where_it_lies_in_the_pet(seed):
    at = (6, -9, 4)
    pet, ct = pet_and_ct(seed, lambda p: 900 - 100 * np.linalg.norm(p - at, axis=-1))
    view, voxel = CloseUp((9, -6, 2), 60, 1), Upright(pet.grid).grid.to_index(at)
    for axis, plane in enumerate(PLANES):
        svg = fused_close_up_svg(pet, ct, [], plane, view, CT_WINDOWS["soft tissue"])
        picture = ElementTree.fromstring(svg).find("{*}image").attrib
        png = base64.b64decode(picture["href"].partition(",")[2])
        grey = np.asarray(Bitmap.open(streams.BytesIO(png)).convert("L"))
        centre = np.average(np.argwhere(grey), axis=0, weights=grey[grey > 0]) + 0.5
        corner, size = np.reshape(
            [float(picture[k]) for k in ("y", "x", "height", "width")], (2, 2)
        )
        shown = corner + centre * size / grey.shape - 0.5
        assert shown == pytest.approx(np.delete(voxel, axis), abs=0.05)


@pytest.mark.parametrize(
    ("around", "inside", "window"),
    [(-800, 30, "lung"), (40, 500, "bone"), (-90, 40, "soft tissue")],
)
def test_a_close_ups_window_suits_the_lesion(around, inside, window):
    grid = Grid.axial((20, 20, 20), 3, -30)
    lesion = ball((0, 0, 0), 9, grid)
    assert window_for(Image(np.where(lesion.array, inside, around), grid), lesion) == window


def add_cts(trial):
    """Water with a ball at the axilla's lesion, of 300 HU at baseline and 600 HU at week 6."""
    for name, at, hu in (("baseline", AXILLA, 300), ("week 6", LATER_AXILLA, 600)):
        grid = Grid.axial((30, 60, 60), (4, 2, 2), np.subtract(at, 59))
        io.write_image(Image(hu * ball(at, 16, grid).array, grid), trial.folder / f"{name} ct.nii")
    header, *rows = (manifest := trial.folder / "manifest.csv").read_text().splitlines()
    rows = [f"{row},{row.split(',')[1]} ct.nii" for row in rows]
    manifest.write_text("\n".join([f"{header},ct", *rows]))
    with threshold_network():
        petvol.batch(manifest, trial.out, runner=petvol.Runner(jobs=0))


def test_cts_that_are_added_during_a_read_are_fused_at_both_visits(trial, screen, start):
    with reading(trial, "AB") as scans:
        read(visit(scans, "baseline"))
        volume = do(visit(scans, "week 6"), "organs")["total"]["volume_ml"]
    add_cts(trial)
    (signed,) = trial.table("reads")
    assert (signed["time_point"], signed["status"]) == ("baseline", "final")
    assert "On the CT" in (trial.out / signed["folder"] / "report.html").read_text("utf-8")

    page, screen.grid = screen.page, Upright(io.read(trial.folder / "007 week 6.nii").grid).grid
    screen.open(server := start(trial.out, "--reader", "AB", command="review"))
    assert screen.run("store", "return it.state.work.total.volume_ml") == volume
    while screen.run("main", "return it.panes.filter((pane) => pane.shown.ctNote).length"):
        page.wait_for_timeout(50)
    x, y = screen.find(LATER_AXILLA)
    left = page.locator("#axial").bounding_box()["x"]
    old_x = x - left + page.locator("#baseline-axial").bounding_box()["x"]
    for place, hu in ((old_x, 300), (x, 600)):
        page.mouse.move(place, y)
        expect(page.locator("#readout")).to_contain_text(f" {hu} HU")

    def colour():
        screen.settle()
        top = page.locator("#axial").bounding_box()["y"]
        return screen.pixels("axial")[round(y - top), round(x - left)].tolist()

    for key in "hc3":
        page.keyboard.press(key)
    assert colour() == pytest.approx([255 * (0.5 + 200 / 1800)] * 3, abs=1)
    screen.drag((x, y), (x + 139, y), button="right")
    assert float(page.input_value("#ct-width")) == pytest.approx(3600, abs=20)
    assert page.input_value("#top") == "6"
    for field, value in (("#ct-level", "700"), ("#ct-width", "400")):
        page.fill(field, value)
        page.keyboard.press("Enter")
    assert colour() == pytest.approx([64] * 3, abs=1)

    page.keyboard.press("PageDown")
    expect(page.locator("#worklist")).to_have_text("Scan 2 of 2")
    assert [page.input_value(f"#ct-{name}") for name in ("level", "width")] == ["700", "400"]
    expect(page.locator("[data-layers=ct]")).to_have_attribute("aria-pressed", "true")
    report = screen.export(trial.out) / "report.html"
    assert "On the CT, bone window" in report.read_text("utf-8")
    server.kill()

    (trial.folder / "week 6 ct.nii").unlink()
    with reading(trial, "AB") as scans:
        later = visit(scans, "week 6")
        assert read(later)["read"]["signed_at"]
        while (answer := later.ct_slice("scan", 0, 0)).get("loading"):
            time.sleep(0.01)
        assert answer["problem"].startswith("The CT cannot be shown. Cannot read <ct>")
