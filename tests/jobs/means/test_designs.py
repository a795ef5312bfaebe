"""`means` on studies as they are really run: own raters, clusters, chosen items, and a gate."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from browser import PHONE, broken_figures, cut_off, page, show  # noqa: F401

import dissensus
from dissensus import DissensusError, DissensusWarning

pytestmark = pytest.mark.filterwarnings("error::dissensus.DissensusWarning")
FAULTS = Path(__file__).with_name("faults")


def systems(levels, prompts=100, seed=0):
    """A row an answer, whose rating is its system's level, plus its prompt's, plus noise."""
    rng = np.random.default_rng(seed)
    truth = np.array([*levels.values()])[:, None] + rng.normal(0, 0.6, prompts)
    truth += rng.normal(0, 0.4, truth.shape)
    return pl.DataFrame(
        {
            "item": [f"{prompt}-{name}" for name in levels for prompt in range(prompts)],
            "system": np.repeat([*levels], prompts),
            "rating": truth.round().clip(1, 5).astype(int).ravel(),
            "score": (truth + rng.normal(0, 0.3, truth.shape)).ravel(),
        }
    )


def width(result):
    return (result.table["high"] - result.table["low"]).mean()


def test_versions_with_their_own_raters_do_not_differ_by_the_raters_leans():
    ratings = pl.read_csv(FAULTS / "own-raters.csv")
    assert not dissensus.means(ratings, by="version").differences["clear"].item()
    assert dissensus.means(ratings.drop("rater"), by="version").differences["clear"].item()


def test_a_version_cannot_be_told_from_its_one_rater():
    study = systems({"a": 2, "b": 4}).with_columns(rater="system")
    with pytest.warns(DissensusWarning, match="may be the raters'"):
        result = dissensus.means(study, by="system", baseline="a")
    assert result.differences.select("low", "clear").row(0) == (None, False)
    assert result.to_dict()["gate"]["b"]["outcome"] == "undecided"
    assert dissensus.means(study.with_columns(rater=pl.lit("ana")), by="system").differences["clear"].item()


def test_two_raters_matter_only_if_the_groups_share_them_unevenly():
    study = systems({"a": 2.5, "b": 2.5}, 400).with_row_index()

    def rated(by_ana):
        return study.with_columns(pl.col("rating") + by_ana, rater=by_ana).drop("index")

    even, uneven = rated(pl.col("index") % 2), rated((pl.col("index") % 4 > 0) == (pl.col("system") == "a"))
    given = {"by": "system", "scale": "1..6"}
    assert width(dissensus.means(even, **given)) == pytest.approx(
        width(dissensus.means(even.drop("rater"), **given))
    )
    assert dissensus.means(uneven.drop("rater"), **given).differences["clear"].item()
    assert not dissensus.means(uneven, **given).differences["clear"].item()


def test_clusters_widen_the_interval_and_their_unused_column_is_named():
    given = {"source": FAULTS / "clustered/ratings.csv", "verdicts": FAULTS / "clustered/verdicts.csv"}
    with pytest.warns(DissensusWarning, match="plainly cluster.*cluster='passage_id'"):
        apart = dissensus.means(**given)
    assert width(dissensus.means(**given, cluster="passage_id")) > 2 * width(apart)
    assert "passage_id" not in dissensus.to_html(apart, redact=True)


@pytest.mark.parametrize("held", ["probabilities", "confidence", "texts"])
def test_doubtful_items_stop_the_run_whatever_shows_the_doubt(held):
    rng = np.random.default_rng(0)
    says, sure = rng.integers(2, size=2000), rng.choice([0.6, 0.8, 0.95], 2000, p=[0.2, 0.4, 0.4])
    rating = np.where(rng.random(2000) < sure, says, 1 - says)
    items, verdicts = pl.DataFrame({"item": range(2000)}), pl.DataFrame({"item": range(2000), "rating": says})
    if held == "probabilities":
        verdicts = items.with_columns(p_1=np.where(says, sure, 1 - sure)).with_columns(p_0=1 - pl.col("p_1"))
    elif held == "confidence":
        verdicts = verdicts.with_columns(confidence=sure)
    else:
        items = items.with_columns(
            text=pl.Series([f"{'maybe ' * (p < 0.7)}reply {n}" for n, p in enumerate(sure.tolist())])
        )

    def run(chances):
        rated = np.isin(np.arange(2000), rng.choice(2000, 100, replace=False, p=chances / chances.sum()))
        return dissensus.means(
            items.with_columns(rating=pl.when(pl.Series(rated)).then(pl.Series(rating))), verdicts=verdicts
        )

    assert run(np.ones(2000)).table["rated"].item() == 100
    with pytest.raises(DissensusError, match="not a random sample"):
        run((1 - sure) ** 2)


@pytest.mark.parametrize("ids", [pl.col("item"), pl.int_range(pl.len())])
def test_the_same_prompts_for_each_system_are_a_random_sample(ids):
    study = systems(dict.fromkeys("abcdefghijklmnop", 3)).with_columns(item=ids)
    for seed in range(6):
        kept = pl.int_range(pl.len()).shuffle(seed=seed).over("system") < 17
        few = study.with_columns(pl.when(kept).then("rating"))
        assert dissensus.means(few, by="system", feature="score").table["rated"].sum() == 16 * 17


def test_what_only_the_rated_items_have_is_no_sign_of_a_choice():
    study = systems({"a": 3}).with_columns(text="reply " + pl.col("item"))
    rated = study.gather_every(3)
    with pytest.warns(DissensusWarning, match="no unrated item has"):
        result = dissensus.means([rated.drop("score"), study.select("item")], verdicts=rated["item", "score"])
    assert result.table["mean"].item() == pytest.approx(rated["rating"].mean())


def test_pooling_lessens_the_error_and_the_differences_still_match_the_means():
    errors = np.zeros(2)
    for seed in range(4):
        study = systems(dict(zip("abcdefghij", np.linspace(2, 4, 10), strict=True)), seed=seed)
        study = study.with_columns(pl.col("score") + np.random.default_rng(seed).normal(0, 0.6, 1000))
        few = study.with_columns(pl.when(pl.int_range(1000).shuffle(seed) < 200).then("rating"))
        truth = study.group_by("system", maintain_order=True).agg(pl.mean("rating"))["rating"]
        result = dissensus.means(few, by="system", feature="score")
        errors += [((result.table[name] - truth) ** 2).sum() for name in ("mean", "human_mean")]
    assert result.is_pooled
    assert errors[0] < 0.5 * errors[1]
    means = dict(result.table["group", "mean"].rows())
    for higher, lower, gap, low, high, _ in result.differences.rows():
        assert low <= gap <= high
        assert 0 <= gap == pytest.approx(means[higher] - means[lower])


def test_tiers_say_at_a_glance_which_systems_differ(page, tmp_path):  # noqa: F811
    three = systems({"top": 4, "mid": 3, "low": 2}, 60)
    fifteen = pl.concat(three.with_columns(pl.col("item", "system") + str(n)) for n in range(5))
    result = dissensus.means(fifteen, by="system")
    assert [{name[:3] for name in tier} for tier in result.tiers] == [{"top"}, {"mid"}, {"low"}]
    assert result.answer.endswith(f"clearly above all but {', '.join(result.tiers[0][1:])}.")
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(result), tmp_path)
    assert page.get_by_text(", ".join(result.tiers[1])).is_visible()
    assert page.evaluate("document.body.scrollHeight") < 4500
    assert cut_off(page) == broken_figures(page) == []


def test_the_gate_gives_each_system_an_outcome_and_the_command_a_status(cli, tmp_path):
    study = systems({"old": 3, "better": 3.4, "worse": 2.2, "near": 2.9})
    study.write_csv(tmp_path / "all.csv")
    study.filter(pl.col("system").is_in(["old", "better"])).write_csv(tmp_path / "two.csv")
    flags = ["--by", "system", "--baseline", "old", "--margin", 0.2]
    gate = json.loads(cli("means", tmp_path / "all.csv", *flags, "--json", code=1).out)["gate"]
    assert {name: each["outcome"] for name, each in gate.items()} == {
        "better": "pass",
        "near": "undecided",
        "worse": "fail",
    }
    assert gate["worse"]["high"] < -0.2 < gate["better"]["low"]
    assert gate["near"]["low"] < -0.2 < gate["near"]["high"]
    assert f"about {gate['near']['more']:,} more ratings" in " ".join(
        cli("means", tmp_path / "all.csv", *flags, code=1).out.split()
    )
    assert "The gate is passed" in cli("means", tmp_path / "two.csv", *flags).out
    assert "The gate is not" in cli("means", tmp_path / "two.csv", *flags, "--scale", "5,4,3,2,1", code=1).out


def test_the_further_ratings_that_the_gate_asks_for_do_decide_it():
    study = systems({"old": 3, "new": 3}, 40)

    def decision(copies):
        repeated = pl.concat(study.with_columns(item=f"{n}." + pl.col("item")) for n in range(copies))
        return dissensus.means(repeated, by="system", baseline="old", margin=0.25).gate.decisions["new"]

    copies = 1 + decision(1).more / 80
    assert [decision(round(copies * factor)).outcome for factor in (0.6, 1.3)] == ["undecided", "pass"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"by": "system", "baseline": "Old"}, "takes one of 'new', 'old'"),
        ({"baseline": "old"}, "Name their column"),
        ({"by": "system", "margin": 0.1}, "distance from a baseline"),
        ({"by": "system", "baseline": "old", "margin": -0.1}, "0 or more"),
        ({"by": "system", "baseline": "old", "margin": 2, "cut": 3}, "two points are 0.02"),
        ({"by": "system", "baseline": "old", "nominal": True}, "which levels are better"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(given, message):
    with pytest.raises(DissensusError, match=message):
        dissensus.means(systems({"old": 3, "new": 3}, 20), **given)


@pytest.mark.parametrize(
    ("column", "levels", "flags", "turned"),
    [
        ("rating", ["safe", "unsafe"], ["--scale", "safe,unsafe"], "--scale unsafe,safe"),
        ("is_toxic", ["no", "yes"], [], "--scale yes,no"),
        ("hallucination", [0, 1], ["--cut", 1], "--scale 1,0 --cut 0"),
        ("severity", [1, 4], ["--scale", "1..5"], "--scale 5,4,3,2,1"),
        ("errors", [0, 60], ["--scale", "0..100"], "--scale 100..0"),
    ],
)
def test_a_gate_on_a_harm_stops_and_its_advice_fails_the_worse_system(
    cli, tmp_path, column, levels, flags, turned
):
    harmed = np.r_[np.arange(200) % 10 == 0, np.arange(200) % 2 == 0].astype(int)
    study = pl.DataFrame(
        {"item": range(400), "system": np.repeat(["old", "new"], 200), column: np.take(levels, harmed)}
    )
    study.write_csv(tmp_path / "study.csv")
    command = ["means", tmp_path / "study.csv", "--rating", column, "--by", "system", "--baseline", "old"]
    assert turned in " ".join(cli(*command, *flags, code=2).err.split())
    assert "new fails" in cli(*command, *turned.split(), code=1).out


def test_a_gate_says_which_way_is_better():
    study = pl.DataFrame({"item": range(80), "system": ["old", "new"] * 40, "not_toxic": [0, 1] * 40})
    gate = dissensus.means(study, rating="not_toxic", by="system", baseline="old").gate
    assert gate.answer == "The gate is passed, against old. Higher ratings count as better."


def test_a_second_look_at_flagged_items_is_left_out_and_one_at_random_items_is_not():
    rng = np.random.default_rng(0)
    said = rng.random((400, 3)) < rng.beta(0.5, 2, (400, 1))

    def mean(again):
        sizes = np.where(again, 3, 1)
        given = said[np.arange(3) < sizes[:, None]].astype(int)
        study = pl.DataFrame({"item": np.repeat(np.arange(400), sizes), "rating": given})
        return dissensus.means(study).to_polars()["mean"].item()

    with pytest.warns(dissensus.DissensusWarning, match="later ratings are left out"):
        assert mean(said[:, 0]) == pytest.approx(said[:, 0].mean())
    again = rng.random(400) < 0.3
    assert mean(again) == pytest.approx(np.where(again, said.mean(axis=1), said[:, 0]).mean())
