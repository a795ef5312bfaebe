import numpy as np
import pytest
from samples import flat_prior, ratings_from_counts

from dissensus.stats.spending.backtest import Backtest, Shuffle
from dissensus.stats.spending.planning import Goal
from dissensus.stats.spending.savings import ratings_to_match


def test_ratings_are_bought_without_replacement():
    ratings = ratings_from_counts([[3, 0, 1]] * 2000 + [[0, 2, 0]])
    shuffle = Shuffle(ratings, Goal(True), 4, np.random.default_rng(0))
    bought = np.stack([each.counts for each in shuffle.bought])
    assert bought[-1, [0, -1]].tolist() == [[3, 0, 1], [0, 2, 0]]
    assert (np.diff(bought, axis=0) >= 0).all()
    assert bought[1, :-1].mean(axis=0) == pytest.approx([0.75, 0, 0.25], abs=0.03)


def test_the_error_of_raw_shares_is_their_sampling_variance():
    rng = np.random.default_rng(0)
    shuffle = Shuffle(ratings_from_counts(rng.multinomial(8, [0.5, 0.5], 20_000)), Goal(True), 5, rng)
    assert [shuffle.raw(size).mean() for size in (1, 5)] == pytest.approx([1 / 4, 1 / 20], abs=0.005)


def test_no_policy_sees_the_held_back_ratings():
    # With fair coins for raters, only a leak could beat chance.
    rng = np.random.default_rng(0)
    shuffle = Shuffle(ratings_from_counts(rng.multinomial(9, [0.5, 0.5], 4000)), Goal(True, 1), 6, rng)
    test = Backtest(shuffle, flat_prior(4000, 2))
    errors = [shuffle.raw(5), test.even(2.5), test.planned(3, 1), test.planned(5, 3)]
    assert np.mean(errors, axis=1)[:, 0] == pytest.approx([0.5] * 4, abs=0.03)


@pytest.mark.parametrize(("target", "needed"), [(0.5, 0), (0.25, 0.75), (0.15, 2), (0.05, np.inf)])
def test_ratings_to_match(target, needed):
    assert ratings_to_match([0, 1, 3], np.array([0.4, 0.2, 0.1]), target) == pytest.approx(needed)


def test_a_vote_stops_once_it_is_settled():
    # With fair coins a best of five ends after 3, 4 and 5 with chances 1/4, 3/8 and 3/8.
    rng = np.random.default_rng(0)
    counts = np.vstack([[[8, 0], [0, 8]], rng.multinomial(8, [0.5, 0.5], 5000)])
    shuffle = Shuffle(ratings_from_counts(counts), Goal(True, 1), 5, rng)
    taken = shuffle.ratings_to_settle(5)
    assert taken[:2].tolist() == [3, 3]
    assert np.bincount(taken)[3:] / len(taken) == pytest.approx([1 / 4, 3 / 8, 3 / 8], abs=0.02)
    # A tie is no, so one no settles a panel of two.
    assert shuffle.ratings_to_settle(2)[:2].tolist() == [1, 2]


def test_a_miss_costs_what_the_goal_says():
    shuffle = Shuffle(
        ratings_from_counts([[0, 4], [0, 4], [4, 0]]), Goal(True, 1, 3), 1, np.random.default_rng(0)
    )
    assert shuffle.judged(np.array([True, False, True])).tolist() == [[0, 1, 0], [3, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(("miss_cost", "errors"), [(1, [1, 0, 0]), (3, [0, 1, 1])])
def test_the_constant_is_the_cheaper_decision_whatever_the_training_items_say(miss_cost, errors):
    ratings = ratings_from_counts([[0, 4], [4, 0], [4, 0]])
    shuffle = Shuffle(ratings, Goal(True, 1, miss_cost), 1, np.random.default_rng(0))
    for training in ([[0, 5]], [[5, 0]]):
        assert shuffle.constant(np.array(training))[:, 0].tolist() == errors
