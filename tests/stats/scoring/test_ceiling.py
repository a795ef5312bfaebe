import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import multinomial, spearmanr

from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.scoring.ceiling import Ceiling, _variance_noise, noise_ceiling

SCALE = Scale(tuple(range(5)))


def probit_items(count, panel):
    """Binned normal opinions, which no Dirichlet mixture describes exactly."""
    rng = np.random.default_rng(panel)
    below = ndtr((np.arange(4) + 0.5 - rng.normal(2, 1.1, (count, 1))) / rng.lognormal(0, 0.45, (count, 1)))
    truth = np.diff(below, axis=1, prepend=0.0, append=1.0)
    return truth, rng.multinomial(panel, truth)


def binned(centres, spread, levels):
    below = ndtr((np.arange(levels - 1) + 0.5 - centres[:, None]) / spread)
    return np.diff(below, axis=1, prepend=0.0, append=1.0)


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


def test_only_a_score_beyond_the_whole_range_gets_a_caveat():
    ranges = {"cross_entropy": (0.3, 0.5), "variance_spearman": (0.47, 0.67)}
    ceiling = Ceiling({"cross_entropy": 0.4, "variance_spearman": 0.57}, ranges=ranges)
    assert not ceiling.caveats({"cross_entropy": 0.35, "wasserstein": 0.0, "variance_spearman": 0.6})
    for beyond in ({"cross_entropy": 0.29}, {"variance_spearman": 0.68}):
        assert "may have seen these ratings" in ceiling.caveats(beyond)[0]
