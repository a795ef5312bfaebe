"""Models that earlier releases saved still predict what they did. Format 1 has one for each method."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import study

import dissensus
from dissensus.core.items import Items
from dissensus.models.registry import METHODS

FIXTURES = Path(__file__).parent / "fixtures/methods-format-1"
SAVED = json.loads((FIXTURES / "predictions.json").read_text())
# The one model with the default encoder, a context and eleven levels, whose camps are the old ones.
ARGUMENTS = {"mixture-wide": {"contexts": ["after s0-1"] * 5, "cut": 5}}


def open_fixture(name, scratch):
    """A manifest names its encoder by an absolute path, which differs between clones."""
    manifest = shutil.copytree(FIXTURES / name, scratch / name) / "manifest.json"
    manifest.write_text(
        manifest.read_text().replace("ENCODERS", (FIXTURES / "encoders").resolve().as_posix())
    )
    return dissensus.load(manifest.parent)


@pytest.mark.parametrize("name", [*METHODS, "mixture-wide"])
def test_it_predicts_what_it_did_and_again_once_saved_anew(name, tmp_path):
    model = open_fixture(name, tmp_path)
    model.save(tmp_path / "anew")
    expected = SAVED["predictions"][name]
    for each in (model, dissensus.load(tmp_path / "anew")):
        table = each.predict(SAVED["texts"], **ARGUMENTS.get(name, {})).to_polars().drop("item", "text")
        assert table.columns == [*expected, "unfamiliar"] and table["unfamiliar"].is_null().all()
        np.testing.assert_allclose(table.drop("unfamiliar").to_numpy().T, list(expected.values()), atol=2e-4)


def test_a_format_1_model_keeps_its_camps_and_format_2_spells_them_out(tmp_path):
    model = open_fixture("mixture-wide", tmp_path)
    assert model.scale.camp_bounds == (5, 6)
    model.save(tmp_path / "anew")
    saved = json.loads((tmp_path / "anew/manifest.json").read_text())
    assert saved["criteria"][0]["scale"]["camps"] == ["4", "6"]


def test_a_format_2_model_with_criteria_verdicts_features_and_groups_predicts_what_it_did():
    folder = FIXTURES.with_name("model-format-2")
    saved, models = json.loads(folder.with_suffix(".json").read_text()), dissensus.load(folder)
    items, verdicts = pl.DataFrame(saved["items"]), pl.DataFrame(saved["verdicts"])
    tables = {
        "plain": models.predict(items, verdicts=verdicts, cut=2).to_polars(),
        "jury": models.predict(items, verdicts=verdicts, jury=["team=a:2", "team=b"]).to_polars(),
        "by_rater": models.predict_by_rater(items, verdicts=verdicts),
    }
    for name, table in tables.items():
        assert table.drop_in_place("unfamiliar").is_null().all()
        assert_frame_equal(table, pl.DataFrame(saved[name], schema=table.schema), abs_tol=1e-4)


# Between processors, the last bit of a float moves a few of the 8-bit network's roundings.
@pytest.mark.parametrize(("name", "tolerance"), [("minilm", 0.03), ("static", 1e-4)])
def test_a_format_2_model_on_our_own_encoder_passes_its_probe_and_predicts_what_it_did(name, tolerance):
    folder = FIXTURES.with_name("encoders-format-2")
    saved = json.loads((folder / "predictions.json").read_text())
    table = dissensus.load(folder / name).predict(saved["texts"], cut=3).to_polars()
    for column, expected in saved["predictions"][name].items():
        np.testing.assert_allclose(table[column], expected, atol=tolerance, rtol=tolerance)


def test_a_format_3_model_predicts_and_knows_what_it_did():
    folder = FIXTURES.with_name("model-format-3")
    saved, model = json.loads(folder.with_suffix(".json").read_text(encoding="utf-8")), dissensus.load(folder)
    items, verdicts = pl.DataFrame(saved["items"]), pl.DataFrame(saved["verdicts"])
    table = model.predict(items, verdicts=verdicts, cut=4).to_polars()
    assert_frame_equal(table, pl.DataFrame(saved["predictions"], schema=table.schema), abs_tol=1e-4)
    assert table["unfamiliar"].any()
    assert model.was_trained_on(Items.of_texts(items["text"].to_list())).tolist() == saved["trained_on"]


@pytest.mark.parametrize("name", ["mixture", "kl"])
def test_an_older_model_knows_its_texts_in_another_case_also_once_saved_anew(name, tmp_path):
    model = open_fixture(name, tmp_path)
    model.save(tmp_path / "anew")
    trained = study(8, panel=3)["text"].unique(maintain_order=True)
    texts = [*trained.str.to_uppercase(), *study(8, seed=7)["text"].unique()]
    for each in (model, dissensus.load(tmp_path / "anew")):
        assert each.was_trained_on(Items.of_texts(texts)).tolist() == [True] * 8 + [False] * 8


def test_it_keeps_its_way_of_reading_verdicts_when_saved_anew(tmp_path):
    open_fixture("mixture", tmp_path).save(tmp_path / "anew")
    assert dissensus.load(tmp_path / "anew").schema.columns.literal_verdicts
