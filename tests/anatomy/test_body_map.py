from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

import petvol
from petvol import Grid, Image, Mask, PetvolError
from petvol.anatomy.basins import passes
from petvol.anatomy.body_map import BodyMap, map_body
from petvol.anatomy.division import divide_region
from petvol.anatomy.lattice import Lattice
from petvol.anatomy.organ_names import organ_named
from petvol.anatomy.organ_network import CLASSES, tissue_level
from petvol.anatomy.proposals import propose_lesions, site_of
from petvol.anatomy.reference_centres import aorta_centre, liver_centre
from petvol.measurement import preselect
from petvol.simulation.patients import simulate_patient


@cache
def healthy(tracer="FDG"):
    patient = simulate_patient(tracer, seed=4, voxel_mm=(4, 4.5, 4.5), patterns=0)
    return patient, map_body(patient.image)


def ball(grid, centre, radius_mm):
    points = grid.to_patient(np.indices(grid.shape).reshape(3, -1).T)
    inside = np.linalg.norm(points - centre, axis=1) <= radius_mm
    return Mask.from_array(inside.reshape(grid.shape), grid)


def with_lesion(image, mask, suv):
    added = ndimage.gaussian_filter(mask.array * np.float32(suv), 3 / image.grid.spacing_mm)
    return replace(image, array=image.array + added)


def deepest(mask):
    depth = ndimage.distance_transform_edt(np.pad(mask.block, 1), mask.grid.spacing_mm)
    return mask.points[depth[1:-1, 1:-1, 1:-1][mask.block].argmax()]


def dice(a, b):
    return 2 * (a & b).voxels / (a.voxels + b.voxels)


def stored_otherwise(image, shift, scale):
    """The same scan with two axes reversed, all three reordered, another origin and unit."""
    affine, order = image.grid.affine.copy(), [2, 0, 1]
    affine[:3, 3] = image.grid.to_patient(np.multiply(image.grid.shape, (1, 0, 1)) - (1, 0, 1))
    affine[:3, 3] += shift
    affine[:3, :3] = (affine[:3, :3] * (-1, 1, -1))[:, order]
    array = image.array[::-1, :, ::-1].transpose(order) * scale
    return Image(array, Grid(array.shape, affine))


@pytest.mark.parametrize(
    ("tracer", "names"),
    [("FDG", ["liver", "bladder", "heart"]), ("PSMA", ["liver", "kidney", "salivary gland"])],
)
def test_the_organs_and_tracer_of_a_synthetic_patient(tracer, names):
    patient, body_map = healthy(tracer)
    organs = body_map.organs()
    assert body_map.tracer == tracer
    for name in names:
        assert dice(organs[name], patient.organs[name]) > 0.6, name


def test_results_do_not_change_with_storage_origin_or_unit():
    patient, _ = healthy()
    grid, shift = patient.image.grid, np.array([100.0, -50, 800])
    image = with_lesion(patient.image, ball(grid, deepest(patient.organs["right lung"]), 9), 10)
    other = stored_otherwise(image, shift, 5000)
    first, second = map_body(image), map_body(other)
    assert {n: m.voxels for n, m in second.organs().items()} == pytest.approx(
        {n: m.voxels for n, m in first.organs().items()}, rel=1e-3
    )
    assert liver_centre(other, second) == pytest.approx(
        liver_centre(image, first) + shift, abs=0.01
    )
    ours, theirs = propose_lesions(image, first), propose_lesions(other, second)
    assert ours
    assert np.allclose([p.at for p in theirs], [p.at for p in ours] + shift)
    assert [p.site for p in theirs] == [p.site for p in ours]


@pytest.mark.parametrize(
    ("organ", "radius_mm"), [("right lung", 5), ("left lung", 15), ("liver", 12)]
)
def test_a_lesion_is_proposed_with_its_site(organ, radius_mm):
    patient, _ = healthy()
    lesion = ball(patient.image.grid, deepest(patient.organs[organ]), radius_mm)
    image = with_lesion(patient.image, lesion, 12)
    body_map = map_body(image)
    proposals = propose_lesions(image, body_map)
    [found] = [p for p in proposals if image.grid.voxel_at(p.at) in lesion]
    assert found.site == site_of(lesion, body_map) == organ
    assert image.grid.voxel_at(found.at) in found.mask
    assert [p.likelihood for p in proposals] == sorted(
        (p.likelihood for p in proposals), reverse=True
    )


def test_the_liver_sphere_moves_away_from_a_lesion():
    patient, body_map = healthy()
    grid, first = patient.image.grid, liver_centre(patient.image, body_map)
    assert not ball(grid, first, 15) - patient.organs["liver"]
    image = with_lesion(patient.image, lesion := ball(grid, first, 10), 10)
    sphere = ball(grid, liver_centre(image, map_body(image)), 15)
    assert not sphere & lesion
    assert not sphere - patient.organs["liver"]


