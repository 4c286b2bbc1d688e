"""Accuracy on scans that the network was not trained on, and what it promises besides."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
import pytest
from scipy import ndimage

import petvol
from petvol import Box, Grid, Image, Mask, RefusedError, io, phantom
from petvol.methods.localiser.lattice import Lattice
from petvol.methods.localiser.patch import resample
from petvol.simulation.phantoms.scene import Insert, Part, Phantom
from petvol.simulation.phantoms.shapes import Cylinder, Grown, Sphere
from petvol.simulation.phantoms.tumour import blob


@pytest.fixture(scope="module")
def scan():
    return phantom.simulate(phantom.tumours(seed=11), "biograph", minutes=[2], seed=11)[0]


def error_percent(mask, truth):
    return 100 * ((mask - truth).voxels + (truth - mask).voxels) / truth.voxels


def scan_of(shape, *parts, field_mm):
    body = Part(Cylinder((0, 0, 0), (0.49 * field_mm, 0.47 * field_mm, 900)), 1)
    scene = Phantom((body, *parts), (Insert("lesion", shape),), (field_mm,) * 3)
    return phantom.simulate(scene, "discovery-ls", voxels=["large"])[0]


def test_it_is_the_default_and_its_weights_are_small(scan):
    assert petvol.delineate(scan.image, scan.truths[0].click).method == "fraction"
    assert len(files("petvol.models").joinpath("localiser.onnx").read_bytes()) <= 5e6


def test_every_kind_of_tumour_is_outlined_and_measured(scan):
    lesions = [petvol.delineate(scan.image, truth.click) for truth in scan.truths]
    pairs = list(zip(lesions, scan.truths, strict=True))
    assert max(error_percent(lesion.mask, truth.mask) for lesion, truth in pairs) < 18
    assert sum(a.estimate.low_ml <= b.volume_ml <= a.estimate.high_ml for a, b in pairs) >= 5


def test_the_mask_and_the_estimate_come_from_the_fraction_map(scan):
    for truth in scan.truths:
        lesion = petvol.delineate(scan.image, truth.click)
        shares = lesion.fraction
        assert 0 <= shares.array.min() < shares.array.max() <= 1
        half = Mask.from_array(shares.array >= 0.5, shares.grid)
        assert np.allclose(half.points, lesion.mask.points)
        assert lesion.estimate.volume_ml == pytest.approx(
            shares.array.sum() * shares.grid.voxel_ml, rel=1e-4
        )


def test_the_corrected_mean_undoes_partial_volume():
    shape = blob(np.random.default_rng(0), (1, 2, 0), 24, stretch=0.2, roughness=0.05)
    scan = scan_of(shape, Part(shape, 8), field_mm=130)
    lesion = petvol.delineate(scan.image, scan.truths[0].click)
    assert petvol.measure(scan.image, lesion.mask).mean < 7
    assert lesion.estimate.corrected_mean == pytest.approx(8, rel=0.08)


def test_any_click_on_a_lesion_gives_its_contour(scan):
    rng = np.random.default_rng(0)
    for truth in scan.truths[3:]:
        clicks = rng.choice(truth.mask.points, 4)
        volumes = [petvol.delineate(scan.image, at).mask.volume_ml for at in clicks]
        assert np.abs(np.array(volumes) / np.mean(volumes) - 1).mean() < 0.0025


@pytest.mark.parametrize("axes", [(0,), (1, 2), (0, 1, 2)])
def test_a_mirrored_patient_gets_the_mirrored_contour(scan, axes):
    image, truth = scan.image, scan.truths[1]
    index = np.array(image.grid.voxel_at(truth.click))
    index[list(axes)] = (np.array(image.grid.shape) - 1 - index)[list(axes)]
    mirrored = Image(np.flip(image.array, axes), image.grid)
    mask = petvol.delineate(mirrored, image.grid.to_patient(index)).mask
    assert np.array_equal(
        np.flip(mask.array, axes), petvol.delineate(image, truth.click).mask.array
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_mirrored_image_is_sampled_alike_out_to_the_last_node(seed):
    rng = np.random.default_rng(seed)
    array, voxel_mm = rng.random((110, 110, 110), np.float32), rng.uniform(3.5, 5, 3)
    click = rng.integers(50, 60, 3) * voxel_mm
    here, there = Lattice.at_click(click), Lattice.at_click(109 * voxel_mm - click)
    mirrored = resample(np.flip(array), voxel_mm, there.nodes, there.gaps)
    expected = resample(array, voxel_mm, here.nodes, here.gaps)
    assert np.flip(mirrored) == pytest.approx(expected, abs=1e-5)


def test_a_large_cold_core_counts_as_tumour():
    shape = blob(np.random.default_rng(1), (5, 0, 0), 135, stretch=0.1, roughness=0.05)
    scan = scan_of(shape, Part(shape, 6), Part(Grown(shape, -14), 0.1), field_mm=230)
    truth = scan.truths[0]
    rim = (truth.mask & Mask.from_array(scan.image.array > 5, scan.image.grid)).points[0]
    assert truth.volume_ml > 1200
    assert error_percent(petvol.delineate(scan.image, rim).mask, truth.mask) < 6


def test_it_stays_out_of_a_hotter_neighbour():
    shape = blob(np.random.default_rng(2), (-25, 0, 0), 26, stretch=0.1, roughness=0.03)
    scan = scan_of(shape, Part(Sphere((28, 0, 0), 60), 40), Part(shape, 6), field_mm=150)
    lesion = petvol.delineate(scan.image, (-25, 0, 0))
    assert petvol.measure(scan.image, lesion.mask).max < 9
    assert error_percent(lesion.mask, scan.truths[0].mask) < 20


@pytest.mark.parametrize("at", [(0, 0, 0), (0, 90, -40), (-125, 60, 20), (150, -115, 0)])
def test_background_and_air_are_refused(scan, at):
    with pytest.raises(RefusedError, match="Click on"):
        petvol.delineate(scan.image, at)


def test_inputs_unlike_its_calibration_get_no_interval_and_the_reason(scan):
    image, truth = scan.image, scan.truths[2]
    grid, (z, _, _) = image.grid, image.grid.voxel_at(truth.centre)
    lower = (slice(0, z + 2), *grid.whole[1:])
    tiny = Grid.axial(grid.shape, (0.8, 0.8, 0.8))
    half = Box(
        tuple(np.add(truth.centre, (2, -40, -40))), tuple(np.add(truth.centre, (-40, 40, 40)))
    )
    cases = {
        "image's edge": (Image(image.array[lower], grid.crop(lower)), truth.centre, None),
        "1 to 5.5 mm": (
            Image(image.array, tiny),
            tiny.to_patient(grid.to_index(truth.centre)),
            None,
        ),
        "negative values": (Image(image.array - 1.3, grid), truth.centre, None),
        "clipped": (Image(image.array.clip(0, 4), grid), truth.centre, None),
        "cuts the lesion": (image, truth.centre, half),
    }
    for reason, (unusual, at, within) in cases.items():
        lesion = petvol.delineate(unusual, at, within=within)
        assert lesion.mask
        assert lesion.estimate is None
        assert reason in lesion.notes[0]


def test_another_process_on_other_threads_gives_the_same_answer_without_pytorch(
    scan, tmp_path, monkeypatch
):
    io.write_image(scan.image, path := tmp_path / "scan.mha")
    at = scan.truths[0].click
    script = (
        "import sys, petvol; "
        f"print(petvol.delineate(petvol.read(sys.argv[1]), {at}).estimate, 'torch' in sys.modules)"
    )
    answers = set()
    for threads in "12":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        answers.add(subprocess.check_output([sys.executable, "-c", script, path], text=True))
    assert answers == {f"{petvol.delineate(petvol.read(path), at).estimate} False\n"}


def test_the_whole_body_tumour_keeps_its_own_maximum(data):
    image = petvol.read(data / "whole-body" / "image")
    lesion = petvol.delineate(image, (44.5, 44.5, -789.7))
    assert petvol.measure(image, lesion.mask).max == pytest.approx(7.911, abs=1e-3)


@pytest.mark.parametrize(
    "at", [(-60, 0, -380), (190, -12, -188), (129, -91, -862)], ids=["liver", "arm", "thigh"]
)
def test_normal_tissue_of_a_real_body_is_refused(data, at):
    with pytest.raises(RefusedError):
        petvol.delineate(petvol.read(data / "whole-body" / "image"), at)


@pytest.mark.parametrize("fwhm_mm", [12, 15, 18])
def test_a_very_blurred_scan_gets_no_interval(data, fwhm_mm):
    image = petvol.read(data / "nema-real" / "pet_recon_1")
    smooth = ndimage.gaussian_filter(image.array, fwhm_mm / 2.355 / image.grid.spacing_mm)
    at = image.grid.to_patient(np.unravel_index(smooth.argmax(), smooth.shape))
    assert petvol.delineate(image, at).estimate
    lesion = petvol.delineate(Image(smooth, image.grid), at)
    assert lesion.estimate is None
    assert "the scan is blurred by about" in lesion.notes[0]
