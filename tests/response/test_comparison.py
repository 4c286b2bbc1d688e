"""Comparing scans of a made-up body: what is measured, what is new, and what a reader decides."""

import inspect
import json
import runpy
from dataclasses import replace

import numpy as np
import pytest
from anatomy_builders import (
    AORTA,
    AXILLA,
    BLADDER,
    BRAIN,
    GROIN,
    KIDNEYS,
    LIVER,
    NECK,
    PSMA,
    whole_body,
)

from petvol import Grid, pipeline
from petvol.anatomy import Alignment
from petvol.anatomy.organ_network import CLASSES
from petvol.anatomy.organs import parts_of
from petvol.core.tracer import Tracer
from petvol.lesions import steps
from petvol.measurement.morphology import ball
from petvol.registration.deformation import Deformation
from petvol.response import (
    CRITERIA,
    RESPONSE_COLUMNS,
    Comparison,
    Criteria,
    ScanPair,
    default_criteria,
    response_row,
    scan_row,
    track_rows,
    with_new_foci,
)

pytestmark = pytest.mark.usefixtures("without_network")

HEART_WALL = (74, -35, -385)


@pytest.fixture
def analysed(organ_folder):
    """A scan's lesions by the whole-body protocol, with the made-up body's organs given."""

    def analyse(image, **protocol):
        asked = pipeline.WholeBody(organ_masks=(organ_folder,), **protocol)
        return pipeline.analyse(pipeline.Request("", asked), image).layers[0].lesions

    return analyse


def pair_of(baseline, later):
    """The made-up body does not move, so its scans need no alignment."""
    nodes, shifts = Grid.axial((2, 2, 2), 2000, -1000), np.zeros((3, 2, 2, 2), np.float32)
    return ScanPair(
        baseline.image, later.image, Deformation(Alignment(np.eye(4), 1), nodes, shifts)
    )


def comparison_of(baseline, later, **options):
    return Comparison(pair_of(baseline, later), baseline, later, **options)


def searched(baseline, later):
    pair = pair_of(baseline, later)
    return Comparison(pair, baseline, with_new_foci(pair, baseline, later))


def record_at(lesions, at):
    return lesions.record_at(lesions.image.grid.voxel_at(at))


@pytest.fixture
def compared(analysed):
    """Compares scans with these lesions, outlined from SUV 3."""

    def compare(before, after, **protocol):
        asked = {"threshold_suv": 3, "remove_organs": True, "reviewed": True} | protocol
        images = (whole_body(each, seed=seed) for seed, each in enumerate((before, after)))
        return comparison_of(*(analysed(image, **asked) for image in images))

    return compare


@pytest.mark.parametrize(
    ("protocol", "suv", "measurable"),
    [
        ({}, 4.0, True),
        ({}, 3.5, False),
        ({"no_liver": True, "aorta": AORTA}, 3.9, True),
        ({"no_liver": True, "aorta": AORTA}, 3.3, False),
    ],
)
def test_the_baseline_must_reach_the_references_threshold(compared, protocol, suv, measurable):
    row = response_row(compared([(AXILLA, 22, suv)], [(AXILLA, 22, suv)], **protocol))
    assert (row["sul_peak_from"] >= row["threshold"]) == measurable
    assert row["percist"] == ("SMD" if measurable else "not evaluable")
    assert ("Not measurable" in row["reason"]) != measurable


@pytest.mark.parametrize(("suv", "category"), [(0.7, "CMR"), (1.8, "PMR"), (2.7, "PMR")])
def test_what_remains_must_be_under_the_liver_and_like_its_surroundings(compared, suv, category):
    row = response_row(compared([(AXILLA, 20, 9)], [(AXILLA, 20, suv)]))
    assert (row["percist"], row["tmtv_ml_to"]) == (category, 0)
    assert row["suv_max_to"] == pytest.approx(suv, abs=0.35)


def test_a_criterion_in_the_table_reaches_the_row_and_the_last_columns(compared, monkeypatch):
    def halved(measured):
        smaller = measured.after.tumour_ml < measured.before.tumour_ml / 2
        return ("yes" if smaller else "no"), "By volume."

    monkeypatch.setitem(CRITERIA, "halved", Criteria("", "halved_reason", ("yes", "no"), halved))
    row = response_row(compared([(AXILLA, 20, 9)], []))
    assert (row["halved"], row["halved_reason"]) == ("yes", "By volume.")
    columns = runpy.run_path(inspect.getfile(response_row))["RESPONSE_COLUMNS"]
    assert columns == (*RESPONSE_COLUMNS, "halved", "halved_reason")


