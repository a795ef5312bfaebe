import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control

from dissensus.stats.multiplicity import adjusted


@pytest.mark.parametrize("method", ["bh", "by"])
@given(st.lists(st.floats(0, 1), min_size=1))
def test_it_equals_scipy_and_passes_over_what_was_not_tested(method, p_values):
    found = adjusted(np.array([np.nan, *p_values]), method)
    np.testing.assert_allclose(found, [np.nan, *false_discovery_control(p_values, method=method)], atol=1e-12)


def test_holm_by_hand():
    np.testing.assert_allclose(adjusted(np.array([0.04, 0.01, 0.03, 0.6]), "holm"), [0.09, 0.04, 0.09, 0.6])
