"""Machines' answers, in files of their own or among the ratings."""

import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read
from dissensus.core.items import Items
from dissensus.core.options import inputs_of
from dissensus.reading import as_ratings, iter_items, receipt_lines

RATINGS = pl.DataFrame({"item": list("abc"), "text": list("xyz"), "rater": "u", "rating": [1, 2, 3]})
NONE = [None] * 3


def rows(verdicts):
    return [
        [None if np.isnan(value) else round(value, 6) for value in row] for row in verdicts.values.tolist()
    ]


def streamed(source, like, batch_rows=2, **options):
    return Items.concat(list(iter_items(source, options, like=like, batch_rows=batch_rows)))


def test_untidy_verdicts_are_counted_and_samples_averaged(save):
    answers = ["a,1"] * 6 + ["a,3.0"] * 2 + ["a,7", "b,", "b,I cannot say", "b,N/A", "z,1"]
    ratings = read(RATINGS, verdicts=save("\n".join(["item,rating", *answers]), "gpt.csv"))
    (gpt,) = ratings.own_verdicts
    assert (gpt.judge, gpt.kind, gpt.samples.tolist()) == ("gpt", "rating", [8, 0, 0])
    assert rows(gpt) == [[0.75, 0, 0.25], NONE, NONE]
    assert receipt_lines(ratings)[-1] == (
        "  verdicts gpt: 8 used; 1 absent; 2 blank; 1 unparsed; 1 off the scale; 1 on other items"
    )
    assert (ratings.raters, ratings.counts.sum()) == (("u",), 3)


def test_one_file_may_hold_levels_probabilities_and_scores(save):
    path = save(
        "Item;Judge;rating;score;p_1;p_2;p_3;p_disagree\n"
        "a;levels;2;;;;;\n"
        "a;shares;1;;0,2;0,6;;0,9\nb;shares;3;;;;;\nc;shares;;;0;0;0;\n"
        "a;scores;;-1,5;;;;\na;scores;;2,5;;;;\nc;scores;;1e3;;;;\n"
    )
    assert {each.judge: (each.kind, rows(each)) for each in read(RATINGS, verdicts=path).own_verdicts} == {
        "levels": ("rating", [[0, 1, 0], NONE, NONE]),
        "shares": ("shares", [[0.25, 0.75, 0], [0, 0, 1], NONE]),
        "scores": ("score", [[0.5], [None], [1000]]),
    }


def test_the_published_shape_of_llm_rubric(save):
    human = save("text_id\tQ1\tQ2\nx\t1\t2\ny\t2\t1\n", "human.tsv")
    machine = save(
        "text_id\tcriterion\tsample_llm\tanswer1_prob\tanswer2_prob\ny\tQ2\t1\t0.4\t0.6\n", "gpt.tsv"
    )
    found = read(human, item="text_id", criteria="Q*", verdicts=machine)
    assert (found["Q1"].own_verdicts, rows(found["Q2"].own_verdicts[0])) == ((), [[None, None], [0.4, 0.6]])


def test_a_criterion_carries_the_verdicts_on_those_that_were_not_read():
    ratings = pl.concat([RATINGS.with_columns(criterion=pl.lit(name)) for name in ("rude", "long")])
    verdicts = pl.DataFrame({"item": "a", "criterion": ["RUDE", "long", "long"], "rating": [1, 4, 5]})
    for one in (read(ratings, criteria="rude", verdicts=verdicts), read(ratings[:3], verdicts=verdicts)):
        assert [(each.criterion.lower(), str(each.scale)) for each in one.units.verdicts] == [
            ("rude", "1 < 2 < 3"),
            ("long", "4 < 5"),
        ]
        assert one.own_verdicts == one.units.verdicts[:1]
    with pytest.warns(DissensusWarning, match="nothing says which of those the ratings are on"):
        assert not read(RATINGS, verdicts=verdicts).own_verdicts


def test_verdicts_may_have_a_column_for_each_criterion():
    table = RATINGS.rename({"rating": "rude"}).with_columns(long=2)
    found = read(table, criteria="rude,long", scale="1..3", verdicts=table.drop("rater", "text"))
    assert rows(found["long"].own_verdicts[0]) == [[0, 1, 0]] * 3


def test_a_judge_never_widens_the_peoples_scale():
    ratings = pl.DataFrame({"item": ["a", "b"], "ratings": [[2, 3, 4, 5], [2]]})
    found = read(ratings, verdicts=pl.DataFrame({"item": "a", "rating": [1, *[2] * 9]}))
    assert (found.scale.levels, found.receipt.verdicts["judge"]["off scale"]) == (("2", "3", "4", "5"), 1)


