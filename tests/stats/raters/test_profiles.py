from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matrices import about_raters, coded, crowd, from_matrix, long_form
from scipy.stats import binomtest, linregress

import dissensus
from dissensus.core.errors import DissensusError, DissensusWarning
from dissensus.core.ratings import Raters
from dissensus.stats.raters import profiles as raters
from dissensus.stats.raters.co_ratings import CoRatings
from dissensus.stats.raters.groups import compare_groups
from dissensus.stats.raters.offsets import shrunken_offsets


def profile(ratings):
    co = CoRatings.of(ratings)
    return raters.profiles(ratings, co, shrunken_offsets(co))


def test_agreement_by_hand():
    table = profile(from_matrix([[3, 1, 1], [4, 2, -1], [2, 2, 0], [-1, -1, 4]]))
    assert table["agreement"].to_list() == pytest.approx([0.5 / 3, 1 / 3, 0.5 / 2])
    assert table["n"].to_list() == [3, 3, 3]
    assert table["n_shared"].to_list() == [3, 3, 2]
    assert table["offset_low"].is_null().to_list() == [False, False, True]
    assert table["noise"].is_null().all()


def test_noise_is_the_scatter_about_a_least_squares_line():
    steps = crowd(60, 4)
    own, others = steps[:, 0], steps[:, 1:].mean(axis=1)
    line = linregress(others, own)
    first = profile(from_matrix(steps)).row(0, named=True)
    assert first["noise"] == pytest.approx(np.std(own - line.intercept - line.slope * others, ddof=2))
    assert first["correlation"] == pytest.approx(line.rvalue)


def test_strict_opposed_and_careless_raters_are_told_apart():
    steps = crowd(200, 12, shift=np.eye(12)[0])
    steps[:, 1] = 4 - steps[:, 1]
    steps[:, 2] = np.random.default_rng(1).integers(5, size=200)
    result = dissensus.audit(from_matrix(steps))
    strict, opposed, careless = result.raters.head(3).to_dicts()
    assert strict["leaning"] == "higher"
    assert strict["offset"] == pytest.approx(0.9, abs=0.15)
    assert max(strict["noise_high"], opposed["noise_high"]) < 0.75 < 1.1 < careless["noise_low"]
    assert strict["concern"] is None
    assert "backwards, or an opposite view" in opposed["concern"]
    assert "unrelated to the items" in careless["concern"]


def test_one_lower_rater_does_not_make_the_others_higher():
    result = dissensus.audit(Path(__file__).parent / "one-lower-rater.csv", layout="wide")
    assert result.raters.drop_nulls("leaning").select("rater", "leaning").rows() == [("low", "lower")]
    assert result.raters["offset"][:4].abs().max() < 0.1
    assert "'low' rates lower than the typical rater by 0.85 steps" in repr(result)


def test_an_offset_allows_for_who_the_co_raters_were():
    steps = crowd(600, 7, shift=np.array([0, 0, 0, 0, 0, -1, -1]))
    steps[:200, 1:5] = steps[200:, 5:] = steps[400:, 0] = -1
    table = about_raters(steps)["raters"]
    assert abs(table["offset"][0]) < 0.1
    assert table["leaning"].to_list() == [None] * 5 + ["lower"] * 2


def test_a_gap_beyond_chance_may_be_too_small_to_mention():
    result = dissensus.audit(from_matrix(crowd(2000, 5, shift=0.15 * np.eye(5)[0])))
    assert result.raters["offset_low"][0] > 0
    assert result.raters["leaning"].count() == 0
    assert "r0" not in repr(result)


