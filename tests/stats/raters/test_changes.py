import numpy as np
import polars as pl
import pytest
from matrices import about_raters, crowd, long_form

import dissensus

rng = np.random.default_rng


def changed(steps, order=None, **options):
    frame = long_form(steps)
    if order is not None:
        frame = frame.with_columns(order=order[frame["item"] - 1])
    result = dissensus.audit(frame, **options)
    return result, {each.rater: each.since for each in result.concerns}


def test_a_constant_run_is_named_with_its_start_by_the_times_and_not_by_the_file():
    steps, order = crowd(300, 5), rng(0).permutation(300)
    steps[order >= 200, 0], steps[order == 199, 0] = 2, 0
    times = [f"2024-03-01 {at // 60:02d}:{at % 60:02d}:00" for at in order]
    frame = long_form(steps)
    result = dissensus.audit(frame.with_columns(created_at=pl.Series(times)[frame["item"] - 1]))
    (concern,) = result.to_dict()["concerns"]
    item = str(np.argmax(order == 200) + 1)
    assert concern["since"] == {"how": "constant", "place": 201, "item": item, "is_timed": True}
    assert f"from their rating 201 (of '{item}'), '2' on 100 items in a row" in concern["concern"]
    assert "(of 'Item " in result.redacted().raters["concern"].drop_nulls()[0]


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("people", [3, 6])
def test_a_rater_who_turns_random_is_named_and_the_co_raters_are_not(people, ordered):
    steps = crowd(300, people)
    steps[200:, 0] = rng(0).permutation(steps[200:, 0])
    (concern,) = about_raters(steps, ordered=ordered)["concerns"]
    assert (concern.rater, concern.since.how, concern.since.is_timed) == ("r0", "unrelated", False)
    assert concern.since.place == pytest.approx(201, abs=15)


def test_a_shift_of_level_takes_a_stated_order_since_a_file_may_be_by_topic():
    steps = crowd(300, 4, shift=np.outer(np.arange(300) >= 150, [1.2, 0, 0, 0]))
    assert changed(steps)[1] == {}
    result, found = changed(steps, np.arange(300))
    assert {rater: since.how for rater, since in found.items()} == {"1": "shifted"}
    assert "steps higher than before" in result.raters["concern"][0]


def test_a_steady_view_harmless_items_and_a_sorted_file_are_no_change():
    steps = crowd(300, 5, shift=np.array([1.5, 0, 0, 0, 0]))
    steps[200:] = 0
    assert changed(steps, np.arange(300))[1] == {}
    assert dissensus.audit(long_form(crowd(300, 5)).sort("rating")).concerns == ()


def test_of_two_raters_who_met_only_each_other_neither_is_said_to_have_changed():
    steps = crowd(300, 2)
    steps[200:, 0] = rng(0).permutation(steps[200:, 0])
    assert about_raters(steps)["concerns"] == ()
