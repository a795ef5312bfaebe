import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.sparse.csgraph import connected_components

from dissensus.stats.solvers import components, conjugate_gradients, minimise, nonnegative_least_squares


def test_minimise_finds_the_bottom_of_rosenbrocks_valley():
    position, values = minimise(lambda x: (optimize.rosen(x), optimize.rosen_der(x)), 5, 500, 1e-14)
    assert position == pytest.approx(np.ones(5), abs=1e-5)
    assert values == sorted(values, reverse=True) and len(values) < 100


def test_minimise_stays_at_a_minimum_and_stops_at_its_limit():
    assert minimise(lambda x: (x @ x, 2 * x), 3, 10, 1e-6)[1] == [0]
    assert len(minimise(lambda x: (optimize.rosen(x), optimize.rosen_der(x)), 5, 3, 0)[1]) == 4


@given(st.integers(0, 1000), st.booleans())
def test_conjugate_gradients_match_a_direct_solution(seed, is_zero):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(12, 8)) * rng.uniform(0.1, 10, 8)
    matrix, target = root.T @ root, rng.normal(size=8) * (not is_zero)
    found = conjugate_gradients(matrix.dot, target, np.diag(matrix), 50, 1e-12)
    assert found == pytest.approx(np.linalg.solve(matrix, target), abs=1e-7)


@given(st.integers(0, 1000), st.sampled_from([(6, 40), (30, 5), (20, 20)]), st.booleans())
def test_nonnegative_least_squares_match_scipys(seed, shape, has_copies):
    rng = np.random.default_rng(seed)
    matrix, target = np.tile(rng.random(shape) ** 4, 1 + has_copies), rng.normal(0.1, 0.2, shape[0])
    found = nonnegative_least_squares(matrix, target)
    assert found.min() >= 0
    assert matrix @ found == pytest.approx(matrix @ optimize.nnls(matrix, target)[0], abs=1e-6)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_match_scipys(links):
    first, second = np.array(links, dtype=int).reshape(-1, 2).T
    _, expected = connected_components(sparse.coo_array((first * 0 + 1, (first, second)), (30, 30)))
    assert np.unique(components(first, second, 30), return_inverse=True)[1].tolist() == expected.tolist()
