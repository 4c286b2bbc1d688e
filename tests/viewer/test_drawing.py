"""Drawing by hand, against shapes of known size."""

import numpy as np
import pytest
from patient import GRID, LIVER, TUMOUR, ball
from reading import Reader, opened, voxel

from petvol import RefusedError
from petvol.lesions import strokes


@pytest.fixture
def reader(tmp_path):
    with opened(tmp_path) as session:
        yield Reader(session)


def circle(centre, radius_mm, turn=1.0):
    angles = np.linspace(0, 2 * np.pi * turn, 40)
    return [voxel(centre, *(radius_mm / 4 * np.array([np.cos(a), np.sin(a)]))) for a in angles]


def disc_voxels(radius_mm):
    return pytest.approx(np.pi * radius_mm**2 / 16, rel=0.08)


def test_a_closed_stroke_fills_even_in_two_halves_and_an_open_one_does_not(reader):
    (arc,) = reader.do("brush", path=circle(LIVER, 24, 0.5), radius_mm=4).records
    assert GRID.voxel_at(LIVER) not in arc.mask
    (disc,) = reader.do("brush", path=circle(LIVER, 24, -0.5), radius_mm=4).records
    assert disc.mask.voxels == disc_voxels(28)


def test_a_hole_that_the_reader_made_outlives_the_next_stroke(reader):
    reader.do("lasso", path=circle(LIVER, 24))
    (ring,) = reader.do("scissors", path=circle(LIVER, 12)).records
    assert ring.mask.voxels == disc_voxels((24**2 - 12**2) ** 0.5)
    (ring,) = reader.do("brush", path=[voxel(LIVER, 7)], radius_mm=4).records
    assert GRID.voxel_at(LIVER) not in ring.mask


def test_the_lasso_keeps_to_uptake_above_a_level(reader):
    (hot,) = reader.do("lasso", path=circle(TUMOUR, 30), above=4.5).records
    assert hot.mask.voxels == disc_voxels(17)
    assert reader.session.image.array[hot.mask.array].min() >= 4.5


def test_a_ball_drawn_on_every_third_slice_is_interpolated_whole(reader):
    centre, radius_mm = np.array([-10, 2, -300]), 29
    for z in range(-27, 28, 9):
        reader.do("lasso", path=circle(centre + (0, 0, z), (radius_mm**2 - z**2) ** 0.5))  # noqa: RUF005
    (whole,), true = reader.do("interpolate").records, ball(centre, radius_mm)
    assert 2 * (whole.mask & true).voxels / (whole.mask.voxels + true.voxels) > 0.95


def test_shapes_that_do_not_overlap_are_joined(reader):
    for centre in ((-42, 2, -300), (-2, 2, -330)):
        reader.do("lasso", path=circle(centre, 13))
    (tube,) = reader.do("interpolate").records
    areas = tube.mask.block.sum(axis=(1, 2))
    assert areas == pytest.approx([areas[0]] * 11, rel=0.2)


@pytest.mark.parametrize("turns", [(2,), (1, -1), (-3,)])
def test_a_lasso_takes_all_that_it_encloses_however_it_winds(reader, turns):
    path = [
        point
        for turn in turns
        for _ in range(abs(turn))
        for point in circle(LIVER, 24, np.sign(turn))
    ]
    assert reader.do("lasso", path=path).records[0].mask.voxels == disc_voxels(24)
    reader.do("lasso", path=circle(LIVER, 36))
    (ring,) = reader.do("scissors", path=path).records
    assert ring.mask.voxels == disc_voxels((36**2 - 24**2) ** 0.5)


def test_a_star_has_no_hole_and_a_loop_may_leave_the_image():
    angles = np.arange(5) * 0.8 * np.pi
    star = np.column_stack([np.full(5, 7), 20 + 12 * np.cos(angles), 20 + 12 * np.sin(angles)])
    assert strokes.lasso_mask(GRID, star, 0).voxels == pytest.approx(1.1226 * 12**2, rel=0.05)
    diamond = np.array([[7, -5, 0], [7, 0, 5], [7, 5, 0], [7, 0, -5]], float)
    assert 15 <= strokes.lasso_mask(GRID, diamond, 0).voxels <= 21


def test_a_click_or_a_line_between_them_separates_islands(reader):
    for right, radius_mm in ((0, 4), (8, 9), (16, 6)):
        reader.do("brush", path=[voxel(LIVER, right)], radius_mm=radius_mm)
    reader.do("rename", number=1, name="Chain")
    found = reader.do("split", voxel=voxel(LIVER)).records
    assert [(f.name, f.mask.voxels) for f in found] == [
        ("Chain", 21),
        ("Lesion 2", 9),
        ("Lesion 3", 5),
    ]
    reader.session.undo_or_redo(forward=False)
    found = reader.do("split", path=[voxel(LIVER, 4, -9), voxel(LIVER, 4, 9)]).records
    assert [(f.number, f.mask.voxels) for f in found] == [(1, 30), (4, 5)]


def test_the_eraser_keeps_to_the_selected_lesion(reader):
    tumour = reader.click(TUMOUR)
    reader.do("brush", selected=None, path=[voxel(LIVER)], radius_mm=6)
    with pytest.raises(RefusedError, match="missed Lesion 2"):
        reader.do("eraser", path=[voxel(TUMOUR)], radius_mm=6)
    assert (reader.selected, reader.session.lesions[1]) == (2, tumour)
