"""The figures behind the audit's charts. The page draws them as boxes, which reflow on a phone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dissensus.core.arrays import Floats
from dissensus.core.scale import Scale
from dissensus.report.audit_tables import clip
from dissensus.report.page import COLOURS
from dissensus.stats.raters.groups import Groups
from dissensus.workflows.audit.findings import SIGNIFICANT
from dissensus.workflows.audit.result import Audit

_BINS = 20
_MOST_LABELS = 11
_LOW_MIDDLE_HIGH = np.array([(0, 114, 178), (190, 197, 205), (213, 94, 0)])


@dataclass(frozen=True)
class Chart:
    """`bars` holds each bar's description and count. `ticks` label each bar if as many, else the two ends."""

    title: str
    caption: str
    bars: list[tuple[str, int]]
    ticks: list[str]
    by_level: bool = False


def level_colours(scale: Scale) -> list[str]:
    if not scale.ordered:
        return [COLOURS[step % len(COLOURS)] for step in range(len(scale))]
    channels = [np.interp(np.linspace(0, 2, len(scale)), range(3), ramp) for ramp in _LOW_MIDDLE_HIGH.T]
    return ["#" + bytes(colour).hex() for colour in np.column_stack(channels).astype(np.uint8)]


def charts(result: Audit) -> list[Chart]:
    scale, totals = result.ratings.scale, result.ratings.counts.sum(axis=0)
    names, commonest = [clip(level, 40) for level in scale.levels], int(totals.argmax())
    panel = result.ratings.panel_size
    drawn = [
        Chart(
            "Ratings by level",
            f"The commonest level is {names[commonest]}, with {totals[commonest] / totals.sum():.0%}.",
            list(zip(names, totals.tolist(), strict=True)),
            names if len(names) <= _MOST_LABELS else [names[0], names[-1]],
            by_level=True,
        )
    ]
    if scale.ordered and len(scale) > 1:
        means = result.items["mean"].to_numpy()
        bars = _histogram(means, scale.values.min(), scale.values.max(), (len(scale) - 1) * panel)
        ends = [names[scale.values.argmin()], names[scale.values.argmax()]]
        drawn.append(Chart("Items by mean rating", f"The average item is at {means.mean():.2f}.", bars, ends))
    measure = "variance" if scale.ordered else "entropy"
    spread = result.items.filter(result.items["n"] > 1)[measure].to_numpy()
    if len(spread) and spread.max() > 0:
        caption = f"Observed: {spread.mean():.2f} on average."
        bars = _histogram(spread, 0, spread.max(), min(_BINS, 2 * len(np.unique(spread))))
        ends = ["0", f"{spread.max():.3g}"]
        drawn.append(Chart(f"Items by {measure}", caption, bars, ends))
    return drawn


def group_rows(groups: Groups) -> list[dict[str, Any]]:
    """Each group, with its gap and the shuffles' range as percentages across a shared axis."""
    rows = groups.table.to_dicts()
    marks = ("gap", "chance_low", "chance_high")
    reach = max((abs(row[mark] or 0) for row in rows for mark in marks), default=0) * 1.08 or 1
    return [
        row
        | {f"{mark}_at": 50 + 50 * (row[mark] or 0) / reach for mark in marks}
        | {"group": clip(row["group"], 80), "stands_out": (row["p_value"] or 1) <= SIGNIFICANT}
        for row in rows
    ]


def _histogram(values: Floats, low: float, high: float, steps: int) -> list[tuple[str, int]]:
    """A bin is a whole number of the range's `steps`, or evenly spaced values would look like a comb."""
    step, per_bin = (high - low) / steps, -(-steps // _BINS)
    counts = np.bincount(
        np.rint((values - low) / step).astype(int) // per_bin, minlength=steps // per_bin + 1
    )
    return [(f"From {low + at * per_bin * step:.3g}", int(count)) for at, count in enumerate(counts)]
