import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling import left_out
from dissensus.stats.sampling.means import Sample, group_means

FIVE = Bounds(1, 5, 5)


@pytest.mark.parametrize("width", [3, 40])
def test_a_rated_items_prediction_is_that_of_a_fit_without_it(width, monkeypatch):
    monkeypatch.setattr(left_out, "_SLOPE_SPREAD", 0)
    rng = np.random.default_rng(0)
    # Rows of one length, so that leaving one out does not rescale the penalties.
    columns = rng.choice([-1.0, 1.0], (30, width))
    columns, groups = np.vstack([columns, -columns]), np.arange(60) % 2
    rated = np.arange(20)
    outcomes = columns[rated, :1] + rng.normal(size=(20, 1)) + 3 * groups[rated, None]
    together = left_out.deviations(columns, outcomes, rated, groups)
    for row in (0, 7):
        without = left_out.deviations(columns, np.delete(outcomes, row, 0), np.delete(rated, row), groups)
        assert together[row] == pytest.approx(without[row])
        assert together[row] != 0


def test_a_mean_is_the_mean_prediction_plus_the_mean_residual():
    sample = Sample(np.zeros(6, int), np.arange(6), np.array([0, 1, 2]))
    predicted = np.array([-1, 0, -0.5, 0.5, 0.5, 0.5])
    found = group_means(sample, np.array([2, 3.5, 2]), FIVE, predicted)
    assert found.mean == pytest.approx(0 + (3 + 3.5 + 2.5) / 3)


def test_a_large_sample_has_the_variance_of_prediction_powered_inference():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=20_000)
    outcomes = predicted[:4000] + rng.normal(0, 0.5, 4000)
    sample = Sample(np.zeros(20_000, int), np.arange(20_000), np.arange(4000))
    found = group_means(sample, outcomes, Bounds(-9, 9, 19), predicted)
    assert found.variance.total == pytest.approx(1.25 / 20_000 + 0.25 * (1 / 4000 - 1 / 20_000), rel=0.04)


def test_shared_prompts_give_about_the_paired_t_interval():
    rng = np.random.default_rng(0)
    first = rng.uniform(2, 4, 200)
    outcomes = np.concatenate([first, first - 0.1 + rng.normal(0, 0.3, 200)])
    groups = np.arange(400) // 200

    def interval(prompts):
        found = group_means(Sample(groups, prompts, np.arange(400)), outcomes, FIVE).differences()
        return found.low[0], found.high[0]

    halves = outcomes[:200], outcomes[200:]
    assert interval(np.arange(400) % 200) == pytest.approx(
        stats.ttest_rel(*halves).confidence_interval(), abs=0.002
    )
    assert interval(np.arange(400)) == pytest.approx(
        stats.ttest_ind(*halves).confidence_interval(), abs=0.002
    )


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(1, 4))
def test_an_interval_holds_its_mean_and_stays_on_the_scale(seed, rated, count):
    rng = np.random.default_rng(seed)
    groups = np.arange(40) % count
    sample = Sample(groups, np.arange(40), np.sort(rng.choice(40, rated, replace=False)))
    outcomes = rng.choice([1.0, 5, 5, 5], (rated, 1))
    predicted = left_out.deviations(rng.standard_cauchy((40, 2)), outcomes, sample.rated, groups)
    found = group_means(sample, outcomes[:, 0], FIVE, predicted[:, 0])
    assert (np.isnan(found.low) == (sample.sizes < 2)).all()
    assert (np.isnan(found.mean) == (sample.sizes < 1)).all()
    ends = np.array([np.ones(count), found.low, found.mean, found.high, np.full(count, 5)])[
        :, sample.sizes > 1
    ]
    assert (np.diff(ends, axis=0) >= 0).all()
    assert (ends[3] > ends[1]).all()
