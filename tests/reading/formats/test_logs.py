"""Evaluation tools' logs. Their README says how each was made."""

import gzip
import json
import warnings
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from dissensus import DissensusError, read, sample
from dissensus.core.scale import Scale
from dissensus.reading import iter_items, limits, read_criteria
from dissensus.reading.containers.sources import open_tables
from dissensus.reading.formats.export import Asked
from dissensus.reading.formats.logs import NO_GRADE, on_scale
from dissensus.reading.formats.registry import open_export

LOGS, FAULTS = Path(__file__).parent / "logs", Path(__file__).parents[1] / "faults"


def opened(path, **asked):
    return open_export(open_tables(LOGS / path, ["item"])[0], Asked(**asked))


def answers(export, criterion, *columns):
    frame = export.table.frame.with_columns(machine=export.machines)
    return frame.filter(criterion=criterion).select(*columns).rows()


def inspect_log():
    return json.loads(gzip.decompress((LOGS / "inspect.json.gz").read_bytes()))


@pytest.mark.parametrize("name", ["inspect.eval", "inspect.json.gz"])
def test_inspect_has_a_row_for_each_epoch_and_score(name):
    export = opened(name, names=["route"])
    grades = [("q1", "C"), ("q2", "P"), ("q3", NO_GRADE), ("q4", "I")]
    assert answers(export, "model_graded_qa", "item", "rating") == grades * 2
    assert answers(export, "tact", "rating") == [(each,) for each in "1234223"]
    assert answers(export, "tact", "text", "context", "system", "rater", "route", "machine")[0] == (
        ("At 1 o'clock.", "When does ferry 1 leave?", "mockllm/writer", "rubric", "north", True)
    )


def test_inspect_keeps_a_scorers_own_grade_beside_an_edit_and_an_older_versions_failure(save):
    log = inspect_log()
    edited, failed = (log["samples"][n]["scores"]["model_graded_qa"] for n in (0, 2))
    edited |= {"value": "I", "history": [{"value": "C"}, {"value": "I", "provenance": {"author": "r1"}}]}
    failed |= {"value": "I", "reason": None}
    found = answers(opened(save(log, "log.json")), "model_graded_qa", "rater", "rating", "machine")
    assert found[:2] == [("model_graded_qa", "C", True), ("r1", "I", False)]
    assert found[3][1] == NO_GRADE


@pytest.mark.parametrize("name", ["promptfoo.json", "promptfoo.jsonl"])
def test_promptfoo_repeats_are_samples_and_a_graders_error_is_no_score(name):
    export = opened(name)
    assert set(answers(export, "tact", "item", "system", "rating", "score")) == {
        ("test-0", "elm", "pass", "1"),
        ("test-0", "oak", "pass", "1"),
        ("test-2", "elm", "fail", "0.25"),
        ("test-2", "oak", None, None),
        ("test-4", "elm", NO_GRADE, None),
    }
    assert (len(answers(export, "brevity", "item")), export.item_parts) == (2, ("system",))


def test_promptfoo_takes_a_tests_own_id_and_a_persons_thumb(save):
    results = [json.loads(line) for line in (LOGS / "promptfoo.jsonl").read_text().splitlines()]
    results = [each for each in results if (each["testIdx"], each["promptIdx"]) in ((0, 0), (2, 0))]
    for each in results:
        each["vars"]["id"] = f"q{each['testIdx']}"
        each["gradingResult"]["componentResults"].append({"pass": True, "assertion": {"type": "human"}})
    assert sorted(answers(opened(save(results, "a.jsonl")), "overall", "item", "machine", "rating")) == [
        ("q0", False, "pass"),
        ("q0", True, "pass"),
        ("q2", False, "pass"),
        ("q2", True, "fail"),
    ]


def test_deepeval_has_a_criterion_for_each_metric():
    assert answers(opened("deepeval.json"), "Brevity", "item", "rater", "score") == [
        ("q1", "mock-judge", "1"),
        ("q2", "mock-judge", "0.5"),
        ("test_case_2", "mock-judge", None),
    ]


