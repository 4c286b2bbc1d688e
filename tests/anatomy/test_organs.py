"""Labels of normal uptake. A missed one is allowed in places; a false one never."""

import anatomy_builders as made
import numpy as np
import pytest
from anatomy_builders import between, pose, rescanned, whole_body

from petvol import Mask, PetvolError
from petvol.anatomy import label_organs
from petvol.measurement import preselect

ORGANS = ["brain", "heart", "kidney", "kidney", "bladder"]


def labels_at(image, points):
    regions = preselect(image)
    named = list(zip(regions, label_organs(image, regions), strict=True))
    return [next(name for r, name in named if image.grid.voxel_at(at) in r) for at in points]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"arms": "down"},
        {"size": 0.65},
        {"size": 1.15},
        {"noise": 0.3},
        {"scale": 1.2},
        {"motion": pose((30, -20, 900), (4, -4, 10))},
    ],
)
def test_the_organs_of_any_patient_are_named(changes):
    image = whole_body(**changes)
    assert label_organs(image, preselect(image)) == ORGANS


def test_a_brain_that_the_scan_cuts_is_named(patient):
    image = between(patient, -999, -115)
    assert label_organs(image, preselect(image)) == ORGANS


def test_lesions_elsewhere_are_not_named_and_hide_no_organ():
    places = [made.NECK, made.AXILLA, made.GROIN, made.LUNG, made.MUSCLE, made.LIVER, (0, 62, -560)]
    image = whole_body([(at, 15, 12) for at in places])
    assert labels_at(image, places) == [None] * len(places)
    assert [name for name in label_organs(image, preselect(image)) if name] == ORGANS


@pytest.mark.parametrize(
    "at", [(55, 20, -142), (92, -35, -385), (0, -35, -802), (0, 10, -765), (70, 14, -550)]
)
def test_an_organ_with_a_lesion_joined_to_it_is_not_named(at):
    assert labels_at(whole_body([(at, 14, 10)]), [at]) == [None]


@pytest.mark.parametrize(
    ("at", "radius_mm", "cold"),
    [
        (made.HEART, 36, {"heart": 1.5}),
        (made.KIDNEYS[0], 15, {"kidney": 2.5}),
        (made.KIDNEYS[1], 38, {"kidney": 2.5}),
        ((0, 30, -765), 28, {"urine": 2}),
        ((30, 0, -85), 25, {"brain": 0.2}),
    ],
)
def test_a_tumour_in_the_place_of_a_faint_organ_is_not_named(at, radius_mm, cold):
    assert labels_at(whole_body([(at, radius_mm, 14)], **cold), [at]) == [None]


def test_regions_may_be_absent_or_empty_but_not_on_another_grid(patient):
    assert label_organs(patient, []) == []
    assert label_organs(patient, [Mask.empty(patient.grid)]) == [None]
    with pytest.raises(PetvolError, match="grids differ"):
        label_organs(between(patient, -800, 0), preselect(patient))


def test_one_action_leaves_only_the_real_tumour(real):
    image = real("whole-body")
    normal = ["brain"] * 3 + ["heart"] + ["kidney"] * 5 + ["bladder"]
    assert label_organs(image, preselect(image)) == normal + [None] * 4


@pytest.mark.parametrize("scale", [1, 1.5])
def test_the_real_tumour_is_not_named_on_a_follow_up(real, scale):
    later = rescanned(real("whole-body"), pose(degrees=(2, 3, -6)), np.full(3, 4.0), scale=scale)
    regions = preselect(later)
    named = zip(regions, label_organs(later, regions), strict=True)
    thigh = [name for region, name in named if region.points[:, 2].max() < -720]
    assert set(thigh) == {None}


def test_no_implanted_lesion_is_named(implants):
    for image, truth in implants:
        regions = preselect(image)
        named = zip(regions, label_organs(image, regions), strict=True)
        assert {name for region, name in named if region & truth} == {None}


def test_nothing_is_named_on_crops_and_phantoms(without_liver):
    assert not any(any(label_organs(image, preselect(image))) for image in without_liver)
