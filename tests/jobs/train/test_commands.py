import json
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from samples import study

import dissensus
from dissensus.models.card import keep_edits
from dissensus.models.default.method import MixtureMethod

TRAIN = ("train", "ratings.csv", "--encoder", "none", "-o", "model")


def test_train_predict_and_evaluate_with_a_teams_own_column_names(cli):
    names = {"item": "id", "text": "comment", "rater": "worker", "rating": "score"}
    study().rename(names).write_csv("ratings.csv")
    study(items=40, seed=1).rename(names).write_csv("test.csv")
    trained = cli(*TRAIN, "--item", "id", "--text", "comment", "--rater", "worker", "--rating", "score")
    assert "Constant" in trained.out and "beats the constant" in trained.out

    cli("predict", "model", "test.csv", "-o", "out.csv", "--cut", "4")
    predicted = pl.read_csv("out.csv")
    assert predicted["item"].to_list() == [f"s1-{number}" for number in range(40)]
    assert predicted.columns[-6:-1] == ["mean", "variance", "opposition", "p_disagree", "p_majority"]

    result = cli("evaluate", "model", "test.csv", "--json", "-o", "page.html")
    scores = json.loads(result.out)
    entropy = scores["scores"]["cross_entropy"]
    assert entropy["low"] < entropy["value"] < entropy["high"] < scores["baseline"]["cross_entropy"]
    assert "trained on" not in result.err and Path("page.html").exists()
    assert "trained on all 120 of these items" in cli("evaluate", "model", "ratings.csv", code=2).err


def test_long_texts_are_counted(cli):
    long = pl.when(pl.col("item") == "s0-0").then(pl.lit("word " * 300)).otherwise("text")
    study(items=20).with_columns(text=long).write_csv("ratings.csv")
    assert "1 of 20 texts were cut" in cli("train", "ratings.csv", "-o", "model").out
    assert "1 of 20 texts were cut" in cli("predict", "model", "ratings.csv", "-o", "out.csv").err


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", (), "empty"),
        ("body,rating\na,1\n", ("--text", "post"), "'body'"),
        ("text,rating\na,1\nb,7\n", ("--scale", "1,2,3"), "'7'"),
        ("text,rating\na,1\na,2\nb,1\n", (), "Too few items"),
        ("text,rating\na,1\n", ("--method", "forest"), "'mixture'"),
        ("text,rating\na,1\n", ("--set", "depth=3"), "'components'"),
        ("text,rating\na,1\n", ("--set", "components=many"), "should be a valid integer, not 'many'"),
    ],
)
def test_mistakes_in_training_are_explained(cli, content, flags, message):
    Path("ratings.csv").write_text(content)
    assert message in cli(*TRAIN, *flags, code=2).err.rpartition("Error:")[2]
    assert not Path("model").exists()