def test_a_lesion_in_the_liver_is_cleared_when_it_is_like_the_liver(compared):
    in_liver = (LIVER[0] - 25, LIVER[1] + 35, LIVER[2])
    assert response_row(compared([(in_liver, 14, 12)], []))["percist"] == "CMR"


def test_lesions_split_merge_and_cross_the_threshold(compared):
    ends = [((-135, y, -270), 11, 9) for y in (-24, 24)]
    whole = [*ends, ((-135, 0, -270), 18, 9)]
    faint, clear = ((NECK, 16, suv) for suv in (2.8, 3.4))
    statuses = [
        [t.status for t in compared(*pair).tracks] for pair in ((whole, ends), (ends, whole))
    ]
    assert statuses == [["split"], ["merged"]]
    comparison = compared([*whole, faint], [*whole, clear])
    assert [(t.status, len(t.before.lesions)) for t in comparison.tracks] == [
        ("persisting", 1),
        ("persisting", 0),
    ]


def test_a_lesion_where_the_baseline_had_an_organ_is_new(analysed):
    baseline = analysed(whole_body([(AXILLA, 20, 9)]), remove_organs=True, reviewed=True)
    image = whole_body([(AXILLA, 20, 9), (BLADDER, 12, 9)], urine=0.7)
    request = pipeline.Request("", pipeline.WholeBody(liver=LIVER))
    later = pipeline.analyse(request, image).layers[0].lesions
    organs = [record_at(later, at).number for at in (BRAIN, HEART_WALL, *KIDNEYS)]
    comparison = searched(baseline, steps.remove(later, *organs))
    lesion = record_at(comparison.later, BLADDER)
    assert (lesion.organ, comparison.undecided) == (None, [lesion.number])
    assert response_row(comparison)["percist"] == "PMD"


def test_what_a_reader_kept_at_baseline_is_measured_under_any_label(analysed):
    image = whole_body()
    baseline = analysed(image, remove_at=(BRAIN, BLADDER, HEART_WALL, KIDNEYS[0]), reviewed=True)
    later = analysed(image)
    assert record_at(later, KIDNEYS[1]).organ == "kidney"
    row = response_row(searched(baseline, later))
    assert (row["percist"], row["sul_peak_change"]) == ("SMD", pytest.approx(0))


def test_a_small_new_focus_counts_until_it_is_dismissed(analysed):
    baseline = analysed(whole_body([(AXILLA, 20, 9)]))
    later = analysed(whole_body([(GROIN, 6, 8)], seed=1))
    assert not record_at(later, GROIN)
    found = searched(baseline, later)
    pair, later, focus = found.pair, found.later, record_at(found.later, GROIN)
    assert with_new_foci(pair, baseline, later).masks == later.masks
    assert (found.undecided, track_rows(found)[0]["after"]) == ([focus.number], [focus.number])
    dismissed = with_new_foci(pair, baseline, steps.remove(later, focus.number))
    for lesions, category, score in (
        (steps.set_origin(later, focus.number, ()), "PMD", "5"),
        (steps.set_origin(later, focus.number, (0,)), "SMD", "4"),
        (dismissed, "CMR", "1"),
    ):
        decided = Comparison(pair, baseline, lesions)
        row = response_row(decided)
        assert (row["percist"], row["deauville"], decided.undecided) == (category, score, [])
    assert json.loads(json.dumps(response_row(found), allow_nan=False)).keys() == {
        *RESPONSE_COLUMNS
    }


def test_a_lesion_too_small_for_the_protocol_prevents_a_complete_response(analysed):
    small = (GROIN, 7, 12)
    baseline, later = (analysed(whole_body(each)) for each in ([(AXILLA, 20, 20), small], [small]))
    assert not record_at(baseline, GROIN)
    row = response_row(searched(baseline, later))
    assert (row["percist"], row["new_lesions"]) == ("PMR", 0)


