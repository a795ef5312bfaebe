from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import WordBackend, study

import dissensus
from dissensus.encoders import Encoder

TEXTS = ["a kind story", "a cruel story"]


def two_questions(items=40):
    """`rude` is on 1..5 and `polite` on 0..1; the first five items lack `polite`."""
    rude = study(items).with_columns(criterion=pl.lit("rude"))
    polite = rude.slice(25).with_columns(criterion=pl.lit("polite"), rating=(pl.col("rating") < 3).cast(int))
    return pl.concat([rude, polite])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("criteria") / "model"
    dissensus.train(two_questions(), encoder="none", output=folder)
    return folder


def test_each_criterions_model_is_the_one_that_it_would_get_alone(folder):
    models = dissensus.load(folder)
    assert list(models) == ["rude", "polite"] and "## polite" in models.card
    alone = dissensus.train(two_questions(), criteria="polite", encoder="none")
    assert len(models.predict(dissensus.read(two_questions()))["polite"]) == 40
    np.testing.assert_allclose(models.predict(TEXTS)["polite"].shares, alone.predict(TEXTS).shares)


def test_predict_writes_a_row_for_each_item_and_criterion(cli, folder):
    Path("in.txt").write_text("\n".join(TEXTS))
    assert (
        "does not divide the scale of 'polite'"
        in cli("predict", folder, "in.txt", "-o", "out.parquet", "--cut", 4).err
    )
    table = pl.read_parquet("out.parquet")
    assert table.select("item", "criterion").rows() == [
        ("1", "rude"),
        ("1", "polite"),
        ("2", "rude"),
        ("2", "polite"),
    ]
    assert table["p_5"].is_null().to_list() == table["p_majority"].is_null().to_list() == [False, True] * 2
    assert table.equals(dissensus.load(folder).predict(TEXTS, cut=4).to_polars())
    cli("predict", folder, "in.txt", "-o", "out.csv", "--criteria", "pol*")
    assert pl.read_csv("out.csv").columns[:4] == ["item", "text", "p_0", "p_1"]


def test_by_rater_covers_every_criterion(cli, folder):
    Path("in.csv").write_text("text,rater\na cruel note,r0\n")
    cli("predict", folder, "in.csv", "--by-rater", "-o", "out.csv")
    assert pl.read_csv("out.csv").select("criterion", "predicted").rows() == [("rude", 5), ("polite", 0)]


def test_each_text_is_encoded_once_with_the_cache_off(monkeypatch):
    backend = WordBackend()
    monkeypatch.setattr(Encoder, "backend", backend)
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    Path("encoder").mkdir()
    Path("encoder/config.json").write_text("{}")
    table = two_questions(20)
    table = pl.concat([table, table.filter(criterion="polite").with_columns(criterion=pl.lit("same"))])
    dissensus.train(table, encoder="encoder", output="model")
    assert sum(text.startswith("a ") and text[-1].isdigit() for text in backend.encoded) == 20
    predicted = dissensus.load("model").predict(TEXTS)
    assert [backend.encoded.count(text) for text in TEXTS] == [1, 1]
    np.testing.assert_allclose(predicted["same"].shares, predicted["polite"].shares)
