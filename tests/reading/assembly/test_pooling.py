"""An unused column may show that rows with one id are of different things."""

import numpy as np
import polars as pl
import pytest

from dissensus import read


def study(column, *, shared=0.0, gap=0, own_raters=False):
    """Sixty ids with three ratings for each of two values. `shared` of an item's level is its id's."""
    rng = np.random.default_rng(0)
    levels = np.where(rng.random((60, 1)) < shared, rng.integers(2, 5, (60, 1)), rng.integers(1, 6, (60, 2)))
    ratings = np.clip(levels[..., None] + rng.integers(-1, 2, (60, 2, 3)) + [[0], [gap]], 1, 5)
    item, part, rater = np.indices(ratings.shape).reshape(3, -1)
    columns = {"id": item, column: np.array(["old", "new"])[part], "rating": ratings.ravel()}
    return pl.DataFrame(columns | ({"rater": 3 * part + rater} if own_raters else {}))


@pytest.mark.parametrize(
    ("frame", "choice", "items", "criteria"),
    [
        (study("dimension"), 0, 120, False),
        (study("dimension"), 1, 60, True),
        (study("dimension"), 2, 60, False),
        (study("Model name", shared=1, own_raters=True), 0, 120, False),
        (study("variant", shared=1, own_raters=True), 1, 60, False),
    ],
)
def test_a_column_of_systems_or_questions_stops(follow, save, frame, choice, items, criteria):
    tidy = follow(save(frame.write_csv()), "--item id", "Rows of one item differ in", choice=choice)
    assert (tidy.height, tidy["item"].n_unique(), "criterion" in tidy.columns) == (360, items, criteria)


@pytest.mark.parametrize(
    "frame", [study("shift", shared=1), study("shift", shared=1, gap=2), study("party", own_raters=True)]
)
def test_a_column_that_describes_ratings_or_raters_does_not(frame):
    assert len(read(frame, item="id")) == 60


def test_one_id_with_two_texts_names_the_column_that_tells_them_apart(follow, save):
    frame = study("source").with_columns(text=pl.format("{} by {}", "id", "source"))
    assert follow(save(frame.write_csv()), "--item id", "two different texts")["item"].n_unique() == 120


def test_times_do_not_settle_rows_that_are_errors_or_ticks(follow, save):
    rows = [(n // 3, n % 3, "spam", "style", "2024-03-01 10:00") for n in range(90)]
    rows += [(n // 3, n % 3, "hate", "grammar", "2024-03-01 10:01") for n in range(12)]
    frame = pl.DataFrame(rows, schema=["item", "rater", "rating", "kind", "created_at"], orient="row")
    errors = follow(save(frame.write_csv()), "--scale hate,spam", "'kind' tells the rows apart", choice=1)
    assert errors.height == 90
    ticks = follow(save(frame.drop("kind").write_csv()), "--nominal", "more than once")
    assert ticks.filter(rating="yes").height == 102
    assert read(frame.rename({"kind": "round"}), scale="hate,spam").receipt.dropped == {"repeated": 12}


def test_anonymous_groups_with_opposite_views_are_a_finding():
    rows = [
        (n, side, 1 + (n % 5 if side == "left" else 4 - n % 5))
        for n in range(60)
        for side in ["left", "right"] * 3
    ]
    assert len(read(pl.DataFrame(rows, schema=["item", "party", "rating"], orient="row"))) == 60


def test_ids_that_a_spreadsheet_rounded_stop(follow, save):
    path = save("item,rating\n1.23457E+18,1\n1.23457E+18,3\n1.24E+18,2\n")
    assert follow(path, "", "rounded by a spreadsheet")["item"].n_unique() == 2