def with_finder(lesions, at, probability, anatomy="other", radius_mm=30):
    """The scan, on which the finder gives this probability and anatomy round a point."""
    body_map = lesions.body_map
    near = ball(body_map.lattice.grid, at, radius_mm).array
    classes = np.where(near, CLASSES.index(anatomy), body_map.classes).astype(np.uint8)
    lesion = np.where(near, probability, body_map.lesion).astype(np.float32)
    return replace(lesions, given_map=replace(body_map, classes=classes, lesion=lesion))


@pytest.mark.parametrize(
    ("suvs", "probabilities", "anatomy", "expected"),
    [
        ((3.8, 4.5), (0.5, 0.7), "other", "PMR"),
        ((3.8, 4.5), (0.1, 0.7), "other", "CMR"),  # the baseline's look counts too
        ((3.8, 4.5), (0.5, 0.7), "tonsil", "CMR"),
        ((3.8, 4.5), (0.8, 0.9), "tonsil", "PMR"),
        ((0.7, 6), (0, 0), "other", "PMD"),  # its rise alone is enough
        ((0.7, 6), (0, 0.7), "bowel", "CMR"),
        ((0.7, 6), (0, 0.9), "bowel", "PMD"),
    ],
)
def test_a_focus_is_judged_by_both_scans_and_by_its_tissue(
    analysed, suvs, probabilities, anatomy, expected
):
    spheres = [(AXILLA, 20, 9), (GROIN, 14, suvs[0])], [(GROIN, 14, suvs[1])]
    baseline, later = (
        with_finder(analysed(whole_body(each)), GROIN, probability, anatomy)
        for each, probability in zip(spheres, probabilities, strict=True)
    )
    assert response_row(searched(baseline, later))["percist"] == expected


@pytest.mark.parametrize(("probability", "expected"), [(0, "CMR"), (0.3, "PMR")])
def test_a_peak_just_outside_a_site_remains_only_if_the_finder_suspects_it(
    analysed, probability, expected
):
    baseline = analysed(whole_body([(AXILLA, 14, 9)]))
    edge = record_at(baseline, AXILLA).mask.points[:, 2].min()
    beside = (*AXILLA[:2], edge - baseline.image.grid.spacing_mm[0])
    later = with_finder(analysed(whole_body([(beside, 6, 3.5)])), beside, probability)
    assert response_row(comparison_of(baseline, later))["percist"] == expected


def test_a_small_hot_focus_on_both_scans_prevents_a_complete_response_even_in_the_bowel(analysed):
    small = (GROIN, 7, 12)
    baseline, later = (
        with_finder(analysed(whole_body(each)), GROIN, 0.55, "bowel", radius_mm=10)
        for each in ([(AXILLA, 20, 20), small], [small])
    )
    assert response_row(searched(baseline, later))["percist"] == "PMR"


def test_a_focus_is_found_inside_a_region_that_is_mostly_normal(analysed):
    around = (GROIN, 22, 4.6)
    baseline = analysed(whole_body([(AXILLA, 20, 9), (GROIN, 22, 3.8)]))
    later = analysed(whole_body([around, (GROIN, 7, 11)]))
    later = with_finder(with_finder(later, GROIN, 0), GROIN, 0.7, radius_mm=12)
    assert response_row(searched(with_finder(baseline, GROIN, 0), later))["percist"] == "PMD"


def test_a_lesion_where_the_baseline_probably_had_its_heart_is_new(analysed):
    baseline = analysed(whole_body([(AXILLA, 20, 9), (GROIN, 25, 9)]))
    heart = replace(record_at(baseline, GROIN), organ="heart", probable=True)
    found = searched(baseline.put(heart), analysed(whole_body([(GROIN, 12, 9)])))
    assert response_row(found)["percist"] == "PMD"


@pytest.mark.parametrize(("probability", "organ"), [(0.7, "bowel"), (0.9, None)])
def test_on_psma_the_bowel_is_normal_unless_the_finder_is_sure(analysed, probability, organ):
    lesions = with_finder(analysed(psma_body([(GROIN, 14, 9)])), GROIN, probability, "bowel")
    (part,) = parts_of(lesions.image, record_at(lesions, GROIN).mask, lesions.body_map)
    assert (part.organ, part.certain) == (organ, False)


