import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from petvol import Box, Grid, Image, Mask, PetvolError

GRID = Grid.axial((6, 7, 8), (4, 3, 2), origin=(10, 20, 30))


def test_index_order_is_slice_row_column():
    assert GRID.to_patient((1, 1, 1)).tolist() == [12, 23, 34]
    assert GRID.voxel_at((12.9, 21.6, 30)) == (0, 1, 1)
    assert GRID.voxel_ml == pytest.approx(0.024)


@pytest.mark.parametrize("point", [(8, 20, 30), (10, 20, 53), (np.nan, 20, 30)])
def test_a_point_outside_names_the_extent(point):
    with pytest.raises(PetvolError, match=r"outside the image.*x 10.0 to 24.0"):
        GRID.voxel_at(point)


def test_images_are_read_only_and_leave_the_callers_array_alone():
    array = np.zeros(GRID.shape, np.float32)
    assert not Image(array, GRID).array.flags.writeable
    assert array.flags.writeable


@given(st.integers(0, 10_000))
def test_mask_algebra_matches_arrays(seed):
    rng = np.random.default_rng(seed)
    a, b = (rng.random(GRID.shape) < rng.choice([0, 0.005, 0.3]) for _ in range(2))
    first, second = Mask.from_array(a, GRID), Mask.from_array(b, GRID)
    assert np.array_equal((first | second).array, a | b)
    assert np.array_equal((first & second).array, a & b)
    assert np.array_equal((first - second).array, a & ~b)
    assert first.voxels == a.sum()
    assert ((2, 3, 4) in first) == a[2, 3, 4]


def test_masks_on_different_grids_do_not_combine():
    shifted = Grid.axial(GRID.shape, (4, 3, 2), origin=(11, 20, 30))
    with pytest.raises(PetvolError, match="grids differ"):
        Mask.empty(GRID) | Mask.empty(shifted)


@given(st.integers(0, 10_000))
def test_a_box_takes_the_centres_inside_it_on_any_grid(seed):
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() * (4, 3, 2)
    grid = Grid((6, 7, 8), affine)
    centres = grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1))
    expected = (np.abs(centres) <= 9).all(axis=-1)
    assert np.array_equal(Box((9, -9, 9), (-9, 9, -9)).on(grid).array, expected)


def test_the_patient_order_finds_the_axial_axis_of_a_coronal_grid():
    assert GRID.patient_order == [0, 1, 2]
    assert Grid((7, 8, 6), GRID.affine[:, [1, 2, 0, 3]]).patient_order == [2, 0, 1]
