"""Points, masks and images under a deformation whose displacements are known."""

import numpy as np
import pytest
from anatomy_builders import GROIN, LIVER, LUNG, pose, posed, whole_body

from petvol import Grid, Image, Mask
from petvol.anatomy import Alignment
from petvol.measurement.morphology import ball
from petvol.registration.deformable import deform
from petvol.registration.deformation import Deformation

MOTION, AT = pose((40, -300, 1000), (4, -3, 8), (0, 0, 0)), (10, -20, 30)
BASELINE = Grid.axial((40, 40, 40), (3, 4, 4), np.subtract(AT, 60))


def stretched():
    """The body is a fifth longer, about the height of 0, before it is moved."""
    nodes = Grid.axial((15, 15, 15), 20, -140)
    shifts = np.zeros((3, *nodes.shape), np.float32)
    shifts[0] = 0.2 * (np.arange(15) - 7)[:, None, None]
    return Deformation(Alignment(MOTION, 0.9), nodes, shifts)


def test_points_masks_and_images_go_there_and_back():
    deformation, there = stretched(), posed((10, -20, 36), MOTION)
    assert deformation.to_follow_up([AT])[0] == pytest.approx(there, abs=1e-3)
    assert deformation.to_baseline([there])[0] == pytest.approx(AT, abs=0.2)
    flipped = Grid.axial((40, 40, 40), (-3, 3, 3), there + np.array((-60, -60, 60)))
    mask = ball(BASELINE, AT, 25)
    carried = deformation.carry(mask, flipped)
    assert carried.volume_ml == pytest.approx(1.2 * mask.volume_ml, rel=0.03)
    assert carried.points.mean(axis=0) == pytest.approx(there, abs=0.5)
    assert (deformation.carry_back(carried, BASELINE) & mask).voxels > 0.97 * mask.voxels
    warped = deformation.warp(Image(mask.array, BASELINE), flipped)
    assert (Mask.from_array(warped.array > 0.5, flipped) & carried).voxels > 0.95 * carried.voxels
    back = deformation.warp_back(warped, BASELINE).array > 0.5
    assert (Mask.from_array(back, BASELINE) & mask).voxels > 0.95 * mask.voxels


def test_a_mask_is_empty_only_if_it_is_out_of_view():
    deformation, speck = stretched(), ball(Grid.axial((9, 9, 9), 1, -4), (0, 0, 0), 1)
    coarse = Grid.axial((6, 6, 6), 12, posed((0, 0, 0), MOTION) - 29)
    assert deformation.carry(speck, coarse).voxels == 1
    assert not deformation.carry(speck, BASELINE)
    assert not deformation.carry(Mask.empty(BASELINE), coarse)


def test_changed_uptake_and_lowered_arms_do_not_deform_the_trunk():
    baseline = whole_body([(LUNG, 30, 12), (LIVER, 20, 12)])
    later = whole_body([(GROIN, 25, 20)], motion=MOTION, seed=1, arms="down", heart=1.5, urine=8)
    points = [LUNG, np.add(LUNG, 17), LIVER, GROIN]
    found = deform(baseline, later).to_follow_up(points)
    assert np.linalg.norm(found - posed(points, MOTION), axis=1).max() < 5


@pytest.mark.parametrize("value", [0, 5, np.nan])
def test_a_blank_image_is_not_deformed(value):
    blank = Image(np.full((9, 9, 9), value), Grid.axial((9, 9, 9), 4))
    found = deform(blank, blank)
    assert not found.rigid.trusted
    assert not found.shifts.any()
