"""Registering a real CT to a moved copy of itself with another length and another couch."""

import numpy as np
import pytest
from planning_builders import applied, motion

from petvol import Image
from petvol.core.motion import moved
from petvol.core.resampling import resample_image
from petvol.io.scans import read_any
from petvol.registration.ct import coarse, correlation, register


@pytest.fixture(scope="module")
def thorax(data):
    return coarse(read_any(data / "thorax" / "ct"))


def slab(ct, first, last):
    window = (slice(first, last), *ct.grid.whole[1:])
    return Image(ct.array[window], ct.grid.crop(window))


def test_cts_of_different_lengths_and_couches_are_registered(thorax):
    centre = thorax.grid.corners.mean(axis=0)
    array = resample_image(thorax, moved(thorax.grid, motion(centre)), outside=-1000).array.copy()
    array[:, -8:] = 200  # a solid couch
    far = motion(centre, (0, 50, 700), (0, 0, 0))
    planning = slab(Image(array, moved(thorax.grid, far)), 50, 135)
    found, true = register(slab(thorax, 0, 110), planning), far @ np.linalg.inv(motion(centre))
    points = centre + 80 * np.eye(3)
    assert applied(found, points) == pytest.approx(applied(true, points), abs=0.5)


def test_another_part_of_the_body_correlates_poorly(thorax):
    lower, upper = slab(thorax, 0, 60), slab(thorax, 85, 145)
    assert correlation(lower, upper, register(lower, upper)) < 0.5
