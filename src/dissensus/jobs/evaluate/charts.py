"""The reliability diagram and the routing curve."""

import numpy as np
from matplotlib.ticker import PercentFormatter

from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.jobs.evaluate.routing import Routing
from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, GREY, new_axes
from dissensus.stats import shares
from dissensus.stats.scoring.binning import reliability

# On a wider scale every level's share is near zero, so running totals say more.
_MOST_LEVELS_APART = 11


def reliability_chart(ratings: Ratings, predictions: Predictions) -> Chart | None:
    if predictions.shares is None:
        return None
    observed, predicted = shares.shares_of(ratings.counts), predictions.shares
    what = "share of a level"
    if ratings.scale.ordered and len(ratings.scale) > _MOST_LEVELS_APART:
        observed, predicted = (each.cumsum(axis=1)[:, :-1].clip(0, 1) for each in (observed, predicted))
        what = "share up to a level"
    elif len(ratings.scale) == 2:
        # The other level would only mirror this one.
        observed, predicted, what = observed[:, 1:], predicted[:, 1:], "share of the second level"
    bins = reliability(observed, predicted, ratings.units.clusters)
    if not bins:
        return None
    said, seen, low, high = np.array([(mean, one.value, one.low, one.high) for mean, one in bins]).T
    figure, axes = new_axes(4.0)
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    axes.errorbar(
        said, seen, [seen - low, high - seen], color=COLOURS[0], marker="o", markersize=4, capsize=3
    )
    axes.set(xlabel=f"Predicted {what}", ylabel="Observed share", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    caption = (
        "Where a share of 30% is predicted, do 30% of the raters answer so? Calibrated shares lie on the "
        "diagonal. The bars are 95% intervals, each on its own, for other texts."
    )
    return Chart("reliability", "Reliability of the shares", caption, figure)


def routing_chart(routing: Routing) -> Chart | None:
    curve = routing.curve
    if not routing.positives:
        return None
    # Of tied scores, the first has the tightest bound.
    _, first = np.unique(curve.thresholds, return_index=True)
    figure, axes = new_axes(3.6)
    for rates, colour, name in (
        (curve.bounds, COLOURS[0], "Guaranteed"),
        (curve.missed, GREY, "On these items"),
    ):
        axes.step([*rates[first], 1], curve.cleared[[*first, -1]], where="post", color=colour, label=name)
    axes.axvline(routing.max_miss, color=COLOURS[1], linestyle=":", label="Rate asked for")
    if routing.threshold is not None:
        axes.plot(routing.max_miss, routing.cleared, color=COLOURS[1], marker="o")
    widest = min(1.0, max(0.25, 2 * routing.max_miss, 2 * float(curve.bounds[0])))
    axes.set(
        xlabel="Share of the positives missed",
        ylabel="Share of all items cleared",
        xlim=(0, widest),
        ylim=(0, 1),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.legend(frameon=False, fontsize=9)
    caption = "A higher threshold clears more and misses more. More rated positives narrow the gap."
    return Chart("routing", "Cleared against missed", caption, figure)