@pytest.mark.parametrize("each", [10, 60])
def test_intervals_cover_and_nobody_is_singled_out_by_luck(each):
    people = 1000
    steps = crowd(people * each // 5, 5)
    who = np.tile(np.arange(people).reshape(-1, 5), (each, 1))
    rows = np.column_stack([np.repeat(np.arange(len(steps)), 5), who.ravel(), steps.ravel()])
    ratings = replace(from_matrix(steps), table=coded(rows), people=Raters(tuple(map(str, range(people)))))
    table, true_noise = profile(ratings), profile(from_matrix(steps))["noise"].mean()
    assert 0.93 <= ((table["offset_low"] <= 0) & (table["offset_high"] >= 0)).mean() <= 0.985
    assert 0.93 <= ((table["noise_low"] <= true_noise) & (table["noise_high"] >= true_noise)).mean() <= 0.995
    assert table["leaning"].count() == 0


def test_two_raters_far_apart_are_mentioned_though_neither_is_far_from_the_middle():
    result = dissensus.audit(from_matrix(crowd(500, 3, shift=np.array([0.33, 0, -0.33]))))
    assert result.raters["leaning"].count() == 0
    assert "'r0' rates 0.6" in repr(result)


def test_consistency_counts_each_repeated_item_once():
    repeats = coded([[0, 0, 1], [0, 0, 4], [1, 0, 2], [0, 1, 3], [1, 1, 0]])
    ratings = from_matrix([[1, 3, 1], [2, 0, 0]], repeats=repeats)
    table = profile(ratings)
    assert table["consistency"].to_list() == [0.75, 1.0, None]
    assert table["n_repeated"].to_list() == [2, 2, 0]
    assert table["consistency_low"][1] == pytest.approx(binomtest(2, 2).proportion_ci(method="wilson").low)
    overall = raters.consistency(ratings, CoRatings.of(ratings))
    assert (overall.repeated, overall.with_self, overall.with_others) == (4, 3.5 / 4, 1 / 4)


def two_pools():
    steps = np.full((121, 8), -1)
    steps[:60, :3], steps[60:120, 3:7], steps[120, 7] = crowd(60, 3, shift=1), crowd(60, 4, shift=-1), 2
    return steps


def test_raters_who_share_no_item_are_in_different_pools():
    with pytest.warns(DissensusWarning) as caught:
        table = dissensus.audit(from_matrix(two_pools())).raters
    assert "2 pools" in str(caught[-1].message)
    assert table["pool"].to_list() == [2, 2, 2, 1, 1, 1, 1, None]
    assert table["offset"].abs().max() < 0.2
    assert table["offset"][7] is None


def grouped(steps, labels, **more):
    ratings = from_matrix(steps, groups=tuple(labels), **more)
    return compare_groups(ratings, "group", CoRatings.of(ratings), 0)


def test_a_group_that_rates_higher_stands_out():
    groups = grouped(crowd(60, 25, shift=0.6 * (np.arange(25) < 8)), [*"a" * 8, *"bc" * 8, None])
    first = groups.table.row(0, named=True)
    assert first["gap"] > first["chance_high"] > 0
    assert first["p_value"] < 0.01
    assert (groups.table["raters"].to_list(), groups.ungrouped) == ([8, 8, 8], 1)


def test_groups_that_read_items_differently_are_found_without_a_gap():
    view = np.outer(np.tile([1, -1], 30), np.repeat([0.5, -0.5], 10))
    groups = grouped(crowd(60, 20, shift=view), "a" * 10 + "b" * 10)
    assert groups.table["p_value"].min() > 0.05
    assert groups.p_closer < 0.01
    assert groups.within < groups.between


def test_raters_own_habits_are_not_taken_for_their_groups():
    studies = [crowd(40, 12, seed, np.random.default_rng(seed).normal(0, 0.6, 12)) for seed in range(20)]
    results = [grouped(steps, "abc" * 4) for steps in studies]
    assert sum(result.table["p_value"].min() <= 0.05 for result in results) <= 3
    assert sum(result.p_closer <= 0.05 for result in results) <= 3


def test_on_a_nominal_scale_a_group_has_a_favourite_category():
    first = grouped([[2, 2, 0, 0], [1, 1, 1, 1]], "aabb", levels=3, ordered=False).table.row(0, named=True)
    assert (first["level"], first["gap"]) == ("2", pytest.approx((1 - 1 / 3) / 2))


def test_groups_that_rated_their_own_items_cannot_be_compared():
    groups = grouped(two_pools(), "aaabbbbb")
    assert (groups.between, groups.p_closer, groups.table["p_value"].count()) == (None, None, 0)


def test_one_group_is_refused():
    with pytest.raises(DissensusError, match="holds 1: 'a'"):
        grouped(crowd(5, 2), "aa")


def test_each_of_several_attributes_is_tested():
    frame = long_form(crowd(60, 24, shift=0.8 * (np.arange(24) % 2)))
    frame = frame.with_columns(side=frame["rater"] % 2, floor=frame["rater"] > 12)
    both, alone = (dissensus.audit(frame, group=group) for group in (["side", "floor"], "floor"))
    assert "The groups of 'side' differ" in repr(both)
    assert "The groups of 'floor' do not clearly differ" in repr(both)
    assert list(both.to_dict()["groups_by_column"]) == ["side", "floor"]
    assert both.to_dict()["groups_by_column"]["floor"] == alone.to_dict()["groups_by_column"]["floor"]
    assert both.raters.columns[1:3] == ["group_side", "group_floor"]
    assert alone.raters.columns[1] == "group"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=15)
@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=st.integers(-1, 2)), st.booleans()
)
def test_any_small_design_gives_figures_or_nulls(steps, ordered):
    found = (
        about_raters(steps[(steps >= 0).any(axis=1)], levels=3, ordered=ordered)
        if (steps >= 0).any()
        else None
    )
    assume(found)
    assert all(values.drop_nulls().is_finite().all() for values in found["raters"].select(pl.col(pl.Float64)))
    assert all(np.isfinite(each.value) for each in found["agreement"].coefficients.values() if each)
