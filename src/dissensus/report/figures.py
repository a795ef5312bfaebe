"""The graded-ratings paper's figures, and the same comparisons binned by the prediction."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from dissensus.core.arrays import Floats, Ints
from dissensus.core.predictions import Predictions
from dissensus.core.ratings import Ratings
from dissensus.core.scale import Scale
from dissensus.report.page import COLOURS, new_figure
from dissensus.stats import shares
from dissensus.stats.scoring import binning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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
_GREY = "#8a94a0"


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: "Figure"


@dataclass(frozen=True)
class _Quantity:
    field: str
    label: str
    observe: Callable[[Ints, Scale], Floats]
    ideal: str


_VARIANCE = _Quantity(
    "variance",
    "variance",
    lambda counts, scale: shares.unbiased_variance(counts),
    "A calibrated model lies on the diagonal; below it, the model predicts more variance than raters show.",
)
_OPPOSITION = _Quantity(
    "opposition",
    "opposition",
    lambda counts, scale: shares.opposition(shares.shares_of(counts), scale),
    "A small panel often misses one camp, so a calibrated model lies somewhat below the diagonal.",
)
_DISAGREEMENT = _Quantity(
    "p_disagree",
    "chance of disagreement",
    lambda counts, scale: ((counts > 0).sum(axis=1) > 1).astype(float),
    "A calibrated model lies on the diagonal.",
)


def data_chart(ratings: Ratings) -> Chart:
    counts, scale = ratings.counts, ratings.scale
    paired = counts[counts.sum(axis=1) > 1]
    figure = new_figure(9.6, 3.0)
    left, right = figure.subplots(1, 2)
    if scale.ordered:
        _histogram(left, shares.mean_step(shares.shares_of(counts)), len(scale) - 1, "Mean rating")
        _name_levels(left, scale)
        spread, label = shares.unbiased_variance(paired), "Variance of an item's ratings (squared steps)"
    else:
        left.bar(range(len(scale)), counts.sum(axis=0) / counts.sum(), color=COLOURS[0])
        left.set(ylabel="Share of ratings")
        _name_levels(left, scale)
        _tidy(left)
        spread, label = shares.entropy(shares.shares_of(paired)), "Entropy of an item's ratings (nats)"
    _histogram(right, spread, spread.max(initial=0.0), label)
    title = "The data's mean and variance" if scale.ordered else "The data's categories and entropy"
    caption = (
        f"All {len(counts):,} items on the left; the {len(paired):,} with two or more ratings on the right."
    )
    return Chart("data", title, caption, figure)


def prediction_charts(trials: Sequence[Trial], scale: Scale) -> list[Chart]:
    """The trials' items are pooled. A quantity that no method predicts, or no item shows, has no chart."""
    names = list(trials[0][1])
    charts = []
    for quantity in (_VARIANCE, _OPPOSITION) if scale.ordered else (_DISAGREEMENT,):
        if pairs := _pool(trials, quantity, scale):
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
    figure = new_figure(4.8, 4.8)
    axes, below = figure.subplots(2, 1, sharex=True, height_ratios=[5, 1])
    _draw(axes, {name: (each.observed, each.predicted) for name, each in bins.items()}, names)
    axes.set(ylabel=f"Predicted {quantity.label}")
    bars = below.bar(shared.observed, shared.sizes, width=(shared.observed.max() or 1) / 14, color=_GREY)
    below.bar_label(bars, [f"{size:,}" for size in shared.sizes], fontsize=8)
    below.set(
        xlabel=f"Observed {quantity.label}", ylabel="Items", yticks=[], ylim=(0, 1.45 * shared.sizes.max())
    )
    below.spines[["top", "right"]].set_visible(False)
    return Chart(
        f"{quantity.field}-by-observed",
        f"{quantity.label.capitalize()}, binned by the observation",
        "The highest bins collect panels that split by chance, so even a perfect model seems to "
        "underestimate them.",
        figure,
    )


def _by_predicted(pairs: _Pairs, quantity: _Quantity, names: list[str]) -> Chart:
    bins = {name: binning.by_predicted(*pair) for name, pair in pairs.items()}
    figure = new_figure(4.8, 4.8)
    axes = figure.subplots()
    _draw(axes, {name: (each.predicted, each.observed) for name, each in bins.items()}, names)
    axes.set(xlabel=f"Predicted {quantity.label}", ylabel=f"Observed {quantity.label}")
    return Chart(
        f"{quantity.field.removeprefix('p_')}-by-predicted",
        f"{quantity.label.capitalize()}, binned by the prediction",
        f"Each point averages an eighth of the items, or more where predictions tie. {quantity.ideal}",
        figure,
    )


def _draw(axes: "Axes", lines: Mapping[str, tuple[Floats, Floats]], names: list[str]) -> None:
    """A method keeps its colour and marker in every chart."""
    for position, (name, colour, marker) in enumerate(zip(names, cycle(COLOURS), cycle(_MARKERS))):
        if name in lines:
            first = {"linewidth": 2.2, "zorder": 3} if position == 0 else {"linewidth": 1.1}
            axes.plot(*lines[name], color=colour, marker=marker, markersize=4, label=name, **first)  # type: ignore[arg-type]
    # Both axes reach the same value, so that the diagonal runs from corner to corner.
    top = max(float(np.max(line)) for line in lines.values())
    axes.update_datalim([(top, top)])
    axes.axline((0, 0), slope=1, color=_GREY, linestyle="--", linewidth=1, zorder=1)
    if len(lines) > 1:
        axes.figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=8, columnspacing=1.2)
    _tidy(axes)


def _histogram(axes: "Axes", values: Floats, top: float, label: str) -> None:
    axes.hist(values, bins=20, range=(0, top or 1), density=len(values) > 0, color=COLOURS[0], rwidth=0.92)
    axes.set(xlabel=label, ylabel="Density")
    _tidy(axes)


def _name_levels(axes: "Axes", scale: Scale) -> None:
    steps = range(0, len(scale), -(-len(scale) // 11))
    labels = [
        level if len(level) <= 18 else level[:17] + "…" for level in map(scale.levels.__getitem__, steps)
    ]
    tilt: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 36 else {}
    # A level's name is the user's text, in which a dollar sign starts no formula.
    axes.set_xticks(steps, labels, parse_math=False, **tilt)


def _tidy(axes: "Axes") -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e8ecf0", linewidth=0.8)
    axes.set_axisbelow(True)
