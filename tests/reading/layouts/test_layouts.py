import krippendorff
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, read
from dissensus.core.distinct import distinct

pytestmark = pytest.mark.usefixtures("flags")

COUNTS = [[2, 1, 0], [0, 0, 2]]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text,rating\na,1\nb,3\na,2\na,1\nb,3\n", {}),
        ("text,ratings\na,1\nb,3\na,2\na,1\nb,3\n", {}),
        ("text,ana,ben,cleo\na,1,1,2\nb,3,,3\n", {"rating": ["ana", "ben", "cleo"]}),
        ("text,ana,ben,cleo\na,1,1,2\nb,3,,3\n", {"layout": "wide"}),
        ("text,rating,rating,rating\na,1,1,2\nb,3,,3\n", {"rating": "rating*"}),
        ('text,ratings\na,"[1, 1, 2]"\nb,"[3, null, 3.0]"\n', {}),
        ("text,ratings\na,1;1;2\nb,3;;3\n", {}),
        ("text,ratings\na,1 1 2\nb,[3 3]\n", {}),
        ("text,ratings\na,\"['1', '1', '2']\"\nb,\"('3', None, '3')\"\n", {}),
        ('text,votes\na,"1,1,2"\nb,"3,3"\n', {"rating": "votes"}),
        ('text,ratings\na,"{1: 2, 2: 1}"\nb,{3: 2}\n', {"layout": "counts"}),
        ('text,ratings\na,"[2,1,0]"\nb,"[0,0,2]"\n', {"layout": "counts", "scale": "1,2,3"}),
        ("text,*,^a$,c\na,1,1,2\nb,3,3,\n", {"layout": "wide"}),
        ("text,n1,n2,n3\na,2,1,\nb,0,0,2.0\n", {"layout": "counts"}),
        ("text,3,1,2,total\na,0,2,1,3\nb,2,0,0,2\n", {"scale": "1,2,3", "layout": "counts"}),
        ("text,is_1,is_2,is_3\na,x,,\na,TRUE,0,\na,0,1,0\nb,,,1\nb,,,3\n", {"layout": "one-hot"}),
        ("rater,a,b\nana,1,3\nben,1,\ncleo,2,3\n", {"layout": "respondents"}),
    ],
)
def test_every_layout_gives_the_same_counts(save, content, options):
    ratings = read(save(content), **options)
    assert ratings.items["text"].to_list() == ["a", "b"]
    assert (ratings.scale.levels, ratings.counts.tolist()) == (("1", "2", "3"), COUNTS)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        ({"ratings": [1, None, 2], "raters": ["ana", "ben", "cleo"]}, {}),
        ({"ratings": {"ana": 1, "ben": None, "cleo": 2}}, {}),
        ({"ratings": [{"rater": "ana", "rating": 1}, {"rater": "cleo", "rating": 2}]}, {}),
        ({"by": [{"who": "ana", "x": 1}, {"who": "cleo", "x": 2}]}, {"rating": "by.x", "rater": "by.who"}),
        ({"w1": "ana", "s1": 1, "w2": "cleo", "s2": 2}, {"rating": "s*", "rater": "w*"}),
    ],
)
def test_raters_beside_a_rows_ratings(save, triples, cells, options):
    ratings = read(save([{"text": "a", **cells}], "ratings.jsonl"), **options)
    assert triples(ratings) == [("a", "ana", "1"), ("a", "cleo", "2")]


def test_lists_of_unequal_length_name_the_row(save):
    with pytest.raises(DissensusError, match="row 3 has 2 ratings, and 1 in 'raters'"):
        read(save("text,ratings,raters\na,1;2,u;v\nb,1;2,u\n"))


def test_worded_levels_may_hold_commas(save):
    scale = ["no, never", "it's so-so", "yes (always)"]
    as_lists = read(save([{"text": "a", "ratings": scale}], "ratings.jsonl"), scale=scale)
    long = read(pl.DataFrame({"text": "a", "ratings": scale}), scale='"no, never",it\'s so-so,yes (always)')
    assert as_lists.counts.tolist() == long.counts.tolist() == [[1, 1, 1]]


