"""Which item a verdict is about. For each stop, the test then follows the message's advice."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dissensus import DissensusError, DissensusWarning, read
from dissensus.core.items import Items
from dissensus.reading import iter_items, read_criteria
from dissensus.reading.verdicts.gold import read_gold

RATINGS = pl.DataFrame(
    {"item": list("abcd"), "text": ["one", "two", "three", "four"], "rating": [1, 2, 3, 3]}
)


@pytest.fixture
def case(tmp_path, monkeypatch):
    def enter(name):
        monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "joins" / name, tmp_path / name))

    return enter


def frame(name):
    return pl.read_csv(name, infer_schema=False)


def errors(ratings):
    """For each judge, its mean distance from the people's mean, in steps."""
    people = ratings.counts @ ratings.scale.values / ratings.counts.sum(axis=1)
    return {
        each.judge: round(float(np.abs(each.values @ ratings.scale.values - people).mean()), 2)
        for each in ratings.own_verdicts
    }


def means(verdicts, ratings=RATINGS, **options):
    (judge,) = read(ratings, verdicts=verdicts, **options).own_verdicts
    return [None if np.isnan(each) else each for each in (judge.values @ judge.scale.values).tolist()]


def test_ids_that_repeat_across_systems(case):
    case("shared-ids")
    for options in ({}, {"item": ["item", "system"]}, {"by": "system"}):
        assert errors(read("ratings.csv", verdicts="verdicts.csv", **options)) == {"gpt": 0}
    both = frame("verdicts.csv").select("item", "system", "rating", rater="system")
    with pytest.raises(DissensusError, match=r"differ in 'system': 'old', 'new'.*item=\['item', 'system'\]"):
        read(both, verdicts="verdicts.csv")
    assert errors(read(both, verdicts="verdicts.csv", item=["item", "system"])) == {"gpt": 0}


def test_a_column_that_the_ratings_have_too_joins_the_key():
    verdicts = pl.DataFrame({"item": list("aabb"), "system": ["old", "new"] * 2, "rating": [1, 2, 1, 3]})
    assert means(verdicts, RATINGS.with_columns(system=pl.lit("new"))) == [2, 3, None, None]
    systems = RATINGS.with_columns(system=pl.Series(["old", "new"] * 2))
    assert means(verdicts.filter(system="old"), systems) == [1, None, None, None]


@pytest.mark.parametrize(
    "column",
    [
        {"sample": [1, 2] * 4},
        {"runId": list("xy") * 4},
        {"output_tokens": [4, 5] * 4},
        {"why": list("stuvwxyz")},
        {"word": ["low", "high"] * 4},
    ],
)
def test_rows_are_samples_where_nothing_else_tells_them_apart(column):
    assert means(pl.DataFrame({"item": list("aabbccdd"), "rating": [1, 3] * 4, **column})) == [2] * 4


@pytest.mark.parametrize("name", ["model", "prompt", "aspect", "evaluator"])
def test_rows_that_a_column_tells_apart_are_no_samples(name):
    verdicts = pl.DataFrame(
        {"item": list("aabbccdd"), name: list("xy") * 4, "rating": [1, 3, 3, 1, 2, 2, 1, 3]}
    )
    with pytest.raises(DissensusError, match=f"{name!r}.*rename it to 'judge'"):
        read(RATINGS, verdicts=verdicts)
    assert [each.judge for each in read(RATINGS, verdicts=verdicts.rename({name: "judge"})).own_verdicts] == [
        *"xy"
    ]
    assert means(verdicts.rename({name: "sample"})) == [2] * 4


def test_files_of_one_name_are_two_judges_unless_they_are_parts(case):
    case("same-file-name")
    files = ["good/verdicts.csv", "bad/verdicts.csv"]
    found = errors(read("ratings.csv", verdicts=files))
    assert found["good/verdicts"] < 0.5 < 1 < found["bad/verdicts"]
    whole = frame(files[0])
    whole[:30].write_csv(files[0])
    whole[30:].write_csv(files[1])
    assert errors(read("ratings.csv", verdicts=files)) == {"verdicts": found["good/verdicts"]}


