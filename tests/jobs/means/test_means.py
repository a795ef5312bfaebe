import json
import warnings

import numpy as np
import polars as pl
import pytest
from browser import PHONE, cut_off, page, show  # noqa: F401

import dissensus
from dissensus import DissensusError, DissensusWarning
from dissensus.core.design import Design
from dissensus.core.errors import unheard
from dissensus.core.items import Items
from dissensus.stats.sampling.clusters import clusters_of

pytestmark = pytest.mark.filterwarnings("error::dissensus.DissensusWarning")
COLUMNS = ["items", "rated", "mean", "low", "high", "human_mean", "human_low", "human_high"]


@pytest.fixture(scope="module")
def study():
    """`new` is half a level above `old`. The judge sees that, and adds a whole level for `old`."""
    rng = np.random.default_rng(0)
    old = rng.integers(1, 5, 300)
    truth = np.concatenate([old, old + rng.integers(2, size=300)])
    return pl.DataFrame(
        {
            "item": [f"{prompt}-{system}" for system in ("old", "new") for prompt in range(300)],
            "system": np.repeat(["old", "new"], 300),
            "truth": truth,
            "verdict": truth + np.repeat([1, 0], 300),
            "is_rated": rng.random(600) < 0.15,
        }
    ).with_columns(rating=pl.when("is_rated").then("truth"))


def inputs(study):
    return {
        "source": study.select("item", "system", "rating"),
        "verdicts": study.select("item", judge=pl.lit("j"), rating="verdict"),
    }


def test_a_judge_that_favours_one_system_still_helps_to_find_the_true_means(study):
    result = dissensus.means(**inputs(study), by="system")
    table, truth = result.to_polars(), study.group_by("system").agg(pl.mean("truth", "rating")).sort("system")
    assert table.columns == ["group", *COLUMNS]
    assert table["mean"].to_list() == pytest.approx(truth["truth"].to_list(), abs=0.02)
    assert table["human_mean"].to_list() == pytest.approx(truth["rating"].to_list())
    assert (table["high"] - table["low"] < 0.5 * (table["human_high"] - table["human_low"])).all()
    # A perfect judge is as good as rating the rest.
    assert result.worth == pytest.approx(600 - study["is_rated"].sum(), rel=0.25)
    (pair,) = result.to_dict()["differences"]
    assert (pair["higher"], pair["clear"], result.paired_by) == ("new", True, "id, less the group's name")
    assert result.answer.endswith("clearly above old.")


def test_items_count_once_and_a_cut_gives_the_share_of_ratings_at_it_or_above():
    ratings = pl.DataFrame({"item": list("aaabcd"), "rating": [10, 30, 30, 20, 10, None]})
    for cut, mean in ((None, (70 / 3 + 20 + 10) / 3), (20, (2 / 3 + 1) / 3)):
        row = dissensus.means(ratings, cut=cut).to_polars().row(0, named=True)
        assert list(row) == COLUMNS
        assert (row["items"], row["rated"], row["mean"]) == (4, 3, pytest.approx(mean))
        assert (row["low"], row["high"]) == (row["human_low"], row["human_high"])


def test_a_nominal_scale_gives_each_levels_share(study):
    named = pl.col("rating", "verdict").replace_strict({1: "a", 2: "tie", None: None}, default="b")
    table = dissensus.means(
        **inputs(study.filter(system="new").with_columns(named)), nominal=True
    ).to_polars()
    truth = study.filter(system="new")["truth"].to_numpy()
    assert table["level"].to_list() == ["a", "b", "tie"]
    assert table["mean"].to_list() == pytest.approx(
        [np.mean(truth == 1), np.mean(truth > 2), np.mean(truth == 2)], abs=0.01
    )
    assert table["mean"].sum() == pytest.approx(1)


@pytest.mark.parametrize("kind", ["number", "category", "vector", "gaps"])
def test_a_feature_helps_as_a_verdict_does(study, kind):
    truth = study["truth"].to_numpy()
    feature = {
        "number": truth * 1e6,
        "category": [f"kind {each % 5}" for each in truth],
        "vector": np.eye(6)[truth],
        "gaps": np.where(np.arange(600) % 10 == 0, np.nan, truth),
    }[kind]
    row = dissensus.means(inputs(study)["source"], feature={"f": feature}).to_polars().row(0, named=True)
    assert row["low"] < truth.mean() < row["high"] < row["low"] + 0.7 * (row["human_high"] - row["human_low"])


def test_a_model_helps_by_what_it_has_learnt_and_not_by_what_it_remembers(study):
    noise = np.random.default_rng(1).integers(10**6, size=600)
    for texts, helps in (
        ([f"word{each} {n}" for each, n in zip(study["truth"], noise, strict=True)], True),
        (noise.astype(str), False),
    ):
        items = study.select("item", "rating", text=pl.Series(texts))
        with warnings.catch_warnings(action="ignore"):
            model = dissensus.train(items, encoder="none")
        assert (dissensus.means(items, model=model).worth is not None) == helps


