import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import flat_prior
from scipy import stats
from sklearn.metrics import f1_score

from dissensus.core.predictions import Mixture
from dissensus.core.scale import Scale
from dissensus.stats.spending.labels import Expected, best_f1_threshold, p_commonest, p_panel_majority


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0.02, 0.1, 0.25, 0.3, 0.45, 0.8, 1.0]), min_size=1, max_size=9))
def test_no_threshold_has_a_better_expected_f1(chances):
    chances = np.tile(chances, 400)

    def f1(threshold):
        # Each item counts as a yes and as a no, weighed by their chances.
        truth, said = np.repeat([1, 0], len(chances)), np.tile(chances >= threshold, 2)
        return f1_score(truth, said, sample_weight=np.append(chances, 1 - chances))

    assert f1(best_f1_threshold(chances)) == pytest.approx(max(map(f1, set(chances))))


def test_where_nothing_is_likely_to_be_yes_nothing_is_labelled_so():
    chances = np.array([0.01, 0.002, 0.0])
    assert Expected.of(chances >= best_f1_threshold(chances), chances) == Expected(0.012, None, 0)


def test_new_panels_match_scipys_beta_binomial():
    belief = Mixture(np.array([[0.25, 0.75]]), np.array([[1.0, 2, 3], [9, 0.5, 0.5]]), np.array([[0, 1, 0]]))
    sizes = range(1, 21)
    expected = [stats.betabinom.sf(size // 2, size, [6, 2], [1, 9]) @ [0.25, 0.75] for size in sizes]
    assert p_panel_majority(belief, 1, 20)[0] == pytest.approx(expected)


@pytest.mark.parametrize("levels", [2, 4])
@pytest.mark.parametrize("shared", [True, False])
def test_confidence_matches_numpys_dirichlet(levels, shared):
    rng = np.random.default_rng(0)
    counts, steps = rng.integers(4, size=(6, levels)), rng.integers(levels, size=6)
    prior = Mixture(np.ones((6, 1)), np.full((1, levels), 2 / levels)) if shared else flat_prior(6, levels)
    draws = np.array([rng.dirichlet(row + 2 / levels, 20_000).argmax(axis=1) for row in counts])
    found = p_commonest(prior, counts, Scale(tuple(range(levels))), steps, 0)
    assert found == pytest.approx((draws == steps[:, None]).mean(axis=1), abs=0.03)
