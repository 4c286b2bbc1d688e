"""What a user needs of one click, on scans made elsewhere. benchmarks/accuracy.py has the scores.

A bound here is a published figure, a comparison between methods, or a requirement with its reason.
"""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import pytest
from graded_sets import graded_clicks
from scipy import stats

import petvol
from petvol.measurement import count_overlap
from petvol.methods import Prompt, outline

METHODS = ("fraction", "flab", "fcm", "t42", "t50")

# Mean classification errors on NEMA spheres, in percent, from Hatt et al. 2011.
PUBLISHED_FLAB_CE, PUBLISHED_BEST_THRESHOLD_CE = 8.7, 20.3
# Volumes are compared to see a change of 30%, the usual criterion of a metabolic response.
RESPONSE_PERCENT = 30
# A systematic error must be small beside such a change.
MOST_BIAS_PERCENT = 5
# A contour with a lower Dice coefficient is of the wrong thing: the click has missed.
MISSED_DICE = 0.5
# The customary limits of good and of excellent agreement between two contours.
GOOD_DICE, EXCELLENT_DICE = 0.7, 0.9


class Scores:
    """Each method's result for each click of a set. A refusal counts as an empty mask."""

    def __init__(self, cases):
        self.overlaps, self.estimates, self.clicks = defaultdict(list), [], []
        for click in graded_clicks(cases):
            self.clicks.append(click._replace(image=None))
            try:
                prompt = Prompt(click.image, click.at)
            except petvol.RefusedError:
                prompt = None
            for method in METHODS:
                lesion = self._outline(prompt, method, click.image.grid)
                self.overlaps[method].append(count_overlap(lesion.mask, click.truth))
                if method == "fraction":
                    self.estimates.append(lesion.estimate)

    @staticmethod
    def _outline(prompt, method, grid):
        with suppress(petvol.RefusedError):
            if prompt:
                return outline(prompt, method)
        return petvol.Lesion(petvol.Mask.empty(grid))

    def of(self, method, figure):
        return np.array([getattr(overlap, figure) for overlap in self.overlaps[method]])


def check_ranking(scores):
    """The default must beat FLAB, and FLAB the simpler methods, as it did in the 2011 study."""
    fraction, flab, *simpler = (scores.of(method, "ce_percent").mean() for method in METHODS)
    assert fraction < flab < min(simpler)


def check_intervals(scores):
    """The 90% interval must hold the true volume in 90% of cases, and be no wider than it needs."""
    true_ml = np.array([click.true_ml for click in scores.clicks])
    low, high = np.transpose([(each.low_ml, each.high_ml) for each in scores.estimates])
    covered, count = ((low <= true_ml) & (true_ml <= high)).sum(), len(true_ml)
    assert 0.9 * count <= covered <= stats.binom.ppf(0.995, count, 0.9)
    assert np.median(100 * (high - low) / true_ml) < RESPONSE_PERCENT


@pytest.mark.parametrize(
    ("name", "most_flab_ce"),
    [
        ("nema-real", PUBLISHED_FLAB_CE),
        # These two include scans at 4:1 with much noise, and tumours that are not spheres.
        ("nema-stir", PUBLISHED_BEST_THRESHOLD_CE),
        ("lesions", PUBLISHED_BEST_THRESHOLD_CE),
    ],
)
def test_phantoms_are_outlined_as_well_as_the_best_published_method_did(data, name, most_flab_ce):
    scores = Scores(data / f"{name}/cases.csv")
    assert scores.of("fraction", "ce_percent").mean() <= PUBLISHED_FLAB_CE
    assert scores.of("flab", "ce_percent").mean() <= most_flab_ce
    assert abs(scores.of("fraction", "volume_error_percent").mean()) <= MOST_BIAS_PERCENT
    check_ranking(scores)
    check_intervals(scores)


def test_no_known_lesion_in_a_real_body_is_missed_or_biased_by_its_site(data):
    scores = Scores(data / "implants/cases.csv")
    for method in ("fraction", "flab"):
        assert scores.of(method, "dice").min() >= MISSED_DICE, method
    check_ranking(scores)
    sites = np.array([click.group for click in scores.clicks])
    errors, dice = (scores.of("fraction", figure) for figure in ("volume_error_percent", "dice"))
    assert abs(errors.mean()) <= MOST_BIAS_PERCENT
    assert dice.mean() >= EXCELLENT_DICE
    for site in set(sites):  # as few as ten lesions, whose mean is less certain
        assert abs(errors[sites == site].mean()) <= 2 * MOST_BIAS_PERCENT, site


def test_real_sarcomas_agree_with_their_anatomical_contours(data):
    scores = Scores(data / "sarcoma-clicks/cases.csv")
    fraction, flab, *simpler = (scores.of(method, "dice").mean() for method in METHODS)
    assert fraction > flab > max(*simpler, GOOD_DICE)
    # No PET method can match these two contours, most of which takes up no tracer.
    matchable = np.array([c.lesion[0][:7] not in ("STS_020", "STS_035") for c in scores.clicks])
    on_hottest = np.array([click.group == "hottest" for click in scores.clicks])
    for method in ("fraction", "flab"):
        missed = scores.of(method, "dice") < MISSED_DICE
        # The hottest part is where a reader clicks first. Elsewhere, a second try must be rare.
        assert not missed[matchable & on_hottest].any(), method
        assert missed[matchable].mean() < 1 / 20, method
