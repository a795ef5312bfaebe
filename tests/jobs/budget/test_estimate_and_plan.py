import json
import re
from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from samples import SHARES, ratings_from_counts, study

import dissensus
from dissensus import DissensusError, DissensusWarning, Scale
from dissensus.core.items import Items
from dissensus.stats.dirichlet import posterior

COLUMNS = ["p_1", "p_2", "p_3", "p_4", "p_5"]


@pytest.fixture(scope="module")
def model():
    return dissensus.train(study(), encoder="none")


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("spending") / "model"
    model.save(path)
    return path


def partly_rated():
    """Forty new items: the first twenty have two ratings, and the others none."""
    rows = study(40, 2, seed=1)
    unrated = rows[40:].unique("item", maintain_order=True).with_columns(rater=None, rating=None)
    return pl.concat([rows[:40], unrated])


def test_an_unrated_item_gets_the_prediction_and_a_rated_one_moves(model):
    rows = pl.DataFrame({"item": ["a"] + ["b"] * 30, "text": "a kind note", "rating": [None] + [5] * 30})
    table = dissensus.estimate(rows, model=model, cut=4).to_polars()
    predicted = model.predict(["a kind note"], cut=4).to_polars().drop("unfamiliar")
    assert table["rated"].to_list() == [0, 30]
    assert table.columns[: predicted.width] == predicted.columns
    assert table.row(0)[2 : predicted.width] == pytest.approx(predicted.row(0)[2:])
    assert table["p_5"][1] > 0.8 and table["p_majority"][0] < 0.2 and table["p_majority"][1] > 0.99
    assert (table["low_mean"] < table["high_mean"]).all()


def test_fitting_on_the_file_beats_raw_shares():
    ratings = dissensus.read(study(panel=2))
    truth = np.array(list(SHARES.values()) * 30)
    estimated = dissensus.estimate(ratings, encoder="none").shares
    assert ((estimated - truth) ** 2).mean() < 0.3 * ((ratings.counts / 2 - truth) ** 2).mean()


@pytest.mark.parametrize("context", ["", "a context that the model never saw"])
def test_ratings_that_the_model_learnt_from_count_once(model, context):
    ratings = dissensus.read(study())
    given = replace(ratings, units=Items(ratings.items.with_columns(context=pl.lit(context))))
    estimated = dissensus.estimate(given, model=model).shares
    twice = posterior.expected_shares(
        posterior.update(model.predict_items(ratings.units).mixture, ratings.counts)
    )
    assert estimated == pytest.approx(dissensus.estimate(ratings, encoder="none").shares, abs=1e-4)
    assert estimated != pytest.approx(twice, abs=1e-4)


def test_without_texts_it_says_so_and_pools_the_items():
    ratings = ratings_from_counts([[4, 0]] * 20 + [[0, 4]] * 20 + [[1, 0]], texts=[""] * 41)
    with pytest.warns(DissensusWarning, match="No text is used"):
        assert dissensus.estimate(ratings).shares[-1, 0] > 0.9


def test_with_few_items_it_says_that_it_is_rough():
    ratings = ratings_from_counts([[3, 0], [0, 0]], scale=Scale(("cat", "dog"), ordered=False))
    with pytest.warns(DissensusWarning, match="estimates are rough"):
        table = dissensus.estimate(ratings).to_polars()
    assert table["p_cat"][0] > table["p_cat"][1] > 0.4
    assert table["high_p_cat"][1] - table["low_p_cat"][1] > 0.6
    assert "mean" not in table.columns


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_without_texts_it_gives_the_audits_figures():
    rows = study(60).drop("text", "rater")
    estimated, audited = dissensus.estimate(rows).to_polars(), dissensus.audit(rows).items
    for name in ("mean", "variance", "opposition"):
        assert estimated[name].to_list() == pytest.approx(audited[f"{name}_estimate"].to_list(), abs=1e-6)
        assert estimated[f"low_{name}"].to_list() == pytest.approx(audited[f"{name}_low"].to_list(), abs=0.1)


@pytest.mark.filterwarnings("ignore:The model was trained with context")
def test_what_cannot_be_estimated_is_refused(model):
    head = copy(model.method)
    head.name, head.abilities = "kl", frozenset()
    with pytest.raises(DissensusError, match="'kl' cannot say how sure"):
        dissensus.estimate(study(), model=replace(model, method=head))
    with pytest.raises(DissensusError, match="these items have none"):
        dissensus.estimate(ratings_from_counts([[1] * 5], [""], model.scale), model=model)
    with pytest.raises(DissensusError, match="trained with a context"):
        dissensus.estimate(
            dissensus.read(study()), model=replace(model, schema=replace(model.schema, has_context=True))
        )
    with pytest.raises(DissensusError, match="scale="):
        dissensus.estimate(ratings_from_counts([[3]] * 30))