@pytest.mark.parametrize("name", ["mlflow.jsonl", "mlflow.csv"])
def test_mlflow_keeps_a_verdict_that_a_person_overrode(name):
    found = answers(opened(name), "tact", "text", "rater", "rating", "machine")
    assert [row[1:] for row in found if row[0] == "At 2 o'clock."] == [
        ("r1", "2", False),
        ("r2", "3", False),
        ("mock-judge", "2", True),
        ("r3", "4", False),
    ]
    assert found[-1][1:] == ("mock-judge", None, True)


def test_mlflow_judges_are_not_raters():
    tone = read(FAULTS / "assessments-in-a-list.jsonl")["tone"]
    assert (tone.raters, tone.table.height) == (("ola", "pim"), 28)
    assert [each.judge for each in tone.units.verdicts] == ["bot"]


@pytest.mark.parametrize(
    "flags", [[], ["--item", "traceId", "--rating", "value", "--rater", "authorUserName"]]
)
def test_langfuse_judges_are_not_raters(cli, flags):
    found = json.loads(cli("audit", LOGS / "langfuse.csv", *flags, "--json").out)
    assert (found["ratings"], found["raters"], round(found["alpha"]["ordinal"], 2)) == (60, 2, 0.82)


def test_langfuse_categories_sessions_and_remarks(save):
    path = save(
        "traceId,sessionId,observationId,source,name,dataType,value,stringValue\n"
        "t,,o,ANNOTATION,q,CATEGORICAL,0,rude\n,s,,API,q,BOOLEAN,1,True\nt,,,ANNOTATION,q,TEXT,,Hm.\n"
    )
    assert answers(opened(path), "q", "item", "rating", "machine") == [
        ("t:o", "rude", False),
        ("s", "True", True),
    ]


def test_deepevals_criteria_are_verdicts(save):
    people = "item,criterion,rating\n" + "".join(
        f"case_{n},{name},{n + 1}\n" for n in range(3) for name in ("Grounding", "Brevity")
    )
    verdicts = read(save(people), verdicts=FAULTS / "criteria-in-a-list.json")["Brevity"].units.verdicts
    assert {each.criterion: each.values.ravel().tolist() for each in verdicts} == {
        "Grounding": [1, 1, 1],
        "Brevity": [0, 0.5, 0],
    }


@pytest.mark.parametrize("name", ["inspect.eval", "deepeval.json", "mlflow.jsonl"])
def test_a_log_is_a_list_of_items(name):
    texts = pl.concat(batch.frame for batch in iter_items(LOGS / name, {}))["text"]
    assert texts.to_list()[:3] == [f"At {n} o'clock." for n in (1, 2, 3)]


@pytest.mark.parametrize(
    ("ratings", "scores", "levels", "column", "expected"),
    [
        (["C", "I", NO_GRADE, None], None, "0,1", "rating", ["1", "0", NO_GRADE, None]),
        (["C", "P"], None, "incorrect,partial,correct", "rating", ["correct", "partial"]),
        (["C", "P", "I"], None, "0,1,2", "score", ["1", "0.5", "0"]),
        (["true", "false"], None, "No,Yes", "rating", ["Yes", "No"]),
        (["3", "4"], None, "1,2,3,4", "rating", ["3", "4"]),
        (["pass", "fail"], ["0.9", "0.2"], "0,1", "rating", ["1", "0"]),
        (["pass", "fail"], ["0.1", "0.8"], "no,yes", "rating", ["no", "yes"]),
        (["pass", "fail"], ["0.1", "0.8"], "bad,good", "rating", ["good", "bad"]),
        (["pass", "fail"], ["1", "0"], "0,1,2", "score", ["1", "0"]),
        (["pass", "fail"], ["3", "1"], "1,2,3", "rating", ["3", "1"]),
    ],
)
def test_a_tools_grades_in_the_peoples_words(ratings, scores, levels, column, expected):
    cells = pl.DataFrame({"rating": ratings} | ({"score": scores} if scores else {}))
    assert on_scale(cells, Scale(tuple(levels.split(",")))).to_dict(as_series=False) == {column: expected}


