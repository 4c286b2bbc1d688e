"""Each of PERCIST's thresholds, from both sides."""

import inspect
import runpy
from dataclasses import replace

import pytest
from anatomy_builders import AORTA, AXILLA, BLADDER, BRAIN, KIDNEYS, LIVER, NECK, PSMA, whole_body

from petvol import anatomy, pipeline
from petvol.core.profile import Harmonisation
from petvol.core.tracer import Tracer
from petvol.response import RESPONSE_COLUMNS, Comparison, conditions_of
from petvol.response.conditions import differences, reference_difference
from petvol.response.criteria import CRITERIA
from petvol.response.criteria.deauville import deauville_score
from petvol.response.criteria.percist import Evidence, percist_category
from petvol.response.matching import Matcher
from petvol.response.tracks import has_risen

pytestmark = pytest.mark.usefixtures("without_network")


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (Evidence(10, 7.0, 100, 50), "PMR"),
        (Evidence(10, 7.01, 100, 50), "SMD"),
        (Evidence(2.5, 1.7, 100, 50), "PMR"),
        (Evidence(2.5, 1.71, 100, 50), "SMD"),
        (Evidence(10, 13.0, 100, 100), "PMD"),
        (Evidence(10, 12.99, 100, 100), "SMD"),
        (Evidence(2.5, 3.3, 100, 100), "PMD"),
        (Evidence(2.5, 3.29, 100, 100), "SMD"),
        (Evidence(10, 10, 100, 175), "PMD"),
        (Evidence(10, 10, 100, 174.9), "SMD"),
        (Evidence(10, 5, 100, 50, risen=["node"]), "SMD"),
        (Evidence(10, 5, 100, 50, new=["node"]), "PMD"),
        (Evidence(10, 1, 100, 0, cleared=True), "CMR"),
        (Evidence(10, 1, 100, 0, new=["node"], cleared=True), "PMD"),
    ],
)
def test_the_category(seen, expected):
    assert percist_category(seen)[0] == expected


def test_another_lesion_counts_from_over_30_percent():
    assert (has_risen(3, 3.9), has_risen(3, 3.91)) == (False, True)


@pytest.mark.parametrize(
    ("before", "after", "alike"),
    [(2, 2.3, True), (2, 2.31, False), (2, 1.69, False), (1, 0.8, True), (1, 0.79, False)],
)
def test_livers_are_alike_within_20_percent_and_0_3(before, after, alike):
    assert (reference_difference("liver", before, after) is None) == alike


def conditions(**facts):
    image = whole_body()
    return conditions_of(replace(image, source=replace(image.source, **facts)))


@pytest.mark.parametrize(("minutes", "alike"), [(75, True), (75.1, False), (44.9, False)])
def test_uptake_times_are_alike_within_15_minutes(minutes, alike):
    assert (not differences(conditions(), conditions(uptake_min=minutes))[0]) == alike


def test_two_scanners_are_alike_only_if_both_are_harmonised_by_their_own_profiles():
    by = Harmonisation("earl1", 5)
    first = conditions(scanner="A", harmonisation=by)
    assert not differences(first, conditions(scanner="B", harmonisation=replace(by, fwhm_mm=3)))[0]
    for other in (None, replace(by, forced=True)):
        assert (
            "scanner differs: A and B"
            in differences(first, conditions(scanner="B", harmonisation=other))[0]
        )


@pytest.mark.parametrize(
    ("peak", "blood_pool", "score"),
    [(1.4, 1.4, "2"), (1.41, 1.4, "3"), (2, None, "2 or 3"), (2.01, 1.4, "4"), (4, 1.4, "5")],
)
def test_the_deauville_score(peak, blood_pool, score):
    assert deauville_score(peak, 2, blood_pool, visible=True, new=False)[0] == score
    assert deauville_score(peak, 2, blood_pool, visible=False, new=False)[0] == "1"


@pytest.fixture
def analysed(organ_folder):
    """A scan's lesions by the whole-body protocol, with the made-up body's organs given."""

    def analyse(image, **protocol):
        asked = pipeline.WholeBody(organ_masks=(organ_folder,), **protocol)
        return pipeline.analyse(pipeline.Request("", asked), image).layers[0].lesions

    return analyse


def comparison_of(baseline, later):
    alignment = anatomy.align(baseline.image, later.image)
    return Comparison(baseline, later, Matcher(alignment, later.image.grid))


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
    row = compared([(AXILLA, 22, suv)], [(AXILLA, 22, suv)], **protocol).row()
    assert (row["sul_peak_from"] >= row["threshold"]) == measurable
    assert row["percist"] == ("SMD" if measurable else "not evaluable")
    assert ("Not measurable" in row["reason"]) != measurable


