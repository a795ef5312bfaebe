import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import ratings_from_counts
from scipy import optimize, stats

from dissensus.core.scale import Scale
from dissensus.models.assessment import Assessment, assess
from dissensus.models.constant import Constant
from dissensus.models.outputs import from_shares
from dissensus.render.numbers import written
from dissensus.stats.intervals import mean_interval, share_interval
from dissensus.stats.scoring.metrics import Scorer

seeds = st.integers(0, 10_000)


def skewed_counts(rng, items=60, levels=4):
    return rng.multinomial(rng.integers(2, 9, items), rng.dirichlet(1 / np.arange(1, levels + 1) ** 2, items))


def assessed(counts, shares, constant=None):
    ratings = ratings_from_counts(counts)
    predictions = from_shares(np.broadcast_to(shares, ratings.counts.shape), ratings.scale, ratings.items, 3)
    return assess(ratings, predictions, constant, threshold=0.1)


def test_the_constant_by_hand():
    constant = Constant.fit(np.array([[2, 0, 0], [1, 1, 0], [3, 0, 0], [1, 1, 2]]), Scale((0, 1, 2)))
    # The running totals at the first level are 1, 1/2, 1 and 1/4, and at the second 1, 1, 1 and 1/2.
    assert constant.median_shares == [0.75, 0.25, 0]
    assert constant.p_differ == pytest.approx((0 + 1 + 0 + 5 / 6) / 4)
    # Panels of three disagreed less than panels of two, which no constant could explain, so they are pooled.
    assert constant.p_disagree_by_panel == pytest.approx({2: 1 / 3, 3: 1 / 3, 4: 1})
    assert Constant.from_dict(json.loads(json.dumps(constant.to_dict()))) == constant


def test_no_optimiser_finds_a_constant_nearer_in_wasserstein_distance():
    ratings = ratings_from_counts(skewed_counts(np.random.default_rng(0), items=15))

    def distance(weights):
        return np.mean(
            [stats.wasserstein_distance(range(4), range(4), row, weights) for row in ratings.counts]
        )

    found = optimize.minimize(lambda x: distance(np.abs(x)), np.ones(4), method="Nelder-Mead")
    ours = Constant.fit(ratings.counts, ratings.scale).scorer(ratings)()["wasserstein"]
    assert found.fun - 0.02 < ours <= found.fun + 1e-9


@settings(max_examples=20)
@given(seeds)
def test_no_constant_prediction_wins_even_against_a_poor_training_constant(seed):
    rng = np.random.default_rng(seed)
    counts = skewed_counts(rng)
    poor = Constant.fit(skewed_counts(rng)[:, ::-1], Scale(range(4)))
    for shares in (np.eye(4)[0], rng.dirichlet([9, 3, 1, 1])):
        result = assessed(counts, shares, poor)
        assert "better" not in result.outcomes.values() and "beats" not in result.verdict
    assert "another constant would score as well" in result.verdict


def test_a_constant_of_format_1_is_judged_as_well_as_a_new_one():
    ratings = ratings_from_counts(skewed_counts(np.random.default_rng(0)))
    new = Constant.fit(ratings.counts, ratings.scale)
    old = Constant.from_dict(
        {key: new.to_dict()[key] for key in ("shares", "variance", "opposition", "p_disagree")}
    )
    assert old.median_shares is None and old.scorer(ratings)() == new.scorer(ratings)()


def test_a_sliders_constant_is_smooth_but_keeps_its_spikes():
    rng = np.random.default_rng(0)
    bell = stats.norm.pdf(np.arange(101), 40, 15)
    truth = 0.7 * bell / bell.sum() + 0.3 * (np.arange(101) == 100)
    counts = rng.multinomial(3, truth, 150)
    shares = Constant.fit(counts, Scale(range(101))).shares
    assert stats.entropy(truth, shares) < 0.7 * stats.entropy(truth, counts.sum(axis=0) / 3 + 0.05)
    assert shares[100] > 0.2


