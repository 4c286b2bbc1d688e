"""In a user's box or mask, the classical methods run as published, without the network."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK as sitk
from lesion_builders import centred_grid, restored, same, scan, truth
from skfuzzy import cmeans

from petvol import Box, Mask, compare, delineate, io
from petvol.methods import METHOD_NAMES, Prompt

CLASSICAL = [name for name in METHOD_NAMES if name != "fraction"]
MIDDLE, LARGE, SMALL = (0, 0, 0), (-20, 0, 0), (24, 0, 0)
PAIR = scan((LARGE, 34, 6), (SMALL, 18, 20))
BOX = Box((-46, -27, -27), (44, 27, 27))


def itk_piece(taken, seed):
    image = sitk.GetImageFromArray(taken.astype(np.uint8))
    grown = sitk.ConnectedThreshold(image, [[int(i) for i in seed[::-1]]], 1, 1, connectivity=1)
    return sitk.GetArrayFromImage(grown).astype(bool)


@pytest.mark.parametrize("seed", range(8))
def test_an_uneven_lesion_gives_what_simpleitk_and_scikit_fuzzy_do(seed):
    rng = np.random.default_rng(seed)
    spots = [(rng.uniform(-9, 9, 3), 12, rng.uniform(5, 9)) for _ in range(3)]
    grid = centred_grid(100, rng.uniform(2, 4.5, 3))
    image = scan((MIDDLE, rng.uniform(20, 44), 4), *spots, grid=grid, noise=0.25, seed=seed)
    within = truth(image, MIDDLE, 64) if seed % 2 else Box((-30,) * 3, (30,) * 3).on(grid)
    values = np.where(within.array, image.array, 0).astype(np.float64)
    hottest = np.unravel_index(values.argmax(), values.shape)
    centres, memberships, *_ = cmeans(values[within.array][None], 2, 2, 1e-7, 500, seed=0)
    hotter = within.array
    hotter[within.array] = memberships[centres.argmax()] > 0.5
    expected = {f"t{n}": values >= n / 100 * values.max() for n in (42, 50)} | {"fcm": hotter}
    for method, taken in expected.items():
        mask = delineate(image, method=method, within=within).mask
        assert np.array_equal(mask.array, itk_piece(taken, hottest)), method


@pytest.mark.parametrize("method", CLASSICAL)
def test_the_place_of_the_click_on_a_lesion_does_not_matter(method):
    spots = (-15, 0, 0), (15, 0, 0)
    image = scan((MIDDLE, 56, 4.5), (spots[0], 16, 16), (spots[1], 14, 9))
    box = Box((-36,) * 3, (36,) * 3)
    clicks = None, *spots, (0, 26, 0)
    first, *others = (delineate(image, at, method, within=box).mask for at in clicks)
    assert all(same(first, other) for other in others)


@pytest.mark.parametrize("method", ["t42", "tsbr", "fcm", "flab", "gradient"])
def test_the_click_chooses_a_structure_and_without_one_the_largest_is_taken(method):
    for at, expected in ((None, (LARGE, 34)), (LARGE, (LARGE, 34)), (SMALL, (SMALL, 18))):
        mask = delineate(PAIR, at, method, within=BOX).mask
        assert compare(mask, truth(PAIR, *expected)).dice > 0.8


def test_a_volume_or_a_point_to_exclude_chooses_a_structure():
    small = delineate(PAIR, SMALL, "t42", within=BOX)
    for hint in ({"about_ml": small.about_ml}, {"about_ml": 2}, {"exclude": LARGE}):
        assert same(delineate(PAIR, method="t42", within=BOX, **hint).mask, small.mask)


def test_the_edge_of_a_cooler_organ_is_not_taken_for_the_lesion():
    image = scan(((75, 0, 0), 110, 3), (LARGE, 16, 8), grid=centred_grid(170, (4, 4, 4)))
    mask = delineate(image, method="t42", within=Box((-40, -35, -35), (36, 35, 35))).mask
    assert compare(mask, truth(image, LARGE, 16)).dice > 0.8


@pytest.mark.parametrize("method", CLASSICAL)
def test_the_result_holds_each_point_to_include_and_none_to_exclude(method):
    include, exclude = [SMALL, (0, 22, 22)], [(-30, 4, 0)]
    mask = delineate(PAIR, LARGE, method, within=BOX, include=include, exclude=exclude).mask
    assert all(PAIR.grid.voxel_at(point) in mask for point in include)
    assert PAIR.grid.voxel_at(exclude[0]) not in mask
    assert compare(mask, truth(PAIR, SMALL, 18)).sensitivity > 0.8


@pytest.mark.parametrize("method", ["t42", "fcm", "flab"])
@pytest.mark.parametrize(("order", "flips"), [((2, 0, 1), (0,)), ((0, 1, 2), (1, 2))])
def test_storage_and_scale_do_not_matter_in_a_box(method, order, flips):
    other = restored(PAIR, order, flips, scale=1e4)
    found = delineate(other, method=method, within=BOX).mask.array
    back = Mask.from_array(np.flip(found.transpose(np.argsort(order)), flips), PAIR.grid)
    assert same(back, delineate(PAIR, method=method, within=BOX).mask)


@pytest.mark.parametrize(
    ("method", "within", "network"),
    [
        ("flab", BOX, "no"),
        ("t42+fcm+flab", BOX, "no"),
        ("flab", None, "yes"),
        ("fraction", BOX, "yes"),
        ("t42+fcm+fraction", BOX, "yes"),
    ],
)
def test_the_details_say_whether_the_network_had_a_part(method, within, network):
    assert delineate(PAIR, LARGE, method, within=within).details["network"] == network


def test_a_box_still_has_the_localisers_tissue():
    assert compare(Prompt(PAIR, LARGE, BOX).tissue, truth(PAIR, LARGE, 34)).dice > 0.9


def test_no_network_is_loaded_by_the_library_or_the_command(tmp_path):
    io.write_image(PAIR, tmp_path / "scan.nii.gz")
    code = f"""
import atexit, runpy, sys, petvol
image = petvol.read("scan.nii.gz", unit="SUVbw")
for method in {CLASSICAL}:
    petvol.delineate(image, {LARGE}, method, within=petvol.{BOX}, include={SMALL})
atexit.register(lambda: print("loaded:", "onnxruntime" in sys.modules))
sys.argv[1:] = "segment scan.nii.gz --box -46,-27,-27,44,27,27 --out out".split()
sys.argv += ["--method", "t42", "--method", "flab"]
runpy.run_module("petvol", run_name="__main__")
"""
    code = f"import sys; sys.path[:] = {sys.path}\n{code}"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert (tmp_path / "out" / "mask-flab.nii.gz").exists()
    assert run.stdout.splitlines()[-1] == "loaded: False"
    with (tmp_path / "out" / "lesions.csv").open(encoding="utf-8-sig") as table:
        assert [row["network"] for row in csv.DictReader(table)] == ["no", "no"]
    assert "No neural network was used" in (tmp_path / "out" / "report.html").read_text()
