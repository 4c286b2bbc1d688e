import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from petvol import Grid, Image, PetvolError, io, phantom
from petvol.cli import main
from petvol.simulation.phantoms.scene import Part, Phantom
from petvol.simulation.phantoms.shapes import Cylinder, Moved, Sphere
from petvol.studies import uniformity


@pytest.fixture(scope="module")
def scanned():
    return phantom.simulate(phantom.cylinder(), "discovery-ls", voxels=["large"])[0].image


@pytest.fixture(scope="module")
def tilted():
    """A short cylinder off the axis, beside a hot vial, with 10% noise."""
    turn = Rotation.from_euler("x", 6, degrees=True).as_matrix()
    body = Moved(Cylinder((0, 0, 0), (80, 80, 70)), turn, (25, -15, 10))
    scene = Phantom((Part(body, 1), Part(Sphere((-100, 90, 0), 20), 30)), (), (240, 260, 260))
    array = scene.paint(grid := scene.grid((4, 4, 4)), samples=1)[0]
    return Image(array * np.random.default_rng(0).normal(1, 0.1, grid.shape), grid, "SUVbw")


@pytest.mark.parametrize(
    ("gain", "passes"), [(1, True), (1.08, True), (1.12, False), (0.88, False)]
)
def test_a_cylinder_that_is_12_percent_off_fails(scanned, tmp_path, capsys, gain, passes):
    io.write_pet_series(replace(scanned, array=gain * scanned.array), scan := tmp_path / "Smith")
    assert main(["phantom", "uniformity", str(scan), "--json", "--out", str(tmp_path)]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["suv_mean"], printed["passes"]) == (pytest.approx(gain, abs=0.01), passes)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert ("<b>Pass</b>" in page, "Only EARL can accredit" in page) == (passes, True)
    assert "Smith" not in page + (tmp_path / "result.json").read_text("utf-8")


def test_it_is_found_wherever_it_lies_and_however_it_is_stored(tilted):
    facts = uniformity(tilted).facts()
    assert facts["suv_mean"] == pytest.approx(1, abs=0.003)
    assert (facts["noise_percent"], facts["diameter_mm"]) == pytest.approx((10, 160), rel=0.02)
    assert facts["axial_deviation_percent"] < 1.5
    grid = Grid(tilted.grid.shape[::-1], tilted.grid.affine[:, [2, 1, 0, 3]])
    assert uniformity(Image(tilted.array.T, grid, "SUVbw")).facts() == pytest.approx(facts)


def test_the_axial_profile_shows_a_weak_slice(tilted):
    array = tilted.array.copy()
    array[33] *= 0.7
    worst = min(uniformity(replace(tilted, array=array)).slices(), key=lambda row: row["suv_mean"])
    assert worst["suv_mean"] == pytest.approx(0.7, abs=0.01)
    assert worst["z"] == tilted.grid.to_patient((33, 0, 0))[2]


def test_a_filling_stands_for_the_dose_and_the_weight(tilted):
    image = replace(tilted, array=5600 * tilted.array, unit="Bq/mL")
    syringe = {"cylinder_mbq": 60, "cylinder_time": "9:00", "cylinder_ml": 6000}
    check = uniformity(image, **syringe, scan_start="10:49:46")
    assert (check.suv_mean, check.passes) == (pytest.approx(1.12, abs=0.003), False)
    with pytest.raises(PetvolError, match="cylinder_kbq_ml"):
        uniformity(image)


def test_anything_else_is_refused(nema_scan, tilted, cubes):
    for image in (nema_scan.image, replace(tilted, array=0 * tilted.array), cubes[0]):
        with pytest.raises(PetvolError, match="No uniform cylinder"):
            uniformity(image)