def test_the_paired_difference_is_clear_where_the_scores_interval_holds_the_constant():
    rng = np.random.default_rng(0)
    high = rng.beta(1, 6, 300)
    counts = rng.multinomial(9, np.column_stack([1 - high, high]))
    faint = 0.85 * high.mean() + 0.15 * high
    result = assessed(counts, np.column_stack([1 - faint, faint]))
    score, difference = result.scores["cross_entropy"], result.differences["cross_entropy"]
    assert score.low < result.baseline["cross_entropy"] < score.high
    assert difference.value == pytest.approx(score.value - result.baseline["cross_entropy"])
    assert difference.high < 0 and result.outcomes["cross_entropy"] == "better"


def test_scores_that_mean_nothing_stay_in_the_json_and_leave_the_table():
    result = assessed(np.random.default_rng(0).multinomial(10, [0.4, 0.6, 0], 30), [0.4, 0.5, 0.1])
    assert set(result.not_judged) == {
        "disagree_f1",
        "disagree_brier",
        "opposition_mse",
        "opposition_spearman",
    }
    assert result.to_dict()["scores"]["disagree_f1"]["value"] == result.baseline["disagree_f1"] == 1
    assert "Disagree" not in str(result) and "disagree_f1" not in result.outcomes


def test_stored_assessments_open_with_or_without_the_later_keys():
    saved = json.loads(json.dumps(assessed([[2, 1]], [0.5, 0.5]).to_dict(), allow_nan=False))
    assert Assessment.from_dict(saved).to_dict() == saved
    old = Assessment.from_dict(
        {key: saved[key] for key in ("items", "truncated", "scores", "baseline", "verdict")}
    )
    assert str(old).splitlines()[0].split() == ["Metric", "Model", "Constant"]


def test_a_symmetric_sample_gets_students_interval_and_copies_add_nothing():
    values = np.array([1.0, 2, 3, 4, 5, np.nan])
    expected = stats.ttest_1samp(values[:5], 0).confidence_interval()
    for copies in (1, 3):
        found = mean_interval(np.tile(values, copies), np.tile(np.arange(6), copies))
        assert (found.low, found.high) == pytest.approx(expected)


def test_the_influences_on_spearman_and_f1_are_the_jackknifes():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([1, 0.5, 0.5], 150)
    ratings = ratings_from_counts(rng.multinomial(3, truth))
    predictions = from_shares(truth.round(1) + 0.01, ratings.scale, ratings.items, 3)
    observed = np.array([np.repeat(range(3), row).var(ddof=1) for row in ratings.counts]).round(9)
    peers = {
        "variance_spearman": lambda seen, said: np.corrcoef(stats.rankdata([seen, said], axis=1))[0, 1],
        "disagree_f1": lambda seen, said: (
            2 * ((seen > 0) & (said > 0.4)).sum() / ((seen > 0).sum() + (said > 0.4).sum())
        ),
    }
    for name, peer in peers.items():
        without = [peer(np.delete(observed, at), np.delete(predictions.variance, at)) for at in range(150)]
        expected = 150 * peer(observed, predictions.variance) - 149 * np.array(without)
        assert Scorer(ratings.counts, predictions, 0.4).by_item[name] == pytest.approx(expected, abs=0.05)


def test_skewed_losses_are_covered_where_students_interval_falls_short():
    samples = np.random.default_rng(0).chisquare(1, (1000, 100)) ** 2
    found = [mean_interval(sample, np.arange(100)) for sample in samples]
    low, high = stats.ttest_1samp(samples, 0, axis=1).confidence_interval()
    assert (
        np.mean((low <= 3) & (high >= 3)) < 0.9 < 0.92 < np.mean([one.low <= 3 <= one.high for one in found])
    )


def test_one_outlier_does_not_hide_a_steady_gain():
    gains = np.array([*[-0.6] * 39, 4.0])
    assert mean_interval(gains, np.arange(40)).high < 0


@pytest.mark.parametrize("ones", [0, 3, 100])
def test_coin_flips_get_about_wilsons_interval(ones):
    found = share_interval((np.arange(200) < ones).astype(float), np.arange(200))
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(ones, 200).proportion_ci(method="wilson"), abs=0.002
    )


def test_figures_never_read_as_minus_zero():
    assert [written(each, signed=True) for each in (-1e-9, -0.0002, 0.25)] == [
        "0.00000",
        "-0.00020",
        "+0.250",
    ]
    assert [written(each) for each in (-0.0002, 123456.7)] == ["0.000", "123,457"]
