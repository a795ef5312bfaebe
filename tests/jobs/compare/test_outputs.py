import json
import re
from html import escape

import polars as pl
import pytest
from samples import study

import dissensus

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def run(cli, encoder, ratings_file):
    def compare(*arguments, code=0):
        quick = ["--set", "hidden=16", "--set", "epochs=12", "--set", "learning_rate=0.05"]
        return cli("compare", ratings_file, "--encoder", encoder, *quick, *arguments, code=code)

    return compare


def test_every_output_holds_the_same_figures(run, tmp_path, ratings_file):
    study().with_columns(pl.col("rating").cast(pl.String).replace("5", HOSTILE)).write_csv(ratings_file)
    folder = tmp_path / "study"
    arguments = ["--scale", f"1,2,3,4,{HOSTILE}", "--methods", "kl,variance", "--seeds", 3]
    printed = run(*arguments, "-o", folder).out

    saved = json.loads((folder / "results.json").read_text())
    assert saved == json.loads(run(*arguments, "--json").out)
    scores = {row: metrics.get("cross_entropy") for row, metrics in saved["methods"].items()}
    assert scores["ceiling"]["mean"] < scores["constant"]["mean"]
    mean, std = scores["kl"]["mean"], scores["kl"]["std"]
    assert f"* {mean:.3f} ± {std:.3f}" in printed
    assert rf"kl & $\mathbf{{{mean:.3f} \pm {std:.3f}}}$ &" in (folder / "table.tex").read_text()
    table = pl.read_csv(folder / "results.csv")
    assert dict(table.select("method", "cross_entropy_mean").rows()) == {
        row: score and score["mean"] for row, score in scores.items()
    }
    assert pl.read_csv(folder / "differences.csv").to_dicts() == saved["differences"]
    assert len(list(folder.glob("figures/*.png"))) == len(list(folder.glob("figures/*.pdf"))) == 5

    assert (folder / "figures/data.png").read_bytes().startswith(b"\x89PNG")
    assert (folder / "figures/data.pdf").read_bytes().startswith(b"%PDF")

    html = (folder / "report.html").read_text(encoding="utf-8")
    assert re.search(rf'<td class="number best"[^>]*>\* {mean:.3f} ± {std:.3f}<', html)
    assert HOSTILE not in html and escape(HOSTILE) in html
    assert saved["answer"] in printed and f'<p class="answer">{saved["answer"]}</p>' in html


def test_the_files_are_written_before_anything_is_printed(run, tmp_path, monkeypatch):
    def closed(*_):
        raise RuntimeError

    monkeypatch.setattr("dissensus.render.terminal.say", closed)
    monkeypatch.setattr("dissensus.jobs.compare.result.Comparison._details", lambda result: [])
    with pytest.raises(RuntimeError):
        run("--methods", "kl", "--seeds", 1, "-o", tmp_path / "study")
    assert (tmp_path / "study/results.json").exists()


def test_a_new_study_replaces_our_results_and_nothing_else(run, tmp_path):
    folder = tmp_path / "study"
    arguments = ["--methods", "kl", "--seeds", 1, "--nominal", "-o", folder]
    run(*arguments)
    for name in ("notes.txt", "figures/mine.png", "figures/variance-by-observed.png", "results.json"):
        (folder / name).write_text("earlier")

    assert "Took 1 of 1 runs" in run(*arguments).err
    assert {path.stem for path in folder.glob("figures/*")} == {"data", "disagree-by-predicted", "mine"}
    assert (folder / "notes.txt").read_text() == "earlier"
    assert json.loads((folder / "results.json").read_text())["items"] == 120


def test_a_folder_that_is_not_ours_is_refused_untouched(run, tmp_path, backend):
    folder = tmp_path / "thesis"
    folder.mkdir()
    (folder / "results.json").write_text("mine")
    assert "did not write" in run("-o", folder, code=2).err
    assert "overwrite the input" in run("-o", tmp_path, code=2).err
    assert [path.read_text() for path in folder.iterdir()] == ["mine"]
    assert not backend.encoded


def test_a_fixed_splits_page_credits_each_file_with_its_own_items_and_gives_the_ceilings_range(tmp_path):
    sizes = {"train": 60, "validation": 20, "test": 40}
    for seed, (name, items) in enumerate(sizes.items()):
        study(items, seed=seed).write_csv(tmp_path / f"{name}.csv")
    training, validation, test = (tmp_path / f"{name}.csv" for name in sizes)
    with pytest.warns(dissensus.DissensusWarning, match="ceiling is rough"):
        result = dissensus.compare(training, validation=validation, test=test, encoder="none", seeds=2)
    facts = result.report().facts
    assert "Data" not in facts
    assert all(
        facts[name.title().replace("Train", "Training")].startswith(f"{name}.csv: {items} items")
        for name, items in sizes.items()
    )
    constant, _, ceiling = result.score_tables()[-1].rows
    low, high = result.splits[0].ceiling.ranges["cross_entropy"]
    assert ceiling[1].note == f"{low:.3f} to {high:.3f}" and "±" not in ceiling[1].text + constant[1].text

    hidden = result.redacted()
    assert ".csv" not in str(hidden.report().facts) and not hidden.splits[0].test.has_text
    assert hidden.scores == result.scores
