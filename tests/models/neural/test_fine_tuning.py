"""Each fine-tuned method, trained for real on a tiny network."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from samples import FILLER, study
from tiny_models import contract_arguments, tiny_bert, tiny_llama, tiny_t5

import dissensus
from dissensus import DissensusError
from dissensus.encoders.pretrained import Source
from dissensus.models.neural import loop
from dissensus.models.neural.classifier import Classifier, ClassifierSettings

TEXTS = ["a kind note", "a cruel reply 123 456", "a divisive post", ""]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return str(tiny_bert(tmp_path_factory.mktemp("bert")))


def arguments_for(variant, folder, **settings):
    method, _, base = variant.partition("-")
    arguments = contract_arguments(method, folder)
    if base:
        arguments["encoder"] = str(tiny_llama(folder / base))
    return {"method": method, "encoder": arguments["encoder"], "settings": arguments["settings"] | settings}


def opposite_habits(items=48):
    """All agree on kind texts. On divisive ones, two raters always say 1 and two always say 3."""
    rows = [
        (f"a {word} {FILLER[number % 8]} {number}", rater, rating if word == "divisive" else 2)
        for number in range(items // 2)
        for word in ("kind", "divisive")
        for rater, rating in {"mild": 1, "meek": 1, "harsh": 3, "stern": 3}.items()
    ]
    return pl.DataFrame(rows, schema=["text", "rater", "rating"], orient="row")


@pytest.mark.parametrize("variant", ["majority", "soft", "ensemble", "instruct", "instruct-llama"])
def test_learns_saves_and_loads(variant, tmp_path):
    arguments, random_state = arguments_for(variant, tmp_path / "base"), torch.get_rng_state()
    model = dissensus.train(study(), **arguments)
    # `majority` is sure of itself on divisive texts, which costs it the cross entropy.
    metric = "wasserstein" if variant == "majority" else "cross_entropy"
    assert model.held_out.scores[metric].value < 0.85 * model.held_out.baseline[metric]
    shares = model.predict(TEXTS).shares
    assert shares[:2].argmax(axis=1).tolist() == [0, 4]
    alone = np.concatenate([model.predict([text]).shares for text in TEXTS])
    np.testing.assert_allclose(alone, shares, atol=1e-5)

    folder = tmp_path / "model"
    model.save(folder)
    if arguments["method"] != "instruct":
        shutil.rmtree(tmp_path / "base")
    loaded = dissensus.load(folder)
    loaded.save(folder)
    for copy in (loaded, dissensus.load(folder)):
        np.testing.assert_allclose(copy.predict(TEXTS).shares, shares, atol=1e-6)
        assert copy.card == model.card
    assert torch.equal(torch.get_rng_state(), random_state)


@pytest.mark.parametrize("variant", ["ensemble", "instruct", "instruct-llama"])
def test_raters_with_opposite_habits_get_different_sub_models(variant, tmp_path):
    arguments = arguments_for(
        variant, tmp_path, shared_epochs=3, epochs=6, batch_size=8, top=4, combine="votes"
    )
    model = dissensus.train(opposite_habits(), **arguments)
    method, texts = model.method, ["a divisive note 7", "a kind note 7"]
    inputs = method.network.tokenize(pl.DataFrame({"text": texts, "context": ""}))
    votes = dict(
        zip(method.accuracies, method.member_shares(inputs, 4).argmax(axis=-1).tolist(), strict=True)
    )
    assert votes == {"rater mild": [0, 1], "rater meek": [0, 1], "rater harsh": [2, 1], "rater stern": [2, 1]}
    np.testing.assert_allclose(model.predict(texts).shares[0], (np.array([2, 0, 2]) + method.prior) / 5)


def test_a_random_rater_ranks_last_and_is_not_saved(tmp_path):
    rows = opposite_habits(96)
    noise = pl.Series(np.random.default_rng(0).integers(1, 4, rows.height))
    rows = rows.with_columns(rating=pl.when(pl.col("rater") == "mild").then(noise).otherwise("rating"))
    arguments = arguments_for("ensemble", tmp_path, shared_epochs=0, epochs=5, top=3)
    model = dissensus.train(rows, output=tmp_path / "model", **arguments)
    assert list(model.method.accuracies)[-1] == "rater mild"
    assert len(list((tmp_path / "model").glob("sub-model-*"))) == 3
    assert "n=3" in model.card
    assert "n=4" in model.card
    curve = model.method.curves[model.method.rule]
    assert model.held_out.scores["cross_entropy"].value == pytest.approx(curve[2])

    # A loaded model keeps its own sub-models when another is saved in its place.
    before = model.predict(TEXTS).shares
    dissensus.train(rows, output=tmp_path / "model", **arguments_for("ensemble", tmp_path, shared_epochs=0))
    np.testing.assert_array_equal(model.predict(TEXTS).shares, before)


def test_soft_keeps_the_minority_that_majority_drops(bert):
    rows = opposite_habits().filter(pl.col("rater") != "stern")
    settings = {"learning_rate": 0.003, "epochs": 12, "batch_size": 8}
    minority = {}
    for method in ("majority", "soft"):
        model = dissensus.train(rows, method=method, encoder=bert, settings=settings)
        assert model.method.history.training[-1] < model.method.history.training[0] / 3
        minority[method] = model.predict(["a divisive note 7"]).shares[0, 2]
    assert minority["majority"] < 0.05
    assert minority["soft"] == pytest.approx(1 / 3, abs=0.08)


@pytest.mark.parametrize("loss", ["cumulative-ce", "emd", "emd-mse"])
def test_ordinal_losses_learn_and_need_an_order(bert, loss):
    arguments = {
        "method": "soft",
        "encoder": bert,
        "settings": {"learning_rate": 0.003, "epochs": 6, "loss": loss},
    }
    held_out = dissensus.train(study(), **arguments).held_out
    assert held_out.scores["wasserstein"].value < 0.7 * held_out.baseline["wasserstein"]
    with pytest.raises(DissensusError, match="ordered scale"):
        dissensus.train(study(), nominal=True, **arguments)


def test_copies_of_a_text_keep_their_weight(bert, monkeypatch):
    rows = [(f"{n}", "a plain note", int(n < 30)) for n in range(40)]
    rows += [(f"x{n}", f"a kind post {n}", 0) for n in range(12)]
    frame = pl.DataFrame(rows, schema=["item", "text", "rating"], orient="row")
    settings = {"learning_rate": 0.003, "epochs": 40, "patience": 40}
    # To keep the epoch that fits the training rows best, they must serve for validation too.
    monkeypatch.setattr("dissensus.models.fitting.without_copies", lambda part, *_: part)
    with pytest.warns(dissensus.DissensusWarning):
        model = dissensus.train(frame, validation=frame, method="soft", encoder=bert, settings=settings)
    assert model.predict(["a plain note"]).shares[0, 1] == pytest.approx(0.75, abs=0.04)


@pytest.mark.parametrize("method", ["soft", "instruct"])
def test_learns_from_the_context_on_a_nominal_scale_with_anonymous_raters(method, tmp_path):
    rows = opposite_habits().select(
        context="text", text=pl.lit("a note"), rating=pl.col("text").str.extract("(kind|divisive)")
    )
    settings = {"text": "{context} {text}", "shared_epochs": 6} if method == "instruct" else {}
    model = dissensus.train(rows, nominal=True, **arguments_for(method, tmp_path, batch_size=8, **settings))
    predicted = model.predict(["a note"] * 2, contexts=["a divisive post 3", "a kind post 3"])
    assert predicted.shares.diagonal().min() > 0.7
    assert predicted.variance is None


def test_an_interrupted_ensemble_resumes_where_it_stopped(tmp_path, monkeypatch):
    arguments, rows = arguments_for("ensemble", tmp_path, shared_epochs=1, epochs=2), opposite_habits()
    learn, steps, stop_at = loop._State.learn, [], None

    def counted(*given):
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        steps.append(learn(*given))

    monkeypatch.setattr(loop._State, "learn", counted)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    unbroken = dissensus.train(rows, **arguments)
    total, stop_at = len(steps), len(steps) + 13
    with pytest.raises(KeyboardInterrupt):
        dissensus.train(rows, output=tmp_path / "model", **arguments)
    stop_at = None
    resumed = dissensus.train(rows, output=tmp_path / "model", **arguments)
    assert len(steps) == 2 * total
    np.testing.assert_array_equal(resumed.predict(TEXTS).shares, unbroken.predict(TEXTS).shares)
    assert not list(tmp_path.glob(".*"))


def test_instruct_stores_only_adapters_and_notices_another_base(tmp_path):
    arguments = arguments_for("instruct", tmp_path, shared_epochs=0)
    dissensus.train(opposite_habits(), output=tmp_path / "model", **arguments)
    manifest = json.loads((tmp_path / "model" / "manifest.json").read_text())
    adapters = manifest["files"].keys() - {"trained-on.safetensors", "lexicon.safetensors"}
    assert len(adapters) == manifest["criteria"][0]["state"]["top"]
    assert all("lora_" in key for name in adapters for key in load_file(tmp_path / "model" / name))
    with (Path(arguments["encoder"]) / "config.json").open("a") as config:
        config.write("\n")
    with pytest.raises(DissensusError, match="has changed"):
        dissensus.load(tmp_path / "model")


def test_inputs_match_the_tokenizers_own_and_report_cuts(bert):
    network = Classifier(Source(bert), 3, ClassifierSettings(max_tokens=8), with_context=True)
    items = pl.DataFrame({"text": ["a kind note", "kind " * 6, "kind " * 7], "context": ["yes no", "", ""]})
    inputs = network.tokenize(items)
    assert inputs.truncated.tolist() == [False, False, True]
    assert inputs.which.tolist() == [0, 1, 1]
    states = network.encoder(**network.tokenizer("a kind note", "yes no", return_tensors="pt"))
    expected = 10 * network.head(states.last_hidden_state.mean(1))
    torch.testing.assert_close(network(inputs.distinct[:1]), expected)


@pytest.mark.parametrize(
    ("frozen", "trained"), [(None, [True] * 3), (0, [False, True, True]), (2, [False] * 3)]
)
def test_frozen_layers(bert, frozen, trained):
    encoder = Classifier(Source(bert), 3, ClassifierSettings(frozen_layers=frozen), False).encoder
    parts = [encoder.embeddings, *encoder.encoder.layer]
    assert [any(one.requires_grad for one in part.parameters()) for part in parts] == trained


@pytest.mark.parametrize("build", [tiny_t5, tiny_llama])
def test_other_architectures_serve_as_the_encoder(build, tmp_path):
    settings = {"learning_rate": 0.003, "epochs": 5}
    encoder = build(tmp_path / "base")
    model = dissensus.train(
        study(), method="soft", encoder=encoder, settings=settings, output=tmp_path / "model"
    )
    assert model.predict(TEXTS).shares[:2].argmax(axis=1).tolist() == [0, 4]


@pytest.mark.parametrize(
    ("method", "encoder", "settings", "message"),
    [
        ("soft", "none", {}, "needs an encoder"),
        ("soft", "Xenova/all-MiniLM-L6-v2", {}, "cannot be fine-tuned"),
        ("soft", "./no/such/folder", {}, "does not exist"),
        ("soft", None, {"frozen_layers": 3}, "2 layers"),
        ("soft", None, {"max_tokens": 300}, "256 tokens at most"),
        ("soft", None, {"epochs": 0}, "at least 1"),
        ("ensemble", None, {"top": 2}, "at least 3"),
        ("ensemble", None, {"top": 6}, "at most the number of sub-models, 5"),
        ("instruct", None, {}, "needs a generative model"),
    ],
)
def test_refusals(bert, method, encoder, settings, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.train(study(20), method=method, encoder=encoder or bert, settings=settings)


@pytest.mark.parametrize("missing", ["tokenizer*", "model.safetensors", "config.json"])
def test_an_incomplete_encoder_folder_is_refused(tmp_path, missing):
    for file in tiny_bert(tmp_path).glob(missing):
        file.unlink()
    with pytest.raises(DissensusError, match=r"no tokenizer files|Could not load"):
        dissensus.train(study(20), method="soft", encoder=tmp_path)
