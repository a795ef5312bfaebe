"""Reading beside a model: its scale and columns, and the texts to predict for."""

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dissensus import DissensusError, DissensusWarning, read
from dissensus.core.scale import Scale
from dissensus.core.schema import Columns, Input, Schema
from dissensus.reading import as_ratings, iter_items
from dissensus.reading.containers import files
from dissensus.writing import write_table

pytestmark = pytest.mark.usefixtures("flags")

TRAINED = {
    "columns": (
        "id,body,who,score\n1,a,u,0\n2,b,u,2\n2,b,v,1\n",
        "--item id --text body --rater who --rating score",
    ),
    "glob": ("text,r1,r2\na,0,\nb,2,1\n", "--rating r*"),
    "counts": ("text,n0,n1,n2\na,1,0,0\nb,0,1,1\n", "--layout counts"),
    "respondents": ("who,a,b\nu,0,2\nv,,1\n", "--layout respondents --rater who"),
    "format": ("offensiveYN,WorkerId,HITId,post\n0,u,1,a\n1,u,2,b\n0.5,v,2,b\n", "--format sbic"),
}


def texts(source, like=None, **arguments):
    return pl.concat(
        batch.frame for batch in iter_items(source, arguments.pop("options", {}), like=like, **arguments)
    )


@pytest.mark.parametrize("kind", TRAINED)
def test_a_model_reads_its_own_kind_of_file_and_plain_ones(save, tmp_path, kind):
    content, flags = TRAINED[kind]
    words = flags.replace("--", "").split()
    original = save(content)
    training = read(original, **dict(zip(words[::2], words[1::2], strict=True)))
    write_table(training.to_polars(), tmp_path / "tidy.csv")
    plain = save("text,source\na,x\nb,y\n", "plain.csv")
    for path in (original, tmp_path / "tidy.csv"):
        assert as_ratings(path, {}, like=training.schema).counts.tolist() == [[1, 0, 0], [0, 1, 1]]
    for path in (original, tmp_path / "tidy.csv", plain, save("a\nb\n", "lines.txt")):
        assert texts(path, training.schema)["text"].unique(maintain_order=True).to_list() == ["a", "b"]
    assert as_ratings(plain, {}, like=training.schema, keep_unrated=True).counts.tolist() == [[0, 0, 0]] * 2


def test_a_models_scale_is_used_as_it_is(save):
    like = read(pl.DataFrame({"ratings": [[1, 2, 3]]}), camps="1,2").schema
    assert as_ratings(save("text,rating\na,3\n"), {}, like=like).scale == like.scale
    worded = as_ratings(save("text,rating\na,mid\n"), {"scale": "low,mid,high"}, like=like)
    assert (worded.scale, worded.counts.tolist()) == (like.scale, [[0, 1, 0]])
    assert as_ratings(read(save("text,rating\na,3\n")), {}, like=like).counts.tolist() == [[0, 0, 1]]
    for source, options, message in [
        (save("text,rating\na,4\n"), {}, "row 2: the rating '4' is not on the scale"),
        (read(save("text,rating\na,4\n")), {}, "'4' are not on the scale"),
        (save("text,rating\na,4\n"), {"scale": "3,2,1"}, "does not match the model's scale"),
    ]:
        with pytest.raises(DissensusError, match=message):
            as_ratings(source, options, like=like)


def test_a_missing_context_is_a_warning(save):
    like = read(save("reply,prompt,rating\na,p,1\n"), text=["reply", "prompt"]).schema
    assert texts(save("text,context\nb,q\n"), like).row(0) == ("1", "b", "q")
    with pytest.warns(DissensusWarning, match="trained with context"):
        assert texts(save("reply\nb\n"), like).row(0) == ("1", "b", "")
    with pytest.warns(DissensusWarning, match="trained with context"):
        as_ratings(save("text,rating\nb,1\n"), {}, like=like)


def test_rows_without_ids_are_numbered_across_files_as_read_numbers_them(save):
    paths = [save("text,rating\na,1\na,2\n\nb,1\n"), save([{"text": "c", "rating": 1}], "more.jsonl")]
    assert texts(paths).select("item", "text").rows() == [("1", "a"), ("2", "a"), ("3", "b"), ("4", "c")]
    assert read(paths).items["item"].to_list() == ["1", "3", "4"]


