"""Lesions with no click: their edges, and the steps that follow Find."""

from dataclasses import replace

import numpy as np
import patient as small
import pytest
from anatomy_builders import with_lesions
from lesion_builders import centred_grid, scan
from patient import BLADDER, NODE, TUMOUR, ball, restored
from reading import Reader, opened

import petvol
from petvol import Grid, Image, NoSuvError, Unit, pipeline
from petvol.lesions import steps

stand_in = pytest.mark.usefixtures("without_network")


def holding(lesions, at):
    (lesion,) = (each for each in lesions if each.mask.grid.voxel_at(at) in each.mask)
    return lesion


def test_a_lesion_in_a_synthetic_lung_is_found_however_the_scan_is_stored(synthetic):
    at = tuple(synthetic().organs["right lung"].points.mean(axis=0))
    image = with_lesions(synthetic().image, [(at, 12, 9)])
    lesions = petvol.find_lesions(image)
    lesion = holding(lesions, at)
    assert (lesion.site, lesion.alternatives) == ("right lung", ())
    assert lesion.mask.volume_ml == pytest.approx(7.2, rel=0.3)
    assert [it.likelihood for it in lesions] == sorted(it.likelihood for it in lesions)[::-1]

    flipped, shift = restored(image, (2, 0, 1), (-1, 1, -1)), np.array([7, -300, 1000])
    affine = flipped.grid.affine.copy()
    affine[:3, 3] += shift
    other = Image(3700 * flipped.array, Grid(flipped.grid.shape, affine), source=image.source)
    again = holding(petvol.find_lesions(other), at + shift)
    assert (again.site, again.mask.voxels) == (lesion.site, lesion.mask.voxels)
    assert again.likelihood == pytest.approx(lesion.likelihood, abs=1e-3)


@stand_in
@pytest.mark.parametrize("method", ["fraction", "t42", "suv4"])
def test_a_proposal_beside_an_organ_is_the_lesion_and_never_the_organ(method):
    drawn = scan(((0, 0, 0), 60, 30), ((40, 0, 0), 24, 12), grid=centred_grid(172, (4, 4, 4)))
    image = Image(drawn.array, drawn.grid, Unit.SUV_BW)
    bladder = ball((0, 0, 0), 31, image.grid)
    start = steps.use_organs(
        pipeline.LesionSet(pipeline.Delineator(image, {})), {"bladder": bladder}
    )
    lesion = holding(steps.propose(start, method).kept, (42, 0, 0))
    assert not lesion.mask & ball((0, 0, 0), 26, image.grid)
    assert lesion.mask.volume_ml == pytest.approx(7.2, rel=0.6)


@stand_in
def test_a_proposal_that_the_method_refuses_keeps_its_rough_outline():
    node = holding(petvol.find_lesions(small.image(), "suv20"), NODE)
    assert "rough contour" in node.notes[0]
    assert node.mask.volume_ml == pytest.approx(2.1, rel=0.5)
    with pytest.raises(NoSuvError):
        petvol.find_lesions(replace(small.image(), unit=Unit.UNKNOWN), "suv4")


@stand_in
def test_a_proposal_redrawn_in_its_box_still_says_that_a_network_had_a_part():
    start = pipeline.LesionSet(pipeline.Delineator(small.image(), {}))
    proposal = replace(holding(steps.propose(start, "t42").kept, NODE), box=ball(NODE, 20))
    for likelihood, network in ((proposal.likelihood, "yes"), (None, "no")):
        redrawn = start.delineator.redraw(replace(proposal, likelihood=likelihood), "t50")
        assert redrawn.lesion.details["network"] == network


@stand_in
def test_find_twice_or_after_preselect_lists_nothing_twice(tmp_path):
    with opened(tmp_path) as session:
        reader = Reader(session)
        assert len(reader.do("preselect").records) == 3
        (node,) = reader.do("find", method="t70").records[3:]
        assert small.GRID.voxel_at(NODE) in node.mask
        reader.do("remove", number=node.number)
        before = reader.do("review", reviewed=True).layers[0].lesions
        reader.do("find", method="fraction")
        assert session.lesions is before
        assert len(reader.do("remove", number=node.number).records) == 4


@stand_in
def test_proposals_keep_their_site_and_likelihood_when_redrawn_and_reopened(tmp_path):
    def listed(result):
        rows = pipeline.lesion_rows(result)
        return (
            [(row["site"], row["likelihood"]) for row in rows],
            result.preselection,
            result.tracer,
        )

    with opened(tmp_path) as session:
        reader = Reader(session)
        found = reader.do("find", method="fraction")
        reader.do("method", number=holding(found.records, TUMOUR).number, method="t50")
        reader.do("eraser", path=[reader.voxel(BLADDER)], radius_mm=5)
        assert listed(session.result) == listed(found)
    with opened(tmp_path) as session:
        assert listed(session.result) == listed(found)
        assert session.lesions.protocol == found.layers[0].lesions.protocol


@stand_in
def test_only_certain_normal_uptake_is_removed(tmp_path):
    with opened(tmp_path) as session:
        reader = Reader(session)
        brain, _, bowel = reader.do("preselect").records
        labelled = replace(brain, organ="brain"), replace(bowel, organ="bowel", probable=True)
        session.change(lambda lesions: lesions.put(*labelled))
        result = reader.do("organs")
    assert [each.organ for each in result.records] == [None, "bowel"]
    assert "probably normal uptake" in result.layers[0].sites


@stand_in
def test_the_aortas_cylinder_is_placed_only_from_a_mask(patient):
    start = pipeline.LesionSet(pipeline.Delineator(patient, {}))
    aorta = petvol.Box((10, 23, -500), (34, 47, -270)).on(patient.grid)
    assert steps.find_references(start, "lbm").aorta is None
    at = steps.find_references(steps.use_organs(start, {"aorta": aorta}), "lbm").aorta
    assert at == pytest.approx((22, 35, -360), abs=35)
    assert patient.grid.voxel_at(at) in aorta
