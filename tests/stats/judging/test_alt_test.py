import numpy as np
import pytest
from scipy import stats

from dissensus.stats.judging.agreement import differ
from dissensus.stats.judging.alt_test import alt_test
from dissensus.stats.judging.answers import likeliest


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
    found = alt_test(counts, (item, rater, table[rater, item]), answers, np.arange(80), ordered, 0.2)
    assert found.p == pytest.approx(p)
    assert found.advantage == pytest.approx(np.mean(advantages))
    assert found.advantage == pytest.approx(np.average(found.judge_by_item, weights=found.weights))
    assert found.winning_rate == np.mean(stats.false_discovery_control(p, method="by") <= 0.05)


def test_a_tie_among_samples_goes_to_the_level_nearest_their_mean():
    assert likeliest(np.array([[0.4, 0, 0, 0.4, 0.2], [0, 0.2, 0.8, 0, 0]]), True).tolist() == [3, 2]


def test_copies_of_an_item_in_one_cluster_count_once():
    rng = np.random.default_rng(0)
    table, answers = rng.integers(2, size=(3, 40)), rng.integers(2, size=40)

    def p(copies):
        tiled = np.tile(table, copies)
        rater, item = np.indices(tiled.shape).reshape(2, -1)
        counts, clusters = np.eye(2, dtype=int)[tiled].sum(axis=0), np.arange(40 * copies) % 40
        return alt_test(
            counts, (item, rater, tiled.ravel()), np.tile(answers, copies), clusters, False, 0.1
        ).p

    assert p(5) == pytest.approx(p(1))


def test_a_few_items_that_lack_a_rare_level_do_not_differ_and_many_that_have_it_do():
    rare, clusters = (np.arange(1000) < 100)[:, None] * 1.0, np.arange(1000)
    assert not differ(rare, clusters >= 990, clusters)
    assert differ(rare, clusters < 20, clusters)
