"""Calibration, routing, and the graded-ratings paper's figures."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.jobs.evaluate.routing import Routing
from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, GREY, label, new_axes, new_figure, tidy
from dissensus.stats import shares
from dissensus.stats.scoring import binning
from dissensus.stats.scoring.binning import reliability
from dissensus.stats.scoring.metrics import split_panels

# One test set's counts, and each method's predictions for it.
Trial: TypeAlias = tuple[Ints, Mapping[str, Predictions]]
_Pairs: TypeAlias = dict[str, tuple[Floats, Floats]]

CHART_NAMES = {
    "data",
    "variance-by-observed",
    "variance-by-predicted",
    "opposition-by-observed",
    "opposition-by-predicted",
    "disagree-by-predicted",
}
_MARKERS = "osD^vP*Xph<"
_MOST_CATEGORIES = 20

# On a wider scale every level's share is near zero, so running totals say more.
_MOST_LEVELS_APART = 11


@dataclass(frozen=True)
class _Quantity:
    field: str
    metric: str
    label: str
    observe: Callable[[Ints, Scale], Floats]
    ideal: str


_VARIANCE = _Quantity(
    "variance",
    "variance_mse",
    "variance",
    lambda counts, scale: shares.unbiased_variance(counts),
    "Calibrated predictions lie on the diagonal; below it, they promise more variance than raters show.",
)
_OPPOSITION = _Quantity(
    "opposition",
    "opposition_mse",
    "opposition",
    lambda counts, scale: shares.opposition(shares.shares_of(counts), scale),
    "A small panel often misses one camp, so calibrated predictions lie somewhat below the diagonal.",
)
_DISAGREEMENT = _Quantity(
    "p_disagree",
    "disagree_brier",
    "chance of disagreement",
    lambda counts, scale: split_panels(counts).astype(float),
    "Calibrated predictions lie on the diagonal.",
)


def data_chart(ratings: Ratings) -> Chart:
    counts, scale = ratings.counts, ratings.scale
    paired = counts[counts.sum(axis=1) > 1]
    if scale.ordered:
        figure = new_figure(4.4)
        above, below = figure.subplots(2, 1)
        _histogram(above, shares.mean_step(shares.shares_of(counts)), len(scale) - 1, "Mean rating")
        _name_levels(above, scale)
        spread, name = shares.unbiased_variance(paired), "Variance (squared steps)"
    else:
        height = 0.8 + 0.18 * min(len(scale), _MOST_CATEGORIES)
        figure = new_figure(height + 2)
        # Apart, so that long names above do not narrow the panel below.
        grid = figure.add_gridspec(2, 1, height_ratios=[height, 2])
        above, below = (figure.add_subfigure(grid[row]).add_subplot() for row in (0, 1))
        _categories(above, counts.sum(axis=0), scale)
        spread, name = shares.entropy(shares.shares_of(paired)), "Entropy of an item's ratings (nats)"
    _histogram(below, spread, spread.max(initial=0.0), name)
    title = "The data's mean and variance" if scale.ordered else "The data's categories and entropy"
    caption = f"Above, all {len(counts):,} items; below, the {len(paired):,} with two or more ratings."
    return Chart("data", title, caption, figure)


def prediction_charts(trials: Sequence[Trial], scale: Scale, without: Collection[str] = ()) -> list[Chart]:
    """The trials' items are pooled.

    A quantity has no chart if no method predicts it, no item shows it, or its metric is among `without`.
    """
    names = list(trials[0][1])
    charts = []
    for quantity in (_VARIANCE, _OPPOSITION) if scale.ordered else (_DISAGREEMENT,):
        if quantity.metric not in without and (pairs := _pool(trials, quantity, scale)):
            # Disagreement is observed as yes or no, which leaves nothing to bin by.
            charts += [_by_observed(pairs, quantity, names)] if scale.ordered else []
            charts += [_by_predicted(pairs, quantity, names)]
    return charts


def _pool(trials: Sequence[Trial], quantity: _Quantity, scale: Scale) -> _Pairs:
    counts = np.concatenate([counts for counts, _ in trials])
    paired = counts.sum(axis=1) > 1
    if not paired.any():
        return {}
    observed = quantity.observe(counts[paired], scale)
    return {
        name: (observed, np.concatenate([getattr(by[name], quantity.field) for _, by in trials])[paired])
        for name, first in trials[0][1].items()
        if getattr(first, quantity.field) is not None
    }


def _by_observed(pairs: _Pairs, quantity: _Quantity, names: list[str]) -> Chart:
    bins = {name: binning.by_observed(*pair) for name, pair in pairs.items()}
    shared = next(iter(bins.values()))
    figure = new_figure(4.0)
    axes, below = figure.subplots(2, 1, sharex=True, height_ratios=[5, 1])
    _draw(axes, {name: (each.observed, each.predicted) for name, each in bins.items()}, names)
    axes.set(ylabel=f"Predicted {quantity.label}")
    bars = below.bar(shared.observed, shared.sizes, width=(shared.observed.max() or 1) / 14, color=GREY)
    below.bar_label(bars, [f"{size:,}" for size in shared.sizes], fontsize=8)
    below.set(
        xlabel=f"Observed {quantity.label}", ylabel="Items", yticks=[], ylim=(0, 1.45 * shared.sizes.max())
    )
    below.spines[["top", "right"]].set_visible(False)
    return Chart(
        f"{quantity.field}-by-observed",
        f"{quantity.label.capitalize()}, binned by the observation",
        "The highest bins collect panels that split by chance, so even perfect predictions seem to "
        "underestimate them.",
        figure,
    )


def _by_predicted(pairs: _Pairs, quantity: _Quantity, names: list[str]) -> Chart:
    bins = {name: binning.by_predicted(*pair) for name, pair in pairs.items()}
    figure = new_figure(4.0)
    axes = figure.subplots()
    _draw(axes, {name: (each.predicted, each.observed) for name, each in bins.items()}, names)
    axes.set(xlabel=f"Predicted {quantity.label}", ylabel=f"Observed {quantity.label}")
    return Chart(
        f"{quantity.field.removeprefix('p_')}-by-predicted",
        f"{quantity.label.capitalize()}, binned by the prediction",
        f"Each point averages an eighth of the items, or more where predictions tie. {quantity.ideal}",
        figure,
    )


def _draw(axes: Axes, lines: Mapping[str, tuple[Floats, Floats]], names: list[str]) -> None:
    """A method keeps its colour and marker in every chart."""
    for position, (name, colour, marker) in enumerate(zip(names, cycle(COLOURS), cycle(_MARKERS))):
        if name in lines:
            first = {"linewidth": 2.2, "zorder": 3} if position == 0 else {"linewidth": 1.1}
            axes.plot(*lines[name], color=colour, marker=marker, markersize=4, label=name, **first)  # type: ignore[arg-type]
    # Both axes reach the same value, so that the diagonal runs from corner to corner.
    top = max(float(np.max(line)) for line in lines.values())
    axes.update_datalim([(top, top)])
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1, zorder=1)
    if len(lines) > 1:
        axes.figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, columnspacing=1.2)
    tidy(axes)


def _histogram(axes: Axes, values: Floats, top: float, name: str) -> None:
    axes.hist(values, bins=20, range=(0, top or 1), color=COLOURS[0], rwidth=0.92)
    axes.set(xlabel=name, ylabel="Items")
    tidy(axes)


def _name_levels(axes: Axes, scale: Scale) -> None:
    steps = range(0, len(scale), 1 if len(scale) <= 11 else -(-(len(scale) - 1) // 5))
    names = [label(scale.levels[step], 20) for step in steps]
    tilt: dict[str, Any] = {"rotation": 35, "ha": "right"} if len(names) * max(map(len, names)) > 36 else {}
    axes.set_xticks(steps, names, **tilt)


def _categories(axes: Axes, totals: Ints, scale: Scale) -> None:
    commonest = np.argsort(-totals, kind="stable")[:_MOST_CATEGORIES][::-1]
    names = [label(scale.levels[step]) for step in commonest]
    axes.barh(range(len(names)), totals[commonest] / totals.sum(), color=COLOURS[0], tick_label=names)
    axes.set(xlabel="Share of ratings" + f" ({len(names)} commonest)" * (len(names) < len(scale)))
    tidy(axes)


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
