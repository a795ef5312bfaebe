import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dissensus.stats.inference import preference


@pytest.mark.parametrize(
    ("counts", "published"),
    [([118, 198, 44], [0.6078, 0.0, 1.0]), ([152, 194, 14], [0.0003, 0.0, 1.0])],
)
def test_p_values_are_those_of_the_papers_table_2(counts, published):
    assert preference.against_chance(np.array(counts)).round(4).tolist() == published


def test_p_values_by_hand():
    # Two answers: both fall on an option with chance 1/9, and at least none always do.
    assert preference.against_chance(np.array([2, 0, 0])) == pytest.approx([1 / 9, 1, 1])


def test_sign_flip_by_hand():
    # Of the eight signings of 3, 2 and 1, the totals 6, 4, -4 and -6 are as far from zero as 4.
    assert preference.sign_flip_p_value(np.array([3, 2, -1, 0])) == 0.5


@given(st.lists(st.integers(-10, 10), min_size=2, max_size=8))
def test_sign_flip_agrees_with_enumeration(margins):
    enumerated = stats.permutation_test((margins,), np.sum, permutation_type="samples", n_resamples=np.inf)
    assert preference.sign_flip_p_value(np.array(margins)) == pytest.approx(enumerated.pvalue)


@given(st.integers(0, 300), st.integers(1, 300))
def test_totals_agree_with_the_binomial_test(first, second):
    expected = stats.binomtest(second, first + second)
    found = preference.head_to_head_of_totals(first, second)
    assert found.p_value == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.proportion_ci()), abs=1e-8)


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(1, 10)), min_size=1, max_size=12))
def test_swapping_the_options_mirrors_the_result(wins):
    found, swapped = (preference.head_to_head(np.array(wins)[:, ::way]) for way in (1, -1))
    assert 0 <= found.interval[0] <= found.share <= found.interval[1] <= 1
    assert swapped.p_value == found.p_value
    assert swapped.interval == pytest.approx((1 - found.interval[1], 1 - found.interval[0]))


def test_one_person_proves_nothing_however_often_they_answer():
    found = preference.head_to_head(np.array([[0, 100]]))
    assert found.p_value == 1
    assert found.interval == pytest.approx((0.025, 1))


def test_no_choice_between_the_two_gives_no_test():
    assert preference.head_to_head(np.zeros((3, 2), dtype=int)) is None
    assert preference.head_to_head_of_totals(0, 0) is None


def simulated_surveys(taste, runs=400):
    """36 people answer ten times, each with a leaning of their own drawn from Beta(*taste)."""
    rng = np.random.default_rng(0)
    second = rng.binomial(10, rng.beta(*taste, (runs, 36)))
    return np.stack([10 - second, second], axis=-1)


def test_personal_tastes_fool_a_test_of_totals_but_not_this_one():
    surveys = simulated_surveys(taste=(1, 1))
    ours = np.mean([preference.head_to_head(wins).p_value < 0.05 for wins in surveys])
    totals = np.mean(
        [preference.head_to_head_of_totals(*wins.sum(axis=0)).p_value < 0.05 for wins in surveys]
    )
    assert ours < 0.07
    assert totals > 0.25


def test_a_real_preference_is_found_and_its_interval_covers_it():
    found = [preference.head_to_head(wins) for wins in simulated_surveys(taste=(2, 1))]
    assert np.mean([each.p_value < 0.05 for each in found]) > 0.85
    assert 0.93 < np.mean([each.interval[0] < 2 / 3 < each.interval[1] for each in found]) < 0.99