def test_a_file_goes_with_the_criterion_in_its_name(case):
    case("no-criterion")
    study = read("ratings.csv", verdicts=["coherence.csv", "fluency.csv"], scale="1..5")
    assert all(errors(each)["gpt"] < 0.5 for each in study.values())
    files = [shutil.copy(f"{name}.csv", f"{name[:3]}.csv") for name in study]
    with pytest.raises(DissensusError, match=r"coh\.csv and flu\.csv both.*Say so in a column 'criterion'"):
        read("ratings.csv", verdicts=files)
    for name, file in zip(study, files, strict=True):
        frame(file).with_columns(criterion=pl.lit(name)).write_csv(file)
    mended = read("ratings.csv", verdicts=files, scale="1..5")
    assert list(map(errors, mended.values())) == list(map(errors, study.values()))


def test_a_judges_files_are_samples_unless_they_may_be_systems(save):
    ratings = pl.DataFrame({"item": "a", "system": ["old", "new"], "rating": [1, 3]})
    content = "item,judge,rating\na,gpt,{}\n".format
    runs = [save(content(1), "run1.csv"), save(content(3), "run2.csv")]
    assert means(runs, ratings, by="system") == [2, 2]
    with pytest.raises(DissensusError, match=r"several such items. Add what tells them apart: 'system'"):
        means([save(content(1), "old.csv"), save(content(3), "new.csv")], ratings, by="system")
    content = "item,judge,system,rating\na,gpt,{},{}\n".format
    files = [save(content("old", 1), "old.csv"), save(content("new", 3), "new.csv")]
    assert means(files, ratings, by="system") == [1, 3]
    with pytest.raises(DissensusError, match="may differ in 'system'"):
        means(files)
    numbered = [frame(file).with_columns(sample=number) for number, file in enumerate(files)]
    assert means(numbered)[0] == 2


def test_row_numbers_never_join_written_ids(case):
    case("row-numbers")
    with pytest.raises(DissensusError, match=r"the items have no ids.*Add a column 'text'"):
        read("ratings.csv", verdicts="verdicts.csv")
    with_texts = frame("verdicts.csv").with_columns(frame("by-text.csv")["text"])
    right = errors(read("ratings.csv", verdicts="by-text.csv"))
    assert errors(read("ratings.csv", verdicts=with_texts)) == right
    assert right["m"] < 0.4


def test_with_neither_ids_nor_texts_verdicts_follow_the_order_if_they_are_as_many():
    matrix = np.array([[1, 1], [2, 3], [3, 3]])
    for ids in ({}, {"item": [1, 2, 3]}, {"item": [0, 1, 2]}):
        assert means(pl.DataFrame({**ids, "rating": [3, 2, 1]}), matrix) == [3, 2, 1]
    with pytest.raises(DissensusError, match="2 rows are not one for each of 3 items"):
        means(pl.DataFrame({"rating": [3, 2]}), matrix)
    with pytest.raises(DissensusError, match="has ids of its own"):
        means(pl.DataFrame({"item": [3, 1, 2], "rating": 1}), matrix)


def test_texts_must_bear_the_ids_out():
    verdicts = RATINGS.with_columns(rating=pl.Series([3, 2, 1, 1]))
    shifted = verdicts.with_columns(item=pl.Series(list("bcda")))
    with pytest.raises(DissensusError, match="'a' has the text 'one', and in the frame 'four'"):
        means(shifted)
    numbered = verdicts.with_columns(item=pl.Series([1, 2, 3, 4]))
    shortened = verdicts.with_columns(pl.col("text").str.head(3).str.to_uppercase())
    assert means(shifted.drop("item")) == means(numbered) == means(shortened) == [3, 2, 1, 1]


