import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dissensus.stats import alt_test as stand_in
from dissensus.stats.intervals import Bounds
from dissensus.stats.sampling import left_out
from dissensus.stats.sampling.means import Sample, chance_of_sample, differences, group_means

FIVE = Bounds(1, 5, 5)


@pytest.mark.parametrize("width", [3, 40])
def test_a_rated_items_prediction_is_that_of_a_fit_without_it(width, monkeypatch):
    monkeypatch.setattr(left_out, "_SLOPE_SPREAD", 0)
    rng = np.random.default_rng(0)
    # Rows of one length, so that leaving one out does not rescale the penalties.
    columns = rng.choice([-1.0, 1.0], (30, width))
    columns, groups = np.vstack([columns, -columns]), np.arange(60) % 2
    rated = np.arange(20)
    outcomes = columns[rated, :1] + rng.normal(size=(20, 1)) + 3 * groups[rated, None]
    together = left_out.deviations(columns, outcomes, rated, groups)
    for row in (0, 7):
        without = left_out.deviations(columns, np.delete(outcomes, row, 0), np.delete(rated, row), groups)
        assert together[row] == pytest.approx(without[row])
        assert together[row] != 0


def test_a_mean_is_the_mean_prediction_plus_the_mean_residual():
    sample = Sample(np.zeros(6, int), np.arange(6), np.array([0, 1, 2]))
    predicted = np.array([-1, 0, -0.5, 0.5, 0.5, 0.5])
    found = group_means(sample, np.array([2, 3.5, 2]), predicted, FIVE)
    assert found.mean == pytest.approx(0 + (3 + 3.5 + 2.5) / 3)


def test_a_large_sample_has_the_variance_of_prediction_powered_inference():
    rng = np.random.default_rng(0)
    predicted = rng.normal(size=20_000)
    outcomes = predicted[:4000] + rng.normal(0, 0.5, 4000)
    sample = Sample(np.zeros(20_000, int), np.arange(20_000), np.arange(4000))
    found = group_means(sample, outcomes, predicted, Bounds(-9, 9, 19))
    assert found.variance == pytest.approx(1.25 / 20_000 + 0.25 * (1 / 4000 - 1 / 20_000), rel=0.04)


def test_shared_prompts_give_about_the_paired_t_interval():
    rng = np.random.default_rng(0)
    first = rng.uniform(2, 4, 200)
    outcomes = np.concatenate([first, first - 0.1 + rng.normal(0, 0.3, 200)])
    groups = np.arange(400) // 200

    def interval(prompts):
        found = differences(
            group_means(Sample(groups, prompts, np.arange(400)), outcomes, np.zeros(400), FIVE)
        )
        return found.low[0], found.high[0]

    halves = outcomes[:200], outcomes[200:]
    assert interval(np.arange(400) % 200) == pytest.approx(
        stats.ttest_rel(*halves).confidence_interval(), abs=0.002
    )
    assert interval(np.arange(400)) == pytest.approx(
        stats.ttest_ind(*halves).confidence_interval(), abs=0.002
    )


@given(st.integers(0, 10_000), st.integers(1, 30), st.integers(1, 4))
def test_an_interval_holds_its_mean_and_stays_on_the_scale(seed, rated, count):
    rng = np.random.default_rng(seed)
    groups = np.arange(40) % count
    sample = Sample(groups, np.arange(40), np.sort(rng.choice(40, rated, replace=False)))
    outcomes = rng.choice([1.0, 5, 5, 5], (rated, 1))
    predicted = left_out.deviations(rng.standard_cauchy((40, 2)), outcomes, sample.rated, groups)
    found = group_means(sample, outcomes[:, 0], predicted[:, 0], FIVE)
    assert (np.isnan(found.low) == (found.sizes < 2)).all()
    assert (np.isnan(found.mean) == (found.sizes < 1)).all()
    ends = np.array([np.ones(count), found.low, found.mean, found.high, np.full(count, 5)])[
        :, found.sizes > 1
    ]
    assert (np.diff(ends, axis=0) >= 0).all()
    assert (ends[3] > ends[1]).all()


def test_a_sample_from_the_middle_or_one_end_is_unlikely_and_an_even_one_is_not():
    column = np.linspace(0, 1, 1000)

    def chance(rated):
        return chance_of_sample(Sample(np.zeros(1000, int), np.arange(1000), rated), column)

    assert max(chance(np.arange(50)), chance(np.arange(475, 525))) < 1e-6
    assert chance(np.arange(0, 1000, 20)) == 1


@pytest.mark.parametrize("ordered", [True, False])
def test_the_alternative_annotator_test_matches_its_definition(ordered):
    rng = np.random.default_rng(1)
    truth = rng.integers(4, size=80)
    table, answers = np.split(np.where(rng.random((5, 80)) < 0.7, truth, rng.integers(4, size=(5, 80))), [4])
    table[rng.random(table.shape) < [[0.1], [0.1], [0.1], [0.8]]] = -1
    answers = np.where(np.arange(80) < 75, answers[0], -1)

    def score(answer, others):
        return -np.sqrt(np.mean((answer - others) ** 2)) if ordered else np.mean(answer == others)

    p, advantages = [], []
    for rater in range(3):
        wins = []
        for item in np.flatnonzero((table[rater] >= 0) & (answers >= 0)):
            others = np.delete(table[:, item], rater)
            if len(others := others[others >= 0]):
                person, judge = score(table[rater, item], others), score(answers[item], others)
                wins.append((int(person >= judge), int(judge >= person)))
        person, judge = np.array(wins).T
        p.append(stats.ttest_1samp(person - judge, 0.2, alternative="less").pvalue)
        advantages.append(judge.mean())

    rater, item = np.nonzero(table >= 0)
    counts = (table[..., None] == np.arange(4)).sum(axis=0)
    found = stand_in.alt_test(counts, (item, rater, table[rater, item]), answers, ordered, 0.2)
    assert found.p == pytest.approx(p)
    assert found.advantage == pytest.approx(np.mean(advantages))
    assert found.advantage == pytest.approx(np.average(found.judge_by_item, weights=found.weights))
    assert found.winning_rate == np.mean(stats.false_discovery_control(p, method="by") <= 0.05)


def test_a_tie_among_samples_goes_to_the_level_nearest_their_mean():
    assert stand_in.likeliest(np.array([[0.4, 0, 0, 0.4, 0.2], [0, 0.2, 0.8, 0, 0]]), True).tolist() == [3, 2]
