"""What an audit's `plot()` draws."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from dissensus.core.estimate import Estimate
from dissensus.jobs.audit.measures import Measures
from dissensus.jobs.audit.tables import TITLES
from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, GREY, label, new_axes
from dissensus.render.forest import draw_intervals, new_forest
from dissensus.stats.agreement.coefficients import main_alpha

_MOST_NAMED = 30
_MOST_POINTS = 2000

Row = tuple[str, float, float | None, float | None]


def audit_charts(result: Measures) -> list[Chart]:
    found = (draw(result) for draw in (_levels, _agreement, _items, _raters, _parts))
    return [chart for chart in found if chart]


def forest(rows: Sequence[Row], measure: str) -> Figure:
    """A named row for each estimate, with its interval."""
    figure, axes = new_forest([row[0] for row in rows])
    draw_intervals(axes, [row[1:] for row in rows], COLOURS[0], measure)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set(xlabel=measure)
    return figure


def _levels(result: Measures) -> Chart:
    scale, totals = result.ratings.scale, result.ratings.counts.sum(axis=0)
    if scale.ordered and len(scale) > _MOST_NAMED / 2:
        figure, axes = new_axes(2.4)
        axes.bar(range(len(scale)), totals, width=1, color=COLOURS[0])
        named = np.linspace(0, len(scale) - 1, 5).astype(int)
        axes.set_xticks(named, [label(scale.levels[step], 10) for step in named])
        axes.set(xlabel="Level", ylabel="Ratings")
    else:
        figure, axes = new_axes(0.9 + 0.24 * len(scale))
        axes.barh(range(len(scale)), totals, color=COLOURS[0])
        axes.set_yticks(range(len(scale)), [label(level) for level in scale.levels])
        axes.set(xlabel="Ratings", ylim=(len(scale) - 0.5, -0.5))
    return Chart("levels", "Ratings by level", "How often each level was chosen.", figure)


def _agreement(result: Measures) -> Chart | None:
    found = result.agreement.coefficients.items()
    if not (rows := [(TITLES[name], each.value, *_ends(each)) for name, each in found if each]):
        return None
    caption = "Each coefficient of agreement, with its 95% interval."
    return Chart("agreement", "Agreement", caption, forest(rows, "Value, 95% interval"))


def _ends(estimate: Estimate) -> tuple[float | None, float | None]:
    return (estimate.low, estimate.high) if estimate.has_interval else (None, None)


def _items(result: Measures) -> Chart | None:
    items, ordered = result.items.filter(pl.col("n") > 1), result.ratings.scale.ordered
    if items.is_empty():
        return None
    figure, axes = new_axes()
    if not ordered:
        axes.hist(items["entropy"].to_numpy(), bins=20, color=COLOURS[0])
        axes.set(xlabel="Entropy (nats)", ylabel="Items")
        return Chart("items", "Items by entropy", "As observed.", figure)
    points = items.group_by(pl.col("mean", "variance").round(6)).len().sort("mean", "variance")
    mean, variance, count = points.to_numpy().T
    area = 3 + 150 * (count - 1) / max(count.max(), 20)
    axes.scatter(mean, variance, area, color=COLOURS[0], alpha=0.5, lw=0, rasterized=len(area) > _MOST_POINTS)
    axes.set(xlabel="Mean rating", ylabel="Variance (squared steps)")
    return Chart("items", "Items by mean and variance", "As observed. A larger dot holds more items.", figure)


def _raters(result: Measures) -> Chart | None:
    ordered = result.ratings.scale.ordered
    name, measure = (
        ("offset", "Steps above the typical rater") if ordered else ("agreement", "Same as co-raters")
    )
    raters = result.raters.drop_nulls(f"{name}_low").sort(name)
    if raters.is_empty():
        return None
    rows = raters.select("rater", name, f"{name}_low", f"{name}_high")
    if raters.height <= _MOST_NAMED:
        figure = forest(rows.reverse().rows(), measure)
    else:
        figure, axes = new_axes()
        (_, values, lows, highs), places = rows, np.arange(1, raters.height + 1)
        many = raters.height > _MOST_POINTS
        axes.vlines(places, lows, highs, color=GREY, linewidth=0.5, rasterized=many)
        axes.plot(places, values, ".", color=COLOURS[0], markersize=3, rasterized=many)
        axes.set(xlabel="Raters, in order", ylabel=measure)
    return Chart("raters", "Raters", f"{measure}, with 95% intervals.", figure)


def _parts(result: Measures) -> Chart | None:
    if result.parts is None or (known := result.parts.table.drop_nulls("alpha")).is_empty():
        return None
    measure = f"{main_alpha(result.ratings.scale).capitalize()} alpha, 95% interval"
    figure = forest(known.select("part", "alpha", "low", "high").rows(), measure)
    return Chart("parts", f"Agreement by {result.parts.column}", "Each part by itself.", figure)
