import numpy as np
import pytest
from scipy import stats

from dissensus.stats.differences import across_splits, on_one_test_set


def covers_zero(estimate):
    return estimate.low <= 0 <= estimate.high


def test_corrected_interval_by_hand():
    # Mean 3 and variance 2.5; (1/5 + 1/2) * 2.5 = 1.75; t(0.975, 4) = 2.7764.
    estimate = across_splits(np.array([1.0, 2, 3, 4, 5]), test_to_training=0.5)
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((3, -0.6729, 6.6729), abs=1e-4)


def test_without_overlap_it_is_the_paired_t_interval():
    differences = np.array([0.3, -0.1, 0.4, 0.2])
    estimate = across_splits(differences, test_to_training=0.0)
    assert (estimate.low, estimate.high) == pytest.approx(
        stats.ttest_1samp(differences, 0).confidence_interval()
    )


def test_overlapping_splits_keep_their_coverage_where_a_plain_t_interval_loses_it():
    rng = np.random.default_rng(0)
    corrected, plain = [], []
    for _ in range(1500):
        # Two methods that are equally good over all texts, though not on these 200.
        by_item = rng.normal(size=200)
        by_split = np.array([rng.permutation(by_item)[:50].mean() for _ in range(5)])
        corrected.append(covers_zero(across_splits(by_split, 0.5)))
        plain.append(covers_zero(across_splits(by_split, 0.0)))
    assert 0.95 <= np.mean(corrected) <= 0.985
    assert np.mean(plain) < 0.88


@pytest.mark.parametrize(("seeds", "training_noise"), [(1, 0.0), (5, 0.0), (5, 0.2), (5, 1.0)])
def test_one_test_set_covers_both_items_and_training(seeds, training_noise):
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(600):
        by_item = rng.normal(size=100)
        by_seed = by_item.mean() + rng.normal(scale=training_noise, size=seeds)
        covered.append(covers_zero(on_one_test_set(by_seed, (by_item - by_item.mean()) / 100)))
    assert 0.92 <= np.mean(covered) <= 0.98


def test_identical_methods_differ_by_exactly_nothing():
    for estimate in (across_splits(np.zeros(5), 0.5), on_one_test_set(np.zeros(3), np.zeros(50))):
        assert (estimate.value, estimate.low, estimate.high) == (0, 0, 0)