def test_a_readers_link_overrules_the_alignment(compared):
    found = compared([(AXILLA, 16, 9)], [(GROIN, 16, 9)])
    assert [track.status for track in found.tracks] == ["new", "resolved"]
    (old,), (new,) = found.baseline.kept, found.later.kept
    for origin, category in (((old.number,), "SMD"), ((99,), "PMD")):
        linked = replace(found, later=steps.set_origin(found.later, new.number, origin))
        assert response_row(linked)["percist"] == category


def test_a_lesion_of_an_earlier_follow_up_is_measured_with_no_contour(compared):
    first = compared([(AXILLA, 20, 9)], [(GROIN, 14, 9)])
    earlier = json.loads(json.dumps([response_row(first) | {"tracks": track_rows(first)}]))
    second = compared([(AXILLA, 20, 9)], [(GROIN, 14, 2.7)])
    assert response_row(second)["percist"] == "CMR"
    row = response_row(replace(second, earlier=earlier))
    assert (row["percist"], row["suv_max_to"]) == ("SMD", pytest.approx(2.7, abs=0.4))


def test_deauville_needs_no_baseline_and_lugano_takes_the_readers_score(compared):
    found = compared([(AXILLA, 20, 9)], [(AXILLA, 20, 3.6)])
    no_height = replace(found.later, lean_mass=None)
    assert [scan_row(each)["deauville"] for each in (found.baseline, no_height)] == ["5", "4"]
    rows = response_row(found), response_row(replace(found, deauville="3"))
    assert [(r["deauville"], r["deauville_suggested"], r["lugano"]) for r in rows] == [
        ("4", "4", "PMR"),
        ("3", "4", "CMR"),
    ]
    assert rows[0]["suv_max_change_percent"] == pytest.approx(-60, abs=4)


def test_probable_normal_uptake_is_left_out_and_named_until_it_is_reviewed(analysed):
    bowel = ((10, -40, -640), 14, 7)
    baseline, later = (analysed(whole_body([(AXILLA, 20, 9), *more])) for more in ([], [bowel]))
    region = later.record_at(later.image.grid.voxel_at(bowel[0]))
    later = later.put(replace(region, organ="bowel", probable=True))
    row = response_row(comparison_of(baseline, later))
    assert (row["percist"], row["provisional"]) == ("SMD", True)
    assert row["reason"].endswith("probably normal: bowel.")
    accepted = replace(later, reviewed=True)
    assert accepted.name_of(region) in comparison_of(baseline, accepted).measurements.new


def psma_body(lesions):
    image = whole_body(lesions, **PSMA)
    return replace(image, source=replace(image.source, tracer=Tracer("PSMA-11")))


def test_percist_and_deauville_do_not_apply_to_psma(analysed):
    lesions = analysed(psma_body([(AXILLA, 20, 30)]))
    row = response_row(comparison_of(lesions, lesions))
    assert (row["percist"], row["deauville"], row["threshold"]) == ("not evaluable", None, None)
    assert "PSMA" in row["reason"]
    assert row["tmtv_ml_to"] == row["tmtv_ml_from"] > 30
    assert (row["lugano"], row["recip"], default_criteria(lesions)) == (None, "SD", "recip")


def test_recip_measures_a_lesion_that_is_too_small_for_a_contour_on_one_scan(analysed):
    baseline, later = (analysed(psma_body([(AXILLA, r, 30)]), min_ml=9) for r in (12, 10))
    row = response_row(comparison_of(baseline, later))
    unlimited = record_at(analysed(later.image), AXILLA).mask.volume_ml
    assert record_at(baseline, AXILLA)
    assert not record_at(later, AXILLA)
    assert row["tumour_ml_to"] - row["tmtv_ml_to"] == pytest.approx(unlimited, rel=0.1)


def test_a_new_lesion_in_a_hot_liver_is_not_taken_for_the_baselines_liver(analysed):
    later = analysed(whole_body([(LIVER, 14, 12)]))
    metastasis = later.record_at(later.image.grid.voxel_at(LIVER))
    baseline = analysed(whole_body()).put(
        replace(metastasis, number=99, organ="liver", removed=True)
    )
    assert comparison_of(baseline, later).measurements.new == [later.name_of(metastasis)]