def test_a_plan_buys_where_the_decision_is_open(model):
    plan = dissensus.plan(partly_rated(), model=model, budget=20, cut=4)
    table = plan.to_polars()
    assert table.columns[:4] == ["item", "text", "additional", "reason"]
    divisive = table["text"].str.contains("divisive")
    assert plan.spent == 20
    assert table["additional"].filter(divisive).mean() > 2 * table["additional"].filter(~divisive).mean()
    assert table["reason"].gather([0, 2]).to_list() == ["settled: no", "settled: yes"]
    assert table["rated_by"].to_list() == ["r0; r1"] * 20 + [""] * 20
    assert plan.error_planned < plan.error_even < plan.error_now


def test_the_floor_and_the_cap_count_the_ratings_in_hand(model):
    table = dissensus.plan(partly_rated(), model=model, budget=30, floor=1, cap=2).to_polars()
    assert table["reason"][:20].unique().to_list() == ["at the cap"]
    assert sorted(table["additional"]) == [0] * 20 + [1] * 10 + [2] * 10
    assert (table["reason"] == "below the floor").sum() == 10


@pytest.mark.parametrize(
    ("cap", "spent", "cause"), [(3, 80, "cap=3"), (1, 20, "cap=1"), (None, 8000, "at most 200")]
)
def test_a_plan_says_why_it_leaves_budget(model, cap, spent, cause):
    with pytest.warns(DissensusWarning, match=cause):
        plan = dissensus.plan(partly_rated(), model=model, budget=10**30, cap=cap)
    assert plan.spent == spent and cause in plan.to_dict()["shortfall"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", 0], "--budget takes a whole number"),
        (["--budget", 5, "--floor", 1], "takes 20 ratings"),
        (["--budget", 5, "--floor", 3, "--cap", 2], "above --cap"),
        (["--budget", 5, "--cut", 9], "not a level"),
        (["--budget", 5, "--miss-cost", 3], "Name one with --cut LEVEL"),
        (["--budget", 5, "--cut", 4, "--miss-cost", 0], "from 0.001 to 1000"),
        (["--budget", 5, "--cut", 4, "--miss-cost", "nan"], "from 0.001 to 1000"),
        (["--budget", 5, "--encoder", "none"], "not both"),
        (["--budget", 5, "--label-studio", "tasks.csv"], ".json"),
    ],
)
def test_a_mistaken_plan_writes_nothing(cli, folder, tmp_path, flags, message):
    partly_rated().write_csv(tmp_path / "in.csv")
    assert (
        message
        in cli("plan", tmp_path / "in.csv", "--model", folder, "-o", tmp_path / "out.csv", *flags, code=2).err
    )
    assert not (tmp_path / "out.csv").exists()


def test_the_commands_write_their_files(cli, folder, tmp_path):
    source, out, tasks = tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / "tasks.json"
    partly_rated().write_csv(source)
    assert "overwrite" in cli("estimate", source, "-o", source, code=2).err
    cli("estimate", source, "--model", folder, "-o", out)
    assert pl.read_csv(out)[COLUMNS].sum_horizontal().to_list() == pytest.approx([1] * 40)

    result = cli(
        "plan", source, "--model", folder, "--budget", 33, "-o", out, "--label-studio", tasks, "--json"
    )
    assert json.loads(result.out)["spent"] == 33
    wanted = pl.read_csv(out).filter(pl.col("additional") > 0).fill_null("")
    assert json.loads(tasks.read_text()) == [
        {"data": row} for row in wanted["item", "text", "additional", "rated_by"].to_dicts()
    ]


def test_labels_follow_the_cost_of_a_miss_and_mark_overturned_votes(model):
    panels = {"kind": [1, 1, 1], "a kind note": [4], "cruel": [5, 5], "divisive": [1, 5], "a cruel note": []}
    rows = pl.DataFrame({"text": list(panels), "ratings": list(panels.values())})
    for cost in (0.01, 1, 30):
        table = dissensus.estimate(rows, model=model, cut=4, miss_cost=cost).to_polars()
        chance, yes = table["p_majority"].to_numpy(), (table["label"] == "yes").to_numpy()
        assert set(table["label"]) == {"yes", "no"} and (yes == (chance >= 1 / (1 + cost))).all()
        assert table["confidence"].to_numpy() == pytest.approx(np.where(yes, chance, 1 - chance))
        # Neither a tie nor an unrated item has a vote to overturn.
        assert table["recheck"].to_list() == [yes[0], not yes[1], not yes[2], False, False]
    assert "recheck" not in dissensus.estimate(rows[-1:], model=model, cut=4).to_polars().columns


