import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import multinomial, spearmanr

from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats import shares
from dissensus.stats.dirichlet import items, posterior
from dissensus.stats.dirichlet.item_kinds import ItemKinds, fit_kinds
from dissensus.stats.patterns import Patterns
from dissensus.stats.scoring.ceiling import _variance_noise, noise_ceiling

SCALE = Scale(tuple(range(5)))


def probit_items(count, panel):
    """Binned normal opinions, which no Dirichlet mixture describes exactly."""
    rng = np.random.default_rng(panel)
    below = ndtr((np.arange(4) + 0.5 - rng.normal(2, 1.1, (count, 1))) / rng.lognormal(0, 0.45, (count, 1)))
    truth = np.diff(below, axis=1, prepend=0.0, append=1.0)
    return truth, rng.multinomial(panel, truth)


def test_simulation_agrees_with_the_closed_forms():
    kinds = ItemKinds(np.array([0.7, 0.3]), np.array([[6, 3, 1, 0.2, 0.1], [2, 0.3, 0.2, 0.3, 2]]))
    counts = np.array([[2, 0, 0, 0, 2], [3, 1, 0, 0, 0], [0, 0, 1, 0, 0], [40, 0, 0, 3, 9]])
    exact = posterior.update(Mixture(kinds.weights[None], kinds.alphas[None]), counts)
    found = items.estimate(counts, kinds, SCALE, 0)
    assert found.measures["variance"][:, 0] == pytest.approx(posterior.expected_variance(exact), abs=0.02)
    assert found.measures["opposition"][:, 0] == pytest.approx(
        posterior.expected_opposition(exact, SCALE), abs=0.01
    )
    assert found.p_differ == pytest.approx(posterior.p_disagree(exact, 2), abs=0.01)


@pytest.mark.parametrize("panel", [5, 20])
def test_estimates_beat_observed_figures_and_their_intervals_cover(panel):
    truth, counts = probit_items(2000, panel)
    patterns = Patterns.of(counts)
    found = items.estimate(patterns.counts, fit_kinds(patterns, SCALE, 0), SCALE, 0).measures
    for name, true in (("variance", shares.variance(truth)), ("opposition", shares.opposition(truth, SCALE))):
        estimate, low, high = found[name][patterns.of_item].T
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
        (400, 3, 3, "of three"),
        (40, 5, 3, "fewer than"),
    ],
)
def test_thin_data_gets_a_warning_and_only_the_figures_that_it_supports(count, panel, figures, warning):
    ceiling = noise_ceiling(probit_items(count, panel)[1], SCALE)
    assert len(ceiling.scores) == figures
    assert warning in ceiling.warning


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
