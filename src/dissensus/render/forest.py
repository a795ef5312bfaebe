"""A forest plot: a row for each estimate, with its interval."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dissensus.render.charts import labels, new_axes

MOST_ROWS = 60
Interval = tuple[float | None, float | None, float | None]


def new_forest(names: Sequence[str], row_height: float = 0.26) -> tuple[Figure, Axes]:
    figure, axes = new_axes(1.2 + row_height * len(names))
    axes.set_yticks(range(len(names)), labels(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    return figure, axes


def draw_intervals(
    axes: Axes, intervals: Sequence[Interval], colour: str, name: str, *, offset: float = 0, marker: str = "o"
) -> None:
    """Each is a value, a low end and a high end. What is None is not drawn."""
    value, low, high = np.array(intervals, dtype=float).T
    rows = np.arange(len(intervals)) + offset
    axes.hlines(rows, low, high, color=colour, linewidth=1.5)
    axes.plot(value, rows, marker, color=colour, markersize=4, label=name, clip_on=False)


def add_legend(figure: Figure) -> None:
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small", columnspacing=1)