def test_parts_hold_each_voxel_of_a_region_once():
    patient, body_map = healthy("PSMA")
    for region in preselect(patient.image, min_ml=0):
        parts = divide_region(patient.image, region, body_map)
        assert sum(part.mask.voxels for part in parts) == region.voxels
        assert Mask.union((part.mask for part in parts), region.grid).voxels == region.voxels
        assert all(part.organ for part in parts if part.certain)


def test_a_given_mask_labels_its_uptake_and_spares_the_lesion_that_touches_it():
    patient, _ = healthy()
    grid, centre = patient.image.grid, deepest(patient.organs["right lung"])
    organ, lesion = ball(grid, centre, 20), ball(grid, centre - (0, 0, -38), 14)
    image = with_lesion(with_lesion(patient.image, organ, 30), lesion, 15)
    body_map = map_body(image, tracer="FDG", organs={"urinary_bladder": organ, "trachea": lesion})
    [region] = [region for region in preselect(image) if region & organ]
    assert region & lesion
    parts = divide_region(image, region, body_map)
    removed = Mask.union((p.mask for p in parts if p.certain and p.organ == "bladder"), grid)
    assert not organ - removed
    assert (lesion & removed).voxels < 0.1 * lesion.voxels
    assert body_map.organs()["bladder"].voxels == organ.voxels


def divided_row(uptake, lesion, classes):
    """The label of each voxel of a row of 5 mm slabs, where the map is as given."""
    grid = Grid.axial((len(uptake), 8, 8), (5, 5, 5))
    uptake, lesion, classes = (
        np.broadcast_to(np.float32(row)[:, None, None], grid.shape).copy()
        for row in (uptake, lesion, [CLASSES.index(name) for name in classes])
    )
    confidence = np.full_like(uptake, 0.9)
    seen = BodyMap("FDG", Lattice.covering(grid), uptake, np.uint8(classes), confidence, lesion)
    parts = divide_region(Image(uptake, grid), Mask.from_array(uptake, grid), seen)
    return [
        next((part.organ, part.certain) for part in parts if (z, 0, 0) in part.mask)
        for z in range(len(uptake))
    ]


@pytest.mark.parametrize(
    ("to_lesion", "to_heart", "probability", "label"),
    [
        (9.6, 9.0, 0.08, (None, False)),
        (9.0, 9.6, 0.08, ("heart", True)),
        (6.0, 6.0, 0.08, ("heart", False)),
        (6.0, 9.6, 0.30, ("heart", False)),
    ],
)
def test_a_doubtful_peak_goes_to_the_side_with_the_higher_pass(
    to_lesion, to_heart, probability, label
):
    uptake = [12, 11, to_lesion, 9.7, 9.8, 10, 9.8, 9.7, to_heart, 10, 11, 12, 11, 10]
    labels = divided_row(uptake, [0.9] * 2 + [probability] * 7 + [0] * 5, ["heart"] * 14)
    assert (labels[0], labels[5], labels[-1]) == ((None, False), label, ("heart", True))


@pytest.mark.parametrize(("dip", "label"), [(19, (None, False)), (9, ("bladder", True))])
def test_a_peak_on_a_lesions_plateau_is_not_removed_with_the_organ(dip, label):
    uptake = [18, 21, dip, 20, 18, 8, 20, 34, 35, 34]
    labels = divided_row(uptake, [0.9] * 2 + [0.04] * 3 + [0] * 5, ["bladder"] * 10)
    assert (labels[1], labels[3], labels[8]) == ((None, False), label, ("bladder", True))


@pytest.mark.parametrize(("probability", "label"), [(0.01, "kidney"), (0.4, None)])
def test_a_peak_just_outside_an_organ_is_probably_that_organ(probability, label):
    classes = ["kidney", "kidney", "other", "other", "other"]
    assert divided_row([5, 20, 50, 20, 5], [probability] * 5, classes)[2] == (label, False)


def test_the_passes_between_basins_come_lowest_first():
    basins, values = np.array([0, 0, 1, 1, 2, 1]), np.float32([9, 4, 5, 8, 7, 2])
    first, second, height = passes(basins, np.ones((1, 1, 6), bool), values)
    assert height.tolist() == [4, 4, 7, 7]
    assert sorted(zip(first, second, strict=True)) == [(0, 1), (1, 0), (1, 2), (2, 1)]


def test_a_speck_is_proposed_only_if_it_has_a_peak_of_its_own():
    grid = Grid.axial((9, 9, 9), (5, 5, 5))
    uptake, lesion = np.ones(grid.shape, np.float32), np.zeros(grid.shape, np.float32)
    uptake[2, 4, 4] = uptake[6, 4, 4] = 20
    uptake[7, 4, 4], lesion[uptake == 20] = 60, 0.9
    seen = BodyMap("FDG", Lattice.covering(grid), uptake, np.uint8(0 * lesion), lesion, lesion)
    assert [grid.voxel_at(p.at) for p in propose_lesions(Image(uptake, grid), seen)] == [(2, 4, 4)]