def test_a_blank_is_not_a_level(save):
    ratings = read(save("a,b,c\n4,4,\n,2,2\n5,,5\n"), layout="wide")
    assert ratings.counts.tolist() == [[0, 0, 2, 0], [2, 0, 0, 0], [0, 0, 0, 2]]
    assert ratings.receipt.dropped == {}


def test_a_column_a_rater(save):
    ratings = read(save("r1,r2\n1,1\n2,2\n4,5\n5,5\n"), rating="r*")
    assert (len(ratings), ratings.raters) == (4, ("r1", "r2"))
    alpha = krippendorff.alpha(value_counts=ratings.counts, level_of_measurement="ordinal")
    assert alpha == pytest.approx(0.9103, abs=5e-5)


def test_numbered_columns_are_slots_unless_declared_people(save):
    path = save("text,label_1,label_2\na,,2\nb,1,1\n")
    slots = read(path, rating="label_*")
    assert (slots.raters, slots.table["slot"].to_list()) == ((), [1, 0, 1])
    assert read(path, rating="label_*", layout="wide").raters == ("label_1", "label_2")


@pytest.mark.parametrize("header", ["a,b,c\n", "1,2,3\n", ""])
def test_raw_ratings_or_counts_is_never_a_silent_guess(save, header):
    path = save(header + "1,1,4\n4,1,1\n2,2,2\n")
    with pytest.raises(DissensusError, match="--layout counts"):
        read(path)
    with pytest.raises(DissensusError, match="look like counts"):
        read(path, rating="*")
    assert read(path, layout="wide").table.height == 9
    assert read(path, layout="counts", nominal=True).table.height == 18


def test_a_first_row_of_numbers_that_could_be_either_is_refused(save):
    with pytest.raises(DissensusError, match="could be ratings or the columns' names"):
        read(save("4,2,5\n1,1,1\n"), layout="wide")


def test_a_column_of_ids_is_not_taken_for_a_rater(save):
    with pytest.raises(DissensusError, match=r"'id' may not hold ratings.*--rating ana --rating ben"):
        read(save("id,ana,ben\n1,1,2\n2,2,2\n"), layout="wide")


def test_a_frames_saved_index_is_not_taken_for_a_rater(save):
    with pytest.raises(DissensusError, match="'column 1' may not hold ratings"):
        read(save(",ana,ben\n0,1,2\n1,2,2\n"), layout="wide")


def test_cells_that_could_be_read_two_ways(save):
    with pytest.raises(DissensusError, match="--layout long or --layout list"):
        read(save("text;ratings\na;0,5\nb;1\n"))
    with pytest.raises(DissensusError, match="If they count votes"):
        read(save([{"ratings": {"1": n, "2": 3 - n}} for n in range(3)], "ratings.jsonl"))


def test_an_empty_and_a_forgotten_rater_are_noted(save):
    ratings = read(save("text,ana,ben,cleo,dev\na,1,,2,1\nb,2,,2,1\n"), rating=["ana", "ben", "cleo"])
    assert ratings.raters == ("ana", "cleo")
    assert "Ignored 'ben', with no ratings." in ratings.receipt.notes
    assert any("hold the same levels: 'dev'" in note for note in ratings.receipt.notes)


def test_a_one_hot_row_with_two_ticks_is_ambiguous(save):
    path = save("text,rater,x.-1,x.0,x.1\na,u,1,0,0\na,v,1,1,0\na,w,0,0,0\n")
    ratings = read(path, rating="x.*")
    assert (ratings.scale.levels, ratings.counts.tolist()) == (("-1", "0", "1"), [[1, 0, 0]])
    assert ratings.receipt.dropped == {"ambiguous": 1, "blank": 1}


def test_columns_named_for_the_levels_are_counts(save):
    ratings = read(save("text,count,high,low\na,3,1,2\n"), scale="low,high")
    assert ratings.counts.tolist() == [[2, 1]]


