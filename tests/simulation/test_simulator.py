import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import radon

import petvol
from petvol import PetvolError, phantom
from petvol.cli import main
from petvol.simulation.phantoms.scene import Insert, Part, Phantom, centred_grid
from petvol.simulation.phantoms.shapes import Cylinder, Sphere, occupancy
from petvol.simulation.phantoms.tumour import blob, tumour
from petvol.simulation.scanner.acquisition import acquire, count_rate
from petvol.simulation.scanner.projector import ForwardProjector, as_columns

BALL = Sphere((10, -6, 0), 30)
DRUM = Phantom(
    (Part(Cylinder((0, 0, 0), (50, 50, 100)), 1), Part(BALL, 5)),
    (Insert("ball", BALL, 30),),
    (48, 112, 112),
)


def value_at(image, point):
    return image.array[image.grid.pad([slice(i, i + 1) for i in image.grid.voxel_at(point)], 4)]


@given(st.integers(0, 10_000))
def test_an_ellipsoids_voxel_shares_add_up_to_its_volume(seed):
    rng = np.random.default_rng(seed)
    grid = centred_grid((30, 30, 30), tuple(rng.uniform(2, 4, 3)))
    shape = blob(rng, tuple(rng.uniform(-3, 3, 3)), 18, stretch=0.2, roughness=0)
    _, share = occupancy(shape, grid)
    assert share.sum() * grid.voxel_ml == pytest.approx(np.pi / 6 * 1.8**3, rel=0.01)


def test_projections_match_scikit_images_radon_transform():
    scanner = replace(phantom.preset("gemini"), views=12, subsets=1)
    grid = centred_grid((1, 61, 61), (2, 2, 2))
    y, x = np.indices((61, 61)) - 30
    picture = np.exp(-((x - 8) ** 2 + (y + 5) ** 2) / 30).astype(np.float32)
    ours = ForwardProjector(grid, scanner, 90).forward(as_columns(picture[None]), 0)[
        :, 0, 15:-15, 0
    ]
    theirs = 2 * radon(picture * (x**2 + y**2 < 900), -(np.arange(12) + 0.5) * 15).T
    assert np.abs(ours - theirs).max() < 0.01 * theirs.max()


def test_time_of_flight_only_divides_each_line():
    grid = centred_grid((1, 20, 20), (4, 4, 4))
    image = np.random.default_rng(0).random((400, 1), np.float32)
    timed, plain = (
        ForwardProjector(grid, phantom.preset("gemini", time_of_flight_ps=ps), 70).forward(image, 1)
        for ps in (200, 0)
    )
    assert timed.shape[1] > 3
    assert np.allclose(timed.sum(axis=1), plain[:, 0], atol=1e-3)


def test_water_attenuates_and_short_durations_are_cut_from_the_long_one():
    rate = count_rate(DRUM, phantom.preset("gemini"))
    efficiency = rate.efficiency[0][0, 0, :, 12]
    assert efficiency.min() / efficiency.max() == pytest.approx(np.exp(-0.96), rel=0.02)
    cuts = acquire(rate, [5, 1], np.random.default_rng(0))
    short, long = np.array(cuts[1].counts), np.array(cuts[5].counts)
    assert (short <= long).all()
    assert np.array_equal(short, np.rint(short))
    assert long.sum() / short.sum() == pytest.approx(5, rel=0.01)


@pytest.mark.parametrize("name", phantom.SCANNERS)
def test_every_scanner_recovers_the_uptake_in_the_right_place(name):
    for scan in phantom.simulate(DRUM, name, voxels=("small", "large")):
        assert scan.image.grid.spacing_mm == pytest.approx(
            phantom.SCANNERS[name].voxels_mm[scan.voxels]
        )
        assert value_at(scan.image, BALL.centre).mean() == pytest.approx(5, rel=0.08)
        assert value_at(scan.image, (-25, 20, 0)).mean() == pytest.approx(1, rel=0.08)
        hot = petvol.Mask.from_array(scan.image.array > 3, scan.image.grid)
        assert hot.points.mean(axis=0) == pytest.approx(BALL.centre, abs=0.5)
        assert scan.truths[0].volume_ml == pytest.approx(14.137, rel=0.005)


