"""Labels of normal uptake. A missed one is allowed in places; a false one never."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from anatomy_builders import between, pose, rescanned, with_lesions

import petvol
from petvol import Mask, PetvolError, pipeline
from petvol.anatomy import find_liver, label_organs, organs, segment_organs
from petvol.anatomy.division import Part
from petvol.core.tracer import Tracer
from petvol.measurement import preselect
from petvol.measurement.morphology import ball


def analysed(image, **protocol):
    return pipeline.analyse(pipeline.Request(Path(), pipeline.WholeBody(**protocol)), image)


def share_removed(result, lesion):
    """The share of a lesion's preselected voxels that `remove_organs` removed."""
    kept, removed = (
        sum((each.mask & lesion).voxels for each in records)
        for records in (result.records, result.removed)
    )
    return removed / max(kept + removed, 1)


@pytest.mark.parametrize("tracer", ["FDG", "PSMA"])
def test_the_large_organs_are_outlined_and_their_uptake_is_removed(synthetic, tracer):
    image, truth = synthetic(tracer).image, synthetic(tracer).organs
    found = segment_organs(image)
    for name in ("liver", "right lung", "kidney"):
        assert petvol.compare(found[name], truth[name]).dice > 0.6, name
    result = analysed(image, remove_organs=True)
    assert share_removed(result, truth["bladder"]) > 0.8
    assert "bladder" in label_organs(image, [each.mask for each in result.removed])


def test_a_mass_beside_the_bladder_or_in_the_lung_is_not_removed(synthetic):
    image, truth = synthetic().image, synthetic().organs
    bladder, lung = (truth[name].points.mean(axis=0) for name in ("bladder", "right lung"))
    places = [tuple(bladder + np.array([75, 10, 30])), tuple(lung)]
    result = analysed(with_lesions(image, [(at, 18, 12) for at in places]), remove_organs=True)
    assert all(share_removed(result, ball(image.grid, at, 18)) < 0.2 for at in places)


def test_the_network_runs_once_for_an_image_and_never_for_a_click(synthetic):
    image = replace(synthetic().image)
    with mock.patch.object(organs, "map_body", wraps=organs.map_body) as network:
        at = tuple(synthetic().organs["bladder"].points.mean(axis=0))
        pipeline.analyse(pipeline.Request(Path(), pipeline.Clicks((at,)), ("t50",)), image)
        assert network.call_count == 0
        analysed(image)
        find_liver(image)
        petvol.find_lesions(image)
        assert network.call_count == 1


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("PSMA-11", "tracer is PSMA-11, according to"),
        (None, "not stated"),
        ("FLT", "FLT is not known"),
    ],
)
def test_the_outputs_say_which_tracer_was_used_and_why(synthetic, name, reason):
    image = synthetic("PSMA").image
    result = analysed(replace(image, source=replace(image.source, tracer=Tracer(name))))
    (total,) = pipeline.total_rows(result)
    assert reason in total["tracer_reason"]
    assert total["tracer"] in total["tracer_reason"]
    if name == "PSMA-11":
        assert (total["tracer"], total["percist_threshold"]) == ("PSMA", None)
    if name == "FLT":
        assert {each.organ for each in result.records if each.normal} <= {"kidney", "bladder"}


@pytest.mark.usefixtures("without_network")
@pytest.mark.parametrize(("sex", "site"), [("M", "prostate"), ("F", "abdomen or pelvis")])
def test_a_site_agrees_with_the_patients_sex(patient, sex, site):
    image = replace(patient, source=replace(patient.source, sex=sex))
    mask = ball(image.grid, (0, -20, -810), 20)
    assert organs.site_in(image, mask, organs.body_map_of(image, {"prostate": mask})) == site


def test_a_lesion_is_not_cut_up_by_smaller_parts_that_are_only_probably_normal(patient):
    balls = (-600, 20), (-580, 10), (-645, 30)
    lesion, rim, bowel = (ball(patient.grid, (0, 0, z), mm) for z, mm in balls)
    parts = [Part(bowel - lesion, "bowel"), Part(lesion), Part(rim - lesion, "muscle")]
    with mock.patch.object(organs, "divide_region", return_value=parts):
        found = organs.parts_of(patient, lesion | rim | bowel, mock.Mock(tracer="FDG"))
    assert [(part.organ, part.mask.voxels) for part in found] == [
        ("bowel", (bowel - lesion).voxels),
        (None, (lesion | rim).voxels),
    ]


def test_regions_may_be_absent_or_empty_but_not_on_another_grid(synthetic):
    image = synthetic().image
    assert label_organs(image, []) == []
    assert label_organs(image, [Mask.empty(image.grid)]) == [None]
    with pytest.raises(PetvolError, match="grids differ"):
        label_organs(between(image, -9999, image.grid.corners[:, 2].mean()), preselect(image))


def test_the_cervical_tumour_is_parted_from_the_bladder(real):
    image = real("cervix")
    result = analysed(image, remove_organs=True)
    tumour = result.layers[0].lesions.record_at(image.grid.voxel_at((-2.7, 57.4, 90.7)))
    assert (tumour.removed, tumour.figures.max) == (False, pytest.approx(20.7, abs=0.05))
    assert max(result.removed, key=lambda each: each.figures.max).organ == "bladder"
    volume_ml = sum(each.mask.volume_ml for each in (*result.records, *result.removed))
    assert volume_ml == pytest.approx(sum(each.volume_ml for each in preselect(image)))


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
    for image in without_liver:
        regions = preselect(image)
        assert not any(label_organs(image, regions))