def test_judges_and_means_run_on_an_inspect_log_and_a_spreadsheet(cli, save):
    """People rate 40 of 200 replies, and the grader agrees with them on all."""
    log = inspect_log()
    truth = np.random.default_rng(0).random(200) < 0.7
    log["samples"] = [
        {
            "id": n + 1,
            "epoch": 1,
            "input": f"Question {n}?",
            "target": "",
            "output": {"completion": f"Reply {n}."},
        }
        | {"scores": {"model_graded_qa": {"value": "C" if right else "I"}}}
        for n, right in enumerate(truth)
    ]
    path = save(log, "log.json")
    rows = [f"{n + 1},{rater},{int(truth[n])}\n" for n in range(0, 200, 5) for rater in "uvw"]
    people = save("item,rater,rating\n" + "".join(rows))
    judged = cli("judges", people, "--verdicts", path, "--json")
    assert "samples' ids" in judged.err
    assert json.loads(judged.out)["judges"]["model_graded_qa"]["kappa"]["value"] == pytest.approx(1)
    for files in ([people, path], [people, "--verdicts", path]):
        found = json.loads(cli("means", *files, "--json").out)
        assert found["means"][0]["mean"] == pytest.approx(truth.mean(), abs=0.02)


def test_a_log_past_the_limits_is_refused(monkeypatch):
    for limit, name, message in (
        ("LOG_SAMPLES", "inspect.eval", "has 8 samples; the limit is 2"),
        ("SAMPLE_BYTES", "inspect.eval", "A sample of"),
        ("DOCUMENT_BYTES", "deepeval.json", "limit for one JSON document"),
    ):
        with monkeypatch.context() as patch, pytest.raises(DissensusError, match=message):
            patch.setattr(limits, limit, 2)
            opened(name)


def test_a_run_that_was_cut_short_is_read_as_far_as_it_got(tmp_path):
    log = inspect_log()
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"version": 2, "eval": log["eval"]}))
    with pytest.raises(DissensusError, match="a log with no samples"):
        opened(tmp_path / "a.eval")
    with zipfile.ZipFile(tmp_path / "a.eval", "a") as archive:
        archive.writestr("samples/q1_epoch_1.json", json.dumps(log["samples"][0]))
    assert answers(opened(tmp_path / "a.eval"), "tact", "item", "rating") == [("q1", "1")]


@pytest.mark.parametrize(
    ("name", "by"),
    [("inspect.eval", None), ("deepeval.json", None), ("promptfoo.json", None), ("promptfoo.json", "system")],
)
def test_the_ids_that_sample_draws_from_a_log_join_back_to_it(name, by):
    warnings.filterwarnings("ignore", ".*off the scale")
    drawn = sample(LOGS / name, budget=2 + 2 * bool(by), by=by).to_polars()
    rated = drawn.select("item", *filter(None, [by]), rating=pl.int_range(pl.len()) % 2)
    listed = next(iter(read_criteria(LOGS / name, {}, needs_ratings=False).values()))
    for ratings in (read(rated, verdicts=LOGS / name, by=by), read([rated, LOGS / name], by=by)):
        assert (len(ratings), len(ratings.rated())) == (len(listed), drawn.height)
        assert ratings.rated().items["text"].to_list() == drawn["text"].to_list()
        assert not any("other items" in counts for counts in ratings.receipt.verdicts.values())


def test_plain_ratings_leave_a_log_of_verdicts_a_log():
    rated = pl.DataFrame({"item": ["q1", "q2"], "rating": [0, 1]})
    assert len(read(rated, verdicts=LOGS / "deepeval.json", format="plain").own_verdicts) == 2
