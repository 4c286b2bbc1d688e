"""The statistics of agreement, against pingouin's and against known answers."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.figure import Figure

from petvol.studies.readers.reliability import reliability


def drawn(seed, subjects, reads):
    rng = np.random.default_rng(seed)
    sizes, biases = rng.normal(3, 0.6, (subjects, 1)), rng.normal(0, 0.1, reads)
    return np.exp(sizes + biases + rng.normal(0, 0.2, (subjects, reads)))


def long(values):
    return pd.DataFrame(
        [(*place, value) for place, value in np.ndenumerate(values)],
        columns=["subject", "read", "value"],
    )


def their_limits(pairs):
    plot = pingouin.plot_blandaltman(*pairs.T[::-1], confidence=None, ax=Figure().subplots())
    return sorted(level for line in plot.lines if (level := line.get_ydata()[0]))


@pytest.mark.parametrize(("subjects", "reads"), [(3, 2), (12, 2), (7, 3), (40, 5)])
def test_the_statistics_are_pingouins(subjects, reads, monkeypatch):
    monkeypatch.setitem(pingouin.options, "round.column.CI95", None)
    values = drawn(subjects, subjects, reads)
    ours = reliability(values)

    kinds = pingouin.intraclass_corr(long(values), "subject", "read", "value").set_index("Type")
    theirs = kinds.loc["ICC(A,1)"]
    assert (ours.icc, ours.icc_low, ours.icc_high) == pytest.approx((theirs.ICC, *theirs.CI95))

    anova = pingouin.anova(long(np.log(values)), "value", "subject", detailed=True)
    sd = np.sqrt(anova.set_index("Source").MS["Within"])
    assert (ours.wcv_percent, ours.rc_down_percent, ours.rc_up_percent) == pytest.approx(
        100 * (np.exp([sd, -2.77 * sd, 2.77 * sd]) - 1)
    )
    if reads == 2:
        assert (ours.lower, ours.bias, ours.upper) == pytest.approx(their_limits(values))
        assert (ours.lower_percent, ours.bias_percent, ours.upper_percent) == pytest.approx(
            100 * (np.exp(their_limits(np.log(values))) - 1)
        )
    else:
        assert ours.bias is ours.bias_percent is None


def test_a_steady_bias_is_second_less_first_and_counts_against_agreement():
    found = reliability(np.array([[10.0, 12], [20, 24], [30, 36]]))
    assert (found.bias, found.bias_percent, found.upper_percent) == pytest.approx((4, 20, 20))
    assert found.rc_up_percent > 20 > 0 > found.rc_down_percent > -found.rc_up_percent
    assert found.icc < 0.95


def test_zeros_leave_only_the_logarithms():
    values = drawn(0, 5, 2)
    found, plain = reliability(np.vstack([values, [0, 4], [0, 0]])), reliability(values)
    assert (found.subjects, found.log_subjects) == (7, 5)
    assert found.wcv_percent == plain.wcv_percent
    assert found.bias == pytest.approx((5 * plain.bias + 4) / 7)
    assert "0 or less: 2" in found.notes[0]


def test_equal_reads_agree_exactly():
    found = reliability(np.repeat([[0.1], [0.7], [3.3]], 3, axis=1))
    assert (found.icc, found.icc_low, found.wcv_percent, found.rc_up_percent) == (1, 1, 0, 0)


@given(arrays(float, st.tuples(st.integers(0, 5), st.just(2)), elements=st.integers(-1, 3)))
def test_what_is_undefined_has_a_reason_and_is_never_nan(values):
    *numbers, notes = astuple(reliability(values))
    assert np.isfinite([number for number in numbers if number is not None]).all()
    assert notes or None not in numbers


@given(st.integers(0, 99), st.floats(1e-3, 1e6))
def test_scale_and_order_do_not_count(seed, scale):
    values = drawn(seed, 6, 3)
    plain, changed = reliability(values), reliability(scale * values[::-1, ::-1])
    assert astuple(changed)[:-1] == pytest.approx(astuple(plain)[:-1])