def test_it_stops_after_plan():
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 5 + 1
    seen = np.clip(np.repeat(truth, 3) + rng.integers(-1, 2, 1200), 1, 5)
    items = pl.DataFrame({"item": range(400), "text": [f"word{each} {n}" for n, each in enumerate(truth)]})
    rated = items[np.repeat(np.arange(400), 3)].with_columns(rating=seen)
    model = dissensus.train(rated.head(300), encoder="none")
    with unheard():
        planned = dissensus.plan(items.tail(300), model=model, budget=60, cut=4, floor=0).to_polars()
    chosen = pl.col("item").is_in(planned.filter(pl.col("additional") > 0)["item"].cast(int).implode())
    with pytest.raises(DissensusError, match=r"not a random sample.*(the model's predictions|their texts)"):
        dissensus.means(rated.tail(900).with_columns(pl.when(chosen).then("rating")), model=model)


def test_it_stops_at_items_that_were_chosen(study):
    unsure = study.with_columns(rating=pl.when(pl.col("verdict") == 3).then("truth"))
    with pytest.raises(DissensusError, match=r"they differ from the others in the verdicts of j.*'random'"):
        dissensus.means(**inputs(unsure), by="system", scale="1..5")
    assert dissensus.means(**inputs(unsure), by="system", scale="1..5", sample="random").table.height == 2


def test_it_says_how_to_count_items_that_only_the_verdicts_name(study):
    given = inputs(study)
    with pytest.warns(DissensusWarning, match="Every item has a rating"):
        assert dissensus.means(given["source"].drop_nulls(), verdicts=given["verdicts"]).worth is None
    apart = [given["source"].drop_nulls(), given["source"].drop("rating")]
    found = dissensus.means(apart, verdicts=given["verdicts"], by="system").to_polars()
    assert found["mean"].to_list() == pytest.approx(
        dissensus.means(**given, by="system").to_polars()["mean"].to_list()
    )


def test_a_group_with_too_few_ratings_gets_no_number():
    ratings = pl.DataFrame(
        {"item": range(6), "week": [10, 10, 9, 9, None, None], "rating": [1, 2, 3, None, None, None]}
    )
    with pytest.warns(DissensusWarning, match=r"fewer in '9', '\(blank\)'"):
        result = dissensus.means(ratings, by="week")
    assert result.to_polars().select("group", "mean", "low").rows() == [
        ("9", 3, None),
        ("10", 1.5, 1),
        ("(blank)", None, None),
    ]
    assert "from 1.50 to 3.00" in dissensus.to_html(result)


@pytest.mark.parametrize(
    ("columns", "basis", "prompts"),
    [
        ({"item": [str(n % 40) for n in range(80)]}, "id", 40),
        ({"item": [f"{'ab'[n // 40]}/{n % 40}" for n in range(80)]}, "id, less the group's name", 40),
        ({"text": [str(n % 40) for n in range(80)]}, "text", 40),
        ({"context": [str(n % 30) for n in range(80)]}, "context", 30),
        ({"context": [str(n % 2) for n in range(80)]}, None, 80),
        ({"text": ["spam" if n < 20 else str(n) for n in range(80)]}, None, 80),
    ],
)
def test_what_shows_that_items_share_a_prompt(columns, basis, prompts):
    frame = pl.DataFrame({"item": [str(n) for n in range(80)], "text": "", "context": ""} | columns)
    numbers, found = clusters_of(Items(frame, design=Design(pl.Series("system", ["a"] * 40 + ["b"] * 40))))
    assert (found, len(set(numbers))) == (basis, prompts)


def test_the_command_writes_a_row_for_each_group_and_criterion(study, cli, tmp_path):
    study.select("item", "system", good="rating", bad=6 - pl.col("rating")).write_csv(tmp_path / "items.csv")
    study.select("item", score="verdict").write_csv(tmp_path / "judge.csv")
    command = [
        "means",
        tmp_path / "items.csv",
        "--criteria",
        "good,bad",
        "--verdicts",
        tmp_path / "judge.csv",
    ]
    said = cli(*command, "--by", "system", "-o", tmp_path / "means.csv").out
    assert "new has the highest mean rating" in said
    assert "old has the highest mean rating" in said
    assert "only if the rated items are a random sample" in said
    assert pl.read_csv(tmp_path / "means.csv").columns == ["group", "criterion", *COLUMNS]
    found = json.loads(cli(*command, "--cut", 3, "--json").out)["criteria"]["good"]
    assert found["answer"].startswith("The share of ratings at 3 or above is ")
    assert "would overwrite an input" in cli(*command, "-o", tmp_path / "judge.csv", code=2).err


def test_a_cut_must_divide_the_scale(study):
    with pytest.raises(DissensusError, match="'9' is not a level"):
        dissensus.means(**inputs(study), cut=9)


def test_the_page_keeps_names_as_text_and_fits_a_phone(study, page, tmp_path):  # noqa: F811
    result = dissensus.means(
        **inputs(study.with_columns(system="<i>$" + pl.col("system") + "$")), by="system"
    )
    page.set_viewport_size(PHONE)
    show(page, dissensus.to_html(result), tmp_path)
    assert page.inner_text(".answer").startswith("<i>$new$ has the highest mean rating")
    assert cut_off(page) == []
    assert [each.get_text() for each in result.plot()["means"].legends[0].texts] == [
        "With help",
        "Ratings alone",
    ]
