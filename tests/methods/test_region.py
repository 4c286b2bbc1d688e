"""Finding the lesion from one click."""

import pickle

import numpy as np
import pytest
from lesion_builders import centred_grid, same, scan, truth

from petvol import Box, Grid, Image, RefusedError, compare, delineate, measure
from petvol.methods import Prompt, region

MIDDLE = (0, 0, 0)


def one_extent(image, *clicks):
    """The working region's extent, from clicks that must all give one contour."""
    first, *others = (delineate(image, at, "t50").mask for at in clicks)
    assert all(same(first, other) for other in others)
    extent, *others = (Prompt(image, at).region.extent for at in clicks)
    assert all(compare(other, extent).dice > 0.95 for other in others)
    return extent


@pytest.mark.parametrize(("diameter_mm", "spacing_mm"), [(10, 1.5), (17, 2), (60, 3), (156, 5)])
def test_lesions_from_10_mm_to_2_litres(diameter_mm, spacing_mm):
    image = scan((MIDDLE, diameter_mm, 6), grid=centred_grid(diameter_mm + 80, (spacing_mm,) * 3))
    edge = 0.45 * diameter_mm
    one_extent(image, MIDDLE, (edge, 0, 0), (0, 0, -edge))
    mask = delineate(image, MIDDLE, "flab").mask
    assert compare(mask, truth(image, MIDDLE, diameter_mm)).mean_surface_mm < 1.6


@pytest.mark.parametrize("seed", range(4))
def test_a_small_noisy_sphere_is_found_and_its_background_is_not(seed):
    image = scan((MIDDLE, 13, 4), noise=0.2, seed=seed)
    assert compare(delineate(image, (3, 0, 0), "flab").mask, truth(image, MIDDLE, 13)).dice > 0.65
    with pytest.raises(RefusedError, match="stands out"):
        delineate(image, (30, -30, 20), "t90")


@pytest.mark.parametrize(("background", "noise"), [(0, 0), (0.02, 0.2), (1, 0)])
def test_backgrounds_near_zero_or_free_of_noise(background, noise):
    image = scan((MIDDLE, 24, 8), background=background, noise=noise)
    one_extent(image, MIDDLE, (11, 0, 0))
    assert compare(delineate(image, MIDDLE, "flab").mask, truth(image, MIDDLE, 24)).dice > 0.9
    with pytest.raises(RefusedError):
        delineate(image, (35, 35, 35), "flab")


def test_the_cooler_part_of_a_lesion_leads_to_the_whole():
    image = scan((MIDDLE, 50, 4), ((10, 0, 0), 26, 10))
    extent = one_extent(image, (10, 0, 0), (-18, 0, 0), (0, 23, 0))
    assert compare(extent, truth(image, MIDDLE, 50)).sensitivity > 0.95
    assert same(*(delineate(image, at, "t42").mask for at in ((10, 0, 0), (-18, 0, 0))))


def test_any_part_of_a_necrotic_rim_leads_to_the_whole():
    image = scan((MIDDLE, 90, 8), ((2, 0, 0), 72, 0.5), grid=centred_grid(160, (4, 4, 4)))
    extent = one_extent(image, (41, 0, 0), (-40, 0, 0), (0, 0, 40))
    rim = truth(image, MIDDLE, 90) - truth(image, (2, 0, 0), 72)
    assert compare(extent, rim).sensitivity > 0.95


@pytest.mark.parametrize(("organ", "gap_mm"), [(50, 8), (16, 5), (8, 8), (2.5, 0)])
def test_an_organ_beside_the_lesion_is_left_out(organ, gap_mm):
    lesion, beside = (-30, 0, 0), (13 + gap_mm, 0, 0)
    image = scan((beside, 60, organ), (lesion, 26, 8), grid=centred_grid(140))
    extent = one_extent(image, lesion, (-20, 0, 0), (-41, 0, 0))
    assert not extent & truth(image, beside, 48)
    assert compare(delineate(image, lesion, "flab").mask, truth(image, lesion, 26)).dice > 0.88


def test_a_lesion_inside_an_organ_is_told_from_it():
    image = scan((MIDDLE, 130, 2.5), ((15, 0, 0), 22, 6), grid=centred_grid(190, (4, 4, 4)))
    mask = delineate(image, (15, 0, 0), "flab").mask
    assert compare(mask, truth(image, (15, 0, 0), 22)).dice > 0.8


def test_a_box_with_a_corner_of_the_bladder_in_it_uses_the_clicked_lesion():
    image = scan(((-20, 0, 0), 26, 7), ((30, 0, 0), 40, 60))
    mask = delineate(image, (-20, 0, 0), "t42", within=Box((-40, -20, -20), (20, 20, 20))).mask
    assert measure(image, mask).max < 9


