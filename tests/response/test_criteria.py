"""Each threshold of each set of criteria, from both sides."""

from dataclasses import replace

import pytest
from anatomy_builders import SOURCE

from petvol import Grid, Image
from petvol.core.profile import Harmonisation
from petvol.response import best_response, conditions_of, first_progression
from petvol.response.conditions import deviations, differences, reference_difference
from petvol.response.criteria.deauville import deauville
from petvol.response.criteria.lugano import lugano
from petvol.response.criteria.percist import has_risen, percist
from petvol.response.criteria.recip import recip
from petvol.response.measurements import Measurements, ScanMeasurements

NODE = ["node"]


def measured(figure, before, after, tlg=(100, 100), cleared=False, **facts):
    """Two scans that differ in one figure, and in their TLG."""
    first = ScanMeasurements(percist_tlg=tlg[0], threshold=2, remaining=NODE, **{figure: before})
    later = replace(first, percist_tlg=tlg[1], remaining=() if cleared else NODE, **{figure: after})
    return Measurements(first, later, **facts)


@pytest.mark.parametrize(
    ("peaks", "facts", "expected"),
    [
        ((10, 7.0), {}, "PMR"),
        ((10, 7.01), {}, "SMD"),
        ((2.5, 1.7), {}, "PMR"),
        ((2.5, 1.71), {}, "SMD"),
        ((10, 13.0), {}, "PMD"),
        ((10, 12.99), {}, "SMD"),
        ((2.5, 3.3), {}, "PMD"),
        ((2.5, 3.29), {}, "SMD"),
        ((10, 10), {"tlg": (100, 175)}, "PMD"),
        ((10, 10), {"tlg": (100, 174.9)}, "SMD"),
        ((10, 9), {"tlg": (100, 300)}, "PMD"),
        ((10, 8.99), {"tlg": (100, 300)}, "SMD"),
        ((10, 5), {"risen": NODE}, "SMD"),
        ((10, 5), {"new": NODE}, "PMD"),
        ((10, 1), {"cleared": True}, "CMR"),
        ((10, 1), {"new": NODE, "cleared": True}, "PMD"),
        ((10, 1), {"unseen": NODE, "cleared": True}, "not evaluable"),
        ((10, 14), {"unseen": NODE}, "PMD"),
        ((1.99, 1), {}, "not evaluable"),
    ],
)
def test_percist(peaks, facts, expected):
    assert percist(measured("sul_peak", *peaks, **facts))[0] == expected


def test_another_lesion_counts_from_over_30_percent():
    assert (has_risen(3, 3.9), has_risen(3, 3.91)) == (False, True)


@pytest.mark.parametrize(
    ("category", "nadir", "tlg", "peak", "expected"),
    [
        ("PMR", 5, 100, 6.5, "PMD"),
        ("PMR", 5, 100, 6.49, "PMR"),
        ("PMR", 11, 100, 13, "PMR"),  # the response stands, though the fall is now under 30%
        ("SMD", 12, 100, 13, "SMD"),
        ("PMR", 5, 50, 5, "PMD"),
        ("PMR", 1.9, 1, 2.1, "PMR"),  # a TLG that was too faint to measure is no nadir
        ("not evaluable", 5, 100, 10, "PMR"),
    ],
)
def test_percist_measures_progression_from_the_nadir(category, nadir, tlg, peak, expected):
    earlier = [{"percist": category, "sul_peak_to": nadir, "percist_tlg_to": tlg}, {}]
    assert percist(measured("sul_peak", 16, peak, earlier=earlier))[0] == expected


@pytest.mark.parametrize(
    ("peak", "blood_pool", "score"),
    [
        (1.4, 1.4, "2"),
        (1.41, 1.4, "3"),
        (2, None, "2 or 3"),
        (2.01, 1.4, "4"),
        (3.99, 1.4, "4"),
        (4, 1.4, "5"),
    ],
)
def test_the_deauville_score(peak, blood_pool, score):
    scan = ScanMeasurements(
        lesion_to_liver=peak / 2, lesion_to_blood_pool=blood_pool and peak / blood_pool
    )
    assert deauville(replace(scan, remaining=NODE))[0] == score
    assert deauville(scan)[0] == "1"
    assert deauville(scan, new=True)[0] == "5"