@pytest.mark.parametrize(("cell", "message"), [("0.5", "row 2: '0.5' in 'n1'"), ("1e12", "the limit is")])
def test_counts_must_be_counts(save, cell, message):
    with pytest.raises(DissensusError, match=message):
        read(save(f"text,n1,n2\na,{cell},1\n"), layout="counts")


def test_frames_of_both_kinds(triples):
    columns = {
        "item": [1, 1, 2],
        "text": ["a", "a", "None"],
        "rater": [7, 8, 7],
        "rating": [1.0, np.nan, 2.0],
    }
    expected = [("None", "7", "2"), ("a", "7", "1")]
    assert triples(read(pl.DataFrame(columns))) == expected
    assert triples(read(pd.DataFrame(columns).set_index("item"))) == expected
    lists = pd.DataFrame({"text": ["a", "b"], "ratings": [np.array([1, 1, 2]), [3, "3"]]})
    assert read(lists).counts.tolist() == COUNTS


@given(st.lists(st.lists(st.none() | st.integers(-2, 2), min_size=3, max_size=3), min_size=1, max_size=6))
def test_long_wide_and_list_agree(panel):
    panel = [[0, 0, 0], *panel]
    texts, scale = [f"text {n}" for n in range(len(panel))], range(-2, 3)
    lists = pl.DataFrame({"text": texts, "ratings": panel})
    wide = pl.DataFrame(panel, schema=dict.fromkeys("abc", pl.Int64), orient="row").with_columns(
        lists["text"]
    )
    expected = [[row.count(level) for level in scale] for row in panel]
    assert read(lists, scale=scale).counts.tolist() == expected
    assert read(lists.explode("ratings"), scale=scale).counts.tolist() == expected
    assert read(wide, scale=scale, rating=["a", "b", "c"], layout="wide").counts.tolist() == expected


@given(st.lists(st.none() | st.text("ab", max_size=6), max_size=200))
def test_distinct_numbers_cells_as_a_dict_does(cells):
    codes, names = distinct(pl.Series(cells, dtype=pl.String))
    assert names.to_list() == list(dict.fromkeys(cells))
    assert [names[int(code)] for code in codes] == cells


@pytest.mark.parametrize("ids", [("q1", "q2"), ("007", "12")])
def test_a_mapping_from_raters_to_items_to_ratings(save, ids):
    path = save({"ana": dict(zip(ids, (1, 2), strict=True)), "ben": {ids[1]: 3}}, "raters.json")
    rows = read(path, layout="respondents").to_polars()["item", "rater", "rating"].rows()
    assert rows == [(ids[0], "ana", "1"), (ids[1], "ana", "2"), (ids[1], "ben", "3")]


@pytest.mark.parametrize(
    ("record", "options"),
    [
        ({"text": ["a", "b"], "ratings": [[1, 1, 2], [3, 3]]}, {}),
        (
            {"parts": [{"s": "a", "votes": [1, 1, 2]}, {"s": "b", "votes": [3, 3]}]},
            {"text": "parts.s", "rating": "parts.votes"},
        ),
        (
            {
                "x": [
                    {"y": [{"s": "a", "v": [{"n": 1}, {"n": 1}, {"n": 2}]}]},
                    {"y": [{"s": "b", "v": [{"n": 3}] * 2}]},
                ]
            },
            {"text": "x.y.s", "rating": "x.y.v.n"},
        ),
    ],
)
def test_items_within_a_record(save, record, options):
    ratings = read(save([record, dict.fromkeys(record, None)], "nested.jsonl"), **options)
    assert (ratings.items["text"].to_list(), ratings.counts.tolist()) == (["a", "b"], COUNTS)


def test_inner_lists_are_a_raters_labels_or_need_their_items_named(save):
    ratings = read(save([{"text": "a", "ratings": [["x"], ["x", "y"], [], ["y"]]}], "a.jsonl"), nominal=True)
    assert (ratings.counts.tolist(), ratings.receipt.dropped) == ([[1, 1]], {"ambiguous": 1})
    with pytest.raises(DissensusError, match="lists within lists"):
        read(save([{"text": "a", "ratings": [[1, 1], [2, 3]]}], "a.jsonl"))


