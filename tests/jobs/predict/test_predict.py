from pathlib import Path

import polars as pl
import pytest

import dissensus


def test_predict_keeps_order_and_duplicates_and_never_reads_ratings(cli, saved_model):
    Path("in.csv").write_text("item,text,rating,source\n1,b,junk,x\n1,b,,x\n2,a,99,y\n3,b,,z\n")
    cli("predict", saved_model, "in.csv", "-o", "out.jsonl", "--keep", "source")
    assert pl.read_ndjson("out.jsonl").select("text", "source").rows() == [("b", "x"), ("a", "y"), ("b", "z")]
    Path("in.txt").write_text("one, two\nNone\none, two\n")
    cli("predict", saved_model, "in.txt", "-o", "out.csv")
    assert pl.read_csv("out.csv")["text"].to_list() == ["one, two", "None", "one, two"]


def test_an_unknown_rater_gets_the_populations_shares(cli, saved_model):
    Path("in.csv").write_text("text,rater\na cruel note,r0\na cruel note,stranger\n")
    assert (
        "1 of 2 rows name an unknown rater"
        in cli("predict", saved_model, "in.csv", "--by-rater", "-o", "out.csv").err
    )
    written = pl.read_csv("out.csv")
    assert written["predicted"].to_list() == [5, 5]
    assert written["p_5"][1] == pytest.approx(
        dissensus.load(saved_model).predict(["a cruel note"]).shares[0, 4]
    )


def test_predict_marks_and_counts_unfamiliar_texts(cli, saved_model):
    Path("in.txt").write_text("a kind story\nЗавтра будет дождь\n", encoding="utf-8")  # noqa: RUF001
    assert "1 of 2 texts are unlike" in cli("predict", saved_model, "in.txt", "-o", "out.csv").err
    assert pl.read_csv("out.csv")["unfamiliar"].to_list() == [False, True]
