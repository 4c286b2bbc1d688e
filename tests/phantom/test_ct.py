import numpy as np
import pytest
from scipy import ndimage

from petvol import Grid, Image, PetvolError
from petvol.phantom import FoundSphere, place_by_ct
from petvol.simulation.phantoms.scene import Part, Phantom
from petvol.simulation.phantoms.shapes import Grown, Sphere

CENTRE = (1.3, -0.6, 0.9)


def ct_of(diameter_mm, wall_hu, filling_hu, bubble=False):
    sphere = Sphere(CENTRE, diameter_mm)
    parts = [Part(Grown(sphere, 1), wall_hu), Part(sphere, filling_hu)]
    if bubble:
        parts.append(Part(Sphere(np.subtract(CENTRE, (0, diameter_mm / 2 - 2, 0)), 4), -1000))
    grid = Grid.axial((32, 64, 64), (2, 1, 1), (-32, -32, -31))
    array = ndimage.gaussian_filter(Phantom(tuple(parts), (), (0, 0, 0)).paint(grid)[0], 0.4)
    return Image(array + np.random.default_rng(0).normal(0, 10, grid.shape), grid)


@pytest.mark.parametrize("diameter", [10, 37])
@pytest.mark.parametrize(
    ("wall", "filling", "bubble"),
    [(120, 0, False), (120, 0, True), (120, 300, False), (0, 200, False), (120, -1000, False)],
    ids=["plastic", "bubble", "iodine", "iodine with no wall", "air"],
)
def test_the_ct_corrects_a_misplaced_centre(diameter, wall, filling, bubble):
    placed = place_by_ct(FoundSphere((5, 2, -2), diameter), ct_of(diameter, wall, filling, bubble))
    assert placed.centre == pytest.approx(CENTRE, abs=0.3)
    assert placed.diameter_mm == diameter


def test_the_ct_corrects_a_diameter_that_is_not_nominal():
    placed = place_by_ct(FoundSphere((0, 0, 0), 28), ct_of(31, 120, 0))
    assert placed.diameter_mm == pytest.approx(31, abs=0.5)
    assert placed.centre == pytest.approx(CENTRE, abs=0.3)


@pytest.mark.parametrize(("wall", "at"), [(0, (0, 0, 0)), (120, (0, 0, 200))])
def test_a_ct_that_does_not_show_the_sphere_is_refused(wall, at):
    with pytest.raises(PetvolError, match="CT shows no 22 mm sphere"):
        place_by_ct(FoundSphere(at, 22), ct_of(22, wall, 0))
