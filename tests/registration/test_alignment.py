"""Aligning scans whose motion is known, and carrying masks between them."""

import json

import anatomy_builders as made
import numpy as np
import pytest
from anatomy_builders import between, pose, posed, rescanned, whole_body

from petvol import Grid, Image, Mask, PetvolError
from petvol.anatomy import Alignment, align
from petvol.measurement.morphology import ball

MOTION = pose((40, -300, 1000), (4, -3, 8))


def worst_error_mm(alignment, motion, image):
    points = image.grid.to_patient(np.argwhere(image.array > image.array.mean())[::20])
    return np.linalg.norm(posed(points, alignment.matrix) - posed(points, motion), axis=1).max()


def test_a_follow_up_is_aligned_whatever_has_changed():
    baseline = whole_body([(made.LUNG, 35, 12), (made.NECK, 15, 8)])
    later = whole_body([(made.GROIN, 25, 20)], seed=1, arms="down", heart=1.5, urine=8)
    later = rescanned(later, MOTION, np.array([4, 5.5, 5.5]), scale=0.66)
    alignment = align(baseline, later)
    assert alignment.trusted
    assert worst_error_mm(alignment, MOTION, baseline) < 1.5
    assert align(baseline, later) == alignment


def test_a_scan_stored_in_another_order_is_aligned(patient):
    affine = patient.grid.affine.copy()
    affine[:3, 3] = patient.grid.to_patient((129, 0, 63))
    array = patient.array[::-1, :, ::-1].transpose(2, 0, 1)
    later = Image(array, Grid(array.shape, MOTION @ (affine * (-1, 1, -1, 1))[:, [2, 0, 1, 3]]))
    assert worst_error_mm(align(patient, later), MOTION, patient) < 0.1


def test_real_scans_with_other_lesions_and_fields_of_view_are_aligned(implants):
    baseline, later = between(implants[0][0], -650, 0), between(implants[2][0], -900, -250)
    alignment = align(baseline, rescanned(later, MOTION, np.array([5, 4, 4]), scale=0.66))
    assert alignment.trusted
    assert worst_error_mm(alignment, MOTION, baseline) < 2


def test_crops_and_phantoms_are_aligned(without_liver):
    for image in without_liver[::10]:
        fainter = Image(np.minimum(image.array, 1.4 + 0.3 * image.array), image.grid)
        alignment = align(image, rescanned(fainter, MOTION, np.array([3, 4, 4])))
        assert alignment.trusted
        assert worst_error_mm(alignment, MOTION, image) < 2


def test_another_part_of_the_body_is_not_trusted(real):
    pelvis = between(real("whole-body"), -900, -560)
    assert not align(between(real("whole-body"), -330, 0), pelvis).trusted
    assert not align(pelvis, real("thorax")).trusted


@pytest.mark.parametrize("shape", [(1, 30, 30), (9, 9, 9), (30, 30, 30)])
@pytest.mark.parametrize("value", [0, 5, np.nan])
def test_a_blank_image_is_not_trusted(patient, shape, value):
    blank, head = (
        Image(np.full(shape, value), Grid.axial(shape, (4,) * 3)),
        between(patient, -99, 0),
    )
    assert not any(align(*pair).trusted for pair in [(blank, blank), (head, blank), (blank, head)])


def test_points_and_masks_go_there_and_back(patient):
    alignment = Alignment(MOTION, 0.9)
    there = alignment.to_follow_up(made.LUNG)
    assert there == pytest.approx(posed(made.LUNG, MOTION))
    assert alignment.to_baseline(there) == pytest.approx(made.LUNG)
    grid = Grid.axial((40, 40, 40), (3, 3, 3), np.subtract(there, 60))
    mask = ball(patient.grid, made.LUNG, 30)
    carried = alignment.carry(mask, grid)
    assert carried.volume_ml == pytest.approx(mask.volume_ml, rel=0.02)
    assert carried.points.mean(axis=0) == pytest.approx(posed(mask.points, MOTION).mean(0), abs=0.5)
    assert (alignment.carry_back(carried, patient.grid) & mask).voxels > 0.98 * mask.voxels
    half = grid.crop((slice(0, 20), *grid.whole[1:]))
    assert alignment.carry(mask, half).volume_ml == pytest.approx(mask.volume_ml / 2, rel=0.15)
    assert not alignment.carry(ball(patient.grid, made.BLADDER, 30), grid)
    assert not alignment.carry(Mask.empty(patient.grid), grid)


def test_a_small_mask_in_view_never_vanishes():
    speck = ball(Grid.axial((20, 20, 20), (1, 1, 1)), (11, 11, 11), 1)
    carried = Alignment(np.eye(4), 1).carry(speck, Grid.axial((4, 4, 4), (8, 8, 8)))
    assert carried.points.tolist() == [[8, 8, 8]]


def test_stored_numbers_rebuild_it():
    alignment = Alignment(MOTION, 0.9)
    stored = json.dumps([alignment.matrix.tolist(), alignment.similarity])
    assert {Alignment(*json.loads(stored))} == {alignment}
    assert Alignment(MOTION.round(3), 0.9).trusted
    assert not Alignment(MOTION, 0.3).trusted
    assert not Alignment(pose(degrees=(0, 0, 60)), 0.9).trusted
    for matrix in (np.eye(3), np.zeros((4, 4)), np.diag([-1, 1, 1, 1]), MOTION * np.nan):
        with pytest.raises(PetvolError, match="not a valid alignment"):
            Alignment(matrix, 0.9)