def test_a_text_file_has_a_text_a_line(save):
    lines = ["text", 'well, "no"; rating', "a\tb", "x\u2028y"]
    assert texts(save("\r\n\r\n".join(lines), "a.txt"))["text"].to_list() == lines


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(
    st.lists(st.sampled_from("123"), min_size=1, max_size=9),
    st.integers(1, 4),
    st.sampled_from(["csv", "jsonl"]),
)
def test_adjacent_rows_of_an_id_collapse_across_batches(tmp_path, monkeypatch, ids, size, suffix):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 50)
    path = tmp_path / f"texts.{suffix}"
    write_table(pl.DataFrame({"item": ids, "text": ids, "rating": "nonsense", "n": range(len(ids))}), path)
    batches = [batch.frame for batch in iter_items(path, {}, keep=["n"], batch_rows=size)]
    firsts = [(item, str(n)) for n, item in enumerate(ids) if ids[n - 1 : n] != [item] or n == 0]
    assert pl.concat(batches).select("item", "n").rows() == firsts
    assert {batch.height for batch in batches[:-1]} <= {size}


def test_an_id_with_two_texts_is_refused_but_files_may_restart_their_ids(save):
    with pytest.raises(DissensusError, match=r"row 3 and .*row 4"):
        texts(save("item,text\n1,a\n2,b\n2,c\n"), batch_rows=2)
    assert texts([save("item,text\n1,a\n", "a.csv"), save("item,text\n1,b\n", "b.csv")]).height == 2


def test_kept_columns_and_raters(save):
    path = save("text,context,rater,rating,topic\na,c,u,,x\na,c,u,1,y\na,c,v,oops,z\n")
    assert texts(path, keep=["context", "text", "topic"]).columns[3:] == ["input_context", "topic"]
    pairs = texts(path, by_rater=True, keep=["topic"])
    assert pairs.rows() == [("1", "a", "c", "u", "x"), ("1", "a", "c", "v", "z")]
    wide = texts(save("text,ana,ben\na,1,\nb,1,2\n"), by_rater=True, options={"layout": "wide"})
    assert wide.select("text", "rater").rows() == [("a", "ana"), ("b", "ana"), ("b", "ben")]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("id,tweet\n1,what a fine day\n", {}, "--text tweet"),
        ("text\n", {}, "no texts"),
        ("text\na\n", {"keep": ["topic"]}, "no column 'topic' for --keep"),
        ("text\na\n", {"by_rater": True}, "--by-rater needs raters"),
    ],
)
def test_mistakes(save, content, arguments, message):
    with pytest.raises(DissensusError, match=message):
        texts(save(content), **arguments)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_first_batch_comes_before_the_end_is_read(save, monkeypatch, suffix):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", 200)
    content = "text\n" + "a\n" * 500 + '"' if suffix == "csv" else '{"text": "a"}\n' * 500 + "{"
    batches = iter_items(save(content, f"a.{suffix}"), {}, batch_rows=10)
    assert len(next(batches)) == 10
    with pytest.raises(DissensusError, match=r" 50[12] "):
        list(batches)


def test_parquet_is_read_in_slices(tmp_path):
    write_table(pl.DataFrame({"item": range(70_000), "text": "a"}), tmp_path / "a.parquet")
    assert texts(tmp_path / "a.parquet")["item"].cast(int).to_list() == list(range(70_000))


@pytest.mark.parametrize(("is_literal", "share", "score"), [(True, 1, -1), (False, 0.25, float("nan"))])
def test_a_model_gets_verdicts_as_it_was_fitted_to_them(is_literal, share, score):
    scale = Scale(("0", "1"))
    inputs = (Input("elm", "rating" if is_literal else "shares", scale=scale), Input("oak", "score"))
    like = Schema(scale, Columns(missing=("-1",), literal_verdicts=is_literal), False, inputs=inputs)
    verdicts = pl.DataFrame(
        {
            "item": list("aabb"),
            "judge": ["elm", "oak"] * 2,
            "p_1": [0.25, None] * 2,
            "score": [None, -1, None, 2],
        }
    )
    (items,) = iter_items(pl.DataFrame({"item": ["a", "b"], "text": "hi"}), {"verdicts": verdicts}, like=like)
    assert [each.values[0, -1] for each in items.verdicts] == pytest.approx([share, score], nan_ok=True)