def test_one_id_with_two_texts_is_two_items():
    verdicts = pl.DataFrame({"item": "a", "text": ["one", "other"], "rating": [1, 3]})
    assert means(verdicts)[0] == 1
    with pytest.raises(DissensusError, match="with different texts"):
        means(verdicts, RATINGS.drop("text"))
    assert means(verdicts.rename({"text": "reply"}), RATINGS.drop("text"))[0] == 2


def test_gold_answers_are_joined_in_the_same_way():
    study = read_criteria(RATINGS, {})
    gold = pl.DataFrame({"text": ["four", "two", "five"], "Gold": [1, 3, 2]})
    assert read_gold(gold, study, {})[""].tolist() == [-1, 2, -1, 0]
    with pytest.raises(DissensusError, match="more than one answer for 'b'"):
        read_gold(gold.with_columns(text=pl.lit("two")), study, {})
    with pytest.raises(DissensusError, match=r"not on the scale \(1 < 2 < 3\) for 'b'"):
        read_gold(gold.with_columns(pl.col("Gold") + 1), study, {})


def test_ids_that_only_look_alike_stop_the_run(case):
    case("padded-ids")
    with pytest.raises(DissensusError, match=r"has '0+(\d+)' where the items have '\1'.* 99 look alike"):
        read(["ratings.csv", "items.csv"], by="system", verdicts="verdicts.csv")
    mended = frame("verdicts.csv").cast({"item": int})
    ratings = read(["ratings.csv", "items.csv"], by="system", verdicts=mended)
    assert ratings.own_verdicts[0].answered.all()
    with pytest.raises(DissensusError, match="99 look alike"):
        list(iter_items("items.csv", {"verdicts": "verdicts.csv"}, batch_rows=64))
    as_floats = Items.concat(list(iter_items("items.csv", {"verdicts": mended.cast({"item": float})})))
    assert as_floats.verdicts[0].answered.all()


def test_one_look_alike_among_many_is_a_caveat():
    ratings = pl.DataFrame({"item": [f"doc-{number}" for number in range(50)], "rating": [1, 2] * 25})
    with pytest.warns(DissensusWarning, match="has 'Doc_07' where the items have 'doc-7'"):
        assert means(ratings.with_columns(pl.col("item").replace("doc-7", "Doc_07")), ratings)[7] is None


def test_missing_holds_for_every_kind_of_verdict(case):
    case("missing-score")
    (scores,) = read("ratings.csv", verdicts="verdicts.csv", missing=-1).own_verdicts
    assert (scores.answered.sum(), scores.failures.sum()) == (129, 0)
    answers = [
        {"rating": ["1", "Skipped: too long", "0", "Sorry"]},
        {"score": ["1", "Skipped: too long", "0.0", "Sorry"]},
        {"p_0": ["0", "skipped", "0.9", "0"], "p_1": ["1", "", "0.1", "Sorry"], "p_2": "0"},
    ]
    for columns in answers:
        verdicts = pl.DataFrame({"item": list("abcd"), **columns})
        with pytest.warns(DissensusWarning, match="off the scale"):
            (judge,) = read(RATINGS, verdicts=verdicts, missing=["skipped*", 0]).own_verdicts
        assert (judge.samples.tolist(), judge.failures.tolist()) == ([1, 0, 0, 0], [0, 0, 0, 1])


def test_a_mapping_of_judges_is_read_as_that_of_the_people_is(case):
    case("verdict-mapping")
    found = read("people.json", layout="respondents", verdicts="judges.json").own_verdicts
    assert {each.judge: (each.values @ each.scale.values)[:3].tolist() for each in found} == {
        "bot_a": [3, 2, 4],
        "bot_b": [4, 1, 4],
    }


