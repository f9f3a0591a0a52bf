import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from bowstring.studies.statistics import (
    holm,
    iqm_interval,
    mean_interval,
    probability_of_improvement,
    welch_p_value,
)
from bowstring.studies.verdicts import pairs, verdict

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
samples = st.lists(st.integers(-50, 50), min_size=3, max_size=12).map(lambda each: np.array(each, float))
SPREAD = np.array([-2.0, -1, 0, 1, 2])


def test_iqm_ignores_an_outlier():
    assert iqm_interval([100, 1, 2, 3, 4, 5, 6, 7]).estimate == 4.5


def test_mean_interval_by_hand():
    # The standard error is 1 / sqrt(3), and t with two degrees of freedom is 4.303.
    assert mean_interval([1, 2, 3]) == pytest.approx((2, 2 - 2.484, 2 + 2.484), abs=1e-3)


@pytest.mark.parametrize("interval", [mean_interval, iqm_interval])
@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_intervals_hold_their_coverage(interval, seeds):
    _, low, high = interval(np.random.default_rng(seeds).normal(7, 3, (40_000, seeds)))
    assert 0.93 <= np.mean((low <= 7) & (high >= 7)) <= 0.96


@pytest.mark.parametrize("interval", [mean_interval, iqm_interval])
def test_too_few_scores_give_no_interval(interval):
    np.testing.assert_equal(interval([4.0]), (4.0, np.nan, np.nan))
    assert np.isnan(interval([])).all()


@quick
@given(samples, samples)
def test_estimates_and_tests_agree_with_scipy(scores, others):
    assert iqm_interval(scores).estimate == pytest.approx(stats.trim_mean(scores, 0.25))
    wins = stats.mannwhitneyu(scores, others, method="asymptotic").statistic
    assert probability_of_improvement(scores, others) == pytest.approx(wins / len(scores) / len(others))
    if scores.var() and others.var():
        expected = stats.ttest_ind(scores, others, equal_var=False).pvalue
        assert welch_p_value(scores, others) == pytest.approx(expected)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_a_clear_lead_wins_and_a_narrow_one_does_not():
    assert verdict({"a": SPREAD, "b": SPREAD + 10}, {}).startswith("b is better: it averages 10 against 0")
    assert verdict({"a": SPREAD, "b": SPREAD + 1}, {}) == "Too close to call between b and a."
    three = {"a": SPREAD, "b": SPREAD + 1, "c": SPREAD - 20}
    assert verdict(three, {}) == "Too close to call between b and a. Clearly not the best: c."


def test_runs_that_all_reach_the_ceiling_tie():
    assert verdict({"a": np.full(5, 500.0), "b": np.full(5, 500.0)}, {}).startswith("Too close")
    assert verdict({"a": np.full(5, 500.0), "b": np.full(5, 9.0)}, {}).startswith("a is better")


def test_four_seeds_get_no_verdict_however_wide_the_gap():
    assert verdict({"a": SPREAD[:4], "b": SPREAD[:4] + 1000}, {}).startswith("No verdict")
    text = verdict({"a": SPREAD, "b": SPREAD + 10, "c": SPREAD[:4] + 1000}, {"c": 1})
    assert text.startswith("b is better")
    assert "under 5 finished seeds: c." in text
    assert "1 of c" in text


def test_a_gap_that_counts_between_two_does_not_among_many():
    two = {"a": SPREAD, "b": SPREAD + 2.5}
    assert any(pair.better for pair in pairs(two))
    assert not any(pair.better for pair in pairs(two | {"c": SPREAD + 1, "d": SPREAD + 1.5}))
