"""The mean corrected for partial volume, and where its resolution comes from."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from lesion_builders import scan, truth

import petvol
from petvol import Grid, Image, PetvolError, io, measure, studies
from petvol.cli import main
from petvol.core import Source
from petvol.core.profile import ScannerProfile
from petvol.evaluation.scans.ground_truth import find_truths

BLUR_MM = 3 * 2.3548
PROFILE = ScannerProfile(standard="earl1", fwhm_mm=6, resolution_mm=9.3)
# The spheres' true concentration in each reconstruction, as pynemaiqpet 0.5.4 fits it.
NEMA_REAL = {"pet_recon_1": 16798.5, "pet_recon_2": 16520.2}


@pytest.fixture
def file(tmp_path):
    io.write_image(scan(((0, 0, 0), 20, 8), noise=0), tmp_path / "pet.nii")
    return tmp_path / "pet.nii"


@pytest.mark.parametrize(("diameter_mm", "uptake"), [(10, 8), (17, 4), (40, 8), (20, 0.3)])
def test_a_known_blur_is_undone(diameter_mm, uptake):
    image = scan(((0, 0, 0), diameter_mm, uptake), noise=0)
    mask = truth(image, (0, 0, 0), diameter_mm)
    assert (measure(image, mask).pvc_mean, measure(image, mask).notes) == (None, ())
    figures = measure(replace(image, source=Source(resolution_mm=BLUR_MM)), mask)
    assert figures.pvc_mean == pytest.approx(uptake, rel=0.005)
    assert figures.mean != pytest.approx(uptake, rel=0.1)


def test_without_a_background_there_is_a_note():
    grid = Grid.axial((4, 4, 4), (2, 2, 2))
    image = Image(np.ones(grid.shape), grid, source=Source(resolution_mm=6))
    figures = measure(image, image.array > 0)
    assert figures.pvc_mean is None
    assert any("partial volume" in note for note in figures.notes)


def test_a_harmonising_filter_widens_a_given_resolution_once(file, tmp_path):
    image = petvol.read(file, resolution_mm=BLUR_MM, scanner=PROFILE)
    assert image.source.resolution_mm == pytest.approx(np.hypot(BLUR_MM, 6))
    assert measure(image, truth(image, (0, 0, 0), 20)).pvc_mean == pytest.approx(8, rel=0.01)
    io.write_image(image, filtered := tmp_path / "filtered.nii")
    assert petvol.read(filtered, resolution_mm=9, scanner=PROFILE).source.resolution_mm == 9
    for each in (file, filtered):
        assert petvol.read(each, scanner=PROFILE).source.resolution_mm == 9.3


def test_an_image_in_memory_takes_a_resolution(file):
    image = petvol.as_image(petvol.to_sitk(petvol.read(file)), resolution_mm=7)
    assert image.source.resolution_mm == 7


def test_commands_and_manifests_take_a_resolution(file, tmp_path):
    (tmp_path / "t.csv").write_text("id,scan,x,y,z,resolution_mm\na,pet.nii,0,0,0,7\n")
    for command in (
        ["segment", str(file), "--at", "0,0,0", "--resolution-mm", "7"],
        ["batch", str(tmp_path / "t.csv"), "--jobs", "0"],
    ):
        out = tmp_path / command[0]
        assert main([*command, "--method", "t50", "--out", str(out)]) == 0
        (row,) = csv.DictReader((out / "lesions.csv").read_text("utf-8-sig").splitlines())
        assert float(row["pvc_mean"]) > 1.2 * float(row["mean"])


@pytest.mark.parametrize("value", [0, -3, 100, float("nan"), "wide"])
def test_an_impossible_resolution_is_refused(file, tmp_path, value):
    with pytest.raises(PetvolError, match="resolution_mm"):
        petvol.read(file, resolution_mm=value)
    io.write_profile(PROFILE, path := tmp_path / "scanner.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"resolution_mm": value}))
    with pytest.raises(PetvolError, match="damaged"):
        io.read_profile(path)


def test_a_profile_that_was_stored_without_a_resolution_opens(tmp_path):
    io.write_profile(PROFILE, path := tmp_path / "scanner.json")
    assert io.read_profile(path) == PROFILE
    content = json.loads(path.read_text())
    del content["resolution_mm"]
    path.write_text(json.dumps(content))
    assert io.read_profile(path) == replace(PROFILE, resolution_mm=None)


@pytest.mark.parametrize("name", NEMA_REAL)
def test_the_real_phantom_is_within_10_percent_from_17_mm(data, here, name):
    path = data / "nema-real" / name
    (fit,) = studies.calibrate([studies.ScanFile("a", path)], runner=here).fits.values()
    image = petvol.read(path, scanner=fit.profile)
    spheres = [each for each in find_truths(image).truths if each.diameter_mm >= 17]
    masks = [m for each in spheres for m in (each.mask, petvol.delineate(image, each.click))]
    corrected = [measure(image, mask).pvc_mean for mask in masks]
    assert corrected == pytest.approx([NEMA_REAL[name]] * 8, rel=0.1)