@pytest.mark.parametrize(
    ("people", "machines", "options"),
    [
        ("id,who,mark\na,u,1\nb,u,2\n",
         "id,who,mark\na,gpt,2\nb,gpt,1\n", {"item": "id", "rater": "who", "rating": "mark"}),
        ("post,mark\nx y,1\nz,2\n", "post,mark\nz,1\nx  y,2\n", {"text": "post", "rating": "mark"}),
        ("item,score\na,1\nb,2\n", "item,score\na,2\nb,1\n", {"rating": "score"}),
        ("item,u,v\na,1,1\nb,2,2\n", "item,gpt\na,2\nb,1\n", {"layout": "wide"}),
        ("item,u,v\na,1,1\nb,2,2\n", "item,gpt\na,2\nb,1\n", {"rating": ["u", "v"]}),
        ("item,u,v\na,1,1\nb,2,2\n", "item,rating\na,2\nb,1\n", {"layout": "wide"}),
        ("item,rating\na,1\nb,2\n", 'item,ratings\na,"[2, 2]"\nb,[1]\n', {}),
        ("item,rating\na,1\nb,2\n", "item,rater,rating\na,gpt,2\nb,gpt,1\n", {}),
        ("item,rating\na,1\nb,2\n", "item,p_2\na,1\nb,0\n", {}),
        ("item,1,2\na,2,0\nb,0,2\n", "item,1,2\na,0,5\nb,5,0\n", {"layout": "counts"}),
    ],
)  # fmt: skip
def test_verdicts_take_the_shapes_and_flags_of_ratings(save, people, machines, options):
    (judge,) = read(save(people), verdicts=save(machines, "gpt.csv"), **options).own_verdicts
    assert (judge.judge, judge.values.tolist()) == ("gpt", [[0, 1], [1, 0]])


def test_confidence_is_an_input_except_for_a_model_that_was_trained_without():
    verdicts = pl.DataFrame({"item": list("aabc"), "rating": 1, "confidence": ["60%", "80%", "50", None]})
    (judge,) = read(RATINGS, verdicts=verdicts).own_verdicts
    assert (judge.kind, judge.input.width) == ("rating", 1)
    np.testing.assert_array_equal(judge.confidence, [70, 50, np.nan, np.nan])
    like = read(RATINGS, verdicts=verdicts.drop("confidence")).schema
    (items,) = iter_items(RATINGS, {"verdicts": verdicts}, like=like)
    assert items.inputs == like.inputs


def test_runs_are_samples_only_if_they_are_numbered():
    verdicts = pl.DataFrame({"item": list("abcd" * 2), "rating": [1, 2, 3, 3, 1, 2, 1, 2]})
    numbered, named = (
        verdicts.with_columns(run_name=pl.Series(np.repeat(names, 4)))
        for names in (["run-1", "run-2"], ["elm", "oak"])
    )
    assert read(RATINGS, verdicts=numbered).own_verdicts[0].samples.tolist() == [2] * 4
    with pytest.raises(DissensusError, match="differ in 'run_name'"):
        read(RATINGS, verdicts=named)
    assert len(read(RATINGS, verdicts=named.rename({"run_name": "judge"})).own_verdicts) == 2


@pytest.mark.parametrize("start", [0, 1])
def test_ids_that_count_from_another_start_stop(start):
    people = RATINGS.with_columns(item=pl.int_range(4) + 1 - start)
    verdicts = RATINGS.select("rating", item=pl.int_range(4) + start)
    with pytest.raises(DissensusError, match=f"count from {start}, and the items' from {1 - start}"):
        read(people, verdicts=verdicts)
    assert read(people, verdicts=verdicts.with_columns(people["item"])).own_verdicts[0].answered.all()
    assert (
        read(people, verdicts=verdicts.filter(pl.col("item") != 4 * start)).own_verdicts[0].samples.sum() == 3
    )


def test_one_object_may_map_ids_to_levels(save):
    (judge,) = read(RATINGS, verdicts=save({"d": 1, "a": 3, "b": None, "c": 2}, "elm.json")).own_verdicts
    assert (judge.judge, judge.values[judge.answered].argmax(axis=1).tolist()) == ("elm", [2, 1, 0])
