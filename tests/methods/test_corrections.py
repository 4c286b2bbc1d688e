"""Saying which lesion is meant: alternatives, and points to include and exclude."""

from dataclasses import replace

import numpy as np
import pytest
from lesion_builders import centred_grid, same, scan, truth

from petvol import Box, Estimate, Lesion, PetvolError, compare, delineate
from petvol.methods import METHOD_NAMES
from petvol.methods.alternatives import with_alternatives

MIDDLE, NODULE = (0, 0, 0), (18, 0, 0)
MASS = scan((MIDDLE, 76, 3), (NODULE, 28, 11), grid=centred_grid(170, (4, 4, 4)))
FIRST, SECOND = (0, 0, -15), (0, 0, 15)
NODES = scan((FIRST, 20, 9), (SECOND, 20, 8))


def holds(lesion, point):
    return lesion.mask.grid.voxel_at(point) in lesion.mask


def test_a_plain_lesion_has_no_alternative():
    lesion = delineate(scan((MIDDLE, 30, 7)), MIDDLE)
    assert (lesion.alternatives, lesion.ambiguous) == ((), False)
    assert lesion.likelihood > 0.95


def test_a_nodule_and_its_mass_are_both_offered_most_likely_first():
    lesion = delineate(MASS, NODULE)
    offered = [lesion, *lesion.alternatives]
    assert [each.likelihood for each in offered] == sorted(
        (each.likelihood for each in offered), reverse=True
    )
    for expected in (truth(MASS, MIDDLE, 76), truth(MASS, NODULE, 28)):
        assert max(compare(each.mask, expected).dice for each in offered) > 0.85


def test_an_alternative_is_chosen_by_its_volume_and_every_method_keeps_to_it():
    lesion = delineate(MASS, NODULE)
    for each in (lesion, *lesion.alternatives):
        again = delineate(MASS, NODULE, about_ml=each.about_ml)
        assert same(again.mask, each.mask)
        assert not again.ambiguous
    for about_ml, expected in ((12, truth(MASS, NODULE, 28)), (230, truth(MASS, MIDDLE, 76))):
        assert compare(delineate(MASS, NODULE, "flab", about_ml=about_ml).mask, expected).dice > 0.8


def test_one_point_settles_between_a_nodule_and_its_mass():
    whole = delineate(MASS, NODULE, include=[(-20, 0, 0)])
    assert compare(whole.mask, truth(MASS, MIDDLE, 76)).dice > 0.9
    part = delineate(MASS, NODULE, exclude=[(-15, 0, 0), (10, 22, 0)])
    assert compare(part.mask, truth(MASS, NODULE, 28)).dice > 0.8
    assert whole.estimate
    assert not whole.ambiguous


@pytest.mark.parametrize("method", ["fraction", "flab", "t42"])
def test_an_included_node_gets_its_own_edge(method):
    both = truth(NODES, FIRST, 20) | truth(NODES, SECOND, 20)
    assert not holds(delineate(NODES, FIRST, method), SECOND)
    assert compare(delineate(NODES, FIRST, method, include=SECOND).mask, both).dice > 0.85


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_any_method_holds_each_point_to_include_and_none_to_exclude(method):
    rng, image = np.random.default_rng(len(method)), scan((MIDDLE, 36, 8))
    include, exclude = rng.uniform(-35, 35, (2, 3)), rng.uniform(5, 11, (2, 3)) * [[1], [-1]]
    lesion = delineate(image, MIDDLE, method, include=include, exclude=exclude)
    for each in (lesion, *lesion.alternatives):
        assert all(holds(each, point) for point in include)
        assert not any(holds(each, point) for point in exclude)


def test_the_order_of_points_does_not_matter():
    points = [(-20, 0, 0), (0, 20, 8), (0, -10, -20)]
    lesions = (delineate(MASS, NODULE, include=order) for order in (points, points[::-1]))
    assert same(*(lesion.mask for lesion in lesions))


def test_a_close_rival_makes_a_lesion_ambiguous_and_its_interval_spans_both():
    small = Lesion(truth(MASS, NODULE, 28), estimate=Estimate(11, 10, 12, 9), likelihood=0.55)
    large = Lesion(truth(MASS, MIDDLE, 76), estimate=Estimate(230, 220, 240, 4), likelihood=0.45)
    doubtful = with_alternatives(small, [small, large], settled=False)
    assert (doubtful.ambiguous, doubtful.alternatives) == (True, (large,))
    assert doubtful.estimate == Estimate(11, 10, 240, 9)
    assert "nearly as likely" in doubtful.notes[0]
    for other, settled in ((large, True), (replace(large, likelihood=0.1), False)):
        sure = with_alternatives(small, [other], settled=settled)
        assert (sure.ambiguous, sure.estimate, len(sure.alternatives)) == (False, small.estimate, 1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"include": [(1, 2)]}, "not a point"),
        ({"include": "here"}, "not points"),
        ({"exclude": [(0, 0, 900)]}, "outside the image"),
        ({"exclude": [FIRST]}, "both included and excluded"),
        ({"include": [SECOND], "exclude": [SECOND]}, "both included and excluded"),
        ({"include": [SECOND], "within": Box((-20, -20, -35), (20, 20, 0))}, "not in the box"),
        ({"include": np.zeros((51, 3))}, "too many"),
        ({"about_ml": 0}, "above 0"),
    ],
)
def test_bad_corrections_are_named(arguments, cause):
    with pytest.raises(PetvolError, match=cause):
        delineate(NODES, FIRST, **arguments)