@pytest.mark.filterwarnings("error")
def test_infinities_of_both_signs_count_as_no_uptake():
    array = np.full((30, 8, 8), np.inf)
    array[::2] *= -1
    assert not map_body(Image(array, Grid.axial(array.shape, (3, 4, 4)))).uptake.any()


def test_the_blood_pool_needs_a_mask_and_lies_in_the_descending_aorta():
    patient, body_map = healthy()
    assert aorta_centre(patient.image, body_map) is None
    aorta = patient.organs["aorta"]
    centre = aorta_centre(patient.image, body_map.with_organs(patient.organs))
    assert not ball(aorta.grid, centre, 5) - aorta
    assert centre[1] > patient.organs["heart"].points[:, 1].mean() + 30


@pytest.mark.parametrize(
    ("name", "organ"),
    [
        ("kidney_left", "kidney"),
        ("Kidney-R", "kidney"),
        ("lung_middle_lobe_right", "right lung"),
        ("vertebrae_L3", "bone"),
        ("vertebra_T12", "bone"),
        ("rib_left_10", "bone"),
        ("heart_ventricle_left", "heart"),
        ("small_bowel", "bowel"),
        ("parotid_gland_right", "salivary gland"),
        ("gallbladder", "gallbladder"),
        ("liver_tumor", None),
        ("kidney_cyst_left", None),
    ],
)
def test_the_names_of_other_programs(name, organ):
    assert organ_named(name) == organ


def test_bad_input_is_refused():
    patient, body_map = healthy()
    other = Image(np.ones((4, 4, 4)), Grid.axial((4, 4, 4), (4, 4, 4)))
    with pytest.raises(PetvolError, match="FDG or PSMA"):
        map_body(other, tracer="FET")
    with pytest.raises(PetvolError, match="voxel size"):
        map_body(Image(other.array, Grid.axial((4, 4, 4), (4000, 4000, 4000))))
    with pytest.raises(PetvolError, match="named as an organ"):
        body_map.with_organs({"label 1": patient.organs["liver"]})
    with pytest.raises(PetvolError, match="grids differ"):
        body_map.with_organs({"liver": Mask.from_array(other.array, other.grid)})
    with pytest.raises(PetvolError, match="grids differ"):
        propose_lesions(other, body_map)


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 40, 40), (30, 40, 50)])
@pytest.mark.parametrize("value", [0, 1, -1, np.nan, np.inf])
def test_a_featureless_image_has_no_organ_and_no_lesion(shape, value):
    image = Image(np.full(shape, value), Grid.axial(shape, (3, 4, 4)))
    body_map = map_body(image)
    assert body_map.organs() == {}
    assert propose_lesions(image, body_map) == []
    assert liver_centre(image, body_map) is None


@pytest.mark.parametrize("spacing_mm", [(1.5, 2, 2), (3.27, 5.5, 5.5)])
def test_the_lattice_reproduces_a_ramp(spacing_mm):
    grid = Grid.axial((40, 40, 40), spacing_mm, (5, 10, 20))
    lattice = Lattice.covering(grid)

    def ramp(on):
        return on.to_patient(np.indices(on.shape).reshape(3, -1).T).reshape(*on.shape, 3) @ (
            1,
            2,
            3,
        )

    inner = (slice(3, -3),) * 3
    resampled = lattice.resample(ramp(grid).astype(np.float32))
    assert np.allclose(resampled[inner], ramp(lattice.grid)[inner], atol=0.3)
    assert np.allclose(
        lattice.linear(ramp(lattice.grid), grid.whole)[inner], ramp(grid)[inner], atol=0.01
    )


def test_the_tissue_level_ignores_air_and_hot_organs():
    array = np.full((40, 60, 60), 0.01, np.float32)
    array[:, 20:40, 10:50] = 0.7
    array[10:20, 24:36, 20:32] = 30
    assert tissue_level(array) == pytest.approx(0.7)


def test_a_real_cervical_tumour_is_parted_from_the_bladder(data):
    series = petvol.read(data / "cervix/pet")
    image = Image(series.array, series.grid, series.unit)  # without the record of missing slices
    voxel = image.grid.voxel_at((-2.7, 57.4, 90.7))
    [region] = [region for region in preselect(image) if voxel in region]
    bladder, tumour, *_ = divide_region(image, region, map_body(image, tracer="FDG"))
    assert (bladder.organ, bladder.certain, tumour.organ) == ("bladder", True, None)
    assert voxel in tumour.mask
    assert image.array[tumour.mask.array].max() == pytest.approx(20.7, abs=0.05)


def test_real_crops_and_phantoms_have_no_liver_sphere(data):
    paths = [*data.glob("sarcoma-clicks/*[0-9].nii.gz"), *data.glob("nema-stir/*large_5.nii.gz")]
    assert len(paths) > 30
    for path in paths:
        image = petvol.read(path)
        assert liver_centre(image, map_body(image)) is None, path.name
