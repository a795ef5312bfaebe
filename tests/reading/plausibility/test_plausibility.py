"""What does not look like a study stops the run, and the advice leads to the right reading."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read

pytestmark = pytest.mark.usefixtures("flags")

CASES = Path(__file__).parents[1] / "cases"
PANEL = np.random.default_rng(0).integers(1, 6, size=(60, 3))


def wide(save, **extra):
    columns = {
        "text": [f"t{n}" for n in range(len(PANEL))],
        **dict(zip("abc", PANEL.T, strict=True)),
        **extra,
    }
    return save(pl.DataFrame(columns).write_csv())


def long(save, ratings=PANEL, **extra):
    rows = [
        (f"t{n}", f"r{rater}", x) for n, row in enumerate(ratings.tolist()) for rater, x in enumerate(row)
    ]
    frame = pl.DataFrame(rows, schema=["text", "rater", "rating"], orient="row").with_columns(**extra)
    return save(frame.write_csv())


def test_equal_texts_under_different_ids(follow):
    tidy = follow(CASES / "doccano-projects", "--nominal", "Equal texts have different ids")
    assert (tidy["item"].n_unique(), tidy.height) == (2, 4)


def test_counts_in_an_object(follow):
    tidy = follow(CASES / "counts-object.jsonl", "--rating votes", "look like counts")
    assert sorted(tidy["rating"].value_counts().rows()) == [("maybe", 3), ("no", 18), ("yes", 9)]


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        ([{"e": 7, "n": 3}, {"e": 2, "n": 5, "c": 3}, {"c": 4, "n": 6}], 30),
        ([{"cat": 7, "dog": 3}, {"cat": 2, "dog": 8}], 20),
        ([{"yes": 1, "no": 3}, {"yes": 2}], 6),
        ([[3, 1, 0], [0, 2, 2], [1, 3, 0]], 12),
    ],
)
def test_counts_in_other_shapes(follow, save, cells, total):
    path = save([{"ratings": cell} for cell in cells], "counts.jsonl")
    assert follow(path, "", "look like counts").height == total


def test_shares_are_no_ratings_unless_the_layout_says_so(follow, save):
    path = save("text,p,q\na,0.25,0.75\nb,1,0\nc,0.5,0.5\n")
    assert follow(path, "--rating p --rating q", "shares of votes").height == 6


def test_a_first_row_of_data_that_was_named_as_the_header(follow):
    tidy = follow(CASES / "headerless.tsv", "--rating 0 --rater w1 --item i1", "looks like data", keeping="")
    assert tidy["item", "rater", "rating"].rows() == [
        ("i1", "w1", "0"),
        ("i1", "w2", "1"),
        ("i2", "w1", "1"),
        ("i2", "w2", "1"),
    ]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("w1,i1,yes\nw2,i2,no\nw3,i2,yes\nw4,i3,no\n", "--rater w1 --item i1 --rating yes --nominal"),
        ("101,7,3\n102,7,0\n101,8,1\n102,8,2\n", "--rater 101 --item 7 --rating 3"),
    ],
)
def test_a_first_row_whose_cells_do_not_recur(follow, save, content, flags):
    assert follow(save(content), flags, "looks like data", keeping="--nominal").height == 4


def test_a_mapping_from_raters_whose_items_count_from_0(save):
    path = save({"ana": {"0": 1, "1": 2, "2": 3}, "ben": {"0": 1, "1": 3, "2": 3}}, "raters.json")
    with pytest.raises(DissensusError, match="count from 0"):
        read(path, layout="respondents")
    tidy = read(path, layout="wide").to_polars()
    assert (tidy["item"].n_unique(), set(tidy["rater"])) == (3, {"ana", "ben"})


def test_a_tasks_data_is_not_taken_for_unanimous_answers(follow, save):
    rows = "".join(f"{task},{rater},1,1,t{task},{task}\n" for task in (1, 2) for rater in "uv")
    assert (
        follow(save(f"id,annotator,annotation_id,lead_time,text,batch\n{rows}"), "", "its data").height == 4
    )


def test_labels_that_were_never_chosen_alone(follow, save):
    assert follow(save("text,rater,rating\na,u,x|y\na,v,z\n"), "--nominal", "look like lists")[
        "criterion"
    ].unique().sort().to_list() == list("xyz")


def test_columns_that_are_criteria(follow):
    tidy = follow(
        CASES / "two-criteria.csv", "--rating toxic --rating funny", "are criteria and not raters", keeping=""
    )
    assert tidy.filter(criterion="toxic")["rating"].to_list() == ["1", "2", "5", "4"]
    assert tidy.filter(criterion="funny")["rating"].to_list() == ["4", "5", "1", "1"]


def test_rows_that_answer_different_questions(follow, save):
    rows = [
        f"t{n},{rater},{aspect},{1 + (n + len(aspect)) % 3}"
        for n in range(3)
        for rater in "uv"
        for aspect in ("tone", "humour")
    ]
    tidy = follow(save("\n".join(["text,rater,aspect,rating", *rows])), "", "'aspect' tells the rows apart")
    assert (tidy.height, tidy["criterion"].n_unique()) == (12, 2)


@pytest.mark.parametrize(("choice", "items"), [(0, 4), (1, 2), (2, 2)])
def test_ids_that_systems_share(follow, save, choice, items):
    path = save("item,system,rating\n1,old,1\n1,new,2\n2,old,2\n2,new,3\n")
    assert follow(path, "", "differ in 'system'", choice=choice)["item"].n_unique() == items


@pytest.mark.parametrize("choice", [0, 1])
def test_criteria_that_no_item_shares(follow, save, choice):
    path = long(save, criterion=(pl.row_index() < 90).cast(pl.String))
    tidy = follow(path, "", "no item has more than one", choice=choice)
    assert (tidy.height, "criterion" in tidy.columns) == (PANEL.size, not choice)


def test_a_total_and_remarks(follow):
    tidy = follow(CASES / "total-column.csv", "--layout wide", "'Total' is the sum")
    assert (set(tidy["rater"]), tidy.height) == ({"a", "b", "c"}, 300)
    tidy = follow(CASES / "notes-column.csv", "--layout wide --nominal", "'notes'")
    assert tidy["rating"].to_list() == ["spam", "ham", "ham", "ham"]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ({"x": PANEL.mean(axis=1).round(2)}, "'x' is the mean"),
        ({"x": PANEL.mean(axis=1).round()}, "'x' is the rounded mean"),
        ({"x": np.median(PANEL, axis=1)}, "'x' is the median"),
        ({"x": PANEL.sum(axis=1), "y": PANEL.mean(axis=1).round(1)}, "'[xy]' is the .*; '[xy]' is the"),
        ({"x": PANEL.max(axis=1)}, "'x' is the maximum"),
        ({"x": ["checked"] * 60}, "'x' has words"),
        ({"Gold label": PANEL[:, 0]}, "'Gold label' is named for"),
        ({"x": ["hm", "odd", "typo", *[None] * 57]}, "'x' has words"),
    ],
)
def test_a_column_that_is_no_rater(follow, save, extra, cause):
    tidy = follow(wide(save, **extra), "--layout wide", cause)
    assert tidy["rating"].cast(int).to_list() == PANEL.ravel().tolist()


def test_a_column_that_the_user_names_is_a_rater(save):
    with pytest.warns(DissensusWarning, match="'x' is the median"):
        assert len(read(wide(save, x=np.median(PANEL, axis=1)), rating=list("abcx")).raters) == 4


def test_a_column_with_the_majority(follow, save):
    words = np.where(PANEL > 2, "spam", "ham")
    path = wide(save, **dict(zip("abc", words.T, strict=True)), x=np.sort(words)[:, 1])
    assert follow(path, "--layout wide --nominal", "'x' is the majority").height == PANEL.size


def test_a_rater_on_another_range(follow, save):
    ratings = np.column_stack([PANEL, 2 * PANEL[:, 0]])
    tidy = follow(long(save, ratings), "", "'r3' uses 2 to 10, and all the others 1 to 5")
    assert tidy["rating"].cast(int).to_list() == PANEL.ravel().tolist()


def test_a_single_half_halves_the_step(follow):
    tidy = follow(CASES / "stray-half.csv", "", "1 rating of '3.5'.*row 5.*its step is 0.5")
    assert sorted(tidy["rating"]) == list("12345")


@pytest.mark.parametrize(
    ("factor", "stray", "cause"),
    [(2, 5, "step is 1, where the others' is 2"), (1, 9, "nobody chose the levels between")],
)
def test_a_stray_whole_number(follow, save, factor, stray, cause):
    ratings = factor * PANEL
    ratings[0, 0] = stray
    assert follow(long(save, ratings), "", cause).height == PANEL.size - 1


@pytest.mark.parametrize(
    ("name", "cause", "kept", "levels"),
    [
        ("stray-six.csv", "1 rating of '6'", 999, "123456"),
        ("minus-one.csv", "31 ratings of '-1'.*row 2", 969, ["-1", *"12345"]),
    ],
)
def test_a_scale_that_hinges_on_a_stray_or_a_code(follow, name, cause, kept, levels):
    left_out, kept_in = (follow(CASES / name, "", cause, choice=choice) for choice in (0, 1))
    assert (left_out.height, set(left_out["rating"])) == (kept, set("12345"))
    assert (kept_in.height, set(kept_in["rating"])) == (1000, set(levels))


def tallied(uses):
    ratings = [level for level, count in uses.items() for _ in range(count)]
    return pl.DataFrame({"item": np.arange(len(ratings)) // 3, "rating": np.array(ratings, dtype=float)})


@pytest.mark.parametrize(
    ("uses", "strays"),
    [
        ({0: 1, 1: 200, 2: 150, 3: 90, 4: 50, 5: 30}, "0"),
        ({0: 300, 1: 200, 2: 1}, "2"),
        ({0: 300, 0.5: 1, 1: 200}, "0.5"),
        ({1: 9, 2: 12, 3: 15, 4: 12, 5: 9, 6: 1}, "6"),
        (dict.fromkeys(range(1, 8), 200) | {8: 3}, "8"),
        (dict.fromkeys(range(1, 7), 40) | {7: 1}, "7"),
        (dict.fromkeys(range(11), 40) | {11: 1}, "11"),
        (dict.fromkeys(range(-2, 3), 40) | {3: 1}, "3"),
        (dict.fromkeys(range(1, 6), 40) | {7: 4}, "7"),
        (dict.fromkeys(range(1, 6), 40) | {8: 20, 9: 30}, "8 --missing 9"),
        ({-1: 1, 1: 2, 2: 3, 3: 1}, "-1"),
    ],
)
def test_other_strays_and_codes(uses, strays):
    with pytest.raises(DissensusError, match=f"pass --missing {strays}[.] "):
        read(tallied(uses))


@pytest.mark.parametrize(
    "uses",
    [
        {1: 500, 2: 300, 3: 150, 4: 49, 5: 1},
        {1: 1, 2: 60, 3: 200, 4: 300, 5: 400},
        {1: 100, 2: 20, 3: 6, 5: 1},
        {1: 90, 2: 60, 4: 50, 5: 80},
        {-2: 50, -1: 60, 1: 50, 2: 80},
        {0: 999, 1: 1},
        {0: 900, 1: 99, 2: 1},
        {1: 300, 2: 100, 3: 40, 4: 15, 5: 5, 6: 1},
        {-1: 40, 1: 60},
    ],
)
def test_a_thin_tail_or_an_empty_middle_is_no_stray(uses):
    assert read(tallied(uses)).table.height == sum(uses.values())


@pytest.mark.parametrize(
    ("code", "flags"), [(-1, ""), (-1, "--round-to 10 --scale 0..100"), (999, "--round-to 10")]
)
def test_a_sliders_code_for_no_answer(follow, save, code, flags):
    path = save(tallied(dict.fromkeys(range(101), 3) | {code: 6}).write_csv())
    assert follow(path, flags, "a code for no answer").height == 303


def test_uneven_levels(follow):
    assert follow(CASES / "gap.csv", "--layout wide", "not evenly spaced").height == 10
    with pytest.warns(DissensusWarning, match=r"each gap counts as one step.*--scale 1\.\.10"):
        read(CASES / "gap.csv", layout="wide", scale="2,8,9,10")
    assert read(CASES / "gap.csv", layout="wide", scale="1..10").steps.tolist()[:4] == [1, 1, 7, 8]


def test_answers_that_mean_none_in_many_wordings():
    with pytest.raises(DissensusError, match=r"--missing 'N/A\*'"):
        read(CASES / "na-with-reason.json")
    ratings = read(CASES / "na-with-reason.json", missing="N/A*")
    texts = (CASES / "na-with-reason.json").read_text()
    assert ratings.receipt.dropped == {"missing": texts.count("N/A")}


def test_ids_that_start_afresh(follow, save):
    with pytest.raises(DissensusError, match=r"start afresh at .*row 752.*--item item --item COLUMN"):
        read(CASES / "restart.csv")
    batches = pl.read_csv(CASES / "restart.csv").with_columns(batch=pl.row_index() >= 750)
    assert follow(save(batches.write_csv()), "", "'batch' tells the rows apart").height == 1000
    assert follow(CASES / "restart.csv", "", "start afresh", choice=1).height == 750


@pytest.mark.parametrize(
    ("rule", "kept"), [("highest", "Major"), ("first", "Major"), ("lowest", "Minor"), ("last", "Minor")]
)
def test_a_row_an_error(rule, kept):
    options = {"item": ["system", "seg_id"], "rating": "severity", "scale": "No-error,Minor,Major"}
    with pytest.raises(DissensusError, match=r"row 2 and .*row 3.*--repeats"):
        read(CASES / "several-errors.tsv", **options)
    ratings = read(CASES / "several-errors.tsv", **options, repeats=rule)
    assert ratings.to_polars()["rating"].to_list() == [kept, *["No-error"] * 7]
    assert ratings.repeats.height == (rule in ("first", "last"))


def test_a_few_repeats_or_later_ones_are_corrections(save):
    rows = pl.read_csv(long(save))
    assert (
        read(pl.concat([rows, rows[:9].with_columns(rating=6 - pl.col("rating"))])).table.height == PANEL.size
    )
    again = rows.with_columns(rating=6 - pl.col("rating"), timestamp=pl.lit("2026-01-02"))
    timed = pl.concat([again, rows.with_columns(timestamp=pl.lit("2026-01-01"))])
    assert read(timed).to_polars()["rating"].cast(int).to_list() == again["rating"].to_list()
    with pytest.raises(DissensusError, match="--repeats"):
        read(timed.with_columns(timestamp=pl.lit("2026-01-02")))
    with pytest.raises(DissensusError, match="--criterion aspect"):
        read(timed.with_columns(aspect=pl.col("timestamp").str.tail(1)))


def test_levels_that_are_lists(follow, save):
    path = save("text,rating\na,yes;no\nb,no;no\n")
    assert follow(path, "--nominal", "look like lists")["rating"].to_list() == ["yes", "no", "no", "no"]


def test_decimal_commas_that_could_be_lists(follow, save):
    path = save("text\trating\na\t0,1\na\t0,2\nb\t0\n", "ratings.tsv")
    assert follow(path, "", "decimal comma")["rating"].to_list() == ["0.1", "0.2", "0"]


def test_a_raters_answers_by_item(follow, save):
    path = save(
        [{"worker": name, "answers": {"q1": 1, "q2": n}} for n, name in enumerate("uv", 1)], "a.jsonl"
    )
    tidy = follow(path, "--rating answers", "be read as raters", keeping="")
    assert tidy["item", "rater", "rating"].rows() == [
        ("q1", "u", "1"),
        ("q1", "v", "1"),
        ("q2", "u", "1"),
        ("q2", "v", "2"),
    ]


def test_ratings_that_look_like_ids(save):
    ids = [f"id{n}" for n in range(20)]
    path = save("text,rating,label\n" + "".join(f"t{n // 2},{name},{n % 2}\n" for n, name in enumerate(ids)))
    with pytest.raises(DissensusError, match=r"as ids or remarks.*--rating.*--scale"):
        read(path, nominal=True)
    assert [len(read(path, nominal=True, **way).scale) for way in ({"rating": "label"}, {"scale": ids})] == [
        2,
        20,
    ]


def test_levels_that_are_pieces_of_json(save):
    path = save([{"text": "a", "ratings": {"ana": {"label": 1}, "ben": {"label": 2}}}], "a.json")
    with pytest.raises(DissensusError, match=r"pieces of JSON.*dotted name"):
        read(path, nominal=True)
    assert read(path, rating="ratings.*.label").counts.tolist() == [[1, 1]]


def test_a_text_that_holds_other_rows(follow, save):
    content = 'text,rater,rating\n"Hi,ana,1\nB,ben,2\n6 foot 5",ana,3\nD,ana,4\n'
    assert follow(save(content), "", "seems to hold other rows").height == 2
    assert len(read(save(content.replace('"Hi', '"""Hi"').replace('6 foot 5"', '"6 foot 5"""')))) == 4


