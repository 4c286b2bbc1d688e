"""Placing the liver's sphere, and refusing reference regions."""

import anatomy_builders as made
import numpy as np
import pytest
from anatomy_builders import LIVER, between, pose, posed, rescanned, whole_body, with_lesions

from petvol import Grid, Image, PetvolError
from petvol.anatomy import check_reference, find_liver, label_organs, reference_region
from petvol.core import RefusedError
from petvol.measurement import preselect
from petvol.measurement.morphology import ball

# Model-labelled: the middle of each right lobe, read from slices.
LOBES = {"whole-body": (-70, 20, -385), "thorax": (-100, -35, -260), "psma": (-85, -165, -1315)}


def apart(a, b):
    return np.linalg.norm(np.subtract(a, b))


def mean_at(image, at):
    sphere = reference_region(image.grid, at, "liver")
    return image.array[sphere.window][sphere.block].mean()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        made.PSMA,
        {"arms": "down"},
        {"size": 0.65},
        {"size": 1.15},
        {"noise": 0.5},
        {"liver": 4.0},
        {"liver": 1.3, "blood": 1.1, "spleen": 1.1},
        {"liver": 2.3, "bowel": 2.3, "blood": 2.1, "spleen": 2.3},
        {"motion": pose((30, -20, 900), (4, -4, 10))},
    ],
)
def test_the_sphere_reads_the_liver_of_any_patient(changes):
    image = whole_body(**changes)
    regions = preselect(image)
    at = find_liver(image, regions)
    lobe = posed(np.multiply(LIVER, changes.get("size", 1)), changes.get("motion", np.eye(4)))
    assert apart(at, lobe) < 25
    assert mean_at(image, at) == pytest.approx((made.FDG | changes)["liver"], rel=0.08)
    check_reference(image, at, "liver", regions)


def test_storage_order_origin_and_scale_change_nothing(patient):
    affine = patient.grid.affine.copy()
    affine[:3, 3] = patient.grid.to_patient((129, 0, 63)) + np.array([7, -300, 1000])
    affine = (affine * (-1, 1, -1, 1))[:, [2, 0, 1, 3]]
    array = 3700 * patient.array[::-1, :, ::-1].transpose(2, 0, 1)
    at = find_liver(Image(array, Grid(array.shape, affine)))
    assert np.subtract(at, (7, -300, 1000)) == pytest.approx(find_liver(patient))


@pytest.mark.parametrize("suv", [0.5, 4, 12])
def test_the_sphere_avoids_a_focus_that_nobody_outlined(patient, suv):
    first = find_liver(patient)
    image = with_lesions(patient, [(first, 10, suv)])
    assert apart(find_liver(image), first) > 25
    with pytest.raises(RefusedError):
        check_reference(image, first, "liver")


def test_the_sphere_avoids_an_outlined_lesion_that_does_not_show(patient):
    first = find_liver(patient)
    lesion = ball(patient.grid, first, 12)
    assert not lesion & reference_region(patient.grid, find_liver(patient, [lesion]), "liver")
    with pytest.raises(RefusedError, match="touches a lesion"):
        check_reference(patient, first, "liver", [lesion])


def test_a_liver_full_of_lesions_has_no_sphere():
    steps = np.indices((7, 7, 7)).reshape(3, -1).T - 3
    assert find_liver(whole_body([(LIVER + 26 * step, 9, 7) for step in steps])) is None


@pytest.mark.parametrize("at", [(-70, 0, -320), (-60, 0, -700)])
def test_a_large_even_mass_is_not_taken_for_the_liver(at):
    image = whole_body([(at, 55, 3.0)])
    assert apart(find_liver(image), LIVER) < 25
    assert find_liver(between(image, -999, -570)) is None


