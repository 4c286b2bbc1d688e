"""Placing the liver's sphere, and refusing reference regions."""

from dataclasses import replace

import anatomy_builders as made
import numpy as np
import pytest
from anatomy_builders import LIVER, between, pose, posed, rescanned, whole_body, with_lesions
from scipy import ndimage

from petvol import Grid, Image, PetvolError
from petvol.anatomy import (
    check_reference,
    find_liver,
    label_organs,
    reference_region,
    segment_organs,
)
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


@pytest.mark.parametrize("tracer", ["FDG", "PSMA"])
def test_the_sphere_lies_in_the_liver_of_a_synthetic_patient(synthetic, tracer):
    image, liver = synthetic(tracer).image, synthetic(tracer).organs["liver"]
    regions = preselect(image)
    at = find_liver(image, regions)
    assert not reference_region(image.grid, at, "liver") - liver
    check_reference(image, at, "liver", regions)


@pytest.fixture
def patient(synthetic):
    return synthetic().image


def test_storage_order_origin_and_scale_change_nothing(patient):
    affine = patient.grid.affine.copy()
    affine[:3, 3] = patient.grid.to_patient(
        np.subtract(patient.grid.shape, 1) * (1, 0, 1)
    ) + np.array([7, -300, 1000])
    affine = (affine * (-1, 1, -1, 1))[:, [2, 0, 1, 3]]
    array = 3700 * patient.array[::-1, :, ::-1].transpose(2, 0, 1)
    at = find_liver(Image(array, Grid(array.shape, affine), source=patient.source))
    assert np.subtract(at, (7, -300, 1000)) == pytest.approx(find_liver(patient), abs=0.01)


@pytest.mark.parametrize("ratio", [0.1, 3, 6])
def test_the_sphere_avoids_a_focus_that_nobody_outlined(patient, ratio):
    first = find_liver(patient)
    image = with_lesions(patient, [(first, 12, ratio * mean_at(patient, first))])
    assert apart(find_liver(image), first) > 25
    with pytest.raises(RefusedError):
        check_reference(image, first, "liver")


def test_the_sphere_avoids_an_outlined_lesion_that_does_not_show(patient):
    first = find_liver(patient)
    lesion = ball(patient.grid, first, 12)
    assert not lesion & reference_region(patient.grid, find_liver(patient, [lesion]), "liver")
    with pytest.raises(RefusedError, match="touches a lesion"):
        check_reference(patient, first, "liver", [lesion])


def test_a_liver_full_of_lesions_has_no_sphere(synthetic):
    image, liver = synthetic().image, synthetic().organs["liver"]
    cells = np.unique(np.rint(liver.points / 26), axis=0)
    lesions = [ball(image.grid, tuple(26 * cell), 9) for cell in cells]
    assert find_liver(image, lesions) is None


def test_a_large_even_mass_is_not_taken_for_the_liver(synthetic):
    image, organs = synthetic().image, synthetic().organs
    pelvis = organs["bladder"].points.mean(axis=0) + np.array([-60, 0, 70])
    with_mass = with_lesions(image, [(pelvis, 55, 1.3 * mean_at(image, find_liver(image)))])
    assert image.grid.voxel_at(find_liver(with_mass)) in organs["liver"]
    assert find_liver(between(with_mass, -9999, pelvis[2] + 75)) is None


@pytest.mark.parametrize("shape", [(1, 30, 30), (2, 2, 2), (30, 30, 30)])
@pytest.mark.parametrize("value", [0, -1, 5, np.nan, np.inf])
def test_a_blank_image_has_no_anatomy(shape, value):
    image = Image(np.full(shape, value), Grid.axial(shape, (4, 4, 4)))
    assert find_liver(image) is None
    assert label_organs(image, [ball(image.grid, (0, 0, 0), 5)]) == [None]
    with pytest.raises(RefusedError):
        check_reference(image, image.grid.corners[0] - 1.9, "liver")


def middle_of(mask):
    """The point that lies deepest in a mask."""
    depth = ndimage.distance_transform_edt(np.pad(mask.block, 1))[1:-1, 1:-1, 1:-1]
    return tuple(mask.points[depth[mask.block].argmax()])


@pytest.mark.parametrize("tracer", ["FDG", "PSMA"])
def test_a_point_that_is_plainly_wrong_is_refused(synthetic, tracer):
    image, organs = synthetic(tracer).image, synthetic(tracer).organs
    check_reference(image, liver := middle_of(organs["liver"]), "liver", preselect(image))
    air = tuple(image.grid.to_patient((image.grid.shape[0] // 2, 4, 4)))
    wrong = [air, *(middle_of(organs[name]) for name in ("bladder", "kidney", "spleen"))]
    for organ, other in (("liver", middle_of(organs["right lung"])), ("aorta", liver)):
        for at in [*wrong, other]:
            with pytest.raises(RefusedError, match=f"The {organ} reference at .* Give a point"):
                check_reference(image, at, organ)


@pytest.mark.usefixtures("without_network")
def test_a_plausible_point_is_accepted_where_the_network_recognises_no_body():
    image = whole_body([(made.AXILLA, 40, 9)])
    check_reference(between(image, -700, -445), LIVER, "liver")
    check_reference(image, made.AORTA, "aorta")
    for at in (made.AIR, made.LUNG, made.BLADDER, made.AXILLA, (-160, 0, -470)):
        for organ in ("liver", "aorta"):
            with pytest.raises(RefusedError):
                check_reference(image, at, organ)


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
    assert mean_at(image, at) == pytest.approx(mean_at(image, LOBES[name]), rel=0.15)
    check_reference(image, LOBES[name], "liver", preselect(image))
    fainter = replace(image, array=0.66 * image.array)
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


@pytest.mark.parametrize("name", LOBES)
def test_a_mirrored_scan_has_the_mirrored_sphere_and_keeps_the_sides_of_its_lungs(real, name):
    image = real(name)
    mirrored = Image(image.array[:, :, ::-1], image.grid)
    z, y, x = image.grid.to_index(find_liver(mirrored))
    assert apart(image.grid.to_patient((z, y, image.grid.shape[2] - 1 - x)), LOBES[name]) < 20
    organs = segment_organs(mirrored)
    across = {organ: mask.points[:, 0].mean() for organ, mask in organs.items()}
    assert across["spleen"] < across["liver"]
    assert across["right lung"] < across["left lung"]


def test_the_sphere_is_on_no_implanted_lesion(implants):
    for image, truth in implants:
        for lesions in ((), preselect(image)):
            assert not truth & reference_region(image.grid, find_liver(image, lesions), "liver")


def test_crops_and_phantoms_have_no_liver(without_liver):
    assert not any(map(find_liver, without_liver))