def test_a_threshold_that_floods_a_2_to_1_background_is_refused():
    image = scan((MIDDLE, 28, 2), noise=0.08)
    with pytest.raises(RefusedError, match=r"leaks into the background.*higher threshold"):
        delineate(image, MIDDLE, "t50")
    assert delineate(image, MIDDLE, "t50", within=Box((-30,) * 3, (30,) * 3)).mask.volume_ml > 25
    assert compare(delineate(image, MIDDLE, "a50p").mask, truth(image, MIDDLE, 28)).dice > 0.8


def test_a_threshold_above_the_lesion_is_refused():
    with pytest.raises(RefusedError, match="selects no voxels"):
        delineate(scan((MIDDLE, 28, 3)), MIDDLE, "suv4")


def test_a_click_looks_at_the_lesion_and_not_the_whole_image(monkeypatch):
    small, seen, smoothed = scan((MIDDLE, 30, 6)), [], region.smoothed
    array = np.pad(small.array, 100, constant_values=1)
    image = Image(array, Grid.axial(array.shape, small.grid.spacing_mm))
    monkeypatch.setattr(region, "smoothed", lambda *a: seen.append(smoothed(*a)) or seen[-1])
    assert delineate(image, image.grid.corners.mean(axis=0), "fcm").mask
    assert sum(block.size for block in seen) < 0.02 * array.size


@pytest.mark.parametrize("method", ["fraction", "flab", "t42", "suv4"])
def test_a_node_is_not_taken_for_the_hotter_one_beside_it(method):
    node, hotter = (0, 0, -12), (0, 0, 12)
    image = scan((node, 15, 9), (hotter, 24, 22))
    mask = delineate(image, node, method).mask
    assert not mask & truth(image, hotter, 20)
    assert compare(mask, truth(image, node, 15)).dice > 0.7


@pytest.mark.parametrize("method", ["fraction", "flab", "t42", "fcm"])
def test_a_click_in_a_cold_core_gives_the_lesion(method):
    image = scan((MIDDLE, 80, 8), (MIDDLE, 56, 0.5), grid=centred_grid(170, (4, 4, 4)))
    from_core, from_rim = (delineate(image, at, method).mask for at in (MIDDLE, (34, 0, 0)))
    assert compare(from_core, from_rim).dice > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_specks_in_the_air_are_refused(seed):
    image = scan((MIDDLE, 120, 1), grid=centred_grid(300, (4, 4, 4)), background=0, seed=seed)
    specks = np.random.default_rng(seed).lognormal(-6, 1.2, image.grid.shape)
    image = Image(image.array + specks, image.grid)
    brightest = np.unravel_index(specks[:12].argmax(), specks[:12].shape)
    for method in ("fraction", "t42"):
        with pytest.raises(RefusedError, match="stands out"):
            delineate(image, image.grid.to_patient(brightest), method)


@pytest.mark.parametrize("method", ["fraction", "flab"])
def test_a_box_means_the_lesion_that_fills_it(method):
    nodule = (18, 0, 0)
    image = scan((MIDDLE, 80, 3.5), (nodule, 26, 12), grid=centred_grid(170, (4, 4, 4)))
    wide, tight = Box((-48,) * 3, (48,) * 3), Box((0, -17, -17), (36, 17, 17))
    for box, expected in ((wide, truth(image, MIDDLE, 80)), (tight, truth(image, nodule, 26))):
        for at in (None, nodule):
            assert compare(delineate(image, at, method, within=box).mask, expected).dice > 0.8


@pytest.mark.parametrize("method", ["fraction", "flab", "t42"])
def test_a_loose_box_is_not_taken_over_by_a_sliver_of_bladder(method):
    image = scan(((-15, 0, 0), 36, 7), ((55, 0, 0), 50, 60), grid=centred_grid(170, (4, 4, 4)))
    mask = delineate(image, method=method, within=Box((-50, -35, -35), (36, 35, 35))).mask
    assert compare(mask, truth(image, (-15, 0, 0), 36)).dice > 0.85


def test_a_small_lesion_is_found_in_a_far_larger_box():
    image = scan(((60, -50, 40), 14, 8), grid=centred_grid(260, (4, 4, 4)))
    mask = delineate(image, within=Box((-120,) * 3, (120,) * 3)).mask
    assert compare(mask, truth(image, (60, -50, 40), 14)).dice > 0.7


def test_a_target_that_has_been_used_can_go_to_another_process():
    prompt = Prompt(scan((MIDDLE, 20, 6)), MIDDLE)
    extent = prompt.region.extent
    assert same(pickle.loads(pickle.dumps(prompt)).region.extent, extent)


def test_a_box_on_nothing_says_so():
    image, box = scan((MIDDLE, 20, 6)), Box((22, 22, 22), (48, 48, 48))
    assert not delineate(image, within=box).mask
    assert "No lesion stands out" in delineate(image, method="t42", within=box).notes[0]