@pytest.mark.parametrize(("suv", "category"), [(0.7, "CMR"), (1.8, "PMR"), (2.7, "PMR")])
def test_what_remains_must_be_under_the_liver_and_like_its_surroundings(compared, suv, category):
    row = compared([(AXILLA, 20, 9)], [(AXILLA, 20, suv)]).row()
    assert (row["percist"], row["tmtv_ml_to"]) == (category, 0)
    assert row["suv_max_to"] == pytest.approx(suv, abs=0.35)


def test_a_criterion_in_the_table_reaches_the_row_and_the_last_columns(compared, monkeypatch):
    def halved(measured):
        before, after = (each["tmtv_ml"] for each in measured.figures)
        return ("yes" if after < before / 2 else "no"), "By volume."

    monkeypatch.setitem(CRITERIA, ("halved", "halved_reason"), halved)
    row = compared([(AXILLA, 20, 9)], []).row()
    assert (row["halved"], row["halved_reason"]) == ("yes", "By volume.")
    columns = runpy.run_path(inspect.getfile(Comparison))["RESPONSE_COLUMNS"]
    assert columns == (*RESPONSE_COLUMNS, "halved", "halved_reason")


def test_a_lesion_in_the_liver_is_cleared_when_it_is_like_the_liver(compared):
    in_liver = (LIVER[0] - 25, LIVER[1] + 35, LIVER[2])
    assert compared([(in_liver, 14, 12)], []).row()["percist"] == "CMR"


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


def test_a_region_in_what_was_removed_at_baseline_is_labelled_and_a_neighbour_is_not(analysed):
    bowel, beside = ((10, -40, -640), 14, 7), ((52, -40, -640), 11, 7)
    images = [whole_body([(AXILLA, 20, 9), *more]) for more in ([bowel], [bowel, beside])]
    baseline = analysed(images[0], remove_at=(bowel[0],), reviewed=True)
    later = analysed(images[1])
    later = Matcher(anatomy.align(*images), later.image.grid).labelled(baseline, later)
    labels = [later.record_at(later.image.grid.voxel_at(at)).organ for at, *_ in (bowel, beside)]
    assert labels == ["normal uptake", None]


def test_what_a_reader_kept_at_baseline_is_not_taken_for_an_organ_later(analysed):
    image = whole_body()
    baseline = analysed(image, remove_at=(BRAIN, BLADDER, KIDNEYS[0]), reviewed=True)
    later = analysed(image)
    later = Matcher(anatomy.align(image, image), image.grid).labelled(baseline, later)
    assert [each.organ for each in later.kept] == ["brain", None, None, "kidney", "bladder"]


def test_probable_normal_uptake_is_left_out_and_named_until_it_is_reviewed(analysed):
    bowel = ((10, -40, -640), 14, 7)
    baseline, later = (analysed(whole_body([(AXILLA, 20, 9), *more])) for more in ([], [bowel]))
    region = later.record_at(later.image.grid.voxel_at(bowel[0]))
    later = later.put(replace(region, organ="bowel", probable=True))
    row = comparison_of(baseline, later).row()
    assert (row["percist"], row["provisional"]) == ("SMD", True)
    assert row["reason"].endswith("probably normal: bowel.")
    accepted = replace(later, reviewed=True)
    assert accepted.name_of(region) in comparison_of(baseline, accepted).new


def psma_body(lesions):
    image = whole_body(lesions, **PSMA)
    return replace(image, source=replace(image.source, tracer=Tracer("PSMA-11")))


def test_percist_and_deauville_do_not_apply_to_psma(analysed):
    lesions = analysed(psma_body([(AXILLA, 20, 30)]))
    row = comparison_of(lesions, lesions).row()
    assert (row["percist"], row["deauville"], row["threshold"]) == ("not evaluable", None, None)
    assert "PSMA" in row["reason"]
    assert row["tmtv_ml_to"] == row["tmtv_ml_from"] > 30


def test_a_new_lesion_in_a_hot_liver_is_not_taken_for_the_baselines_liver(analysed):
    later = analysed(whole_body([(LIVER, 14, 12)]))
    metastasis = later.record_at(later.image.grid.voxel_at(LIVER))
    baseline = later.put(replace(metastasis, organ="liver", removed=True))
    assert comparison_of(baseline, later).new == [later.name_of(metastasis)]
