import json
import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import dissensus
from dissensus import DissensusError, DissensusWarning

pytestmark = pytest.mark.filterwarnings("error::dissensus.DissensusWarning")


@pytest.fixture(scope="module")
def rare():
    """A tenth of the items fail, and the score mostly knows which."""
    rng = np.random.default_rng(0)
    score = rng.normal(size=2000)
    failed = score + rng.normal(0, 0.4, 2000) > 1.4
    return pl.DataFrame(
        {"item": [f"i{n}" for n in range(2000)], "score": score, "rating": failed.astype(int)}
    )


def rated(study, *rounds):
    ids = pl.concat(each["item"] for each in rounds)
    return study.with_columns(pl.when(pl.col("item").is_in(ids.implode())).then("rating"))


@pytest.fixture(scope="module")
def rounds(rare):
    first = dissensus.sample(rare.drop("rating"), budget=100).to_polars()
    second = dissensus.sample(rated(rare, first), feature="score", budget=200, sample=first)
    assert second.leans
    return [first, second.to_polars()]


def test_the_manuals_walk_through_runs_and_passes_an_equal_system(cli, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/guides/llm-evaluation.md").read_text(encoding="utf-8")
    rng = np.random.default_rng(0)
    truth = np.tile(rng.normal(3, 0.9, 1000), 2) + rng.normal(0, 0.3, 2000)
    study = pl.DataFrame(
        {
            "item": [f"{prompt}-{system}" for system in ("old", "new") for prompt in range(1000)],
            "system": np.repeat(["old", "new"], 1000),
            "text": [f"Reply {n}." for n in range(2000)],
            "rater": rng.choice(["r1", "r2", "r3"], 2000),
            "rating": truth.round().clip(1, 5).astype(int),
            "verdict": (truth + rng.normal(0.5, 0.5, 2000)).round().clip(1, 5).astype(int),
        }
    )
    monkeypatch.chdir(tmp_path)
    study.select("item", "system", "text").write_csv("items.csv")
    study.select("item", rating="verdict").write_csv("verdicts.csv")
    sides = rng.permuted(np.tile(np.arange(3), (3000, 1)), axis=1)[:, :2].T
    lead = (sides[0] - sides[1]) + rng.logistic(size=3000)
    names = np.array(["old", "rival", "new"])
    battles = pl.DataFrame({"item": range(3000), "model_a": names[sides[0]], "model_b": names[sides[1]]})
    votes, judged = (
        battles.with_columns(winner=np.where(each > 0, "model_a", "model_b"))
        for each in (lead, lead + rng.normal(size=3000))
    )
    judged.write_csv("judge.csv")
    battles.with_columns(winner=None).write_csv("battles.csv")
    said = []
    for command in re.findall(r"^\$ dissensus (.*)", manual, re.MULTILINE):
        said.append(" ".join(cli(*shlex.split(command)).out.split()))
        drawn = map(pl.read_csv, tmp_path.glob("round-*.csv"))
        rated(study, *drawn).drop_nulls().select("item", "rater", "rating").write_csv("ratings.csv")
        if Path("to-vote.csv").exists():
            is_drawn = pl.col("item").is_in(pl.read_csv("to-vote.csv")["item"].implode())
            votes.with_columns(pl.when(is_drawn).then("winner")).write_csv("battles.csv")
    assert "new is clearly the best of the 3 systems" in said[6]
    assert re.search(r"takes about \d+ rated items in all with the judges, and \d+ without", said[2])
    assert "The gate is passed" in said[4]
    ends = re.search(r" old \S+ \((\S+) to (\S+)\)", said[3]).groups()
    assert float(ends[1]) - float(ends[0]) == pytest.approx(0.2, rel=0.2)


def test_ratings_typed_into_the_rounds_own_files_are_weighed_without_a_flag(rare, rounds):
    filled = [
        each.join(rare.select(pl.col("item").cast(each["item"].dtype), "rating"), on="item")
        for each in rounds
    ]
    listed = dissensus.means(rated(rare, *rounds), sample=rounds).to_polars()["mean"].item()
    assert dissensus.means(filled).to_polars()["mean"].item() == pytest.approx(listed)
    assert abs(pl.concat(filled)["rating"].mean() - listed) > 0.02


def test_every_system_gets_the_same_prompts_and_the_same_seed_the_same_draw():
    items = pl.DataFrame({"item": [*range(50)] * 3, "system": np.repeat(list("abc"), 50)})
    first, again, other = (
        dissensus.sample(items, by="system", budget=32, seed=n).to_polars() for n in (0, 0, 1)
    )
    assert first["item"].value_counts()["count"].to_list() == [3] * 10
    assert first["item"].rle().len() == 10
    assert first.equals(again)
    assert not first.equals(other)
    ratings = items.join(first.cast({"item": int}), on=["item", "system"], how="left")
    ratings = ratings.select("item", "system", rating=pl.when(pl.col("chance") > 0).then(pl.col("item") % 3))
    assert dissensus.means(ratings, by="system", sample=first).table["rated"].to_list() == [10] * 3


def test_clusters_stay_whole_and_a_budget_must_hold_one():
    items = pl.DataFrame({"item": range(300), "passage": np.arange(300) // 10})
    drawn = dissensus.sample(items, cluster="passage", budget=45).to_polars()
    assert drawn["passage"].value_counts()["count"].to_list() == [10] * 4
    with pytest.raises(DissensusError, match="10 or more at a time"):
        dissensus.sample(items, cluster="passage", budget=9)


def test_a_small_group_and_a_new_one_get_their_share():
    items = pl.DataFrame({"item": range(1300), "week": [1] * 1000 + [2] * 100 + [3] * 200})
    first = dissensus.sample(items.head(1100), by="week", budget=60).to_polars()
    assert sorted(first["week", "chance"].unique().rows()) == [("1", 0.03), ("2", 0.3)]
    second = dissensus.sample(items, by="week", budget=60, sample=first).to_polars()
    assert second["week"].value_counts().sort("week")["count"].to_list() == [10, 10, 40]
    assert not set(first["item"]) & set(second["item"])


def test_a_second_round_leans_towards_doubt_and_means_weighs_that_away(rare, rounds):
    drawn = rare.join(rounds[1], on="item")
    assert drawn["rating"].mean() > 1.4 * rare["rating"].mean()
    assert (1 / drawn["chance"]).sum() == pytest.approx(1900, rel=0.02)
    result = dissensus.means(rated(rare, *rounds), feature="score", sample=rounds)
    for name in ("mean", "human_mean"):
        assert result.table[name].item() == pytest.approx(rare["rating"].mean(), abs=0.02)
    assert result.table.equals(
        dissensus.means(rated(rare, *rounds), feature="score", sample=rounds[::-1]).table
    )
    with pytest.raises(DissensusError, match="not a random sample"):
        dissensus.means(rated(rare, *rounds), feature="score")


def test_any_table_of_chances_weighs_the_items():
    ratings = pl.DataFrame({"item": range(8), "rating": [1, 0, 0, *[None] * 5]})
    chances = pl.DataFrame({"item": range(3), "chance": ["0,5", "0,25", "0,5"]})
    assert dissensus.means(ratings, sample=chances).table["mean"].item() == pytest.approx(2 / 8)


def test_drawn_items_without_a_rating_are_counted_and_stop_the_run_if_they_differ(rare, rounds):
    given = {"feature": "score", "sample": rounds}
    with pytest.warns(DissensusWarning, match="Of the 300 items that were drawn, 120 had no rating"):
        dissensus.means(rated(rare, rounds[0], rounds[1].head(80)), **given)
    skipped = rated(rare, *rounds).with_columns(pl.when(pl.col("score") < 1.2).then("rating"))
    with pytest.raises(DissensusError, match="differ from the rated ones in the feature score"):
        dissensus.means(skipped, scale="0,1", **given)


def test_rated_items_in_no_file_count_as_far_as_they_can(rare, rounds):
    both, given = rated(rare, *rounds), {"feature": "score"}
    with pytest.warns(DissensusWarning, match="rated earlier, and count as a random sample"):
        found = dissensus.means(both, sample=rounds[1], **given).table
    assert found.row(0) == pytest.approx(dissensus.means(both, sample=rounds, **given).table.row(0))
    with pytest.warns(DissensusWarning, match="200 rated items are in no file of the sample, and left out"):
        assert dissensus.means(both, sample=rounds[0], **given).table["rated"].item() == 100

    chosen = rare.top_k(150, by="score")
    with pytest.warns(DissensusWarning, match="must do that alone"):
        remedy = dissensus.sample(rated(rare, chosen), budget=200, **given).to_polars()
    with pytest.warns(DissensusWarning, match="each stands only for itself"):
        found = dissensus.means(rated(rare, chosen, remedy), sample=remedy, **given).table
    assert found["human_low"].item() < rare["rating"].mean() < found["human_high"].item() < 0.2


def test_a_round_cannot_speak_for_items_that_came_later(rare):
    first = dissensus.sample(rare.drop("rating").head(1000), budget=100).to_polars()
    with pytest.raises(DissensusError, match="drawn from 1,000 items, and the files now list 2,000"):
        dissensus.means(rated(rare, first), sample=first)


def test_before_any_ratings_a_margin_rests_on_what_it_says_it_assumed(rare):
    drawn = dissensus.sample(rare.drop("rating"), precision=0.05)
    # The textbook's 385, with Student's quantile.
    assert drawn.table.height == drawn.needed.without_judges == 387
    assert "assumes a share near a half and no help from judges" in repr(drawn)
    graded = dissensus.sample(rare.drop("rating"), precision=0.2, scale="1..5")
    assert graded.table.height == pytest.approx(2 * (1.96 / 0.2) ** 2, rel=0.02)
    with pytest.warns(DissensusWarning, match="only 2,000 are left"):
        assert dissensus.sample(rare.drop("rating"), precision=0.01).table["chance"].to_list() == [1] * 2000


def test_a_margin_that_is_met_draws_nothing(rare, rounds):
    drawn = dissensus.sample(rated(rare, *rounds), feature="score", sample=rounds, precision=0.1)
    assert drawn.table.is_empty()
    assert drawn.answer.startswith("No more items are needed")


def test_battles_are_drawn_for_rank_which_then_has_the_promised_margin():
    rng = np.random.default_rng(0)
    sides = rng.random((4000, 5)).argsort(axis=1)[:, :2]
    lead = 0.2 * (sides[:, 0] - sides[:, 1]) + rng.logistic(size=4000)
    names = np.array(list("vwxyz"))[sides]
    battles = pl.DataFrame(
        {"item": np.arange(4000).astype(str), "model_a": names[:, 0], "model_b": names[:, 1]}
    )
    drawn = dissensus.sample(battles, pair="model_a,model_b", precision=40).to_polars()
    assert {"model_a", "model_b"} < set(drawn.columns)
    votes = rated(battles.with_columns(rating=np.where(lead > 0, "model_a", "model_b")), drawn)
    table = dissensus.rank(votes.rename({"rating": "winner"}), sample=drawn).to_polars()
    assert (table["high"] - table["low"]).mean() / 2 == pytest.approx(40, rel=0.2)


def test_the_file_keeps_a_logs_ids_and_serves_as_the_ratings_once_it_is_filled_in(cli, tmp_path):
    log = pl.DataFrame(
        {
            "trace": [f"t{n}" for n in range(60)],
            "model": ["a", "b"] * 30,
            "text": [f"Reply {n}" for n in range(60)],
        }
    )
    log.write_csv(items := tmp_path / "log.csv")
    flags, out, tasks = ["--item", "trace", "--by", "model"], tmp_path / "out.csv", tmp_path / "tasks.json"
    cli("sample", items, *flags, "--budget", 20, "-o", out, "--label-studio", tasks)
    drawn = pl.read_csv(out)
    assert drawn.columns == ["item", "trace", "model", "text", "chance", "round", "listed"]
    assert [each["data"] for each in json.loads(tasks.read_text())] == drawn[
        "item", "trace", "text", "round"
    ].to_dicts()
    drawn.with_columns(rating=pl.int_range(20) % 3).write_csv(out)
    found = json.loads(cli("means", out, items, *flags, "--sample", out, "--json").out)
    assert [(row["items"], row["rated"]) for row in found["means"]] == [(30, 10)] * 2
    assert "holds a round" in cli("sample", items, *flags, "--budget", 20, "-o", out, code=2).err


def test_texts_without_ids_are_found_again_in_another_order():
    texts = pl.DataFrame({"text": [f"Reply {n}" for n in range(100)]})
    drawn = dissensus.sample(texts, budget=30).to_polars()
    ratings = drawn.select("text", rating=pl.int_range(30) % 2)
    assert dissensus.means([ratings, texts], sample=drawn).table["items", "rated"].row(0) == (100, 30)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Give one of"),
        ({"budget": 5, "precision": 0.1}, "Give one of"),
        ({"budget": 0}, "1 or more"),
        ({"precision": float("nan")}, "above 0"),
        ({"precision": 5}, "taken to be 1 long"),
        ({"budget": 5, "sample": pl.DataFrame({"item": ["i1"]})}, "no column 'chance'"),
        ({"budget": 5, "sample": pl.DataFrame({"item": ["i1"], "chance": [20]})}, "at most 1, not '20'"),
        ({"budget": 5, "sample": pl.DataFrame({"item": ["1"], "chance": [0.2]})}, "None of a sample's items"),
    ],
)
def test_bad_input_is_refused(rare, given, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.sample(rare.drop("rating"), **given)
