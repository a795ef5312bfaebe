import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dissensus.stats import preference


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


def test_totals_get_the_binomial_test():
    # Of 32 ways for five answers to fall, 12 are as uneven as 1 to 4.
    found = preference.head_to_head_of_totals(1, 4)
    assert (found.share.value, found.p_value) == pytest.approx((0.8, 12 / 32))
    assert preference.head_to_head_of_totals(0, 6).share.low == pytest.approx(0.025 ** (1 / 6))


@given(st.lists(st.tuples(st.integers(0, 10), st.integers(1, 10)), min_size=1, max_size=12))
def test_swapping_the_options_mirrors_the_result(wins):
    found, swapped = (preference.head_to_head(np.array(wins)[:, ::way]) for way in (1, -1))
    assert 0 <= found.share.low <= found.share.value <= found.share.high <= 1
    assert swapped.p_value == found.p_value
    assert (swapped.share.low, swapped.share.high) == pytest.approx(
        (1 - found.share.high, 1 - found.share.low)
    )


def test_one_person_proves_nothing_however_often_they_answer():
    found = preference.head_to_head(np.array([[0, 100]]))
    assert (found.p_value, found.share.low, found.share.high) == (1, 0, 1)


def test_one_answer_less_of_sixty_is_no_stronger_and_four_people_settle_nothing():
    unanimous, nearly, few = (
        preference.head_to_head(np.array(wins))
        for wins in ([[0, 10]] * 6, [[0, 10]] * 5 + [[1, 9]], [[1, 9], [1, 9], [2, 8], [2, 8]])
    )
    assert nearly.share.low <= unanimous.share.low == pytest.approx(0.025 ** (1 / 6), abs=1e-4)
    assert (few.p_value, few.share.low, few.share.high) == (0.125, 0, 1)


def test_people_who_all_agree_leave_room_for_those_who_were_not_asked():
    found, kept = preference.head_to_head(np.array([[2, 8]] * 20)).share, 0.05 ** (1 / 20)
    assert (found.low, found.high) == pytest.approx((0.8 * kept, 1 - 0.2 * kept))


def test_twelve_people_may_hold_nobody_of_a_strong_minority():
    rng = np.random.default_rng(0)
    second = rng.binomial(100, np.where(rng.random((100, 12)) < 0.1, 0.05, 0.8))
    found = [preference.head_to_head(np.column_stack([100 - each, each])).share for each in second]
    assert np.mean([each.low <= 0.9 * 0.8 + 0.1 * 0.05 <= each.high for each in found]) >= 0.95
    assert np.median([each.high - each.low for each in found]) < 0.4


@st.composite
def surveys(draw):
    """People by ten answers: 0 for the first model, 1 for no difference, 2 for the second."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    taste = np.array([draw(st.sampled_from([0.05, 0.5, 3, 30])) for _ in range(3)])
    people = draw(st.sampled_from([1, 5, 6, 7, 9, 14, 25, 90]))
    return np.array([rng.choice(3, 10, p=own) for own in rng.dirichlet(taste, people)])


def wins_in(answers):
    return np.stack([(answers == answer).sum(axis=1) for answer in (0, 2, 1)], axis=1)


@given(surveys(), st.integers(0, 10**6))
def test_the_interval_agrees_with_the_p_value_and_never_rises_as_answers_turn(answers, seed):
    rng, ends = np.random.default_rng(seed), []
    for _ in range(4):
        if found := preference.head_to_head(wins_in(answers)):
            low, high = found.share.low, found.share.high
            assert low <= found.share.value <= high
            assert (not low <= 0.5 <= high) == (found.p_value < 0.05)
            ends.append((low, high))
        if answers.any():
            turned = rng.choice(np.flatnonzero(answers))
            answers.flat[turned] = rng.integers(answers.flat[turned])
    assert (np.diff(np.reshape(ends, (-1, 2)), axis=0) <= 1e-12).all()


def test_the_sums_of_many_people_agree_with_direct_enumeration():
    sizes = np.random.default_rng(0).integers(0, 30, 150)
    direct = preference._chances_of_sums(sizes, 0.3, 700)
    assert preference._chances_by_fft(sizes, 0.3, 700) == pytest.approx(direct, abs=1e-14)


def test_no_choice_between_the_two_gives_no_test():
    assert preference.head_to_head(np.zeros((3, 2), dtype=int)) is None
    assert preference.head_to_head_of_totals(0, 0) is None


def test_personal_tastes_fool_a_test_of_totals_but_not_this_one():
    # 400 surveys of 36 people, who each have a leaning of their own.
    rng = np.random.default_rng(0)
    second = rng.binomial(10, rng.random((400, 36)))
    ours = [preference.sign_flip_p_value(2 * each - 10) for each in second]
    totals = [preference.head_to_head_of_totals(360 - each, each).p_value for each in second.sum(axis=1)]
    assert np.mean(np.less(ours, 0.05)) < 0.07
    assert np.mean(np.less(totals, 0.05)) > 0.25
