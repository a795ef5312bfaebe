import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats
from scipy.special import gammaln, softmax

from dissensus import DissensusWarning, Scale
from dissensus.core.predictions import Mixture
from dissensus.stats import shares
from dissensus.stats.dirichlet import posterior, weights
from dissensus.stats.dirichlet.gate import fit_gates
from dissensus.stats.dirichlet.items import estimate_items, measures_of
from dissensus.stats.dirichlet.population import fit_population
from dissensus.stats.spending import forecast

FIVE = Scale(range(1, 6))
ALPHAS = np.array([[0.4, 0.3, 0.2, 0.5, 0.9], [6.0, 3.0, 1.0, 2.0, 4.0]])
seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("alphas", [ALPHAS, ALPHAS[None]], ids=["shared", "own"])
def test_estimates_agree_with_weighed_samples_from_the_prior(alphas):
    rng, counts = np.random.default_rng(0), np.array([[2, 0, 0, 1, 0]])
    drawn = np.vstack([rng.dirichlet(ALPHAS[0], 50_000), rng.dirichlet(ALPHAS[1], 150_000)])
    likelihood = (drawn**counts).prod(axis=1)
    drawn = rng.choice(drawn, 100_000, p=likelihood / likelihood.sum())
    prior, names = Mixture(np.array([[0.25, 0.75]]), alphas), [*measures_of(FIVE), "p_1", "p_2"]
    found = estimate_items(prior, counts, FIVE, names, panel_size=3, cut_step=2)
    sampled = {
        "mean": drawn @ FIVE.values,
        "variance": shares.variance(drawn),
        "opposition": shares.opposition(drawn, FIVE),
        "entropy": shares.entropy(drawn),
        "minority_share": 1 - drawn.max(axis=1),
        "p_1": drawn[:, 0],
        "p_2": drawn[:, 1],
    }
    for name, values in sampled.items():
        expected = [values.mean(), *np.quantile(values, [0.05, 0.95])]
        np.testing.assert_allclose(found.measures[name][0], expected, atol=0.15 * values.std(), err_msg=name)
    np.testing.assert_allclose(found.shares[0], drawn.mean(axis=0), atol=0.004)
    assert found.p_disagree == pytest.approx(shares.p_disagree(drawn, 3).mean(), abs=0.004)
    assert found.p_majority == pytest.approx(np.mean(drawn[:, 2:].sum(axis=1) > 0.5), abs=0.01)
    assert found.p_polarised == pytest.approx(np.mean(sampled["opposition"] >= 0.5), abs=0.03)


def test_an_update_follows_bayes_rule():
    prior = Mixture(np.array([[0.5, 0.5]]), np.array([[3.0, 1.0], [1.0, 3.0]]))
    after = posterior.update(prior, np.array([[1, 0]]))
    np.testing.assert_allclose(after.weights, [[0.75, 0.25]])
    np.testing.assert_allclose(posterior.expected_shares(after), [[0.7, 0.3]])
    np.testing.assert_allclose(posterior.update(after, np.array([[1, 0]])).weights, [[6 / 7, 1 / 7]])
    np.testing.assert_allclose(posterior.update(prior, np.array([[0.5, 0]])).weights[0, 0], 1 / (1 + 3**-0.5))


@settings(max_examples=15)
@given(seeds)
def test_the_evidence_is_scipys(seed):
    counts = np.random.default_rng(seed).multinomial([1, 3, 30, 90], [0.5, 0.2, 0.2, 0.05, 0.05])
    sizes = counts.sum(axis=1, keepdims=True)
    orderings = gammaln(sizes + 1) - gammaln(counts + 1).sum(axis=1, keepdims=True)
    expected = stats.dirichlet_multinomial.logpmf(counts[:, None], ALPHAS, sizes) - orderings
    np.testing.assert_allclose(posterior.log_evidence(ALPHAS, counts), expected)


@settings(max_examples=15)
@given(seeds, st.sampled_from([1, 0.375]))
def test_sharing_the_components_changes_no_result(seed, fraction):
    rng = np.random.default_rng(seed)
    counts, chances = fraction * rng.poisson(1, (8, 5)), rng.dirichlet([1, 1], 8)
    shared = posterior.update(Mixture(chances, ALPHAS), counts)
    own = posterior.update(Mixture(chances, np.tile(ALPHAS, (8, 1, 1))), counts)
    for summary in (
        posterior.expected_shares,
        posterior.expected_variance,
        lambda belief: posterior.expected_opposition(belief, FIVE),
        lambda belief: posterior.p_disagree(belief, np.arange(8) % 3 + 2),
        lambda belief: posterior.p_majority(belief, 3),
        lambda belief: forecast.distribution_errors(belief, True, 3),
        lambda belief: forecast.distribution_errors(belief[:2], False, 3),
        lambda belief: forecast.decision_errors(belief, 3, 3)[0],
        lambda belief: Mixture.concatenate([belief[5:], belief[:5]]).alphas,
    ):
        np.testing.assert_allclose(summary(shared), summary(own), atol=1e-7)


