import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr

import dissensus
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.polarisation import fewest_real_splits
from dissensus.stats.dirichlet.population import fit_population

SCALE = Scale(tuple(range(5)))


def probit_items(count, panel):
    """Binned normal opinions, which no Dirichlet mixture describes exactly."""
    rng = np.random.default_rng(panel)
    below = ndtr((np.arange(4) + 0.5 - rng.normal(2, 1.1, (count, 1))) / rng.lognormal(0, 0.45, (count, 1)))
    truth = np.diff(below, axis=1, prepend=0.0, append=1.0)
    return truth, rng.multinomial(panel, truth)


def estimated(counts, scale):
    return items.estimate_items(fit_population(counts, scale), counts, scale, items.measures_of(scale))


def binned(centres, spread, levels):
    below = ndtr((np.arange(levels - 1) + 0.5 - centres[:, None]) / spread)
    return np.diff(below, axis=1, prepend=0.0, append=1.0)


def test_on_a_slider_the_means_lose_nothing_and_the_variance_is_right():
    rng = np.random.default_rng(0)
    truth = binned(rng.uniform(10, 90, 1000), 3, 101)
    counts = rng.multinomial(5, truth)
    counts[0] = np.bincount([49, 51, 49, 51, 48, 52], minlength=101)
    found = estimated(counts, Scale(range(101)))
    (mean, low, high), true = found.measures["mean"][1:].T, shares.mean_step(truth)[1:]
    raw = shares.mean_step(shares.shares_of(counts))[1:]
    assert np.linalg.norm(mean - true) <= 1.03 * np.linalg.norm(raw - true)
    assert np.mean((low <= true) & (true <= high)) >= 0.86
    assert found.measures["variance"][:, 0].mean() == pytest.approx(9.1, rel=0.2)
    assert found.p_polarised[0] < 0.01


def test_a_sliders_round_numbers_are_learnt():
    rng = np.random.default_rng(0)
    given = rng.normal(rng.uniform(20, 80, (300, 1)), 10, (300, 5)).clip(0, 100)
    given = np.where(rng.random(given.shape) < 0.5, given.round(-1), given.round()).astype(int)
    counts = np.array([np.bincount(row, minlength=101) for row in given])
    assert estimated(counts, Scale(range(101))).shares[:, ::10].sum(axis=1).mean() == pytest.approx(
        0.55, abs=0.05
    )


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_audit_and_estimate_give_the_same_figures():
    counts = probit_items(120, 5)[1]
    ratings = [np.repeat(range(5), row).tolist() for row in counts] + [[]]
    frame = pl.DataFrame({"item": range(121), "ratings": ratings})
    audited, table = dissensus.audit(frame).items, dissensus.estimate(frame).to_polars().head(120)
    for name in ("mean", "variance", "opposition"):
        np.testing.assert_allclose(
            audited.select(f"{name}_estimate", f"{name}_low", f"{name}_high"),
            table.select(name, f"low_{name}", f"high_{name}"),
            atol=2e-6,
        )


@pytest.mark.parametrize(
    ("panel", "split", "least", "most"),
    [
        (5, 0.5, 20, 100),
        (15, 0.5, 60, 100),
        (60, 0.5, 70, 100),
        (5, 0.2, 0, 0),
        (15, 0.24, 0, 0),
        (2, 0.2, 0, 0),
    ],
)
def test_real_splits_are_counted_only_where_they_exist(panel, split, least, most):
    truth = np.repeat([[split, 0, 0, 0, 1 - split], [0.9, 0.1, 0, 0, 0]], [100, 200], axis=0)
    counts = np.random.default_rng(0).multinomial(panel, truth)
    assert least <= fewest_real_splits(counts, np.ones(300, dtype=int), SCALE) <= most


@pytest.mark.parametrize("panel", [5, 20])
def test_estimates_beat_observed_figures_and_their_intervals_cover(panel):
    truth, counts = probit_items(2000, panel)
    found = estimated(counts, SCALE).measures
    for name, true in (("variance", shares.variance(truth)), ("opposition", shares.opposition(truth, SCALE))):
        estimate, low, high = found[name].T
        assert 0.85 <= np.mean((low <= true) & (true <= high)) <= 0.95
        observed = items.observed(counts, SCALE)[name]
        assert np.mean((estimate - true) ** 2) < min(np.mean((observed - true) ** 2), true.var())
