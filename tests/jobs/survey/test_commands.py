import json
import subprocess
import sys

import polars as pl
import pytest
from samples import study

import dissensus
from dissensus.jobs.survey.store import Survey


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    ratings = study(60)
    trained_on = {
        "plain": ratings,
        "shifted": ratings.with_columns(rating=pl.col("rating") % 5 + 1),
        "binary": ratings.with_columns(rating=pl.col("rating") // 4),
    }
    for name, frame in trained_on.items():
        dissensus.train(frame, encoder="none").save(folder / name)
    replies = ratings.with_columns(before="text", text=pl.lit("reply"))
    dissensus.train(replies, encoder="none", text=["text", "before"]).save(folder / "context")
    ratings.write_csv(folder / "seen.csv")
    study(40, seed=1).select("text").write_csv(folder / "texts.csv")
    return folder


@pytest.fixture
def create(cli, folder, tmp_path):
    def run(*flags, second="shifted", texts="texts.csv", output="survey.db", code=0):
        models = folder / "plain", folder / second
        return cli("survey", "create", *models, folder / texts, "-o", tmp_path / output, *flags, code=code)

    return run


def texts_of(path):
    return [pair.text for pair in Survey(path).pairs.values()]


def test_create_stores_what_each_model_predicts_for_ten_distinct_texts(create, folder, tmp_path):
    assert "Warning" not in create("--question", "How cruel?").err
    survey, texts = Survey(tmp_path / "survey.db"), texts_of(tmp_path / "survey.db")
    assert len(set(texts)) == len(texts) == 10
    assert (survey.models, survey.question) == (["plain (mixture)", "shifted (mixture)"], "How cruel?")
    for name, role in (("plain", "first"), ("shifted", "second")):
        stored = [getattr(pair, role) for pair in survey.pairs.values()]
        assert stored == pytest.approx(dissensus.load(folder / name).predict(texts).shares)
    assert survey.path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("order", [("plain", "context"), ("context", "plain")])
def test_each_model_reads_its_own_columns_in_either_order(cli, folder, tmp_path, order):
    # The context decides, and texts repeat under different contexts.
    frame = study(12, seed=2).select(
        before="text", text=pl.format("reply {}", pl.col("item").str.len_chars())
    )
    frame.write_csv(tmp_path / "new.csv")
    cli("survey", "create", *(folder / name for name in order), tmp_path / "new.csv", "-o", tmp_path / "s.db")
    pairs = list(Survey(tmp_path / "s.db").pairs.values())
    assert len({pair.context for pair in pairs}) == 10
    shown = pl.DataFrame({"text": [pair.text for pair in pairs], "before": [pair.context for pair in pairs]})
    for name, role in zip(order, ("first", "second"), strict=True):
        expected = dissensus.load(folder / name).predict(shown).shares
        assert [getattr(pair, role) for pair in pairs] == pytest.approx(expected)


def test_the_seed_decides_the_texts_but_never_the_link(create, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        create("--seed", seed, "--count", 5, output=name)
    assert texts_of(tmp_path / "a") == texts_of(tmp_path / "b") != texts_of(tmp_path / "c")
    assert Survey(tmp_path / "a").link != Survey(tmp_path / "b").link


def test_texts_that_a_model_learnt_from_are_never_shown(create, folder, tmp_path):
    assert "trained on every one" in create(texts="seen.csv", code=2).err
    seen, new = pl.read_csv(folder / "seen.csv")["text"].unique(), study(4, seed=1)["text"].unique()
    pl.concat([seen.str.to_uppercase(), new]).to_frame().write_csv(tmp_path / "mixed.csv")
    said = create(texts=tmp_path / "mixed.csv").err
    assert sorted(texts_of(tmp_path / "survey.db")) == sorted(new)
    assert "Left out 60 items" in said and "has 4 texts and not 10" in said


@pytest.mark.parametrize(("second", "cause"), [("plain", "two different"), ("binary", "different scales")])
def test_create_refuses_a_pair_that_cannot_be_compared(create, tmp_path, second, cause):
    assert cause in create(second=second, code=2).err
    assert not list(tmp_path.iterdir())


def test_create_never_replaces_a_survey(create, survey):
    before = survey.path.read_bytes()
    assert "never replaces" in create(code=2).err
    assert survey.path.read_bytes() == before


WITHOUT_THE_EXTRA = """
import contextlib, sys
sys.modules.update(fastapi=None, starlette=None, uvicorn=None)
from dissensus.cli import main
for arguments in (["create", *sys.argv[1:], "-o", "s"], ["results", "s"], ["serve", "s", "--port=0"]):
    with contextlib.suppress(SystemExit):
        main(["survey", *arguments])
"""


def test_create_and_results_need_no_serve_extra(folder, tmp_path):
    inputs = [folder / name for name in ("plain", "shifted", "texts.csv")]
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, *inputs]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert done.stdout.endswith("Nobody has answered yet.\n"), done.stderr
    assert "needs the 'serve' extra" in done.stderr


def test_results_of_the_papers_counts(cli):
    printed = cli("survey", "results", "--counts", "118, 198, 44").out
    rows = [
        line.split()[-3:]
        for line in printed.splitlines()
        if line.strip().startswith(("first", "second", "no "))
    ]
    assert rows == [["118", "0.3278", "0.6078"], ["198", "0.5500", "0.0000"], ["44", "0.1222", "1.0000"]]
    assert "as independent" in printed
    found = json.loads(cli("survey", "results", "--counts", "152,194,14", "--json").out)
    assert [round(option["p_value"], 4) for option in found["options"].values()] == [0.0003, 0, 1]
    assert found["participants"] is None and "as independent" in found["caveats"][0]


@pytest.mark.parametrize(
    "counts", ["1,2", "1,2,3,4", "a,b,c", "1.5,2,3", "-1,2,3", "0,0,0", "1,2," + "9" * 30]
)
def test_bad_counts_are_refused(cli, counts):
    assert "three whole numbers" in cli("survey", "results", f"--counts={counts}", code=2).err


def test_results_count_people_and_export_answers(cli, survey, tmp_path):
    # The top bar that each participant picks: 0.9 is the first model's, 0.5 the second's.
    for token, picks in {"a": [0.5] * 4, "b": [0.5, 0.5, 0.9, None], "c": [0.9], "d": []}.items():
        survey.enrol(token)
        for pick in picks:
            pair = survey.next_pair(token)
            side = {pair.left[0]: "left", pair.right[0]: "right", None: "neither"}[pick]
            survey.record(token, pair.position, side)

    found = json.loads(cli("survey", "results", survey.path, "--json", "--answers", tmp_path / "a.jsonl").out)
    assert [(each["name"], each["count"]) for each in found["options"].values()] == [
        ("majority", 2),
        ("soft", 6),
        ("no difference", 1),
    ]
    assert found["participants"] == {"answered": 3, "finished": 2, "favour_first": 1, "favour_second": 2}
    # Margins 4, 1 and -1: six of their eight signings total 4 or more in size.
    assert (found["head_to_head"]["share"], found["head_to_head"]["p_value"]) == (0.75, 0.75)
    answers = pl.read_ndjson(tmp_path / "a.jsonl")
    assert answers["participant"].to_list() == [1] * 4 + [2] * 4 + [3]
    assert answers["chosen_model"].to_list() == ["soft"] * 6 + ["majority", None, "majority"]
    printed = cli("survey", "results", survey.path).out
    assert "Too few people to tell" in printed and "soft won 75.0% of the answers that chose" in printed
    assert "chose majority more often than soft: 1; the reverse: 2" in printed


def test_results_when_nobody_sees_a_difference(cli):
    assert "no head-to-head test" in cli("survey", "results", "--counts", "0,0,5").out


def test_results_take_one_source(cli, survey):
    assert "either" in cli("survey", "results", code=2).err
    assert "either" in cli("survey", "results", survey.path, "--counts", "1,2,3", code=2).err
