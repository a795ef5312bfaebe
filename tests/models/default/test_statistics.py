import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import brier_score_loss, f1_score

from dissensus import Scale
from dissensus.models.outputs import from_shares
from dissensus.stats import shares
from dissensus.stats.ridge import cross_fit, solve_shifted
from dissensus.stats.scoring.metrics import Scorer, best_threshold
from dissensus.stats.splits import assign_folds, split

FIVE = Scale(range(1, 6))
seeds = st.integers(0, 10_000)


def test_hand_worked_summaries():
    counts = np.array([[0, 0, 2, 2, 0], [2, 0, 0, 0, 2], [1, 0, 0, 0, 0]])
    observed = shares.shares_of(counts)
    np.testing.assert_allclose(shares.unbiased_variance(counts), [1 / 3, 16 / 3, np.nan])
    np.testing.assert_allclose(shares.entropy(observed), [np.log(2), np.log(2), 0])
    np.testing.assert_allclose(shares.opposition(observed, FIVE), [0, 1, 0])
    np.testing.assert_allclose(shares.p_disagree(observed, 3), [0.75, 0.75, 0])
    assert shares.opposition(np.array([0.4, 0.2, 0.4]), Scale(range(3))) == pytest.approx(0.64)


@given(seeds)
def test_shifted_solutions_are_exact(seed):
    rng = np.random.default_rng(seed)
    features, right, shifts = rng.normal(size=(12, 5)), rng.normal(size=(12, 3)), (0.1, 1.0, 40.0)
    right[:, 0] = 0
    matrix = features @ features.T
    found = solve_shifted(lambda v: matrix @ v, right, shifts, 30, lambda steps: None)
    expected = [np.linalg.solve(matrix + shift * np.eye(12), right) for shift in shifts]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_cross_fitting_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, 4))
    targets = features[:, :1] + rng.normal(size=(60, 1))
    weights, folds = rng.uniform(0.5, 2, (60, 1)), np.arange(60) % 3
    fit = cross_fit(
        lambda v: features @ (features.T @ v),
        np.stack([targets] * 4, axis=1),
        weights,
        folds,
        (2.0, 1e4),
        20,
        lambda steps: None,
    )
    centred = features - features.mean(axis=0)

    def peer(rows):
        return KernelRidge(alpha=2.0).fit(centred[rows], targets[rows], weights[rows, 0]).predict(centred)

    for fold in range(3):
        np.testing.assert_allclose(fit.held_out[folds == fold], peer(folds != fold)[folds == fold], atol=1e-3)
    for fold in range(4):
        fitted = features @ (features.T @ fit.duals[:, fold]) - fit.offsets[fold]
        np.testing.assert_allclose(fitted, peer(folds != fold), atol=1e-3)


@settings(max_examples=10)
@given(seeds)
def test_metrics_agree_with_scipy_and_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(rng.integers(1, 5, 40), rng.dirichlet(np.ones(5) / 2, 40))
    predictions = from_shares(rng.dirichlet(np.ones(5), 40), FIVE, pl.DataFrame({"item": range(40)}), 3)
    weights = rng.integers(0, 4, 40)
    rows = np.repeat(np.arange(40), weights)
    scores = Scorer(counts[rows], predictions.take(rows), threshold=1.5)()

    pairs = list(zip(counts[rows], predictions.shares[rows], strict=True))
    paired = rows[counts[rows].sum(axis=1) > 1]
    observed = np.array([np.repeat(range(5), row).var(ddof=1) for row in counts[paired]]).round(9)
    predicted = predictions.variance[paired]
    unanimous = (predictions.shares[paired] ** counts[paired].sum(axis=1, keepdims=True)).sum(axis=1)
    expected = {
        "cross_entropy": np.mean([stats.entropy(seen) + stats.entropy(seen, said) for seen, said in pairs]),
        "wasserstein": np.mean([stats.wasserstein_distance(range(5), range(5), *pair) for pair in pairs]),
        "variance_mse": np.mean((observed - predicted) ** 2),
        "variance_spearman": stats.spearmanr(observed, predicted).statistic,
        "disagree_f1": f1_score(observed > 0, predicted > 1.5),
        "disagree_brier": brier_score_loss(observed > 0, 1 - unanimous),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_the_threshold_separates_what_can_be_separated():
    predicted = from_shares(np.array([[1.0, 0], [0.9, 0.1], [0.5, 0.5]]), Scale((0, 1)), pl.DataFrame(), 2)
    assert best_threshold(np.array([[2, 0], [2, 0], [1, 1]]), predicted) == pytest.approx(0.17)
    assert best_threshold(np.array([[1, 1], [1, 1], [1, 1]]), predicted) < 0


@given(st.lists(st.integers(0, 30), min_size=1), seeds)
def test_copies_of_a_text_stay_together(hashes, seed):
    hashes = np.array(hashes)
    assert len(set(zip(hashes, assign_folds(hashes, 5, seed), strict=True))) == len(set(hashes))
    parts = split(hashes, (0.5, 0.25, 0.25), seed)
    assert sorted(np.concatenate(parts)) == list(range(len(hashes)))
    assert sum(len(set(hashes[part])) for part in parts) == len(set(hashes))