@pytest.mark.parametrize("scores", [0, 2])
def test_the_slope_of_the_likelihood_is_right(scores):
    rng = np.random.default_rng(0)
    evidence = weights.Evidence(rng.random((6, 4)), rng.integers(1, 4, 6), np.full(6, 3))
    inputs, table = (
        np.column_stack([np.ones(6), rng.normal(size=(6, scores))]),
        rng.normal(size=(scores + 1, 4)),
    )

    def plainly(flat):
        prior = softmax(inputs @ flat.reshape(table.shape), axis=1)
        return evidence.items @ np.log((prior * evidence.chances).sum(axis=1))

    value, slope = weights._log_likelihood(table, inputs, evidence)
    assert value == pytest.approx(plainly(table), abs=1e-4)
    np.testing.assert_allclose(slope.ravel(), optimize.approx_fprime(table.ravel(), plainly), atol=1e-4)


def gated(counts, scale, scores):
    return fit_gates(counts, scale, scores, [np.ones(len(counts), dtype=bool)])[0]


def test_the_gate_tells_split_raters_from_an_unsure_model():
    rng = np.random.default_rng(0)
    unanimous = 6 * np.eye(2, dtype=int)[rng.integers(2, size=400)]
    counts = np.vstack([unanimous, rng.multinomial(6, [0.5, 0.5], 400)])
    both = gated(counts, Scale((0, 1)), np.repeat([[-1.0], [1.0]], 400, axis=0))(np.array([[-1.0], [1.0]]))
    np.testing.assert_allclose(posterior.expected_shares(both), 0.5, atol=0.06)
    np.testing.assert_allclose(posterior.expected_variance(both), [0, 0.25], atol=0.03)


def test_a_score_can_place_an_item_on_a_slider():
    rng = np.random.default_rng(0)
    scores = rng.uniform(-1.7, 1.7, (300, 1))
    given = rng.normal(50 + 20 * scores, 3, (300, 5)).round().astype(int)
    counts = np.array([np.bincount(row, minlength=101) for row in given])
    prior = gated(counts, Scale(range(101)), scores)(np.array([[-1.0], [0.3], [1.2]]))
    np.testing.assert_allclose(shares.mean_step(posterior.expected_shares(prior)), [30, 56, 74], atol=1)
    np.testing.assert_allclose(posterior.expected_variance(prior), 9.1, rtol=0.25)


def test_a_score_can_pick_among_many_categories():
    rng = np.random.default_rng(0)
    said = np.eye(30)[rng.integers(30, size=900)]
    counts = rng.multinomial(3, 0.85 * said + 0.15 / 30)
    head = gated(counts, Scale(range(30), ordered=False), (said - 1 / 30) / said.std())
    chances = posterior.expected_shares(head((np.eye(30) - 1 / 30) / said.std())).diagonal()
    assert chances.mean() == pytest.approx(0.855, abs=0.06)


def test_a_fit_that_stops_short_warns(monkeypatch):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(5, rng.dirichlet(np.ones(5), 200))
    monkeypatch.setattr(weights, "_ITERATIONS", 2)
    with pytest.warns(DissensusWarning, match="did not converge"):
        fit_population(counts, FIVE)


@pytest.mark.filterwarnings("error")
@settings(max_examples=20)
@given(seeds, st.sampled_from([1, 2, 3, 7, 14]), st.booleans(), st.sampled_from([0, 1, 2.5, 400]))
def test_any_counts_give_estimates_within_their_intervals(seed, levels, ordered, most):
    rng, scale = np.random.default_rng(seed), Scale(range(levels), ordered=ordered)
    counts = most * rng.integers(2, size=(rng.integers(1, 6), levels))
    found = estimate_items(
        fit_population(counts, scale), counts, scale, measures_of(scale) + scale.columns[:2]
    )
    np.testing.assert_allclose(found.shares.sum(axis=1), 1)
    for estimate, low, high in (values.T for values in found.measures.values()):
        assert ((low <= estimate) & (estimate <= high)).all()
