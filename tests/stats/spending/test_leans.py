import numpy as np
import polars as pl
import pytest
from claims import Design
from claims.world import simulate
from hypothesis import given
from hypothesis import strategies as st
from samples import flat_prior

import dissensus
from dissensus.stats.spending import leans
from dissensus.stats.spending.leans import Leans

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")


def errors(world, **options):
    """Of the shares: with rater ids, then without."""
    both = (
        dissensus.estimate(world.frame, scale=world.scale, ignore_raters=x, **options) for x in (False, True)
    )
    return [((each.shares - world.shares) ** 2).mean() for each in both]


def test_a_rating_goes_to_its_quantiles_in_the_pool():
    # The panel's upper level holds the quantiles 0.2 to 1, and the pool's 0.6 to 1.
    panel, pool = np.array([[0.2, 0.8]] * 2), np.array([[0.6, 0.4]] * 2)
    for move in (leans._by_quantile, leans._by_excess):
        assert np.diff(move(np.array([[0, 2], [3, 0]]), panel, pool)) == pytest.approx(
            np.array([[1, 1], [3, 0]])
        )


@given(st.integers(0, 1000), st.sampled_from([leans._by_quantile, leans._by_excess]))
def test_the_panels_expected_counts_become_the_pools(seed, move):
    panel, pool = np.random.default_rng(seed).dirichlet(np.ones(5), (2, 3))
    assert np.diff(move(4 * panel, panel, pool)) == pytest.approx(4 * pool)


@pytest.mark.parametrize("nominal", [False, True])
def test_unequal_raters_are_allowed_for(nominal):
    rng = np.random.default_rng(0)
    world = simulate(Design(3, 3, "unequal", 600), rng, shifts=rng.normal(0, 0.16, 20))
    with_ids, without = errors(world, nominal=nominal)
    assert with_ids < (0.95 if nominal else 0.9) * without


def test_equal_raters_who_drew_different_items_count_as_they_stand():
    world = simulate(Design(5, 3, "blocks", 300), np.random.default_rng(0), shifts=np.zeros(30))
    # The first blocks of raters get the lowest items.
    ranks = world.positions.argsort().argsort()
    rater = pl.format("{}-{}", pl.Series(ranks.repeat(3) // 30), pl.int_range(pl.len()) % 3)
    ratings = dissensus.read(world.frame.with_columns(rater=rater))
    assert Leans.fit(ratings, flat_prior(300, 5)) is None


def test_a_steady_minority_keeps_its_share():
    shifts = np.where(np.arange(20) < 4, 0.45, -0.1)
    world = simulate(Design(5, 5, "unequal", 500), np.random.default_rng(0), shifts=shifts, item_spread=0.08)
    estimates = dissensus.estimate(world.frame, scale=world.scale)
    assert estimates.shares[:, 4].mean() == pytest.approx(world.shares[:, 4].mean(), abs=0.02)
    true_variance = world.shares @ np.arange(5) ** 2 - world.means**2
    assert estimates.variance.mean() == pytest.approx(true_variance.mean(), rel=0.1)


def test_a_panel_that_is_the_whole_pool_counts_as_it_stands():
    world = simulate(Design(5, 4, "unequal"), np.random.default_rng(0), shifts=np.array([-0.2, 0, 0, 0.2]))
    with_ids, without = errors(world)
    assert with_ids == pytest.approx(without)
