import csv
import json
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import pytest
from scipy import ndimage

from petvol import Grid, Image, PetvolError, io
from petvol.cli import main
from petvol.core import Source
from petvol.phantom import NEMA_DIAMETERS_MM, Truth, assess, nema
from petvol.simulation.phantoms.scene import Part, Phantom
from petvol.simulation.phantoms.shapes import Grown, Sphere
from petvol.studies import analyse


def centres(truths):
    return np.array([truth.centre for truth in truths])


def painted(phantom, spacing_mm=3):
    grid = replace(phantom, field_mm=(80, 240, 310)).grid((spacing_mm,) * 3)
    return phantom.paint(grid, samples=1)[0], grid


def assessed(array, grid, phantom, **filling):
    image = Image(array, grid)
    return assess(image, [Truth.of(target, image) for target in phantom.targets], **filling)


def test_recovery_contrast_and_noise_of_a_known_image():
    phantom = nema(5, contrasts=(5, 0, 5, 5, 5, 5))
    array, grid = painted(phantom)
    quiet = assessed(2 * array, grid, phantom, ratio=5)
    large, cold = quiet.spheres[:2]
    assert (quiet.background, quiet.noise_percent) == pytest.approx((2, 0), abs=1e-4)
    assert (large.rc_max, large.rc_peak) == pytest.approx((1, 1), abs=1e-4)
    assert large.rc_mean == pytest.approx(large.mean / 10) == pytest.approx(0.95, abs=0.03)
    assert large.contrast_recovery_percent == pytest.approx(100 * (large.mean / 2 - 1) / 4)
    assert (cold.cold, cold.rc_mean) == (True, None)
    assert cold.contrast_recovery_percent == pytest.approx(100, abs=3)
    assert assessed(2 * array, grid, phantom, uptake=20).spheres[0].rc_max == pytest.approx(0.5)

    noise = np.random.default_rng(0).normal(0, 0.1, grid.shape)
    noisy = assessed(array + noise, grid, phantom)
    assert noisy.noise_percent == pytest.approx(10, rel=0.03)
    voxels_in_disc = np.pi * 8.5**2 / 9
    variability = noisy.spheres[3].background_variability_percent
    assert variability == pytest.approx(10 / np.sqrt(voxels_in_disc), rel=0.15)
    assert noisy.spheres[0].rc_mean is None


def test_resolution_is_that_of_a_known_blur():
    phantom = nema(8)
    array, grid = painted(phantom, spacing_mm=2)
    blurred = ndimage.gaussian_filter(array, np.array([9, 6, 6]) / 2.3548 / 2)
    quality = assessed(blurred, grid, phantom)
    assert (quality.transaxial_fwhm_mm, quality.axial_fwhm_mm) == pytest.approx((6, 9), abs=0.5)


def test_spheres_in_plain_water_have_no_contrast():
    phantom = replace(nema(), parts=nema().parts[2:])
    quality = assessed(*painted(phantom), phantom, uptake=8)
    assert quality.background is quality.noise_percent is quality.spheres[0].contrast is None
    assert quality.spheres[0].rc_max == pytest.approx(1)


def test_the_command_writes_the_spheres_and_a_report(nema_file, nema_scan, tmp_path, capsys):
    options = ["--ratio", "8", "--method", "t50", "--json", "--out", str(tmp_path)]
    assert main(["phantom", "analyse", str(nema_file), *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["background"] == pytest.approx(1, abs=0.05)
    assert printed["trials"][0]["ce_percent"] < 25
    with (tmp_path / "spheres.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert tuple(float(row["diameter_mm"]) for row in rows) == NEMA_DIAMETERS_MM
    found = [[float(row[axis]) for axis in "xyz"] for row in rows]
    assert np.abs(found - centres(nema_scan.truths)).max() < 1
    recovery = [float(row["rc_mean"]) for row in rows]
    assert recovery == sorted(recovery, reverse=True)
    assert 0.7 < recovery[0] < 1
    assert len(io.read_masks(tmp_path / "truth.nii.gz", nema_scan.image)) == 6
    for name in ("report.html", "result.json", "trials.csv"):
        assert "Smith" not in (tmp_path / name).read_text("utf-8")


def test_concentrations_give_absolute_recovery_where_the_unit_allows(nema_scan):
    def rc_mean(image, **filling):
        return analyse(image, (), **filling).quality.spheres[0].rc_mean

    plain = nema_scan.image
    known = replace(plain, source=Source(bq_ml_per_unit=2000))
    mean = analyse(plain, ()).quality.spheres[0].mean
    assert rc_mean(known, sphere_kbq_ml=20) == pytest.approx(mean / 10)
    assert rc_mean(plain, sphere_kbq_ml=20, background_kbq_ml=2.5) == rc_mean(plain, ratio=8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sphere_kbq_ml": 20}, "does not relate to Bq/mL"),
        ({"background_kbq_ml": 2}, "Add the spheres'"),
        ({"ratio": float("nan")}, "above 0"),
        ({"ratio": 4, "sphere_kbq_ml": 20, "background_kbq_ml": 2}, "Leave one out"),
        ({"ct": "ct", "truth": "mask.nii"}, "only one"),
    ],
)
def test_a_filling_or_truth_that_makes_no_sense_is_refused(nema_scan, options, message):
    with pytest.raises(PetvolError, match=message):
        analyse(nema_scan.image, **options)


def test_truth_from_a_mask_in_one_label(nema_scan, tmp_path):
    image, masks = nema_scan.image, [truth.mask for truth in nema_scan.truths]
    io.write_labels([reduce(or_, masks)], image.grid, tmp_path / "mask.nii.gz")
    truths = analyse(image, (), truth=tmp_path / "mask.nii.gz").reference.truths
    assert {t.diameter_mm: t.mask.voxels for t in truths} == {
        t.diameter_mm: t.mask.voxels for t in nema_scan.truths
    }


def test_truth_from_a_ct_that_lies_beside_the_pet(nema_scan, tmp_path):
    true = centres(nema_scan.truths) + np.array([2, -1, 2])
    spheres = [Sphere(tuple(at), d) for at, d in zip(true, NEMA_DIAMETERS_MM, strict=True)]
    parts = [part for each in spheres for part in (Part(Grown(each, 1), 120), Part(each, 0))]
    grid = Grid.axial((48, 140, 140), (1.5, 1.25, 1.25), (-85, -90, -32))
    array = Phantom(tuple(parts), (), (0, 0, 0)).paint(grid)[0]
    noise = np.random.default_rng(0).normal(0, 8, grid.shape)
    io.write_image(Image(array + noise, grid), tmp_path / "ct.nii")
    analysis = analyse(nema_scan.image, (), ct=tmp_path / "ct.nii")
    assert np.abs(centres(analysis.reference.truths) - true).max() < 0.3
    assert "mm apart in the CT and the PET" in analysis.notes[0]


def test_a_scan_with_no_spheres_is_refused_and_nothing_is_written(cube_table, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["phantom", "analyse", str(tmp_path / "pet.nii.gz"), "--out", str(out)]) == 1
    assert "No NEMA spheres" in capsys.readouterr().err
    assert not out.exists()
