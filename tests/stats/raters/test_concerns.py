import json

import numpy as np
import polars as pl
import pytest
from matrices import about_raters, coded, crowd, long_form

import dissensus

rng = np.random.default_rng


def named(steps, **more):
    return {(each.rater, each.kind) for each in about_raters(steps, **more)["concerns"]}


def planted(items=100):
    steps = crowd(items, 24, shift=rng(0).normal(0, 0.3, 24))
    steps[:, 0], steps[:, 1], steps[:, 2] = 2, rng(1).integers(5, size=items), rng(2).permutation(steps[:, 2])
    steps[:, 3], steps[:, 4] = 4 - steps[:, 3], steps[:, 5]
    return steps


@pytest.mark.parametrize("ordered", [True, False])
def test_each_kind_is_named_and_nobody_else(ordered):
    found = dict(named(planted(), ordered=ordered))
    # Without an order there is no backwards, and the middle level still matches.
    assert found.pop("r3") == "reversed" or not ordered
    assert found == {"r0": "constant", "r1": "unrelated", "r2": "unrelated", "r4": "copying", "r5": "copying"}


def test_every_named_rater_is_in_the_table_the_json_and_the_page(cli, tmp_path):
    steps = crowd(60, 80)
    steps[:, :25] = np.arange(25) % 5
    long_form(steps).write_csv(source := tmp_path / "ratings.csv")
    run = cli("audit", source, "--json", "--raters", tmp_path / "raters.csv", "-o", tmp_path / "page.html")
    reasons = dict(
        pl.read_csv(tmp_path / "raters.csv").drop_nulls("concern").select("rater", "concern").rows()
    )
    assert list(reasons) == list(range(1, 26))
    assert reasons[3].startswith("One answer throughout: '2' on all 60 items; co-raters chose it on")
    assert {int(each["rater"]): each["concern"] for each in json.loads(run.out)["concerns"]} == reasons
    page = (tmp_path / "page.html").read_text()
    assert all(f"<bdi>{rater}</bdi></b>. One answer" in page for rater in reasons)
    assert json.loads(run.out)["ratings"] == steps.size


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("contested", [0.3, 0.5, 0.7, 1.0])
def test_a_fifth_of_the_raters_with_a_view_of_their_own_are_not_named(contested, ordered):
    steps = crowd(200, 25)
    rows = int(contested * 200)
    steps[:rows, :5] = 4 - steps[:rows, :5]
    steps[:, 5] = rng(0).permutation(steps[:, 5])
    found = about_raters(steps, ordered=ordered)
    assert [each.rater for each in found["concerns"]] == ["r5"]
    if contested >= 0.5:
        assert found["bloc"] == ("r0", "r1", "r2", "r3", "r4")


def test_two_camps_that_never_waver_are_not_copying():
    steps = np.tile(rng(0).integers(2, size=(200, 1)), 10)
    steps[:60, :2] ^= 1
    assert named(steps, levels=2) == set()


def test_one_answer_is_no_fault_where_nearly_every_item_deserves_it():
    steps = (rng(0).random((40, 30)) < 0.03).astype(int)
    assert (steps.sum(axis=0) == 0).any()
    assert named(steps, levels=2) == set()


@pytest.mark.parametrize("kind", ["reversed", "unrelated"])
def test_among_three_raters_only_the_odd_one_is_named(kind):
    steps = crowd(200, 3)
    steps[:, 0] = 4 - steps[:, 0] if kind == "reversed" else rng(0).permutation(steps[:, 0])
    assert named(steps) == {("r0", kind)}


def test_of_two_raters_who_only_met_each_other_neither_is_blamed():
    steps = np.full((500, 10), -1)
    for pair in range(5):
        steps[100 * pair : 100 * pair + 100, 2 * pair : 2 * pair + 2] = crowd(100, 2, pair)
    steps[:100, 0] = rng(0).permutation(steps[:100, 0])
    assert named(steps) == set()


def test_raters_whose_items_were_all_alike_are_not_blamed():
    steps = np.full((600, 20), -1)
    steps[:400, :15] = crowd(400, 15)
    steps[400:, 15:] = rng(0).normal(2, 0.6, (200, 5)).round().clip(0, 4)
    assert named(steps) == set()


def test_a_lone_rater_who_repeats_their_own_answers_holds_a_view():
    steps = crowd(100, 10)
    steps[:, 0] = rng(0).permutation(steps[:, 0])
    assert named(steps) == {("r0", "unrelated")}
    assert named(steps, repeats=coded([[item, 0, steps[item, 0]] for item in range(10)])) == set()


def test_speed_is_judged_against_co_raters_on_the_same_items():
    steps = crowd(80, 12)
    steps[40:, 1] = -1
    frame = long_form(steps)
    seconds = np.where(frame["item"] <= 40, 3.0, 90.0) * rng(0).lognormal(0, 0.3, frame.height)
    result = dissensus.audit(frame.with_columns(seconds=np.where(frame["rater"] == 1, 0.8, seconds)))
    assert result.raters.drop_nulls("concern")["rater"].to_list() == ["1"]
    assert result.raters["concern"][0].startswith("Implausibly fast: a median of 0.8 s on 80 items")
