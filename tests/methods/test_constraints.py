"""What holds for a contour whatever the network says, on known shapes and on real scans."""

from contextlib import suppress

import numpy as np
import pytest
from graded_sets import sarcoma
from lesion_builders import ball, centred_grid, same, scan, truth
from scipy import ndimage
from skimage.morphology import reconstruction

import petvol
from petvol import Image, Mask, RefusedError, delineate, measure
from petvol.methods import Prompt, outline
from petvol.methods.constraints import own_tissue, without_sliver

GRID = centred_grid(140, (4, 4, 4))
CERVIX, BLADDER_SUV = (-2.7, 57.4, 90.7), 30
METHODS = ("fraction", "flab", "t42")


def allowed(image, outline, at):
    ml = np.full(GRID.shape, GRID.voxel_ml, np.float32)
    return own_tissue(image.array, ml, outline, [GRID.voxel_at(at)])


def test_a_hotter_structure_across_a_deep_valley_is_left_out_but_a_nodule_is_not():
    tumour, organ, everything = (-30, 0, 0), (22, 0, 0), ball(GRID, (0, 0, 0), 110)
    image = scan((tumour, 34, 12), (organ, 60, 30), grid=GRID)
    kept = allowed(image, everything, tumour)
    assert kept[ball(GRID, tumour, 34)].all()
    assert not kept[ball(GRID, organ, 60)].any()
    image = scan(((0, 0, 0), 110, 4), (organ, 24, 20), grid=GRID)
    assert allowed(image, everything, tumour)[everything].mean() > 0.99


def test_cold_tissue_counts_in_a_cup_and_not_between_two_lesions():
    whole, middle = ball(GRID, (0, 0, 0), 90), GRID.voxel_at((0, 0, 0))
    cup = scan(((0, 0, 0), 90, 8), ((0, 0, 0), 60, 1), ((0, 0, 35), 44, 1), grid=GRID)
    assert allowed(cup, whole, (38, 0, 0))[middle]
    pair = scan(((-30, 0, 0), 24, 8), ((30, 0, 0), 24, 7), grid=GRID)
    assert not allowed(pair, whole, (-30, 0, 0))[middle]


def test_a_hot_organ_beside_a_lesion_is_not_taken_for_its_background():
    image = scan(((-20, 0, 0), 20, 6), ((32, 0, 0), 76, 40), grid=GRID)
    lesion = ball(GRID, (-20, 0, 0), 20)
    assert allowed(image, lesion, (-20, 0, 0))[lesion].mean() > 0.95


def test_a_sliver_of_a_neighbour_does_not_set_the_maximum():
    image = scan(((-20, 0, 0), 30, 8), ((24, 0, 0), 50, 40), grid=GRID, noise=0)
    lesion = truth(image, (-20, 0, 0), 30)
    wide = lesion | truth(image, (-6, 0, 0), 16)
    assert measure(image, wide).max > 15
    assert measure(image, without_sliver(image, wide)).max < 9
    assert same(without_sliver(image, core := truth(image, (-20, 0, 0), 20)), core)


@pytest.fixture(scope="module")
def bodies(data):
    paths = {"cervix": "cervix", "thorax": "thorax/pet", "psma": "psma/pet.nii.gz"}
    units = {"psma": {"unit": "SUVbw"}}
    return {name: petvol.read(data / path, **units.get(name, {})) for name, path in paths.items()}


def hot_spots(image, count, seed):
    """Random local maxima above SUV 7, of lesions and of normal organs alike."""
    array = image.array
    maxima = np.argwhere((array > 7) & (array == ndimage.maximum_filter(array, 3)))
    return image.grid.to_patient(np.random.default_rng(seed).choice(maxima, count, replace=False))


def pieces(mask):
    return ndimage.label(mask.block, np.ones((3, 3, 3)))[1]


def hotter_share_across_a_deep_valley(image, mask, at):
    """The share of a mask that is hotter than the click, and reached only far below the click."""
    start = Mask.from_array(ball(image.grid, at, 9), image.grid)
    window = image.grid.pad((mask | start).window, 12)
    array = image.array[window]
    height = array[start.over(window)].max()
    passes = reconstruction(array * start.over(window), array)
    return ((array > height) & (passes < 0.3 * height) & mask.over(window)).sum() / mask.voxels