def newer(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"format_version": 99}))


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (newer, "Upgrade dissensus"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "heads.safetensors").write_text("x"), "heads.safetensors has changed"),
        (lambda folder: (folder / "scorer.safetensors").unlink(), "scorer.safetensors is missing"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_bad_model_folder_is_explained(cli, saved_model, harm, message):
    harm(shutil.copytree(saved_model, Path("model")))
    Path("in.txt").write_text("a\n")
    assert message in cli("predict", "model", "in.txt", "-o", "out.csv", code=2).err


def test_an_interrupted_train_leaves_the_earlier_model_whole(saved_model, monkeypatch):
    shutil.copytree(saved_model, "model")

    def interrupted(self, folder):
        (folder / "heads.safetensors").write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setattr(MixtureMethod, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        dissensus.train(study(items=20), encoder="none", output="model")
    assert dissensus.load("model").data_size["items"] == 120
    assert [entry.name for entry in Path().iterdir()] == ["model"]


@pytest.mark.parametrize("manifest", ["{", '{"format": "dissensus-model"}', None])
def test_training_again_mends_a_damaged_manifest(cli, saved_model, manifest):
    study(items=20).write_csv("ratings.csv")
    damaged = shutil.copytree(saved_model, Path("model")) / "manifest.json"
    damaged.unlink() if manifest is None else damaged.write_text(manifest)
    Path("model/mine.safetensors").write_text("mine")
    assert "did not write" in cli(*TRAIN, code=2).err
    Path("model/mine.safetensors").unlink()
    cli(*TRAIN)
    assert Path("model/README.md").read_text(encoding="utf-8") == dissensus.load("model").card


@pytest.mark.parametrize("format_1", [False, True])
def test_training_again_keeps_edits_to_the_card_and_renews_its_figures(cli, saved_model, format_1):
    study(items=20).write_csv("ratings.csv")
    earlier = Path(__file__).parents[2] / "fixtures/model-format-1" if format_1 else saved_model
    card = shutil.copytree(earlier, Path("model")) / "README.md"
    notes = "## Use\n\nOnly for the 2 forums.\n\n## Held-out"
    card.write_text(card.read_text().replace("## Held-out", notes) + "Ask Trust and Safety.\n")
    for _ in range(2):
        assert "Kept your edits" in cli(*TRAIN).err
        fresh = dissensus.load("model").card
        assert card.read_text() == fresh.replace("## Held-out", notes) + "Ask Trust and Safety.\n"


def test_a_line_that_the_user_replaced_stays_replaced_unless_the_new_model_changes_it():
    merged = keep_edits(
        "Toxicity\n\nscore 1 (poor)\n\nend\n", "Title\n\nscore 1\n\nend\n", "Title\n\nscore 2\n\nend\n"
    )
    assert merged == "Toxicity\n\nscore 1 (poor)\n\nscore 2\n\nend\n"


def test_nothing_of_the_users_is_overwritten(cli, saved_model):
    study(items=20).write_csv("ratings.csv")
    shutil.copytree(saved_model, "model")
    cli(*TRAIN)
    Path("model/notes.txt").write_text("mine")
    assert "did not write" in cli(*TRAIN, code=2).err
    assert "did not write" in cli("demo", "-o", "model", code=2).err
    assert "overwrite an input" in cli("predict", "model", "ratings.csv", "-o", "ratings.csv", code=2).err


def imported_by(*arguments):
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dissensus", *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "scipy", "torch", "onnxruntime", "matplotlib", "fastapi"}


def test_the_default_model_needs_no_torch():
    study(items=20).write_csv("ratings.csv")
    imported = imported_by("train", "ratings.csv", "-o", "model")
    assert "polars" in imported and "torch" not in imported


def test_a_caveat_of_training_is_in_the_summary_and_without_its_particulars_in_the_card(cli):
    rare = pl.when(pl.col("item") == "s0-0").then(1.0)
    study(items=20).with_columns(secret=rare).write_csv("ratings.csv")
    printed = cli(*TRAIN, "--feature", "secret").out
    assert "Caveat: The model leaves out" in printed and "'secret'" in printed
    card = Path("model/README.md").read_text(encoding="utf-8")
    assert "Caveat: The model leaves out" in card and card == dissensus.load("model").card
    assert "secret" not in card + Path("model/manifest.json").read_text()


def test_single_ratings_teach_shares_and_no_spread():
    with pytest.warns(dissensus.DissensusWarning, match="No item has two ratings"):
        dissensus.train(study(40, panel=1), encoder="none", output="model")
    model = dissensus.load("model")
    table = model.predict(["a kind note"]).to_polars()
    assert (
        table["p_1"].item() > 0.5
        and table.select("variance", "opposition", "p_disagree").row(0) == (None,) * 3
    )
    with pytest.warns(dissensus.DissensusWarning, match="ceiling"):
        assert list(dissensus.evaluate(model, study(40, seed=1)).scores) == ["cross_entropy", "wasserstein"]


def test_an_encoder_that_was_tuned_on_these_texts_is_refused(saved_model):
    (shutil.copytree(saved_model, Path("tuned")) / "encoder").mkdir()
    Path("tuned/encoder/config.json").write_text("{}")
    with pytest.raises(dissensus.DissensusError, match="fine-tuned on 120 of these 120"):
        dissensus.train(study(), encoder="tuned/encoder")
