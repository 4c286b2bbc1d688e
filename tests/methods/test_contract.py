"""What every method in the table must do."""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lesion_builders import ball, centred_grid, restored, same, scan, truth

from petvol import Box, Grid, Image, Mask, PetvolError, RefusedError, compare, delineate
from petvol.methods import METHOD_NAMES, Prompt, outline

CENTRE, CLICK = (1.0, -2.0, 0.5), (6.0, -2.0, 3.0)
NEED_SUV = ("suv2.5", "suv4", "mv2", "mv3")
IMAGE = scan((CENTRE, 30, 7))
BOX = Box((-25, -25, -25), (25, 25, 25))

pytestmark = pytest.mark.parametrize("method", [*METHOD_NAMES, "t42+fcm+flab"])


def test_it_outlines_a_lesion(method):
    lesion = delineate(IMAGE, CLICK, method)
    assert lesion.method == method
    assert lesion.mask.grid.matches(IMAGE.grid)
    assert compare(lesion.mask, truth(IMAGE, CENTRE, 30)).dice > 0.84
    assert all(type(value) in (int, float, str) for value in lesion.details.values())


def test_it_repeats_itself_on_a_target_that_others_have_used(method):
    prompt = Prompt(IMAGE, CLICK)
    outline(prompt, "fcm")
    assert same(outline(prompt, method).mask, delineate(IMAGE, CLICK, method).mask)


def test_any_click_on_the_lesion_gives_the_same_contour(method):
    first, *others = (delineate(IMAGE, at, method).mask for at in (CLICK, (-13, -2, 0), (1, 8, 9)))
    allowed = 0.5 if method == "fraction" else 0
    assert all(compare(mask, first).ce_percent <= allowed for mask in others)


@settings(max_examples=3)
@given(st.permutations(range(3)), st.sets(st.integers(0, 2), min_size=1), st.floats(1e-3, 1e5))
def test_storage_and_scale_do_not_matter(method, order, flips, scale):
    shift = np.array([100.3, -57.1, -900.7])
    other = restored(IMAGE, order, flips, shift, 1 if method in NEED_SUV else scale)
    found = delineate(other, CLICK + shift, method).mask.array
    back = Mask.from_array(np.flip(found.transpose(np.argsort(order)), tuple(flips)), IMAGE.grid)
    allowed = 3 if method == "fraction" else 0  # a network is only nearly symmetric
    assert compare(back, delineate(IMAGE, CLICK, method).mask).ce_percent <= allowed


def test_plain_background_is_refused(method):
    with pytest.raises(RefusedError, match="box"):
        delineate(IMAGE, (-38, 36, -30), method)


def test_a_click_outside_the_image_is_refused(method):
    with pytest.raises(PetvolError, match="outside the image"):
        delineate(IMAGE, (0, 0, 400), method)


def test_it_stays_out_of_a_hotter_neighbour(method):
    image = scan(((-20, 0, 0), 26, 7), ((22, 0, 0), 44, 50))
    mask = delineate(image, (-14, 0, 0), method).mask
    assert not mask & truth(image, (22, 0, 0), 44)
    assert compare(mask, truth(image, (-20, 0, 0), 26)).dice > 0.7


def test_it_stays_within_a_mask(method):
    half = Box((0, -30, -30), (30, 30, 30)).on(IMAGE.grid)
    mask = delineate(IMAGE, CLICK, method, within=half).mask
    assert not mask - half
    assert compare(mask, truth(IMAGE, CENTRE, 30) & half).dice > 0.8


def test_a_box_needs_no_click(method):
    mask = delineate(IMAGE, method=method, within=BOX).mask
    assert compare(mask, truth(IMAGE, CENTRE, 30)).dice > 0.84


@pytest.mark.parametrize("corner", [(-20, 50, -50), (-50, 20, -50), (-50, 50, -50)])
def test_nothing_is_refused_inside_a_box_of_any_shape(method, corner):
    box = Box((-52, 52, -52), corner).on(IMAGE.grid)
    assert not delineate(IMAGE, method=method, within=box).mask - box


def test_a_lesion_cut_by_the_image_edge(method):
    image = scan(((0, 50, 50), 34, 7))
    mask = delineate(image, (0, 50, 50), method).mask
    assert compare(mask, truth(image, (0, 50, 50), 34)).dice > 0.8


@pytest.mark.parametrize("outside", [np.nan, np.inf, -np.inf, -3.0])
def test_voxels_without_a_usable_value_are_no_lesion(method, outside):
    array = np.where(ball(IMAGE.grid, (0, 0, 0), 95), IMAGE.array, outside)
    mask = delineate(Image(array, IMAGE.grid, "SUVbw"), CLICK, method).mask
    assert compare(mask, delineate(IMAGE, CLICK, method).mask).dice > 0.95


@pytest.mark.parametrize("value", [0, 5, -1, np.nan])
def test_a_constant_image_is_refused_but_not_inside_a_box(method, value):
    grid = centred_grid(60, (4, 4, 4))
    image = Image(np.full(grid.shape, value), grid, "SUVbw")
    with pytest.raises(RefusedError):
        delineate(image, (0, 0, 0), method)
    assert not delineate(image, method=method, within=BOX, background=1).mask - BOX.on(grid)


def test_a_single_slice_is_outlined_or_refused(method):
    grid = Grid.axial((1, 50, 50), (3, 2.5, 2.5), (-60, -60, 0))
    image = scan(((0, 0, 0), 30, 7), grid=grid)
    with suppress(*[RefusedError] * (method == "fraction")):  # which knows only solid lesions
        mask = delineate(image, (3, 3, 0), method).mask
        assert compare(mask, truth(image, (0, 0, 0), 30)).dice > 0.8