@pytest.mark.parametrize("name", ["cervix", "thorax", "psma"])
def test_a_click_on_a_real_body_gives_one_piece_without_a_hotter_neighbour(bodies, name):
    image, drawn = bodies[name], 0
    for at in hot_spots(image, 8, seed=0):
        prompt = Prompt(image, at)
        for method in METHODS:
            with suppress(RefusedError):
                mask = outline(prompt, method, alternatives=False).mask
                drawn += 1
                assert pieces(mask) == 1, (method, at)
                assert hotter_share_across_a_deep_valley(image, mask, at) < 0.05, (method, at)
    assert drawn >= 18


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("fwhm_mm", "zoom"), [(0, 1), (6, 1), (9, 1), (0, 0.7), (0, 1.5)])
def test_a_cervical_tumour_is_outlined_without_the_bladder(bodies, method, fwhm_mm, zoom):
    image = bodies["cervix"]
    window = image.grid.pad(tuple(slice(i, i + 1) for i in image.grid.voxel_at(CERVIX)), 170)
    grid = image.grid.crop(window)
    array = ndimage.gaussian_filter(image.array[window], fwhm_mm / 2.355 / grid.spacing_mm)
    array = ndimage.zoom(array, zoom, order=1)
    scale = np.diag([*(np.subtract(grid.shape, 1) / np.subtract(array.shape, 1)), 1])
    image = Image(array, petvol.Grid(array.shape, grid.affine @ scale))
    figures = measure(image, delineate(image, CERVIX, method).mask)
    assert 14 < figures.max < 20.8
    assert 8 < figures.volume_ml < 45


def test_small_foci_among_hotter_ones_keep_to_themselves(bodies):
    psma, thorax = bodies["psma"], bodies["thorax"]
    assert 10 < delineate(psma, (53.1, -218.6, -981.5)).mask.volume_ml < 45  # a parotid gland
    assert delineate(psma, (16.4, -267.5, -986.5)).mask.volume_ml < 20
    mask = delineate(thorax, (-44.5, -2.3, -131.3)).mask
    around = thorax.grid.pad(mask.window, 0.01)
    maxima = thorax.array[around] == ndimage.maximum_filter(thorax.array[around], 3)
    assert measure(thorax, mask).max == thorax.array[around][maxima & mask.over(around)].max()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["STS_002", "STS_020", "cervix"])
def test_each_correction_only_adds_or_only_takes_what_is_joined_to_it(data, bodies, name, method):
    if name == "cervix":
        image, at = bodies[name], CERVIX
    else:
        image, _, _, at = sarcoma(data / "sarcoma" / "nifti" / name)
    rng, points = np.random.default_rng(0), {"include": [], "exclude": []}
    mask = plain = delineate(image, at, method).mask
    for kind in ("include", "exclude", "exclude", "include"):
        near = petvol.measurement.morphology.dilate(mask, 12) - mask
        point = rng.choice((near if kind == "include" else mask).points)
        points[kind].append(point)
        before, mask = mask, delineate(image, at, method, **points).mask
        change, against = (mask - before, before - mask)[:: 1 if kind == "include" else -1]
        assert not against
        assert image.grid.voxel_at(point) in change
        alone = delineate(image, at, method, **{kind: [point]}).mask
        if change := (alone - plain) | (plain - alone):
            own = petvol.measurement.morphology.piece_at(change, image.grid.voxel_at(point))
            assert own.voxels > 0.95 * change.voxels


def test_an_exclusion_takes_out_the_whole_organ(bodies):
    image = bodies["cervix"]
    block = Mask.from_array(ball(image.grid, CERVIX, 130) & (image.array > BLADDER_SUV), image.grid)
    middle, rim = block.points[len(block.points) // 2], block.points[0]
    for method in METHODS:
        both = delineate(image, CERVIX, method, include=[middle])
        assert measure(image, both.mask).max > BLADDER_SUV
        assert both.mask.volume_ml > 30
        assert measure(image, delineate(image, CERVIX, method, exclude=[rim]).mask).max < 20.8


def test_an_exclusion_in_a_mostly_cold_mass_does_not_collapse_it(data):
    image, _, _, at = sarcoma(data / "sarcoma" / "nifti" / "STS_020")
    mask = delineate(image, at).mask
    far = mask.points[np.linalg.norm(mask.points - at, axis=1) > 25]
    for point in np.random.default_rng(0).choice(far, 4):
        assert delineate(image, at, exclude=[point]).mask.volume_ml > 0.4 * mask.volume_ml
