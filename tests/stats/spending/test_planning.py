import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import flat_prior
from scipy import stats

from dissensus.core.predictions import Mixture
from dissensus.stats.dirichlet import posterior
from dissensus.stats.spending import forecast
from dissensus.stats.spending.planning import Goal, allocate, error_at, spread_evenly


def buy(prior, counts, goal, budget, least, most):
    errors, _ = goal.forecast(prior, counts, most.max())
    additional = allocate(errors, counts.sum(axis=1), budget, least, most)
    return SimpleNamespace(
        additional=additional, error_now=errors[:, 0], error_planned=error_at(errors, additional)
    )


def random_mixture(rng, items, levels=3):
    return Mixture(rng.dirichlet([1, 1], items), np.exp(rng.uniform(-3, 3, (items, 2, levels))))


def test_a_flat_coin_has_the_textbook_errors():
    coin = flat_prior(1, 2)
    assert forecast.distribution_errors(coin, True, 2)[0] == pytest.approx([1 / 12, 1 / 18, 1 / 24])
    assert forecast.distribution_errors(coin, False, 0)[0] == pytest.approx([2 / 12])
    # A second rating can only tie with the first, so it settles nothing.
    assert forecast.decision_errors(coin, 1, 3)[0][0] == pytest.approx([1 / 2, 1 / 4, 1 / 4, 3 / 16])


@pytest.mark.parametrize("miss_cost", [1, 4, 0.3])
@pytest.mark.parametrize("size", [0, 1, 4, 150])
def test_decision_errors_match_a_sum_over_scipys_distributions(size, miss_cost):
    belief = random_mixture(np.random.default_rng(size), 5)
    above, below = belief.alphas[..., 1:].sum(axis=2), belief.alphas[..., 0]
    high = np.arange(size + 1)[:, None, None]
    outcome = belief.weights * stats.betabinom.pmf(high, size, above, below)
    no = stats.beta.cdf(0.5, above + high, below + size - high)
    false_alarms, misses = (outcome * no).sum(axis=2), (outcome * (1 - no)).sum(axis=2)
    expected = np.minimum(false_alarms, miss_cost * misses).sum(axis=0)
    errors, chance = forecast.decision_errors(belief, 1, size + 2, miss_cost)
    assert errors[:, size] == pytest.approx(expected, abs=1e-9)
    assert chance == pytest.approx(posterior.p_majority(belief, 1), abs=1e-9)


def test_distribution_errors_match_a_simulation():
    rng = np.random.default_rng(0)
    belief = random_mixture(rng, 1)[np.zeros(40_000, dtype=int)]
    components = rng.choice(2, len(belief), p=belief.weights[0])
    truth = np.choose(components[:, None], [rng.dirichlet(each, len(belief)) for each in belief.alphas[0]])
    for size, expected in enumerate(forecast.distribution_errors(belief[:1], True, 1)[0]):
        estimated = posterior.expected_shares(posterior.update(belief, rng.multinomial(size, truth)))
        assert ((estimated - truth).cumsum(axis=1) ** 2).sum(axis=1).mean() == pytest.approx(
            expected, rel=0.03
        )


def test_it_buys_several_ratings_where_one_could_not_flip_the_decision():
    counts = np.array([[40, 0], [3, 1], [0, 40]])
    assert forecast.decision_errors(posterior.update(flat_prior(3, 2), counts), 1, 1)[0][1].std() < 1e-12
    found = buy(flat_prior(3, 2), counts, Goal(True, 1), 3, np.zeros(3, int), np.full(3, 10))
    assert found.additional.tolist() == [0, 3, 0]
    assert found.error_planned[1] < found.error_now[1]


def test_a_last_rating_goes_where_it_helps_alone():
    # The first item gains most from a pair of ratings, and nothing from one.
    counts, least, most = np.array([[1, 0], [299, 299]]), np.zeros(2, int), np.full(2, 5)
    plans = [buy(flat_prior(2, 2), counts, Goal(True, 1), n, least, most).additional for n in (1, 3)]
    assert [plan.tolist() for plan in plans] == [[0, 1], [2, 1]]


def test_ratings_that_change_nothing_are_spread_evenly():
    found = buy(flat_prior(3, 2), np.array([[90, 0]] * 3), Goal(True, 1), 6, np.zeros(3, int), np.full(3, 6))
    assert found.additional.tolist() == [2, 2, 2]


@given(st.integers(0, 1000), st.integers(0, 9))
def test_no_allocation_has_a_lower_distribution_error(seed, budget):
    prior = random_mixture(np.random.default_rng(seed), 3)
    found = buy(prior, np.zeros((3, 3), int), Goal(True), budget, np.zeros(3, int), np.full(3, 4))
    errors = forecast.distribution_errors(prior, True, 4)
    others = [way for way in itertools.product(range(5), repeat=3) if sum(way) == budget]
    assert found.error_planned.sum() == pytest.approx(
        min(errors[range(3), way].sum() for way in others), abs=1e-6
    )


@given(st.integers(0, 1000), st.integers(0, 60), st.sampled_from([None, 1, 2]))
def test_a_plan_spends_its_budget_within_the_limits(seed, spare, cut_step):
    rng = np.random.default_rng(seed)
    least = rng.integers(3, size=8)
    most, budget = least + rng.integers(8, size=8), int(least.sum()) + spare
    prior = random_mixture(rng, 2)[rng.integers(2, size=8)]
    found = buy(prior, rng.integers(2, size=(8, 3)), Goal(True, cut_step), budget, least, most)
    assert found.additional.sum() == min(budget, most.sum())
    assert (least <= found.additional).all() and (found.additional <= most).all()


def test_even_spending_fills_the_least_rated_items_first():
    assert spread_evenly(np.array([0, 1, 5]), 4, np.zeros(3, int), np.full(3, 9)).tolist() == [2.5, 1.5, 0]
