"""What every method promises."""

import json
import shutil

import numpy as np
import pytest
from samples import study
from tiny_models import contract_arguments

import dissensus
from dissensus.models.registry import METHODS, PAPER_OBJECTIVES

TEXTS = [
    "a kind note",
    "a cruel reply",
    "a divisive post",
    "a plain remark",
    "",
    "a kind note",
    "long " * 600,
]
EVERYTHING = ["p_1", "p_2", "p_3", "p_4", "p_5", "mean", "variance", "opposition", "p_disagree"]
FEWER_COLUMNS = {"variance": ["variance"], "binary-ce": ["mean", "variance", "opposition"]}


@pytest.fixture(scope="module", params=METHODS)
def arguments(request, tmp_path_factory):
    frozen = request.param in ("mixture", *PAPER_OBJECTIVES)
    own = {} if frozen else contract_arguments(request.param, tmp_path_factory.mktemp("encoder"))
    return {"method": request.param, **own}


@pytest.fixture(scope="module")
def model(arguments):
    return dissensus.train(study(), **arguments)


def figures(model, texts=TEXTS):
    return model.predict(texts).to_polars().drop("item", "text", "unfamiliar")


def test_it_writes_the_columns_that_it_really_predicts(model):
    table = figures(model)
    assert table.columns == FEWER_COLUMNS.get(model.method.name, EVERYTHING)
    assert table.height == len(TEXTS)
    assert np.isfinite(table.to_numpy()).all() and (table.to_numpy() >= 0).all()
    if "p_1" in table:
        np.testing.assert_allclose(table[EVERYTHING[:5]].sum_horizontal(), 1, atol=1e-6)


def test_it_learns(model):
    kind, cruel, divisive, *_ = figures(model).to_dicts()
    if "mean" in kind:
        assert cruel["mean"] > kind["mean"] + 1
    else:
        assert divisive["variance"] > kind["variance"] + 1


def test_it_marks_a_text_in_another_language_and_moves_it_towards_the_constant(model, tmp_path):
    model.save(tmp_path / "model")
    foreign = "это жестокое сообщение написано на совершенно другом языке"
    predicted = dissensus.load(tmp_path / "model").predict(["a cruel reply", foreign])
    assert predicted.unfamiliar.tolist() == [False, True]
    assert predicted.variance[1] == pytest.approx(model.constant.variance, abs=0.15)
    assert "words and word pieces" in model.card


def test_a_prediction_does_not_depend_on_its_batch(model, monkeypatch):
    monkeypatch.setenv("DISSENSUS_CACHE", "off")
    alone = np.vstack([figures(model, [text]) for text in TEXTS])
    np.testing.assert_allclose(figures(model), alone, atol=1e-5)


def test_the_same_seed_gives_the_same_model(model, arguments):
    assert figures(dissensus.train(study(), **arguments)).equals(figures(model))


def test_a_saved_model_is_data_only_and_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "first")
    moved = shutil.move(tmp_path / "first", tmp_path / "moved")
    dissensus.load(moved).save(moved)
    loaded = dissensus.load(moved)
    assert figures(loaded).equals(figures(model))
    assert loaded.card == model.card
    manifest = json.loads((tmp_path / "moved/manifest.json").read_text())
    assert (manifest["format_version"], manifest["method"]) == (3, model.method.name)
    assert {name.rpartition(".")[2] for name in manifest["files"]} <= {"safetensors", "json", "txt", "jinja"}


def test_it_can_be_evaluated_beside_a_constant(model):
    evaluation = dissensus.evaluate(model, study(items=24, seed=1))
    assert "variance_mse" in evaluation.scores
    assert evaluation.baseline.keys() == evaluation.scores.keys()
    assert evaluation.overlap == 0