def test_a_text_that_is_a_list_of_turns_stays_one_item(save):
    ratings = read(save([{"text": ["hi", "go away"], "ratings": [1, 2]}], "a.json"))
    assert ratings.counts.tolist() == [[1, 1]]


@pytest.mark.parametrize("several", ['["x", "y"]', "x;y", "x, y", "x,z"])
def test_a_raters_several_labels_are_ambiguous(several):
    frame = pl.DataFrame({"text": "a", "rater": list("tuvw"), "rating": ["x", '["y"]', several, "[]"]})
    ratings = read(frame, nominal=True)
    assert (ratings.scale.levels, ratings.receipt.dropped) == (("x", "y"), {"ambiguous": 1, "blank": 1})


def test_a_raters_level_may_hold_a_comma_or_brackets():
    levels = ["[other]", "no", "no, never"]
    frame = pl.DataFrame({"text": "a", "rater": list("uvw"), "rating": levels})
    assert list(read(frame, nominal=True).scale.levels) == levels


@pytest.mark.parametrize(("cell", "given"), [("0,2", []), ("1,0", []), ("1,5", ["1.5"])])
def test_a_raters_comma_is_a_decimal_one_or_joins_two_levels(cell, given):
    frame = pl.DataFrame({"text": "a", "rater": list("tuvw"), "rating": ["0", "1", "2", cell]})
    assert read(frame, nominal=True).to_polars()["rating"].to_list() == ["0", "1", "2", *given]


def laid_out(rows, layout):
    """The same answers in each layout, with the options that read it."""
    long = pl.DataFrame(rows, ["item", "rater", "rating"], orient="row")
    lists = long.group_by("item", maintain_order=True).agg(raters="rater", ratings="rating")
    # A rater's second answer to an item takes a second row.
    turns = long.with_columns(turn=pl.int_range(pl.len()).over("item", "rater"))
    ticks = {f"is_{level}": pl.col("rating").str.contains(level) for level in "123"}
    return {
        "long": (long, {}),
        "files": ([long[::2], long[1::2]], {}),
        "criteria": (long.with_columns(criterion=pl.lit("x")), {"criterion": "criterion"}),
        "list": (lists, {}),
        "wide": (
            turns.pivot("rater", index=["item", "turn"], values="rating").drop("turn"),
            {"rating": "[u-w]"},
        ),
        "respondents": (
            turns.pivot("item", index=["rater", "turn"], values="rating").drop("turn"),
            {"rating": "[a-z]"},
        ),
        "one-hot": (long.select("item", "rater", **ticks), {"rating": "is_*"}),
    }[layout]


@pytest.mark.parametrize("layout", ["long", "files", "criteria", "list", "wide", "respondents", "one-hot"])
@settings(max_examples=15)
@given(
    st.lists(st.tuples(*map(st.sampled_from, ("abc", "uvw", ["1", "2", "3", "NA", "9"]))), max_size=15),
    st.sampled_from(["last", "first", "highest", "lowest"]),
    st.integers(0, 2),
)
def test_every_rating_is_kept_or_dropped_for_a_reason(layout, rows, repeats, least):
    rows = [("z", "u", "1"), ("z", "v", "2"), ("y", "u", "3"), ("y", "v", "3"), ("y", "w", "3"), *rows]
    source, options = laid_out(rows, layout)
    stated = {} if layout in ("files", "criteria") else {"layout": layout}
    ratings = read(
        source,
        **options,
        **stated,
        scale="1..3",
        missing=9,
        drop_rater="w",
        repeats=repeats,
        min_ratings=least,
    )
    dropped = ratings.receipt.dropped
    assert ratings.table.height + sum(dropped.values()) == len(rows)
    given = [(item, rater) for item, rater, rating in rows if rating in "123" and rater != "w"]
    assert dropped.get("repeated", 0) + dropped.get("copy", 0) == len(given) - len(set(given))
    assert ratings.table.height + dropped.get("too few ratings", 0) == len(set(given))
