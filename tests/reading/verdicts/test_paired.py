"""Verdicts on pairs, which a judge may have seen either way round."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dissensus import DissensusError, read

CASE = Path(__file__).parent / "joins" / "swapped-sides"
VOTES = pl.DataFrame({"item": [1, 2], "model_a": "finch", "model_b": "heron", "winner": "model_a"})


def battles(*rows, answers=("winner",)):
    return pl.DataFrame(rows, ["item", "model_a", "model_b", *answers], orient="row")


def test_a_pair_that_people_saw_both_ways_has_one_verdict():
    (bot,) = read(CASE / "human.jsonl", item="q", verdicts=CASE / "bot.jsonl").own_verdicts
    assert (bot.judge, bot.values.tolist()) == ("bot", [[1, 0, 0], [0, 1, 0]])


def test_each_order_has_half_the_say_and_is_kept():
    verdicts = battles(
        *[(1, "finch", "heron", "A")] * 3,
        (1, "heron", "finch", "[[A]]"),
        (2, "Heron", "finch", "finch"),
        (2, "finch", "heron", "Neither will do"),
    ).with_columns(order=pl.Series(["ab", "ab", "ab", "ba", "ba", "ab"]))
    (judge,) = read(VOTES, verdicts=verdicts).own_verdicts
    assert judge.values.tolist() == [[0.5, 0, 0.5], [1, 0, 0]]
    own, turned = judge.orders
    np.testing.assert_array_equal(own.values, [[1, 0, 0], [np.nan] * 3])
    assert (turned.values.tolist(), own.failures.tolist()) == ([[0, 0, 1], [1, 0, 0]], [0, 1])
    assert judge.take(np.array([1])).orders[1].values.tolist() == [[1, 0, 0]]


def test_probabilities_and_grades_are_turned_round_and_scores_cannot_be():
    rows = [(1, "heron", "finch", 0.5, 0.2, 0.1, 0.2), (2, "finch", "heron", 0.0, 0.0, 0.0, 1.0)]
    verdicts = battles(*rows, answers=("p_model_a", "p_model_b", "p_tie", "p_tie (bothbad)"))
    assert read(VOTES, verdicts=verdicts).own_verdicts[0].values[0].tolist() == pytest.approx([0.2, 0.3, 0.5])
    graded = read(VOTES.with_columns(winner=2), scale="1..5", verdicts=battles((1, "heron", "finch", 2)))
    assert graded.own_verdicts[0].values[0].tolist() == [0, 0, 0, 1, 0]
    with pytest.raises(DissensusError, match="a score does not say which side"):
        read(VOTES, verdicts=battles((1, "heron", "finch", 0.3), answers=["score"]))


def test_battles_that_only_judges_saw_are_unrated_items():
    files = [battles((1, "finch", "heron", "tie"), (3, *sides, "left")) for sides in ("xy", "yx")]
    ratings = read(VOTES, verdicts=files)
    assert (ratings.items["item"].to_list(), ratings.counts.sum(axis=1).tolist()) == ([*"123"], [1, 1, 0])
    assert [each.values[2].tolist() for each in ratings.own_verdicts] == [[1, 0, 0], [0, 0, 1]]


def test_an_id_of_several_pairs_needs_the_sides():
    votes = battles((1, "finch", "heron", "A"), (1, "finch", "owl", "B"))
    with pytest.raises(DissensusError, match="Add what tells them apart: 'model_b'"):
        read(votes, verdicts=votes.select("item", "winner"))
    assert read(votes, verdicts=votes).own_verdicts[0].values.tolist() == [[1, 0, 0], [0, 0, 1]]
