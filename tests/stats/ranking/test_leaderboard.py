from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from dissensus.stats.ranking.bradley_terry import POINTS, Fit
from dissensus.stats.ranking.leaderboard import Battles, leaderboard


def study(rng, strengths, count, side=0.0):
    first = rng.integers(len(strengths), size=count)
    second = (first + rng.integers(1, len(strengths), count)) % len(strengths)
    battles, sides = Battles(first, second, np.arange(count), len(strengths)), rng.choice([1.0, -1.0], count)
    shares = rng.binomial(2, expit(strengths[first] - strengths[second] + side * sides)) / 2
    return battles, battles.votes(np.arange(count), shares, sides)


def test_the_fit_is_a_logistic_regression_and_its_errors_the_sandwich():
    rng = np.random.default_rng(0)
    _, votes = study(rng, np.array([0, 0.5, 1, -1]), 4000, side=0.4)
    votes = replace(votes, weight=rng.uniform(0.5, 2, 4000), cluster=np.arange(4000) // 4)
    fit = Fit.of(votes, np.ones(4, bool), sided=True)
    rows = np.column_stack([(np.eye(4)[votes.first] - np.eye(4)[votes.second])[:, 1:], votes.side])
    weights = np.append(votes.weight * votes.share, votes.weight * (1 - votes.share))
    peer = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-8)
    terms = peer.fit(np.tile(rows, (2, 1)), np.repeat([1, 0], 4000), weights).coef_[0]
    assert [*(fit.terms[1:4] - fit.terms[0]), fit.terms[4]] == pytest.approx(terms, abs=1e-4)
    assert fit.scores.mean() == pytest.approx(1000)

    chance = expit(rows @ terms)
    bread = np.linalg.inv(rows.T * (votes.weight * chance * (1 - chance)) @ rows)
    sums = (rows * (votes.weight * (votes.share - chance))[:, None]).reshape(1000, 4, -1).sum(axis=1)
    expected = POINTS**2 * (bread @ sums.T @ sums @ bread).diagonal()
    assert fit.variance().between(np.arange(1, 4), np.zeros(3, int)) == pytest.approx(expected[:3], rel=0.01)


def test_a_judge_that_favours_a_system_biases_nothing_even_where_its_pairs_got_more_votes():
    rng = np.random.default_rng(0)
    battles, votes = study(rng, np.zeros(4), 40_000)
    has_it = (battles.first == 0) * 1.0 - (battles.second == 0)
    voted = votes.take(rng.random(40_000) < np.where(has_it, 0.1, 0.01))
    found = leaderboard(battles, voted, (votes.share - 0.5 + 0.3 * has_it)[:, None])
    assert found.scores.value == pytest.approx(leaderboard(battles, votes).scores.value, abs=3)
    assert (found.scores.high - found.scores.low < (found.alone.high - found.alone.low) / 3).all()


@given(st.integers(0, 10_000), st.integers(2, 8), st.integers(1, 40), st.booleans())
def test_any_few_votes_give_figures_that_fit_together_whichever_way_round_they_are(
    seed, systems, count, helped
):
    rng = np.random.default_rng(seed)
    battles, votes = study(rng, rng.normal(0, 2, systems), 2 * count)
    votes = replace(votes, voter=rng.integers(-1, 4, 2 * count)).take(np.arange(count))
    found = leaderboard(battles, votes, rng.normal(size=(2 * count, 2)) if helped else None)
    scores, (best, worst), place = found.scores, found.ranks, found.order.argsort() + 1
    assert not ((scores.low > scores.value) | (scores.value > scores.high)).any()
    assert np.isnan(scores.value).all() or np.nanmean(scores.value) == pytest.approx(1000)
    assert ((best <= place) & (place <= worst))[found.ranked].all()
    turned = replace(votes, first=votes.second, second=votes.first, share=1 - votes.share, side=-votes.side)
    assert leaderboard(battles, turned).alone.low == pytest.approx(found.alone.low, nan_ok=True, abs=1e-3)
