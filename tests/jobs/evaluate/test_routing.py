import json

import numpy as np
import polars as pl
import pytest
from samples import study
from scipy import stats

import dissensus
from dissensus import DissensusError
from dissensus.stats.scoring.routing import positives_needed, tradeoff

pytestmark = [
    pytest.mark.filterwarnings("ignore::dissensus.DissensusWarning"),
    pytest.mark.usefixtures("no_ceiling"),
]


def routed(positives, copies=1, **options):
    """The positives score 0.301, 0.302 and so on. Of 100 others, which include ties, 75 score less."""
    scores = [0.3 + number / 1000 for number in range(1, positives + 1)] + [0.1] * 75 + [0.9] * 25
    panels = [[1, 1, 0]] * positives + [[0, 0, 0], [0, 1]] * 50
    items = pl.DataFrame(
        {"text": [f"text {at}" for at in range(len(scores))], "ratings": panels, "p_majority": scores}
    )
    items = pl.concat([items] * copies).with_row_index("item")
    options = {"cut": 1, "max_miss": 0.05} | options
    return dissensus.evaluate(items.drop("ratings"), items.drop("p_majority"), **options).routing


def test_the_threshold_by_hand():
    # Of 100 positives, at most one miss has a chance of 3.7% at a rate of 5%, and at most two of 11.8%.
    routing = routed(100)
    assert (routing.positives, routing.threshold, routing.cleared) == (100, 0.302, 76 / 200)
    assert "p_majority is below 0.302, which is 38% of them" in str(routing)


@pytest.mark.parametrize(("positives", "rate"), [(59, 0.05), (300, 0.01), (1000, 0.05), (40, 0.3)])
def test_it_allows_as_many_misses_as_an_exact_binomial_test(positives, rate):
    curve = tradeoff(np.arange(positives), np.ones(positives, bool), np.arange(positives))
    misses = curve.safest_within(rate)
    assert stats.binom.cdf(misses, positives, rate) <= 0.05 < stats.binom.cdf(misses + 1, positives, rate)


def test_a_large_cluster_weighs_by_its_items_whatever_their_order():
    scores, clusters = np.arange(400.0), np.concatenate([np.zeros(100, int), np.arange(1, 301)])
    curves = [tradeoff(scores[::way], np.ones(400, bool), clusters[::way]) for way in (1, -1)]
    np.testing.assert_allclose(curves[0].bounds, curves[1].bounds)
    # The lowest quarter is one draw, and Kish's number is 400² / (100² + 300).
    assert curves[0].trials == 15 and curves[0].safest_within(0.1) is None


def test_too_few_positives_clear_nothing_and_copies_do_not_help():
    routing = routed(58, copies=2)
    assert (routing.threshold, routing.cleared, routing.positives, routing.needed) == (None, 0, 58, 59)
    assert "takes 59 items" in str(routing) and "have 58" in str(routing)
    assert routed(59).threshold == 0.301 and positives_needed(0.01) == 299


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_miss": 5}, "between 0 and 1"),
        ({"max_miss": None}, "both"),
        ({"cut": 0}, "higher level"),
        ({"nominal": True}, "ordered"),
    ],
)
def test_a_request_that_cannot_be_met_is_explained(options, message):
    with pytest.raises(DissensusError, match=message):
        routed(10, **options)


def test_the_threshold_applies_to_what_predict_writes_and_leaves_out_trained_texts(cli, saved_model):
    new = study(items=80, seed=1)
    pl.concat([new, study(items=60)]).write_csv("test.csv")
    printed = cli("evaluate", saved_model, "test.csv", "--cut", 4, "--max-miss", 0.2, "--json").out
    routing = json.loads(printed)["routing"]

    positive = (
        new.group_by("item", maintain_order=True)
        .agg((pl.col("rating") >= 4).mean() > 0.5)["rating"]
        .to_numpy()
    )
    cleared = dissensus.load(saved_model).predict(new, cut=4).p_majority < routing["threshold"] - 1e-12
    assert routing["positives"] == positive.sum() and routing["cleared"] == cleared.mean() > 0.4
    assert cleared[positive].mean() < 0.2


def test_shares_without_p_majority_are_routed_by_their_sum():
    rated = pl.DataFrame({"item": range(20), "ratings": [[0, 0, 1], [1, 2, 2]] * 10})
    shares = rated.select("item", p_0=pl.Series([0.75, 0.5] * 10), p_1=pl.Series([0.0, 0.25] * 10), p_2=0.25)
    routing = dissensus.evaluate(shares, rated, cut=1, max_miss=0.3).routing
    assert (routing.score, routing.threshold, routing.cleared) == ("p_1 + p_2", 0.5, 0.5)
