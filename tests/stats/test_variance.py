"""The shared variance, and the intervals and differences on it, against scipy and hand-worked values."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

from dissensus.core.estimate import Estimate
from dissensus.stats.differences import Differences, differences
from dissensus.stats.intervals import Bounds, mean_of, score_interval, wilson
from dissensus.stats.variance import Variance, effective_number, mean_terms

FIVE = Bounds(1, 5, 5)


def test_a_plain_mean_has_its_standard_error():
    values = np.random.default_rng(0).normal(size=30)
    assert Variance.of(mean_terms(values)[1]).total == pytest.approx(stats.sem(values) ** 2)


def test_equal_clusters_count_as_their_means():
    values = np.random.default_rng(0).normal(size=(12, 5))
    found = Variance.of(mean_terms(values.ravel())[1], np.repeat(np.arange(12) * 7, 5))
    assert found.total == pytest.approx(stats.sem(values.mean(axis=1)) ** 2)


def test_weights_are_part_of_the_terms():
    mean, terms = mean_terms(np.array([0.0, 0, 1]), np.array([1.0, 1, 2]))
    assert (mean, terms.tolist()) == (0.5, [-0.125, -0.125, 0.25])
    assert Variance.of(terms).total == pytest.approx(3 / 32 * 3 / 2)
    assert effective_number(np.array([1, 1, 2, 0])) == pytest.approx(16 / 6)


@pytest.mark.parametrize("form", [np.asarray, lambda terms: sparse.csr_array(terms[:, None])])
def test_two_ways_count_each_pair_of_ratings_that_shares_a_cluster_or_a_rater_once(form):
    rng = np.random.default_rng(0)
    raters = rng.integers(-1, 6, 80)
    clusters, terms = rng.integers(10, size=80), mean_terms(rng.normal(size=80) + raters)[1]
    found = Variance.of(form(terms), clusters, form(terms), raters, items=np.arange(80), squared=True)
    shares = (clusters[:, None] == clusters) | ((raters[:, None] == raters) & (raters >= 0))
    assert found.of_clusters * 9 / 10 + found.of_raters == pytest.approx(terms @ shares @ terms)


def test_where_only_raters_differ_the_interval_is_about_that_of_their_means():
    leans, raters = np.array([2.0, 2.5, 3, 3.2, 3.5, 4]), np.arange(6000) % 6
    mean, terms = mean_terms(leans[raters])
    ends = score_interval(mean, Variance.of(terms, None, terms, raters), FIVE)
    assert ends == pytest.approx(stats.ttest_1samp(leans, 0).confidence_interval(), abs=0.001)


def test_a_lean_cancels_in_a_difference_only_if_both_sides_share_the_raters():
    rng = np.random.default_rng(0)
    group = np.arange(1200) % 2

    def width(raters):
        values = rng.normal(0, 0.3, 1200) + np.linspace(-1, 1, 12)[raters]
        terms = np.zeros((1200, 2))
        for each in (0, 1):
            terms[group == each, each] = mean_terms(values[group == each])[1]
        found = differences(np.zeros(2), Variance.of(terms, None, terms, raters))
        return (found.high - found.low).item()

    assert width(np.arange(1200) // 100) < 0.2 < 1 < width(np.arange(1200) % 12)


def test_differences_are_paired_t_tests_that_allow_for_their_number():
    values = np.random.default_rng(0).normal(size=(40, 4)) + np.array([0, 0.5, 0.1, 1])
    means = values.mean(axis=0)
    found = differences(means, Variance.of((values - means) / 40))
    peer = stats.ttest_rel(values[:, found.first], values[:, found.second])
    assert np.array([found.low, found.high]) == pytest.approx(np.array(peer.confidence_interval()))
    assert found.p == pytest.approx(peer.pvalue)
    assert found.clear.tolist() == (stats.false_discovery_control(peer.pvalue) <= 0.05).tolist()
    assert found.to_polars(pl.Series(list("abcd")))["higher"].to_list()[:3] == ["d"] * 3


def test_an_interval_that_just_reaches_zero_is_at_five_percent_from_either_side():
    found = Differences.of([(0, 1, Estimate(1, 0, 5)), (0, 2, Estimate(-2, -3, 0)), (1, 2, Estimate(1))])
    assert found.p == pytest.approx([0.05, 0.05, 1])
    assert Differences.of([]).to_polars(pl.Series(["a"])).is_empty()


@pytest.mark.parametrize("hits", [0, 3, 20])
def test_wilsons_interval_is_scipys(hits):
    assert wilson(hits / 20, 20) == pytest.approx(stats.binomtest(hits, 20).proportion_ci(method="wilson"))


def test_symmetric_values_get_the_t_interval():
    values = np.array([1.0, 2, 3, 3, 4, 5] * 5)
    found = mean_of(values, FIVE, np.arange(30))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_rare_event_gets_about_wilsons_interval():
    found = mean_of((np.arange(400) < 6) * 1.0, Bounds(), np.arange(400))
    wilson = stats.binomtest(6, 400).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(wilson, rel=0.03)


def test_a_sample_of_equal_values_still_has_an_interval():
    assert mean_of(np.zeros(100), Bounds(), np.arange(100)).high == pytest.approx(0.0295, abs=1e-4)
    found = mean_of(np.full(20, 5.0), FIVE, np.arange(20))
    # 13.9% of the items, at 2.5 steps down on average.
    assert (found.low, found.high) == pytest.approx((5 - 0.1391 * 2.5, 5), abs=1e-3)


def test_copies_in_one_cluster_count_once():
    values = np.array([1.0, 2, 4, 5, 3, 3, 2, 5])
    once, thrice = mean_of(values, FIVE, np.arange(8)), mean_of(np.tile(values, 3), FIVE, np.arange(24) % 8)
    assert vars(thrice) == pytest.approx(vars(once))
    assert mean_of(values, FIVE, np.zeros(8, int)) is None


def test_a_difference_that_leans_by_luck_is_no_clearer_than_students_t_has_it():
    # Ten leads and three losses among 200: a variance of (13 - 49 / 200) / 199, and t = 1.972.
    found = mean_of(np.repeat([1.0, -1, 0], [10, 3, 187]), Bounds(-1, 1, 3), np.arange(200))
    assert found.low == pytest.approx(0.035 - 1.972 * (12.755 / 199 / 200) ** 0.5, abs=1e-5)
    assert found.low < 0
