"""Evaluations of studies as they were run: trained-on texts, refusals, clusters and groups."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from samples import study
from scipy import stats

import dissensus
from dissensus import DissensusError

pytestmark = pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning")
REFUSALS = Path(__file__).parent / "cases/refusals"


@pytest.mark.parametrize("spelling", [pl.col("text"), pl.col("text").str.to_uppercase() + "."])
def test_trained_on_texts_are_in_no_score(saved_model, spelling, no_ceiling):
    new, trained = study(80, seed=1), study(60).with_columns(spelling)
    alone, mixed = (
        dissensus.evaluate(saved_model, rows, cut=4, max_miss=0.2).to_dict()
        for rows in (new, pl.concat([trained, new]))
    )
    assert (mixed["items"], mixed["overlap"]) == (80, 60) and "60 of 140 items are left out" in mixed[
        "caveats"
    ][0]
    assert all(mixed[key] == alone[key] for key in ("scores", "differences", "routing"))
    with pytest.raises(DissensusError, match="trained on all 60"):
        dissensus.evaluate(saved_model, trained)


def test_a_refusal_is_scored_as_the_constants_answer_and_counted_in_the_verdict(no_ceiling):
    result = dissensus.evaluate(REFUSALS / "predictions.csv", REFUSALS / "ratings.csv")
    assert (result.items, result.refused, result.unanswered) == (
        200,
        134,
        0,
    ) and "134 of 200" in result.verdict
    said = pl.read_csv(REFUSALS / "predictions.csv")["predicted"].cast(int, strict=False).to_numpy()
    panels = (
        pl.read_csv(REFUSALS / "ratings.csv").group_by("item", maintain_order=True).agg("rating")["rating"]
    )
    levels = result.ratings.scale.values
    totals = np.array([[np.mean(panel.to_numpy() <= level) for level in levels] for panel in panels])
    answers = np.where(np.isnan(said)[:, None], np.median(totals, axis=0), said[:, None] <= levels)
    assert result.scores["wasserstein"].value == pytest.approx(np.abs(totals - answers).sum(axis=1).mean())
    assert "cross_entropy" in result.not_judged


def test_a_refused_item_is_never_cleared(no_ceiling):
    rated = pl.DataFrame({"item": range(60), "ratings": [[0, 0, 0], [0, 0, 0], [1, 1, 1]] * 20})
    said = rated.select("item", predicted=pl.Series(["0", "I cannot say", "1"] * 20))
    assert dissensus.evaluate(said, rated, cut=1, max_miss=0.2).routing.cleared == pytest.approx(1 / 3)


def test_an_unfamiliar_text_is_never_cleared(saved_model, no_ceiling):
    foreign = study(40, seed=2).with_columns(
        text=pl.format("明天{}会下雨", pl.col("item").hash()), rating=pl.lit(1, pl.Int64)
    )
    alone, mixed = (
        dissensus.evaluate(saved_model, rows, cut=4, max_miss=0.5)
        for rows in (study(80, seed=1), pl.concat([study(80, seed=1), foreign]))
    )
    assert mixed.unfamiliar == 40 and (mixed.predictions.p_majority[80:] < mixed.routing.threshold).all()
    assert mixed.routing.cleared * 120 == pytest.approx(alone.routing.cleared * 80)
    assert "not unfamiliar" in mixed.answer


def test_the_noise_ceiling_is_the_audits_whatever_is_predicted():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([1, 1, 1], 150)
    counts = rng.multinomial(5, truth)
    rated = pl.DataFrame(
        {"item": range(150), "ratings": [np.repeat(range(3), row).tolist() for row in counts]}
    )
    expected = dissensus.audit(rated).ceiling
    for shares in (truth, 0.9 * truth + 0.02 * counts, np.column_stack([0.9 * truth, np.full(150, 0.1)])):
        said = rated.select("item", **{f"p_{level}": column for level, column in enumerate(shares.T)})
        found = dissensus.evaluate(said, rated).ceiling
        assert (found.scores, found.ranges) == (expected.scores, expected.ranges)


def graded(rng, items, shift=0.0):
    """Binary ratings beside a classifier whose log odds are off by `shift`."""
    odds = rng.normal(0, 2, items)
    said = 1 / (1 + np.exp(-odds - shift))
    ratings = (rng.random((items, 5)) < 1 / (1 + np.exp(-odds[:, None]))).astype(int)
    return pl.DataFrame({"ratings": ratings.tolist(), "p_0": 1 - said, "p_1": said})


def evaluated(table, **options):
    table = table.with_row_index("item")
    return dissensus.evaluate(table.select("item", "p_0", "p_1"), table.drop("p_0", "p_1"), **options)


def test_items_that_repeat_within_a_cluster_add_no_certainty(no_ceiling):
    table = graded(np.random.default_rng(0), 150).with_row_index("prompt")
    once, thrice = (
        evaluated(pl.concat([table] * copies), cluster="prompt", cut=1, max_miss=0.1) for copies in (1, 3)
    )
    assert thrice.scores["cross_entropy"].to_dict() == pytest.approx(once.scores["cross_entropy"].to_dict())
    assert thrice.routing.to_dict() == pytest.approx(once.routing.to_dict())


@pytest.fixture(scope="module")
def dialects():
    rng = np.random.default_rng(0)
    sizes = {"north": (300, 0.0), "south": (300, 0.0), "<b>west": (300, -2.0), "ann@example.org": (2, 0.0)}
    return pl.concat(graded(rng, *each).with_columns(dialect=pl.lit(name)) for name, each in sizes.items())


def test_groups_get_their_own_scores_and_miss_rates_and_only_real_differences_are_clear(dialects, no_ceiling):
    result = evaluated(dialects, by="dialect", cut=1, max_miss=0.1)
    found = result.to_dict()["by"]
    west = dialects.filter(dialect="<b>west")
    positive = west.filter(pl.col("ratings").list.sum() > 2)
    scores = found["groups"]["<b>west"]["scores"]
    assert scores["miss_rate"]["value"] == pytest.approx(
        (positive["p_1"] < result.routing.threshold - 1e-6).mean()
    )
    assert scores["cross_entropy"] == pytest.approx(evaluated(west).scores["cross_entropy"].to_dict())

    gaps = {(gap["measure"], gap["higher"], gap["lower"]): gap for gap in found["differences"]}
    assert gaps["miss_rate", "<b>west", "north"]["clear"] and gaps["bias", "south", "<b>west"]["clear"]
    assert all("<b>west" in key for key, gap in gaps.items() if gap["clear"])
    assert not any("ann@example.org" in key for key in gaps)
    errors = [part["p_1"] - part["ratings"].list.mean() for part in (dialects.filter(dialect="south"), west)]
    gap = gaps["bias", "south", "<b>west"]
    assert (gap["low"], gap["high"]) == pytest.approx(
        stats.ttest_ind(*errors, equal_var=False).confidence_interval(), abs=0.003
    )

    assert "The miss rate is clearly higher for <b>west than for" in repr(result)
    assert "example.org" in repr(result) and "example.org" not in repr(result.redacted()) + json.dumps(
        result.redacted().to_dict()
    )


def test_small_groups_are_shown_and_not_compared(cli, dialects, no_ceiling):
    table = dialects.group_by("dialect", maintain_order=True).head(6).with_row_index("item")
    table.drop("p_0", "p_1").write_ndjson("rated.jsonl")
    table.select("item", "p_0", "p_1").write_csv("said.csv")
    printed = cli("evaluate", "rated.jsonl", "--predictions", "said.csv", "--by", "dialect").out
    assert "Too few items to tell" in printed and "south" in printed


def test_a_group_with_too_few_positives_is_named_and_not_passed_as_alike(dialects, no_ceiling):
    rows = dialects.filter(pl.col("dialect") != "<b>west")
    said = str(evaluated(rows, by="dialect", cut=1, max_miss=0.1))
    assert "Too few positives to compare the miss rate of 'ann@example.org'." in said
