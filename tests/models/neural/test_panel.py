"""Majority labels, who gets a sub-model, and how sub-models combine."""

from dataclasses import replace
from math import log

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ratings_from_counts, study

import dissensus
from dissensus import DissensusError, DissensusWarning, read
from dissensus.models.neural import panel
from dissensus.models.neural.classifier import majority_steps
from dissensus.models.neural.panel import assign_members, deal
from dissensus.models.neural.tuning import length_batches


def seat_names(training, validation=None, by="auto", most=12):
    return [seat.name for seat in assign_members(training, validation or training, by, most, seed=0)]


@pytest.mark.parametrize(
    ("counts", "ordered", "expected"),
    [
        ([2, 0, 0, 1], True, 0),
        ([1, 1, 0, 1], True, 1),  # nearest the mean, 4/3
        ([1, 1, 0, 1], False, 3),  # the most used
        ([2, 0, 1, 2], True, 3),  # the mean, 1.6, is nearer 3 than 0
        ([0, 0, 1, 1], True, 3),  # equally near, so the most used
        ([0, 1, 1, 0], True, 1),  # equally used too, so the first
    ],
)
def test_majority_ties(counts, ordered, expected):
    assert majority_steps(np.array([counts]), np.array([5, 2, 2, 9]), ordered).tolist() == [expected]


def test_each_known_rater_gets_their_own_ratings():
    ratings = read(study(20, panel=3))
    seats = assign_members(ratings, ratings, "auto", 12, seed=0)
    assert [seat.name for seat in seats] == ["rater r0", "rater r1", "rater r2"]
    assert [ratings.rater_index[seat.training].tolist() for seat in seats] == [[0] * 20, [1] * 20, [2] * 20]


def test_a_crowd_gets_slots_unless_raters_are_asked_for():
    crowd = read(study(80, panel=3).with_columns(rater=pl.int_range(pl.len()) % 20))
    assert seat_names(crowd) == ["slot 1", "slot 2", "slot 3"]
    with pytest.warns(DissensusWarning, match="no sub-model"):
        assert len(seat_names(crowd, by="rater", most=4)) == 4


def test_a_rater_with_few_ratings_is_left_out_by_name():
    rows = study(20, panel=4).filter((pl.col("rater") != "r3") | (pl.int_range(pl.len()) < 12))
    with pytest.warns(DissensusWarning, match="rater r3"):
        assert seat_names(read(rows)) == ["rater r0", "rater r1", "rater r2"]


@pytest.mark.parametrize(("panel", "slots"), [(1, 3), (2, 3), (5, 5), (40, 12)])
def test_the_number_of_slots_follows_the_panel(panel, slots):
    assert len(seat_names(ratings_from_counts([[panel, 0]] * 30))) == slots


def test_a_files_own_slots_are_kept():
    ratings = ratings_from_counts([[1, 1, 1]] * 12)
    ratings = replace(ratings, table=ratings.table.with_columns(slot=(pl.col("step") + 1) % 3))
    seats = assign_members(ratings, ratings, "auto", 12, seed=0)
    assert [set(ratings.steps[seat.training]) for seat in seats] == [{2}, {0}, {1}]


def test_dealt_slots_do_not_inherit_the_order_of_counts():
    ratings = ratings_from_counts([[1, 1, 1]] * 600)
    for seat in assign_members(ratings, ratings, "auto", 12, seed=0):
        assert ratings.steps[seat.training].mean() == pytest.approx(1, abs=0.1)


@given(st.lists(st.integers(1, 9), min_size=1, max_size=20), st.integers(3, 6))
def test_dealing_spreads_each_item_evenly(panels, slots):
    ratings = ratings_from_counts([[size, 0] for size in panels])
    dealt = deal(ratings, slots, np.random.default_rng(0))
    for item in range(len(panels)):
        assert np.ptp(np.bincount(dealt[ratings.item_index == item], minlength=slots)) <= 1


def test_refusals():
    with pytest.raises(DissensusError, match="'by': 'slot'"):
        seat_names(ratings_from_counts([[2, 1]] * 30), by="rater")
    with pytest.raises(DissensusError, match="method='soft'"):
        seat_names(ratings_from_counts([[1, 0]] * 12))


def test_votes_mean_and_their_curves_by_hand():
    members, prior = np.array([[[0.6, 0.4, 0]], [[0.9, 0, 0.1]], [[0, 0.8, 0.2]]]), np.array([0.5, 0.3, 0.2])
    assert panel.combine(members, "mean", prior, 1)[0] == pytest.approx([0.5, 0.4, 0.1])
    assert panel.combine(members, "votes", prior, 2)[0] == pytest.approx([3 / 5, 1.6 / 5, 0.4 / 5])
    curves = panel.curves(members, np.array([[1.0, 0, 0]]), prior, 1)
    assert curves["mean"] == pytest.approx([-log(0.6), -log(0.75), -log(0.5)])
    assert curves["votes"] == pytest.approx([-log(1.5 / 2), -log(2.5 / 3), -log(2.5 / 4)])


def test_the_choice_is_the_lowest_point_from_three_sub_models_up():
    curves = {"mean": [0.1, 0.1, 0.7, 0.5, 0.6], "votes": [0.1, 0.1, 0.6, 0.8, 0.4]}
    assert panel.choose(curves, "auto", None) == ("votes", 5)
    assert panel.choose(curves, "mean", None) == ("mean", 4)
    assert panel.choose(curves, "auto", 4) == ("mean", 4)
    assert panel.choose(curves, "votes", 4) == ("votes", 4)


def test_batches_hold_every_text_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(1, 100, size=2003)
    batches = length_batches(lengths, 16, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(2003))
    assert sum(len(batch) * lengths[batch].max() for batch in batches) < 1.05 * lengths.sum()


def test_a_file_that_sorts_each_items_ratings_has_no_slots_to_follow():
    ratings = dissensus.read(
        pl.DataFrame({"text": [f"note {n}" for n in range(60)], "ratings": [[1, 2, 3]] * 60})
    )
    for member in assign_members(ratings, ratings, "slot", 12, seed=0):
        assert set(ratings.steps[member.training]) == {0, 1, 2}
