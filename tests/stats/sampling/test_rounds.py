from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from dissensus.stats.differences import Differences
from dissensus.stats.sampling.gate import decide
from dissensus.stats.sampling.randomness import Selection
from dissensus.stats.sampling.rounds import cluster_chances, even_quotas, round_weights, systematic_draw


def test_each_item_is_drawn_as_often_as_its_chance_says():
    chances, rng = cluster_chances(np.array([1.0, 1, 2, 4, 40]), np.arange(5), 3), np.random.default_rng(0)
    assert chances == pytest.approx([0.25, 0.25, 0.5, 1, 1])
    draws = np.array([systematic_draw(chances, [np.arange(5) % 2], rng) for _ in range(2000)])
    assert np.bincount(draws.ravel()) / 2000 == pytest.approx(chances, abs=0.025)


def test_quotas_level_the_groups_up_and_leave_none_out():
    assert even_quotas(np.array([0, 10, 90]), np.array([100, 5, 100]), 30) == pytest.approx([25, 5, 1])


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4), st.integers(0, 30))
def test_rounds_at_even_chances_weigh_all_their_items_alike(sizes, undrawn):
    rounds = np.repeat([*range(len(sizes)), -1], [*sizes, undrawn])
    left = len(rounds) - np.cumsum([0, *sizes[:-1]])
    weights = round_weights(
        0 * rounds, rounds, (sizes / left)[rounds], rounds >= 0, np.ones(len(sizes), bool)
    )
    assert weights[rounds >= 0] == pytest.approx(len(rounds) / sum(sizes), rel=1e-4)


def test_the_total_is_unbiased_though_the_second_round_learns_from_the_first():
    values, expected = np.array([1.0, 5, 2, 9, 4]), 0
    for first in combinations(range(5), 2):
        left = np.setdiff1d(np.arange(5), first)
        wishes = np.abs(values[left] - values[first[0]])
        for second, chance in zip(left, wishes / wishes.sum(), strict=True):
            rounds, chances = np.full(5, -1), np.full(5, 0.4)
            rounds[[*first, second]], chances[second] = [0, 0, 1], chance
            weights = round_weights(np.zeros(5, int), rounds, chances, rounds >= 0, np.ones(2, bool))
            expected += chance / 10 * weights @ values
    assert expected == pytest.approx(values.sum())


def test_a_sample_from_the_middle_or_one_end_is_unlikely_and_an_even_one_is_not():
    def chance(rated, *clusterings):
        selection = Selection(np.zeros(1000, int), np.isin(np.arange(1000), rated), clusterings)
        return selection.chance(np.linspace(0, 1, 1000)[:, None])

    assert max(chance(np.arange(50)), chance(np.arange(475, 525))) < 1e-6
    assert chance(np.arange(0, 1000, 20)) == 1
    # The same fifty are no surprise as two clusters of forty.
    assert chance(np.arange(50), np.arange(1000) // 25) > 0.1


def test_a_choice_that_keeps_a_columns_level_and_spread_shows_in_its_shape():
    column = np.tile([-3.0, -2, -1, 1, 2, 3], 200)
    chosen = (np.abs(column) == 2) & (np.arange(1200) < 240)
    assert Selection(np.zeros(1200, int), chosen, ()).chance(column[:, None]) < 1e-4


def test_the_gate_believes_a_gap_once_its_averaged_likelihood_ratio_is_twenty():
    found = Differences(*np.array([[1], [0]]), *np.array([[0], [-0.196], [0.196]]))
    gap = -decide(found, margin=0.3, usual_gap=0.2).low.item()

    def ratio(true):
        prior = 0.8 * stats.halfnorm.pdf(true, scale=0.3) + 0.2 * stats.halfnorm.pdf(true, scale=0.4)
        return prior * np.exp((gap**2 - (gap - true) ** 2) / (2 * 0.1**2))

    assert integrate.quad(ratio, 0, 2)[0] == pytest.approx(20, rel=0.001)


def test_a_difference_on_the_line_seldom_passes_in_forty_looks():
    looks = np.unique(np.geomspace(10, 20_000, 40).astype(int))
    totals = (
        np.random.default_rng(0)
        .normal(0, np.sqrt(np.diff(looks, prepend=0)), (300, len(looks)))
        .cumsum(axis=1)
    )
    gap, half = (totals / looks - 0.2).ravel(), np.tile(1.96 / np.sqrt(looks), 300)
    passes = decide(Differences(gap, gap, gap, gap - half, gap + half), 0.2, 0.2).passes
    assert (
        passes.reshape(300, -1).any(axis=1).mean()
        < 0.05
        < 0.12
        < (gap - half > -0.2).reshape(300, -1).any(axis=1).mean()
    )
