"""Several clicks, and no voxel counted twice."""

import operator
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lesion_builders import same, scan, truth

from petvol import Estimate, Grid, Image, Lesion, delineate
from petvol.methods import make_disjoint

IMAGE = scan(((0, 0, 0), 30, 7))


def ball_lesion(x, diameter_mm):
    mask = truth(IMAGE, (x, 0, 0), diameter_mm)
    window, core = IMAGE.grid.pad(mask.window, 5), truth(IMAGE, (x, 0, 0), 0.8 * diameter_mm)
    volume = mask.volume_ml
    return Lesion(
        mask,
        subvolumes=(mask - core, core),
        fraction=Image(mask.over(window), IMAGE.grid.crop(window)),
        estimate=Estimate(volume, 0.9 * volume, 1.1 * volume, 7),
    )


def test_lesions_that_lie_apart_are_untouched():
    lesions = [ball_lesion(-20, 20), ball_lesion(20, 20)]
    assert all(map(operator.is_, make_disjoint(IMAGE, lesions), lesions))


def test_a_second_click_on_one_lesion_comes_back_empty():
    lesions = [delineate(IMAGE, at, "flab") for at in ((0, 0, 0), (9, 0, 0))]
    first, second = make_disjoint(IMAGE, lesions)
    assert first is lesions[0]
    assert not second.mask
    assert "same lesion as number 1" in second.notes[0]


def test_neighbours_part_in_the_middle_and_stay_truthful():
    left, right = make_disjoint(IMAGE, [ball_lesion(-10, 30), ball_lesion(10, 30)])
    assert left.mask.points[:, 0].max() < 0 < right.mask.points[:, 0].min()
    for lesion in (left, right):
        assert lesion.estimate is None
        assert "counted in lesion" in lesion.notes[0]
        assert lesion.fraction.array.sum() == lesion.mask.voxels
        assert same(operator.or_(*lesion.subvolumes), lesion.mask)


@pytest.mark.parametrize("order", [1, -1])
def test_a_spot_inside_a_mass_keeps_its_voxels(order):
    spot, mass = ball_lesion(5, 14), ball_lesion(0, 50)
    kept, rest = make_disjoint(IMAGE, [spot, mass][::order])[::order]
    assert kept is spot
    assert same(rest.mask, mass.mask - spot.mask)


@given(st.lists(st.tuples(st.integers(-25, 25), st.integers(8, 40)), min_size=1, max_size=5))
def test_no_voxel_counts_twice(balls):
    lesions = [ball_lesion(*ball) for ball in balls]
    parted = make_disjoint(IMAGE, lesions)
    assert np.sum([lesion.mask.array for lesion in parted], axis=0).max() == 1
    assert not any(new.mask - old.mask for new, old in zip(parted, lesions, strict=True))
    distinct = [old.mask for new, old in zip(parted, lesions, strict=True) if new.mask]
    assert not reduce(operator.or_, distinct) - reduce(operator.or_, (new.mask for new in parted))


def test_a_crop_is_found_again_on_a_flipped_grid():
    grid, window = Grid.axial((9, 8, 7), (3, -2, 2), (5, -4, 1)), np.s_[2:9, 0:3, 4:6]
    assert grid.window_of(grid.crop(window)) == window
