"""The figures of `judges`."""

from dataclasses import astuple

import numpy as np
from matplotlib.ticker import PercentFormatter

from dissensus.core.arrays import Ints
from dissensus.core.estimate import Estimate
from dissensus.jobs.judges.judge import Judge
from dissensus.jobs.judges.result import Judges
from dissensus.render import forest
from dissensus.render.blocks import Chart
from dissensus.render.charts import COLOURS, GREY, label, new_figure

_MOST_LEVELS = 11


def overview_charts(result: Judges) -> list[Chart]:
    judges = [judge for judge in result.judges.values() if judge.agreement.overall][: forest.MOST_ROWS]
    tested = [judge for judge in judges if judge.shortfall]
    return [
        *([_agreement_chart(result, judges)] if judges else []),
        *([_shortfall_chart(result, tested)] if tested else []),
    ]


def _interval(estimate: Estimate | None) -> forest.Interval:
    return astuple(estimate) if estimate else (None, None, None)


def _agreement_chart(result: Judges, judges: list[Judge]) -> Chart:
    found = [judge.agreement for judge in judges]
    figure, axes = forest.new_forest([judge.name for judge in judges], 0.32)
    own = [_interval(each.judge or each.overall) for each in found]
    forest.draw_intervals(axes, own, COLOURS[0], "Judge", offset=-0.14)
    if any(each.people for each in found):
        people = [_interval(each.people) for each in found]
        forest.draw_intervals(axes, people, GREY, "Another rater", offset=0.14, marker="s")
    constant = max(judges, key=lambda judge: judge.answered).agreement.constant or 0
    axes.axvline(constant, color=COLOURS[1], linestyle=":", label=f"Always {label(result.constant, 12)}")
    forest.add_legend(figure)
    if judges[0].gap:
        axes.set_xlabel("Steps from a rater")
    else:
        axes.set_xlabel("Same answer as a rater")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    better = "Lower" if judges[0].gap else "Higher"
    caption = (
        f"{better} is better. Each judge and the raters are compared on the same items, with 95% intervals."
    )
    return Chart("agreement", "Agreement with people", caption, figure)


def _shortfall_chart(result: Judges, judges: list[Judge]) -> Chart:
    figure, axes = forest.new_forest([judge.name for judge in judges], 0.32)
    forest.draw_intervals(axes, [_interval(judge.shortfall) for judge in judges], COLOURS[0], "Judge")
    axes.axvline(0, color=GREY, label="A rater")
    axes.axvline(result.margin, color=COLOURS[1], linestyle=":", label="The margin")
    axes.set_xlabel("Rater's wins less judge's")
    forest.add_legend(figure)
    caption = (
        "Lower is better. This is the mean over raters, with its 95% interval. To pass, a judge must be "
        "clearly left of the margin against half of them, one by one."
    )
    return Chart("shortfall", "Shortfall against a rater", caption, figure)


def confusion_table(result: Judges, judge: Judge) -> tuple[list[str], Ints]:
    """A wide scale is cut into ranges, and rare categories are pooled."""
    scale, counts = result.ratings.scale, judge.confusion
    names, steps = list(scale.levels), np.arange(len(scale))
    if len(scale) <= _MOST_LEVELS:
        return names, counts
    if scale.ordered:
        bins = np.array_split(steps, min(10, len(scale) // 2))
        names = [f"{names[each[0]]} to {names[each[-1]]}" for each in bins]
    else:
        common = np.argsort(-counts.sum(axis=0) - counts.sum(axis=1), kind="stable")
        bins = [*common[: _MOST_LEVELS - 1, None], common[_MOST_LEVELS - 1 :]]
        names = [*(names[each[0]] for each in bins[:-1]), "(others)"]
    member = np.array([np.isin(steps, each) for each in bins], dtype=int)
    return names, member @ counts @ member.T


def confusion_chart(result: Judges, judge: Judge) -> Chart:
    names, counts = confusion_table(result, judge)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = new_figure(3.8)
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    labels = [label(name, 14) for name in names]
    slanted = sum(map(len, labels)) > 28
    axes.set_xticks(range(len(names)), labels, rotation=45 * slanted, ha="right" if slanted else "center")
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel=f"{label(judge.name)} said", ylabel="A rater said")
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        size = 9 if len(names) <= 7 else 6
        axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, size=size)
    caption = "Numbers of ratings, shaded by their share of the row."
    return Chart(f"confusion/{judge.name}", f"{judge.name} against raters", caption, figure)