def test_verdicts_join_by_part_if_they_have_one_and_by_text_without_ids():
    ratings = pl.DataFrame({"item": "a", "system": ["old", "new"], "rating": [1, 2]})
    both, each = (
        pl.DataFrame({"item": "a", "rating": 1}),
        ratings.with_columns(system=pl.Series(["NEW", "old"])),
    )
    assert rows(read(ratings, by="system", verdicts=both).own_verdicts[0]) == [[1, 0], [1, 0]]
    assert rows(read(ratings, by="system", verdicts=each).own_verdicts[0]) == [[0, 1], [1, 0]]
    by_text = pl.DataFrame({"item": "1", "text": " z", "rating": 1})
    assert read(RATINGS.drop("item"), verdicts=by_text).own_verdicts[0].samples.tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("item,text,rater,rating\na,x,gpt-1,2\nb,y,u,2\na,x,u,1\nb,y,gpt-1,\nb,y,gpt-1,1\n", {}),
        ("item,text,rater,rating,gpt-1\na,x,u,1,2\na,x,v,,2\nb,y,u,2,\nb,y,v,,1\n", {}),
        ("item,text,u,gpt-1\na,x,1,2\nb,y,2,1\n", {"layout": "wide"}),
        ("item,text,u,gpt-1\na,x,1,2\nb,y,2,1\n", {"rating": ["u", "gpt-1"]}),
        ('item,text,ratings\na,x,"{""u"": 1, ""gpt-1"": 2}"\nb,y,"{""u"": 2, ""gpt-1"": 1}"\n', {}),
    ],
)
def test_judges_among_the_raters_never_count_as_people(save, content, options):
    path = save(content)
    ratings = read(path, judge="gpt*", **options)
    assert (ratings.raters, ratings.counts.tolist()) == (("u",), [[1, 0], [0, 1]])
    pairs = Items.concat(list(iter_items(path, {}, like=ratings.schema, by_rater=True)))
    assert "gpt-1" not in pairs.frame["rater"]
    for items in (
        ratings.units,
        as_ratings(path, {}, like=ratings.schema).units,
        streamed(path, ratings.schema, 1),
    ):
        (gpt,) = items.verdicts
        assert (gpt.judge, rows(gpt), gpt.samples.tolist()) == ("gpt-1", [[0, 1], [1, 0]], [1, 1])


@settings(max_examples=20)
@given(
    st.lists(st.tuples(*map(st.sampled_from, ("abcd", "pq", ["1", "2", "3", "9", ""])))), st.integers(1, 3)
)
def test_streaming_and_reading_agree_with_a_plain_count(answers, batch_rows):
    warnings.simplefilter("ignore", DissensusWarning)
    answers = [*answers, ("d", "p", "1"), ("d", "q", "1"), ("c", "p", "")]
    verdicts = pl.DataFrame(answers, ["item", "judge", "rating"], orient="row")
    ratings = read(RATINGS, verdicts=verdicts)
    for items in (ratings.units, streamed(RATINGS, ratings.schema, batch_rows, verdicts=verdicts)):
        assert items.inputs == ratings.schema.inputs
        for each in items.verdicts:
            expected = [[answers.count((item, each.judge, level)) for level in "123"] for item in "abc"]
            assert np.nan_to_num(each.values) * each.samples[:, None] == pytest.approx(np.array(expected))


def test_a_judges_name_may_be_untidy_or_written_once():
    for names in (["gpt", "GPT.", "\uff47pt"], ["gpt", None, ""]):
        (gpt,) = read(RATINGS, verdicts=RATINGS.select("item", "rating", judge=pl.Series(names))).own_verdicts
        assert (gpt.judge, gpt.samples.tolist()) == ("gpt", [1, 1, 1])


def test_a_model_needs_its_judges_and_sets_their_scale(save):
    verdicts = pl.DataFrame({"item": list("ab"), "judge": "gpt", "rating": [1, 3]})
    like = read(RATINGS, verdicts=verdicts).schema
    narrow = read(RATINGS[1:], verdicts=verdicts[1:])
    assert rows(as_ratings(narrow, {}, like=like).own_verdicts[0]) == [[0, 0, 1], NONE]
    assert rows(as_ratings(read(RATINGS), {"verdicts": verdicts}).own_verdicts[0])[1] == [0, 0, 1]
    for attempt in (lambda: as_ratings(RATINGS, {}, like=like), lambda: streamed(RATINGS, like)):
        with pytest.raises(DissensusError, match="reads the verdicts of 'gpt'"):
            attempt()
    with pytest.raises(DissensusError, match="verdicts here are scores"):
        streamed(RATINGS, like, verdicts=verdicts.rename({"rating": "score"}))


def test_a_model_without_text_needs_none():
    verdicts = pl.DataFrame({"item": list("ab"), "score": [0.1, 0.2]})
    like = read(RATINGS.drop("text"), verdicts=verdicts).schema
    assert rows(streamed(RATINGS.select("item"), like, verdicts=verdicts).verdicts[0]) == [
        [0.1],
        [0.2],
        [None],
    ]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("item,judge,rating\nA1,gpt,1\na,other,1\n", "no verdict on these items. It is 'gpt'.*'A1'"),
        ("item,rating\na,0.83\nb,0.12\n", "2 of a judge's 2 verdicts are off the scale.*'score'"),
        ("item,judge,rating\na,gpt,\nb,GPT,NA\n", "all blank. It is 'gpt'"),
        ("item,rating\n", "holds no verdicts"),
    ],
)
def test_likely_mistakes_get_a_warning(save, content, warning):
    with pytest.warns(DissensusWarning, match=warning):
        read(RATINGS, verdicts=save(content, "gpt.csv"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"verdicts": pl.DataFrame({"item": "a", "answer": 1})}, "Rename the answers' column to 'rating'"),
        ({"verdicts": pl.DataFrame({"doc_id": "a", "rating": 1})}, "Rename 'doc_id' to 'item'"),
        ({"verdicts": pl.DataFrame({"item": "a", "judge": range(1001), "rating": 1})}, "the limit is 1,000"),
        ({"verdicts": pl.DataFrame({"item": "A1", "rating": 1})}, "has 'A1', and the items are 'a', 'b'"),
        ({"verdicts": pl.DataFrame({"item": "a", "p_2": 0.4})}, "Give each level of the scale a column"),
        ({"judge": "gpt"}, "none called 'gpt'. Its raters are 'u'"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(DissensusError, match=message):
        read(RATINGS, **options)


def test_files_of_verdicts_are_inputs():
    assert [path.name for path in inputs_of({"verdicts": ["v.csv", RATINGS]}, "r.csv")] == ["v.csv", "r.csv"]
