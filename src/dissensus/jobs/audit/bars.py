"""The figures behind what the audit's page draws as boxes, which reflow on a phone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.jobs.audit.result import Audit
from dissensus.render.numbers import clip, fixed
from dissensus.stats.raters.groups import Groups

_BINS = 20


@dataclass(frozen=True)
class Histogram:
    """`bars` holds each bar's description and count, and `ends` the labels of the axis."""

    title: str
    caption: str
    bars: list[tuple[str, int]]
    ends: list[str]


def histograms(result: Audit) -> list[Histogram]:
    scale, drawn = result.ratings.scale, []
    if scale.ordered and len(scale) > 1:
        means, values = result.items["mean"].to_numpy(), scale.values
        bars = _histogram(means, values.min(), values.max(), (len(scale) - 1) * result.ratings.panel_size)
        ends = [_with_number(scale.levels[step], values[step]) for step in (values.argmin(), values.argmax())]
        caption = f"The average item is at {fixed(means.mean())}."
        drawn.append(Histogram("Items by mean rating", caption, bars, ends))
    measure, unit = ("variance", "squared steps") if scale.ordered else ("entropy", "nats")
    spread = result.items.filter(result.items["n"] > 1)[measure].to_numpy()
    if len(spread) and spread.max() > 0:
        caption = f"Observed: {fixed(spread.mean())} {unit} on average."
        bars = _histogram(spread, 0, spread.max(), min(_BINS, 2 * len(np.unique(spread))))
        drawn.append(Histogram(f"Items by {measure}", caption, bars, ["0", fixed(spread.max())]))
    return drawn


def group_rows(groups: Groups) -> list[dict[str, Any]]:
    """Each group, with its gap and the shuffles' range as percentages across a shared axis."""
    rows = groups.table.to_dicts()
    marks = ("gap", "chance_low", "chance_high")
    reach = max((abs(row[mark] or 0) for row in rows for mark in marks), default=0) * 1.08 or 1
    return [row | {f"{mark}_at": 50 + 50 * (row[mark] or 0) / reach for mark in marks} for row in rows]


def _with_number(level: str, value: float) -> str:
    return level if level == f"{value:.12g}" else f"{clip(level, 40)} ({value:g})"


def _histogram(values: Floats, low: float, high: float, steps: int) -> list[tuple[str, int]]:
    """A bin is a whole number of the range's `steps`, or evenly spaced values would look like a comb."""
    step, per_bin = (high - low) / steps, -(-steps // _BINS)
    counts = np.bincount(
        np.rint((values - low) / step).astype(int) // per_bin, minlength=steps // per_bin + 1
    )
    return [(f"From {low + at * per_bin * step:.3g}", int(count)) for at, count in enumerate(counts)]