@given(st.integers(0, 10_000), st.integers(20, 300), st.integers(3, 8), st.integers(2, 7), st.floats(0.2, 2))
def test_a_simulated_study_raises_no_doubt(seed, items, raters, levels, noise):
    rng = np.random.default_rng(seed)
    views = (
        rng.uniform(1, levels, (items, 1))
        + rng.normal(0, 0.3, raters)
        + rng.normal(0, noise, (items, raters))
    )
    read(
        pl.DataFrame(
            views.round().clip(1, levels).astype(int), orient="row", schema=list("abcdefgh"[:raters])
        ),
        rating="?",
    )


def test_a_far_code_is_named_in_the_advice_only_if_that_mends_the_scale(save):
    coded = long(save, np.where(PANEL == 5, 99, PANEL))
    assert set(read(coded, missing=99).scale.levels) == set("1234")
    with pytest.raises(DissensusError, match=r"--missing 99\. See 99"):
        read(coded)
    with pytest.raises(DissensusError, match=r"--missing VALUE\. See 3\.1"):
        read(long(save, np.vstack([PANEL, [3.1, 2.9, 3]])))


def test_a_small_study_on_a_long_scale_may_skip_levels_in_its_tail():
    ratings = np.repeat([0, 1, 2, 3, 4, 5, 6, 8], [3, 5, 6, 6, 6, 4, 3, 1])
    assert len(read(pl.DataFrame({"item": np.arange(34) // 2, "rating": ratings})).scale) == 9


def test_levels_that_start_with_their_numbers_order_themselves():
    def levels(*ratings):
        return read(pl.DataFrame({"item": range(len(ratings)), "rating": ratings})).scale.levels

    assert levels("10 (best)", "9", "8 - Fair", "9") == ("8 - Fair", "9", "10 (best)")
    for unclear in (["1 - Poor", "2", "4 - Good"], ["1 - Poor", "1 - Bad", "2", "3"]):
        with pytest.raises(DissensusError, match="--scale"):
            levels(*unclear)