def test_without_a_cut_the_label_is_the_likeliest_level(model):
    panels = {"a kind note": [2], "a cruel note": [5, 5, 4], "a divisive note": [1, 5]}
    found = dissensus.estimate(
        pl.DataFrame({"text": list(panels), "ratings": list(panels.values())}), model=model
    )
    table = found.to_polars()
    assert isinstance(found, dissensus.Predictions)
    assert table["label", "recheck"].rows()[:2] == [("1", True), ("5", False)] and not table["recheck"][2]
    assert table["confidence"][1] > 0.9 and 0.4 < table["confidence"][2] < 0.75
    assert "kind" not in found.redacted().to_polars().write_csv()


def test_single_ratings_give_labels_but_no_spread_and_no_promises():
    with pytest.warns(DissensusWarning, match="two ratings"):
        found = dissensus.estimate(study(60, 1), encoder="none", cut=4)
    table = found.to_polars()
    assert table["variance", "p_disagree", "low_mean"].null_count().row(0) == (60, 60, 60)
    assert table["label"][:3].to_list() == ["no", "no", "yes"]
    assert set(found.to_dict()["expected"].values()) == {None} and "precision" not in repr(found)


def test_the_summary_says_what_to_expect_with_its_caveats(cli, tmp_path):
    study(60, 3).drop("text").write_csv(tmp_path / "in.csv")
    command = "estimate", tmp_path / "in.csv", "--cut", 4, "-o", tmp_path / "out.csv"
    found, table = json.loads(cli(*command, "--json").out), pl.read_csv(tmp_path / "out.csv")
    yes = table.filter(label="yes")["p_majority"]
    assert found["labels"]["yes"] == len(yes) and found["threshold"] == pytest.approx(yes.min())
    assert found["expected"]["precision"] == pytest.approx(yes.mean())
    assert found["expected"]["recall"] == pytest.approx(yes.sum() / table["p_majority"].sum())
    printed, one_rater = cli(*command).out, table.select("label", yes=pl.col("p_4") + pl.col("p_5"))
    recall = one_rater.filter(label="yes")["yes"].sum() / one_rater["yes"].sum()
    assert found["expected_by_panel"][0]["raters"] == 1
    assert found["expected_by_panel"][0]["recall"] == pytest.approx(recall, abs=1e-4)
    assert re.search(rf"Recall\W+{recall:.0%}", printed)
    assert f"Expect {yes.mean():.0%} of them to be right" in printed and "give --miss-cost" in printed
    assert "No text is used" in found["caveats"][0] and found["caveats"][0] in printed


@pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
def test_costly_misses_draw_ratings_to_the_items_that_lean_no():
    ratings = ratings_from_counts([[3, 1], [1, 3]] * 4)
    bought = [dissensus.plan(ratings, budget=12, cut=1, miss_cost=c).to_polars() for c in (5, 0.2)]
    assert [each["additional"].gather_every(2).sum() for each in bought] == [12, 0]
    assert "expected cost" in bought[0]["reason"][0]


def two_criteria():
    """`tone` is 1..5. `spam` is yes or no, open only on the plain texts, and was not asked of the first."""
    tone = study(40, 3).with_columns(criterion=pl.lit("tone"))
    coin = pl.Series(np.random.default_rng(0).integers(2, size=120))
    spam = tone.with_columns(criterion=pl.lit("spam"), rating=pl.col("text").str.contains("plain") * coin)
    return pl.concat([tone, spam[3:]])


def test_each_criterion_is_estimated_as_it_would_be_alone():
    both = dissensus.estimate(two_criteria(), encoder="none", cut=4)
    alone = dissensus.estimate(two_criteria(), encoder="none", criteria="spam")
    assert both["spam"].to_polars().equals(alone.to_polars())
    table = both.to_polars()
    assert table["criterion"].to_list() == ["tone"] * 40 + ["spam"] * 39
    assert table["p_majority"].null_count() == 39


def test_criteria_share_one_plan(cli, tmp_path):
    source, out, tasks = tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / "tasks.json"
    two_criteria().write_csv(source)
    flags = ("--encoder", "none", "--budget", 30, "-o", out, "--label-studio", tasks, "--json")
    assert json.loads(cli("plan", source, *flags).out)["criteria"]["tone"]["spent"] == 30
    table = pl.read_csv(out)
    assert table.group_by("item").agg(pl.col("additional").n_unique())["additional"].max() == 1
    bought = [task["data"] for task in json.loads(tasks.read_text())]
    assert sum(task["additional"] for task in bought) == 30 and bought[0]["rated_by"] == "r0; r1; r2"
    # Each criterion draws ratings to its own open items.
    assert {"plain", "divisive"} <= {task["text"].split()[1] for task in bought}
