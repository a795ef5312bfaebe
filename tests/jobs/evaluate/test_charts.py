import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import ratings_from_counts

from dissensus.core.predictions import Predictions
from dissensus.core.scale import Scale
from dissensus.jobs.evaluate.charts import CHART_NAMES, data_chart, prediction_charts
from dissensus.models.outputs import from_shares
from dissensus.stats.scoring import binning


def charts_for(ratings, **predictions):
    return {chart.name: chart for chart in prediction_charts([(ratings.counts, predictions)], ratings.scale)}


def points(chart, label):
    return next(line for line in chart.figure.axes[0].lines if line.get_label() == label).get_xydata()


def test_zero_has_its_own_bin_and_empty_bins_are_left_out():
    bins = binning.by_observed(np.array([0, 0, 0.1, 0.2, 1.0]), np.array([0.1, 0.3, 0.2, 0.6, 0.5]))
    assert bins.sizes.tolist() == [2, 2, 1]
    assert bins.observed == pytest.approx([0, 0.15, 1])
    assert bins.predicted == pytest.approx([0.2, 0.4, 0.5])


def test_bins_of_the_prediction_are_equally_full_and_keep_ties_together():
    assert binning.by_predicted(np.zeros(80), np.arange(80.0) ** 3).sizes.tolist() == [10] * 8
    assert binning.by_predicted(np.arange(80.0), np.ones(80)).sizes.tolist() == [80]


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 50)), min_size=1))
def test_binning_keeps_every_item(pairs):
    observed, predicted = np.array(pairs).T / 7
    for bins in (binning.by_observed(observed, predicted), binning.by_predicted(observed, predicted)):
        assert bins.sizes.sum() == len(pairs)
        assert bins.sizes @ bins.observed == pytest.approx(observed.sum())
        assert bins.sizes @ bins.predicted == pytest.approx(predicted.sum())


def test_a_perfect_model_seems_to_underestimate_only_when_binned_by_the_observation():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([0.5] * 3, size=12_000)
    ratings = ratings_from_counts(rng.multinomial(3, truth))
    charts = charts_for(ratings, perfect=from_shares(truth, ratings.scale, ratings.items, 3))

    observed, predicted = points(charts["variance-by-observed"], "perfect")[-1]
    assert predicted < 0.6 * observed
    predicted, observed = points(charts["variance-by-predicted"], "perfect").T
    assert observed == pytest.approx(predicted, abs=0.04)


def test_once_rated_items_and_quantities_that_nobody_predicts_are_left_out():
    ratings = ratings_from_counts([[1, 0, 1], [2, 0, 0], [1, 0, 0]])
    charts = charts_for(
        ratings, only=Predictions(ratings.scale, ratings.items, variance=np.array([1.5, 0.5, 9]))
    )
    assert list(charts) == ["variance-by-observed", "variance-by-predicted"]
    assert points(charts["variance-by-observed"], "only").tolist() == [[0, 0.5], [2, 1.5]]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("scale", "counts", "expected"),
    [
        (Scale(("$x^$", "$\\oops$")), [[1, 1], [0, 2]], 4),
        (Scale(("only",)), [[3], [2]], 4),
        (Scale(("cat", "dog"), ordered=False), [[1, 1], [0, 2]], 1),
        (Scale((0, 1)), [[1, 0], [0, 1]], 0),
    ],
    ids=["dollar signs", "one level", "nominal", "all rated once"],
)
def test_every_kind_of_scale_draws(scale, counts, expected):
    ratings = ratings_from_counts(counts, scale=scale)
    charts = charts_for(ratings, even=from_shares(np.ones((2, len(scale))), scale, ratings.items, 2))
    assert len(charts) == expected
    for chart in [data_chart(ratings), *list(charts.values())[:1]]:
        assert chart.name in CHART_NAMES
        assert chart.image.startswith("data:image/svg+xml")
    assert set(charts) <= CHART_NAMES
