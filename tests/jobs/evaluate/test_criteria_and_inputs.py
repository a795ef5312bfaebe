import json

import polars as pl
import pytest
from samples import study

import dissensus
from dissensus import DissensusError, DissensusWarning

pytestmark = [
    pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning"),
    pytest.mark.usefixtures("no_ceiling"),
]


def two_criteria(**arguments):
    tone = study(**arguments).with_columns(criterion=pl.lit("tone"))
    return pl.concat(
        [tone, tone.with_columns(criterion=pl.lit("rude"), rating=(pl.col("rating") > 3).cast(int))]
    )


def judged_study(items, seed):
    """No text, and a judge who gives the first rater's answer."""
    rows = study(items=items, seed=seed).drop("text")
    return rows.filter(pl.col("rater") != "r0"), rows.filter(pl.col("rater") == "r0").rename(
        {"rater": "judge"}
    )


@pytest.fixture(scope="module")
def models():
    return dissensus.train(two_criteria(items=40), encoder="none")


def test_each_criterion_scores_as_it_does_alone_and_so_do_its_written_predictions(models):
    test = two_criteria(items=24, seed=1)
    results = dissensus.evaluate(models, test)
    from_table = dissensus.evaluate(models.predict(test.select("item", "text").unique()), test)
    assert list(results.to_dict()["criteria"]) == list(from_table) == ["tone", "rude"]
    for name, result in results.items():
        assert dissensus.evaluate(models, test, criteria=name).to_dict() == result.to_dict()
        assert from_table[name].scores["wasserstein"].value == pytest.approx(
            result.scores["wasserstein"].value
        )


def test_predictions_must_say_which_criterion_they_answer(cli):
    test = two_criteria(items=8)
    test.write_csv("test.csv")
    labels = test.filter(rater="r0").drop("rater")
    labels.write_csv("both.csv")
    printed = cli("evaluate", "test.csv", "--predictions", "both.csv").out
    assert printed.count("Label agreement") == 2 and "\ntone\n" in printed and "\nrude\n" in printed

    with pytest.warns(DissensusWarning, match="no predictions.*'tone'"):
        assert dissensus.evaluate(labels.filter(criterion="rude"), test).ratings.criterion == "rude"
    with pytest.raises(DissensusError, match="without a `criterion` column takes one criterion"):
        dissensus.evaluate(labels.filter(criterion="rude").drop("criterion"), test)


def test_compare_takes_one_criterion_and_says_how_to_choose():
    with pytest.raises(DissensusError, match=r"compare takes one criterion.*criteria.*tone"):
        dissensus.compare(two_criteria(items=24), encoder="none")


def test_a_model_of_verdicts_alone_is_evaluated_and_asks_for_them(cli):
    (training, known), (test, new) = judged_study(60, 0), judged_study(100, 1)
    dissensus.train(training, verdicts=known, output="model")
    test.write_csv("test.csv")
    new.write_csv("verdicts.csv")
    result = json.loads(cli("evaluate", "model", "test.csv", "--verdicts", "verdicts.csv", "--json").out)
    assert result["outcomes"]["cross_entropy"] == "better" and result["overlap"] == 0
    assert "r0" in cli("evaluate", "model", "test.csv", code=2).err


def test_compare_learns_from_verdicts_alone():
    ratings, verdicts = judged_study(120, 0)
    result = dissensus.compare(ratings, verdicts=verdicts, seeds=1)
    assert result.winners["cross_entropy"] == "mixture" and result.setups["mixture"]["inputs"] == ["r0"]