@pytest.mark.parametrize("shape", [(1, 30, 30), (2, 2, 2), (30, 30, 30)])
@pytest.mark.parametrize("value", [0, -1, 5, np.nan, np.inf])
def test_a_blank_image_has_no_anatomy(shape, value):
    image = Image(np.full(shape, value), Grid.axial(shape, (4, 4, 4)))
    assert find_liver(image) is None
    assert label_organs(image, [ball(image.grid, (0, 0, 0), 5)]) == [None]
    with pytest.raises(RefusedError):
        check_reference(image, (0, 0, 0), "aorta")


@pytest.mark.parametrize("tracer", [made.FDG, made.PSMA])
def test_only_the_organ_itself_is_accepted(tracer):
    image = whole_body(**tracer)
    for offset in [(0, 0, 0), (-25, 0, 0), (0, 45, 0), (10, -45, 0), (0, 0, 35), (0, 0, -35)]:
        check_reference(image, np.add(LIVER, offset), "liver", preselect(image))
    for z in (-320, -350, -440):
        check_reference(image, (22, 35, z), "aorta")
    skin, dome = (-160, 0, -470), (-70, 0, -405)
    others = [made.LUNG, made.MUSCLE, made.AIR, made.BLADDER, made.BRAIN, made.SPLEEN, skin, dome]
    for organ, other in (("liver", made.AORTA), ("aorta", LIVER)):
        for at in [*others, *made.KIDNEYS, other]:
            with pytest.raises(RefusedError, match=f"The {organ} reference at .* Give a point"):
                check_reference(image, at, organ)


def test_a_reader_may_place_the_sphere_where_the_lung_is_out_of_view(patient):
    abdomen = between(patient, -700, -445)
    assert find_liver(abdomen) is None
    check_reference(abdomen, LIVER, "liver")


def test_the_regions_have_percists_sizes():
    grid = Grid.axial((80, 80, 80), (0.5, 0.5, 0.5))
    sphere, cylinder = (reference_region(grid, (19.75,) * 3, o) for o in ("liver", "aorta"))
    assert sphere.volume_ml == pytest.approx(4 / 3 * np.pi * 1.5**3, rel=0.01)
    assert cylinder.volume_ml == pytest.approx(np.pi * 0.5**2 * 2, rel=0.02)
    assert np.ptp(cylinder.points, axis=0).tolist() == [9.5, 9.5, 19.5]
    assert reference_region(Grid.axial((5, 5, 5), (9, 9, 9)), (13.4, 13.4, 9), "aorta")
    with pytest.raises(PetvolError, match="'spleen'"):
        reference_region(grid, (9, 9, 9), "spleen")


@pytest.mark.parametrize("name", LOBES)
def test_real_livers_are_found_again_on_a_follow_up(real, name):
    image = real(name)
    at = find_liver(image, preselect(image))
    assert apart(at, LOBES[name]) < 20
    check_reference(image, LOBES[name], "liver", preselect(image))
    fainter = Image(0.66 * image.array, image.grid, image.unit)
    assert find_liver(fainter, preselect(fainter)) == at
    motion = pose((200, -90, 1000), (3, -3, 7), at)
    later = rescanned(image, motion, np.array([4, 5.5, 5.5]))
    again = find_liver(later, preselect(later))
    assert apart(again, posed(at, motion)) < 25
    assert mean_at(later, again) == pytest.approx(mean_at(image, at), rel=0.08)


@pytest.mark.parametrize("name", LOBES)
def test_a_real_body_without_its_liver_has_none(real, name):
    image, z = real(name), LOBES[name][2]
    assert find_liver(between(image, z + 65, z + 999)) is None
    assert find_liver(between(image, z - 999, z - 80)) is None
    assert find_liver(Image(image.array[:, :, ::-1], image.grid)) is None


def test_the_sphere_is_on_no_implanted_lesion(implants):
    for image, truth in implants:
        for lesions in ((), preselect(image)):
            assert not truth & reference_region(image.grid, find_liver(image, lesions), "liver")


def test_crops_and_phantoms_have_no_liver(without_liver):
    assert not any(map(find_liver, without_liver))