@pytest.mark.parametrize(
    ("score", "suv_max", "facts", "expected"),
    [
        ("3", 10, {}, "CMR"),
        ("2 or 3", 2, {}, "CMR"),
        ("3", 2, {"new": NODE}, "PMD"),
        ("4", 7, {}, "PMR"),
        ("4", 7.01, {}, "NMR"),
        ("5", 12.99, {}, "NMR"),
        ("5", 13, {}, "PMD"),
        ("5", 6.5, {"earlier": [{"lugano": "PMR", "suv_max_to": 5}]}, "PMD"),
        ("4", 3, {"earlier": [{"lugano": "CMR", "suv_max_to": 2.5}]}, "PMD"),
        ("1", 1, {"unseen": NODE}, "not evaluable"),
        (None, 1, {}, "not evaluable"),
        ("5", 1, {"same_suv": False}, "not evaluable"),
        ("1", 1, {"is_psma": True}, None),
    ],
)
def test_lugano(score, suv_max, facts, expected):
    assert lugano(measured("suv_max", 10, suv_max, deauville=score, **facts))[0] == expected


@pytest.mark.parametrize(
    ("suv_max", "ratio", "expected"),
    [(6, 3.39, "PMR"), (6, 3.41, "NMR"), (15, 4.59, "NMR"), (15, 4.61, "PMD")],
)
def test_a_brighter_or_darker_image_is_no_change_by_lugano(suv_max, ratio, expected):
    before = ScanMeasurements(suv_max=10, lesion_to_liver=4)
    after = ScanMeasurements(suv_max=suv_max, lesion_to_liver=ratio)
    assert lugano(Measurements(before, after, deauville="5"))[0] == expected


@pytest.mark.parametrize(
    ("volume_ml", "facts", "expected"),
    [
        (0, {"cleared": True}, "CR"),
        (0, {}, "PR"),
        (70, {}, "PR"),
        (70.1, {}, "SD"),
        (10, {"new": NODE}, "SD"),
        (300, {}, "SD"),
        (119.9, {"new": NODE}, "SD"),
        (120, {"new": NODE}, "PD"),
        (10, {"unseen": NODE}, "not evaluable"),
        (10, {"is_psma": False}, None),
    ],
)
def test_recip(volume_ml, facts, expected):
    assert recip(measured("tumour_ml", 100, volume_ml, **{"is_psma": True} | facts))[0] == expected


@pytest.mark.parametrize(
    ("criteria", "categories", "best", "progression"),
    [
        ("percist", ["SMD", "not evaluable", "PMR", "PMD", "CMR"], "PMR", 3),
        ("lugano", ["PMD", "CMR"], "PMD", 0),
        ("recip", ["SD", None, "CR"], "CR", None),
        ("percist", ["not evaluable"], "not evaluable", None),
    ],
)
def test_the_best_response_is_from_before_progression(criteria, categories, best, progression):
    assert best_response(criteria, categories) == best
    assert first_progression(criteria, categories) == progression


@pytest.mark.parametrize(
    ("before", "after", "alike"),
    [(2, 2.3, True), (2, 2.31, False), (2, 1.69, False), (1, 0.8, True), (1, 0.79, False)],
)
def test_livers_are_alike_within_20_percent_and_0_3(before, after, alike):
    assert (reference_difference("liver", before, after) is None) == alike


def conditions(**facts):
    grid = Grid.axial((1, 1, 1), 4)
    return conditions_of(Image([[[1]]], grid, "SUVbw", replace(SOURCE, **facts)))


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
    ("minutes", "dose_mbq", "flags"),
    [(50, 360, 0), (70, 240, 0), (49, 300, 2), (71, None, 2), (60, 361, 1), (159, 420, 3)],
)
def test_uptake_times_and_doses_outside_the_protocol_are_flagged(minutes, dose_mbq, flags):
    scans = [conditions(uptake_min=minutes, dose_mbq=dose) for dose in (300, dose_mbq)]
    assert len(deviations(*scans)) == flags
    assert not differences(*scans)[0]
