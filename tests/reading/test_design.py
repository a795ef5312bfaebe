"""Pairs, clusters, lists of items, and the columns that have no role."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dissensus import DissensusError, rank, read
from dissensus.core.errors import unheard
from dissensus.reading import as_ratings, iter_items, order_of, read_criteria

pytestmark = pytest.mark.usefixtures("flags")

CASES = Path(__file__).parent / "cases"
VOTES = pl.DataFrame(
    {
        "item": [1, 1, 1, 1, 2],
        "model_a": ["heron", "finch", "Finch.", "wren", "finch"],
        "model_b": ["finch", "heron", "heron", "heron", "heron"],
        "judge": ["ida", "joe", "kim", "ida", "ida"],
        "winner": ["model_a", "model_b", "tie (bothbad)", "model_b", None],
    }
)
COUNTS = [[2, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_a_pair_in_the_other_order_is_the_same_item_with_its_vote_turned_round():
    ratings = read(VOTES)
    design = ratings.units.design
    assert (ratings.scale.levels, ratings.counts.tolist()) == (("first", "tie", "second"), COUNTS)
    assert list(zip(design.first, design.second, strict=True)) == [
        ("heron", "finch"),
        ("wren", "heron"),
        ("finch", "heron"),
    ]
    assert (ratings.table["swapped"].to_list(), ratings.raters) == (
        [False, True, True, False],
        ("ida", "joe", "kim"),
    )


@pytest.mark.parametrize(
    ("sides", "votes", "options"),
    [
        ("left right", ["left", "right", "draw", "Right"], {}),
        ("model_a model_b", ["A", "B", "Tie", "Response B"], {"nominal": True}),
        ("model_a model_b", ["heron", "heron", "tie", "Heron"], {"item": ["item", "model_a", "model_b"]}),
        ("model_a model_b", ["model_a", "model_b", "tie (x)", "model_b"], {"scale": "model_a,tie,model_b"}),
        ("one two", ["one", "two", "tie", "two"], {"pair": "one,two"}),
        ("one two", [1, 3, 2, 3], {"pair": ["one", "two"], "scale": "1..3"}),
    ],
)
def test_ways_to_write_a_vote(sides, votes, options):
    frame = VOTES.rename(dict(zip(("model_a", "model_b"), sides.split(), strict=True)))
    assert read(frame.with_columns(winner=pl.Series([*votes, None])), **options).counts.tolist() == COUNTS


def test_graded_votes_are_turned_about_the_middle():
    frame = VOTES[:3].rename({"item": "text"}).with_columns(winner=pl.Series(["A>>B", "A>B", "B>>A"]))
    assert read(frame, scale="A>>B,A>B,tie,B>A,B>>A").steps.tolist() == [0, 3, 0]
    with pytest.raises(DissensusError, match=r"'A>>B' is not on the scale.*list the votes with --scale"):
        read(frame)


def test_systems_that_are_called_a_and_b():
    frame = pl.DataFrame({"left": list("ABB"), "right": list("BAC")})
    assert read(frame.with_columns(winner=pl.Series(list("AAB")))).steps.tolist() == [0, 2, 0]
    assert read(frame.with_columns(winner=pl.Series(list("AAA")))).steps.tolist() == [0, 0, 0]


def test_the_tidy_table_has_each_vote_as_its_rater_saw_it():
    ratings = read(VOTES)
    tidy = ratings.to_polars()
    assert tidy["model_a", "rating"].rows() == [
        ("heron", "first"),
        ("finch", "second"),
        ("finch", "tie"),
        ("wren", "second"),
    ]
    for again in (read(tidy), as_ratings(tidy, {}, like=ratings.schema)):
        assert again.table.equals(ratings.table)


def test_the_answers_trade_places_with_the_sides():
    frame = VOTES[:2].with_columns(text=pl.lit("Why?"), a=pl.Series(["x", "y"]), b=pl.Series(["y", "x"]))
    for source in (frame, frame.drop("item")):
        with unheard():
            ratings = read(source, text=["text", "a", "b"], feature="judge")
        assert (ratings.counts.tolist(), ratings.items["context"].to_list()) == ([[2, 0, 0]], ["x\ny"])


def test_battles_without_ids_are_each_their_own_and_the_sides_may_be_listed_apart():
    assert len(read(VOTES.drop("item", "judge"))) == 5
    votes, battles = VOTES[3:].select("item", "winner"), VOTES[3:].select("item", "model_a", "model_b")
    for options, source in (({}, [votes, battles]), ({"texts": battles}, votes)):
        ratings = read(source, pair="model_a,model_b", **options)
        assert (ratings.counts.tolist(), ratings.units.design.first.to_list()) == (
            COUNTS[1:],
            ["wren", "finch"],
        )
    with pytest.raises(DissensusError, match="no column 'model_c' for --pair"):
        read(VOTES, pair="model_a,model_c")


def test_machines_votes_are_turned_too_and_may_bring_battles():
    among = read(VOTES, judge="joe")
    assert among.own_verdicts[0].values[0].tolist() == [1, 0, 0]
    ratings = read(VOTES[:2], verdicts=VOTES[1:4:2].drop("judge"))
    assert (ratings.counts.tolist(), ratings.own_verdicts[0].values.tolist()) == (
        [[2, 0, 0], [0, 0, 0]],
        [[1, 0, 0], [0, 0, 1]],
    )


def test_columns_named_left_and_right_are_no_pair_beside_other_ratings():
    assert not read(
        pl.DataFrame({"item": [1, 2], "left": "a", "right": "b", "rating": [1, 2]})
    ).units.design.is_paired


RATED = pl.DataFrame({"item": list("aabc"), "rater": list("uvuu"), "rating": [1, 2, 2, 1]})
LISTED = pl.DataFrame({"item": list("cbad"), "prompt": ["q", "p", "p", None], "score": [1, 2, 1, 2]})


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (RATED.with_columns(cluster=pl.Series(["p", None, "p", "q"])), {}),
        ([RATED, LISTED], {"cluster": "prompt"}),
        (RATED, {"cluster": "prompt", "texts": LISTED}),
    ],
)
def test_a_cluster_may_stand_in_any_of_the_files(source, options):
    assert as_ratings(source, options).units.design.cluster.to_list() == ["p", "p", "q"]


def test_a_cluster_holds_whole_items():
    frame = RATED.with_columns(cluster=pl.col("rater"))
    assert read(frame).units.design.cluster is None
    with pytest.raises(DissensusError, match=r"two values of 'cluster'.*--item item --item cluster"):
        read(frame, cluster="cluster")
    with pytest.raises(DissensusError, match="no column 'prompt' for --cluster"):
        read(RATED, cluster="prompt")


def test_spare_columns_follow_their_items_and_may_become_clusters():
    ratings = read([RATED.with_columns(mood=pl.Series(list("wxyz"))), LISTED])
    spare = ratings.take(np.array([3, 0, 2])).units.spare
    assert {each.name: each.to_list() for each in spare} == {
        "prompt": [None, "p", "q"],
        "score": ["2", "1", "1"],
    }
    assert as_ratings(ratings, {"cluster": "prompt"}).units.design.cluster.to_list() == ["p", "p", "q"]


@pytest.mark.parametrize(
    "options", [{}, {"by": "system"}, {"rating": "rating", "rater": "rater", "text": "text"}]
)
def test_a_list_of_items_may_have_any_further_columns(options):
    ratings = read([CASES / "item-list" / name for name in ("ratings.csv", "items.csv")], **options)
    assert len(ratings) == pl.read_csv(CASES / "item-list/items.csv").height
    assert ratings.table.height == pl.read_csv(CASES / "item-list/ratings.csv").height


def test_the_text_may_be_in_the_list_alone():
    assert read([RATED, LISTED], text="prompt").items["text"].to_list() == ["p", "p", "q", ""]


def test_a_list_will_do_where_no_ratings_are_needed():
    verdicts = pl.DataFrame({"item": list("abab"), "criterion": list("xxyy"), "rating": [1, 3, 0, 1]})
    found = read_criteria(LISTED, {"verdicts": verdicts, "cluster": "prompt"}, needs_ratings=False)
    assert {name: (len(each), len(each.own_verdicts)) for name, each in found.items()} == {
        "x": (4, 1),
        "y": (4, 1),
    }
    assert len(read_criteria(LISTED, {}, needs_ratings=False).unwrapped()) == 4


def test_only_ids_that_the_files_lack_are_marked_as_row_numbers():
    bare = pl.DataFrame({"text": ["a", "b"], "rating": [1, 2]})
    assert [read(each).units.numbered for each in (bare, RATED)] == [True, False]
    assert next(iter_items(bare, {})).numbered


@pytest.mark.parametrize(
    ("column", "cells", "ranks"),
    [
        ("timestamp", ["2026-03-02", "2026-03-01", "2026-03-04", "2026-03-03"], [1, 0, 3, 2]),
        ("date", ["02/03/2026", "01/03/2026", "01/04/2026", "03/03/2026"], [1, 0, 3, 2]),
        ("order", [2, 1, 40, 3], [1, 0, 3, 2]),
        ("time", [2, 1, 40, 3], None),
    ],
)
def test_the_order_of_the_ratings(column, cells, ranks):
    order = order_of(read(RATED.with_columns(pl.Series(column, cells))))
    assert ranks == (None if order is None else order.argsort().tolist())


def both_orders(items=6):
    """Everyone votes for whatever stands first."""
    rows = [
        (item, *sides, rater, "model_a")
        for item in range(items)
        for rater in ("ida", "joe")
        for sides in (("finch", "heron"), ("heron", "finch"))
    ]
    return pl.DataFrame(rows, schema=["item", "model_a", "model_b", "rater", "winner"], orient="row")


def test_a_raters_votes_on_both_orders_are_both_kept():
    ratings = read(both_orders())
    assert (ratings.counts.tolist(), ratings.receipt.dropped) == ([[2, 0, 2]] * 6, {})
    assert read(ratings.to_polars()).table.equals(ratings.table)
    assert rank(both_orders()).to_polars()["votes"].to_list() == [24, 24]


@pytest.mark.parametrize("given", [lambda votes: votes, read])
def test_a_liking_for_one_side_is_neither_agreement_nor_disagreement(given):
    ratings = as_ratings(given(both_orders(400)), {})
    assert (ratings.table.height, ratings.repeats.height) == (800, 800)
    assert ratings.receipt.dropped == {"other order": 800}
    assert np.mean(ratings.counts.max(axis=1) == 2) == pytest.approx(0.5, abs=0.06)
    assert ratings.table["swapped"].mean() == pytest.approx(0.5, abs=0.05)


def test_sides_in_columns_that_nobody_named_stop(follow, save):
    votes = (
        both_orders().gather([0, 3, 4, 7]).with_columns(winner=pl.Series(["A", "B is better", "same", "B"]))
    )
    path = save(votes.rename({"model_a": "one", "model_b": "two", "winner": "rating"}).write_csv())
    assert follow(path, "--nominal", "in both orders")["rating"].to_list() == [
        "first",
        "second",
        "tie",
        "second",
    ]
    assert follow(path, "--nominal", "in both orders", choice=1)["rating"].n_unique() == 4
