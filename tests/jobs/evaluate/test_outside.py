import json
import math
from pathlib import Path

import polars as pl
import pytest
from samples import study

import dissensus
from dissensus import DissensusError
from dissensus.jobs.evaluate.outside import matched
from dissensus.reading import read_criteria

pytestmark = [
    pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning"),
    pytest.mark.usefixtures("no_ceiling"),
]
RATINGS = pl.DataFrame({"item": ["a", "b"], "text": ["x", "y"], "ratings": [[0, 1], [1, 1]]})


def score(**columns):
    return {
        name: each.value for name, each in dissensus.evaluate(pl.DataFrame(columns), RATINGS).scores.items()
    }


def test_hand_worked_scores_in_any_row_order():
    scores = score(item=["b", "a", "unrated"], P_0=[0.2, 0.5, 0], P_1=[0.8, 0.5, 1])
    assert scores["cross_entropy"] == pytest.approx(-(math.log(0.5) + math.log(0.8)) / 2)
    assert scores["wasserstein"] == pytest.approx(0.1)
    assert scores["variance_mse"] == pytest.approx((0.25**2 + 0.16**2) / 2)


def test_a_level_that_no_rater_chose_keeps_its_share():
    assert score(text=["x", "y"], p_0=[0.5, 0], p_1=[0.5, 0.5], p_2=[0.0, 0.5])["wasserstein"] == 0.25


def test_a_judges_sampled_labels_become_shares():
    assert score(item=["a", "a", "b"], predicted=[0, 1, 1])["wasserstein"] == 0


def test_hard_labels_are_judged_by_distance():
    rated = pl.DataFrame({"text": list("abcdefgh"), "ratings": [[0, 0, 0, 1], [2, 2, 2, 1]] * 4})
    verdict = dissensus.evaluate(rated.select("text", predicted=pl.Series([0, 2] * 4)), rated).verdict
    assert "beats the constant on Wasserstein distance" in verdict and "cross entropy" not in verdict


def test_a_judge_that_always_says_zero_is_a_constant():
    rated = pl.DataFrame({"item": range(200), "ratings": [[0, 0, 0]] * 150 + [[0, 1, 2], [2, 2, 1]] * 25})
    result = dissensus.evaluate(rated.select("item", predicted=0), rated)
    assert result.scores["wasserstein"].value == pytest.approx(result.baseline["wasserstein"])
    assert "does not beat" in result.verdict and "beats" not in result.verdict


def test_a_single_label_judge_is_not_blamed_for_shares_that_it_never_gave():
    rated = pl.DataFrame({"item": range(30), "ratings": [list("aab"), list("bbc"), list("cca")] * 10})
    result = dissensus.evaluate(
        rated.select("item", predicted=pl.Series(list("abc") * 10)), rated, nominal=True
    )
    assert result.judged == ["label_agreement"]
    assert (result.scores["label_agreement"].value, result.baseline["label_agreement"]) == pytest.approx(
        (2 / 3, 1 / 3)
    )
    assert result.verdict == "The predictor beats the constant on label agreement."
    assert any("dissensus judges" in note for note in result.notes)


@pytest.mark.parametrize(
    "answers",
    [
        {"predicted": ["1", "I cannot", None, "skip"]},
        {"p_0": ["0", "I cannot", "", "skip"], "p_1": ["1", "", "n/a", "skip"]},
        {"variance": ["1", "I cannot", "", "skip"]},
    ],
)
def test_refusals_are_kept_and_blanks_left_out(answers):
    rated = pl.DataFrame({"item": list("edcba"), "ratings": [[0, 0]] * 4 + [[0, 1]]})
    table = pl.DataFrame({"item": list("abcd"), **answers})
    (found,) = matched(table, read_criteria(rated, {}), {"missing": "sk*"}).values()
    assert (found.ratings.items["item"].to_list(), found.refused.tolist(), found.left_out) == (
        ["b", "a"],
        [True, False],
        3,
    )


def test_shares_are_read_as_those_of_verdicts_are():
    fractions = score(item=["a", "b"], p_0=[0.2, 0.5], p_1=[0.8, 0.5])
    assert score(item=["a", "b"], p_0=[20, 50], p_1=[80, 50]) == pytest.approx(fractions)
    assert score(item=["a", "b"], p_1=[0.8, 0.5]) == pytest.approx(fractions)
    assert score(item=["a", "b", "b"], p_0=[0.2, 0, 1], p_1=[0.8, 1, 0]) == pytest.approx(fractions)


def test_one_id_in_two_groups_has_a_prediction_in_each():
    rated = pl.DataFrame({"item": "a", "team": ["x", "y"], "ratings": [[0, 1]] * 2})
    table = pl.DataFrame({"item": "a", "team": ["y", "x"], "predicted": [0, 1]})
    (found,) = matched(table, read_criteria(rated, {}, by="team"), {}).values()
    assert found.predictions.shares.tolist() == [[0, 1], [1, 0]]


def test_a_variance_alone_gets_only_its_own_metrics():
    assert set(score(item=["a", "b"], variance=[0.5, 0])) == {
        "variance_mse",
        "variance_spearman",
        "disagree_f1",
    }


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item": ["c"], "variance": [1]}, "has 'c', and the items are 'a', 'b'"),
        ({"item": ["a", "b"], "text": ["y", "x"], "variance": [1, 1]}, "has the text 'x'"),
        ({"item": ["a", "b"], "variance": [1, -1]}, "'b' has -1"),
        ({"item": ["a", "b"], "predicted": ["7", "no"]}, "2 of 2 are refusals or off the scale"),
        ({"item": ["a", "b"], "p_majority": [0, 1]}, "add cut="),
        ({"item": ["a", "b"], "criterion": ["x", "y"], "variance": [1, 1]}, "criteria 'x', 'y'"),
        ({"item": ["a", "b"], "score": [1, 1]}, "need the columns"),
    ],
)
def test_unusable_predictions_are_explained(columns, message):
    with pytest.raises(DissensusError, match=message):
        score(**columns)


def test_our_own_output_scores_as_the_model_does(cli, saved_model):
    study(items=30, seed=1).drop("item").write_csv("test.csv")
    cli("predict", saved_model, "test.csv", "-o", "out.csv")
    direct, through_file = (
        json.loads(cli("evaluate", *arguments, "--json").out)["scores"]
        for arguments in [(saved_model, "test.csv"), (Path("test.csv"), "--predictions", "out.csv")]
    )
    for name in ("cross_entropy", "wasserstein", "variance_mse", "opposition_mse", "disagree_brier"):
        assert through_file[name] == pytest.approx(direct[name])


def test_a_model_and_predictions_together_are_refused(cli, saved_model):
    assert "not both" in cli("evaluate", saved_model, "test.csv", "--predictions", "out.csv", code=2).err


@pytest.mark.parametrize("command", [("evaluate", "model"), ("replay",)])
def test_a_page_is_not_written_under_another_formats_name(cli, command):
    assert ".html" in cli(*command, "test.csv", "-o", "scores.json", code=2).err
