import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from scipy.stats import multinomial, spearmanr

import dissensus
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import items
from dissensus.stats.dirichlet.polarisation import fewest_real_splits
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.scoring.ceiling import Ceiling, _variance_noise, noise_ceiling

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


@pytest.mark.parametrize("panel", [3, 5, 15])
@pytest.mark.parametrize("spread", [0, 2])
def test_items_of_one_variance_have_no_ceiling_for_ranking(panel, spread):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(panel, binned(5 + rng.uniform(-spread, spread, 200), 1, 11))
    ceiling = noise_ceiling(counts, Scale(range(11)))
    assert list(ceiling.scores) == list(ceiling.ranges) == ["cross_entropy", "variance_mse"]
    assert ceiling.to_dict()["scores"]["variance_spearman"] is None
    assert "do not show that items differ" in ceiling.warning


@pytest.mark.parametrize("panel", [5, 20])
def test_estimates_beat_observed_figures_and_their_intervals_cover(panel):
    truth, counts = probit_items(2000, panel)
    found = estimated(counts, SCALE).measures
    for name, true in (("variance", shares.variance(truth)), ("opposition", shares.opposition(truth, SCALE))):
        estimate, low, high = found[name].T
        assert 0.85 <= np.mean((low <= true) & (true <= high)) <= 0.95
        observed = items.observed(counts, SCALE)[name]
        assert np.mean((estimate - true) ** 2) < min(np.mean((observed - true) ** 2), true.var())


@pytest.mark.parametrize("panel", [5, 20])
def test_the_ceiling_is_what_the_true_shares_score(panel):
    truth, counts = probit_items(4000, panel)
    many = np.repeat(truth, 20, axis=0)
    true, seen = (
        shares.variance(many),
        shares.unbiased_variance(np.random.default_rng(1).multinomial(panel, many)),
    )
    ceiling = noise_ceiling(counts, SCALE)
    assert ceiling.warning is None
    assert ceiling.scores == {
        "cross_entropy": pytest.approx(shares.entropy(truth).mean(), rel=0.1),
        "variance_mse": pytest.approx(np.mean((true - seen) ** 2), rel=0.1),
        "variance_spearman": pytest.approx(spearmanr(true, seen).statistic, abs=0.05),
    }


@pytest.mark.parametrize("panel", [4, 7])
def test_measured_noise_is_unbiased_over_every_possible_panel(panel):
    true = np.array([0.5, 0.2, 0.3])
    panels = np.array([(a, b, panel - a - b) for a in range(panel + 1) for b in range(panel + 1 - a)])
    chances = multinomial.pmf(panels, panel, true)
    errors = (shares.unbiased_variance(panels) - shares.variance(true)) ** 2
    assert chances @ _variance_noise(panels) == pytest.approx(chances @ errors)


@pytest.mark.parametrize(
    ("count", "panel", "figures", "warning"),
    [
        (400, 1, 0, "No item has two"),
        (400, 2, 1, "of two"),
        (400, 3, 2, "of three"),
        (15, 5, 2, "fewer than"),
        (200, 5, 3, "fewer than"),
    ],
)
def test_thin_data_gets_a_warning_and_only_the_figures_that_it_supports(count, panel, figures, warning):
    ceiling = noise_ceiling(probit_items(count, panel)[1], SCALE)
    assert len(ceiling.scores) == figures
    assert warning in ceiling.warning


def test_panels_of_three_get_a_ceiling_for_ranking_where_variance_follows_the_mean():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(3, binned(rng.normal(-0.5, 1.3, 600), 1, 5))
    assert noise_ceiling(counts, SCALE).scores["variance_spearman"] > 0.4


def test_a_nominal_scale_has_a_ceiling_for_cross_entropy_alone():
    truth, counts = probit_items(1000, 5)
    shuffled = counts[:, [3, 0, 4, 2, 1]]
    scores = noise_ceiling(shuffled, Scale(tuple("abcde"), ordered=False)).scores
    assert scores == {"cross_entropy": pytest.approx(shares.entropy(truth).mean(), rel=0.1)}


def test_unanimous_panels_leave_almost_no_noise():
    scores = noise_ceiling(np.repeat(6 * np.eye(5, dtype=int), 100, axis=0), SCALE).scores
    assert scores["cross_entropy"] < 0.03
    assert scores["variance_mse"] == 0
    assert "variance_spearman" not in scores


def test_the_order_of_the_items_makes_no_difference():
    counts = probit_items(900, 20)[1]
    assert noise_ceiling(counts, SCALE) == noise_ceiling(counts[::-1], SCALE)


def test_a_ceiling_is_never_left_below_a_score_that_was_reached():
    ceiling = Ceiling(
        {"cross_entropy": 0.4, "variance_mse": 0.3, "variance_spearman": 0.57},
        ranges={"cross_entropy": (0.3, 0.5), "variance_mse": (0.2, 0.4), "variance_spearman": (0.47, 0.67)},
    )
    assert ceiling.given({"cross_entropy": 0.45, "wasserstein": 0.0}) == ceiling
    moved = ceiling.given({"cross_entropy": 0.1, "variance_mse": 0.26, "variance_spearman": 0.58})
    assert moved.scores == pytest.approx(
        {"cross_entropy": 0.4, "variance_mse": 0.24, "variance_spearman": 0.61}
    )
    assert moved.ranges == ceiling.ranges | {"variance_mse": (0.2, 0.26), "variance_spearman": (0.58, 0.67)}
    assert "may have seen these ratings" in moved.warning