def test_noise_follows_the_counts_and_the_seed():
    first, again, other = (
        phantom.simulate(DRUM, "biograph", minutes=(1, 4), voxels=("large",), seed=seed)
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first[0].image.array, again[0].image.array)
    short, long = ((a.image.array - b.image.array).std() for a, b in zip(first, other, strict=True))
    assert short / long == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize("in_image", [False, True])
def test_resolution_modelling_sharpens_and_keeps_the_total(in_image):
    scanners = (phantom.preset("gemini-tf", resolution_modelling=on) for on in (False, True))
    plain, modelled = (
        phantom.simulate(DRUM, replace(scanner, modelled_in_image=in_image))[0]
        for scanner in scanners
    )
    inside = plain.truths[0].mask.array
    assert modelled.image.array.sum() == pytest.approx(plain.image.array.sum(), rel=0.01)
    assert modelled.image.array[inside].mean() > 1.02 * plain.image.array[inside].mean()


def test_the_unseen_body_attenuates_each_view_and_adds_its_counts():
    scanner = replace(phantom.preset("gemini"), scatter=0, randoms=0)
    lengths_mm = np.linspace(0, 190, scanner.views, dtype=np.float32)
    rate = count_rate(DRUM, scanner, unseen_mm=lengths_mm)
    efficiency, additive = rate.efficiency[0][:, 0, 0, 12], rate.additive[0][:, 0, 0, 12]
    crossed_mm = lengths_mm[:: scanner.subsets]
    assert efficiency / efficiency[0] == pytest.approx(np.exp(-0.0096 * crossed_mm), rel=1e-4)
    assert additive / efficiency == pytest.approx(crossed_mm, rel=1e-4)


def test_the_nema_phantom_has_its_tank_lung_and_cold_walls():
    nema = phantom.nema(4)
    grid = nema.grid((2, 2, 2))
    uptake, density = nema.paint(grid)
    section_mm2 = density[30].sum() * 4 + 0.7 * np.pi * 25**2
    assert section_mm2 * 180 / 1e6 == pytest.approx(9.7, abs=0.05)  # litres
    assert (uptake[grid.voxel_at((0, 0, 0))], density[grid.voxel_at((0, 0, 0))]) == (
        0,
        pytest.approx(0.3),
    )
    near = uptake[grid.pad([slice(i, i + 1) for i in grid.voxel_at((57.2, 0, 0))], 22)]
    expected = np.pi / 6 * (4 * 37**3 - 39**3)
    assert (near - 1).sum() * 8 == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_necrotic_core_is_cold_and_counts_as_tumour(seed):
    made = tumour(np.random.default_rng(seed), "necrotic", (0, 0, 0), 36, uptake=8)
    scene = Phantom(made.parts, (), (70, 70, 70))
    grid = scene.grid((2, 2, 2))
    window, share = occupancy(made.shape, grid)
    uptake = scene.paint(grid)[0][window][share == 1]
    assert uptake.min() < 0.6 * np.percentile(uptake, 90)


@pytest.mark.parametrize("form", ["nifti", "dicom"])
def test_the_command_writes_scans_that_read_back_with_their_truth(tmp_path, form):
    command = f"phantom simulate --scanner biograph --voxels large --format {form} --out".split()
    command += [str(tmp_path), "--tumour", "smooth", "--tumour", "beside-organ"]
    assert main(command) == 0
    rows = list(csv.DictReader((tmp_path / "truth.csv").read_text("utf-8-sig").splitlines()))
    image = petvol.read(tmp_path / rows[0]["scan"])
    masks = petvol.read_masks(tmp_path / "truth.nii.gz", image)
    assert image.unit == "SUVbw"
    assert len(rows) == 2
    for row in rows:
        click = image.grid.voxel_at([float(row[axis]) for axis in "xyz"])
        assert click in masks[row["label"]]
        assert image.array[click] > 4
    assert main(command) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: phantom.simulate(DRUM, "mct"), "Choose from gemini"),
        (lambda: phantom.simulate(DRUM, "gemini", minutes=[0]), "above 0"),
        (lambda: phantom.simulate(DRUM, "gemini", voxels=["tiny"]), "small or large"),
        (lambda: phantom.nema(float("nan")), "contrast is nan"),
        (lambda: phantom.tumours(0, kinds=["cystic"]), "no tumour 'cystic'"),
        (lambda: phantom.preset("gemini", time_of_flight_ps=3), "100 to 2000"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(PetvolError, match=message):
        call()
