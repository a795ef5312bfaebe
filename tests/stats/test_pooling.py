import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dissensus.stats.pooling import pooled

TRUTH = np.linspace(-5, 5, 12)


def draws(hints, count=250):
    rng = np.random.default_rng(0)
    return np.array(
        [pooled(TRUTH + rng.normal(size=12), np.eye(12), np.full(12, 1.96), hints) for _ in range(count)]
    )


def test_good_hints_cut_the_error_and_a_favoured_system_keeps_its_coverage():
    value, low, high = draws(TRUTH + 2.5 * (np.arange(12) == 5)).transpose(1, 0, 2)
    assert np.mean((value - TRUTH) ** 2) < 0.6
    assert np.mean(high - low) < 0.93 * 3.92
    assert ((low <= TRUTH) & (high >= TRUTH)).mean(axis=0).min() >= 0.91


def test_a_perfect_hint_gives_pratts_interval():
    truth = np.linspace(-50, 50, 400)
    value, low, high = pooled(truth, np.eye(400), np.full(400, 1.96), truth / 7)
    assert value == pytest.approx(truth, abs=0.01)
    assert (high - low).max() < 3.92
    _, low, high = pooled(truth / 50, np.eye(400), np.full(400, 1.96), truth)
    assert high - low == pytest.approx(2 * 1.645, abs=0.02)


def test_a_few_systems_are_left_as_they_are():
    found = pooled(TRUTH[:4], np.eye(4), np.array([[1.0] * 4, [2.0] * 4]), np.arange(4.0))
    assert np.array(found) == pytest.approx(TRUTH[:4] + np.array([[0], [-1], [2]]))


@given(st.integers(0, 10_000), st.floats(0.01, 1000))
def test_the_unit_does_not_matter_and_an_interval_holds_its_value(seed, unit):
    rng = np.random.default_rng(seed)
    estimates, hints, errors = rng.standard_cauchy(7), rng.standard_cauchy(7), rng.uniform(0.1, 3, 7)
    found = np.array(pooled(estimates, np.diag(errors**2), 2 * errors, hints))
    scaled = pooled(unit * estimates + 3, np.diag((unit * errors) ** 2), 2 * unit * errors, 1 - hints)
    assert (np.array(scaled) - 3) / unit == pytest.approx(found, abs=1e-3)
    assert (found[1] <= found[0]).all()
    assert (found[0] <= found[2]).all()
