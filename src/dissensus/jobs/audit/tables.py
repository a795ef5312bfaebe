"""An audit's small tables, and the units of its figures."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from dissensus.core.estimate import Estimate
from dissensus.core.scale import Scale
from dissensus.render.blocks import Cell, Table
from dissensus.render.numbers import clip, fixed, percent, share, signed, span, whole
from dissensus.stats.agreement.coefficients import KINDS, Agreement
from dissensus.stats.agreement.parts import Parts

TITLES = {kind: f"Alpha, {kind}" for kind in KINDS} | {
    "pair": "Pair agreement",
    "fleiss_kappa": "Fleiss's kappa",
    "gwet_ac1": "Gwet's AC1",
    "gwet_ac2": "Gwet's AC2",
    "cohen_kappa": "Cohen's kappa",
    "icc_single": "ICC, one rating",
    "icc_average": "ICC, a panel's mean",
}
_MOST_ROWS = 15


def step_size(scale: Scale) -> float | None:
    """A step in the scale's own numbers, where they are evenly spaced and it is not 1."""
    sizes = {round(abs(float(size)), 9) for size in scale.values[1:] - scale.values[:-1]}
    return sizes.pop() if scale.ordered and len(sizes) == 1 and sizes != {1} else None


def steps(number: float, scale: Scale) -> str:
    if len(scale) == 2:
        return f"{whole(100 * number)} percentage points"
    size = step_size(scale)
    return f"{fixed(number)} steps" + (f" ({number * size:.3g} on the scale)" if size else "")


def variance_unit(scale: Scale) -> str:
    unit = "Variance is in squared steps, and a step is the distance between neighbouring levels"
    size = step_size(scale)
    return unit + (f": here {size:g}, so multiply by {size**2:g} for the scale's own units." if size else ".")


def estimate_in(row: dict[str, Any], name: str, prefix: str = "") -> Estimate | None:
    ends = {"value": row[name], "low": row[f"{prefix}low"], "high": row[f"{prefix}high"]}
    return None if row[name] is None else Estimate.from_dict(ends)


def agreement_table(agreement: Agreement) -> Table:
    def row(name: str, found: Estimate) -> list[str]:
        form: Callable[[float], str] = (lambda x: percent(x, 1)) if name == "pair" else lambda x: fixed(x, 3)
        return [TITLES[name], form(found.value), span(found, form)]

    rows = [row(name, found) for name, found in agreement.coefficients.items() if found]
    return Table(["Agreement", "Value", "95% interval"], rows)


def parts_tables(parts: Parts, scale: Scale) -> Iterator[Table]:
    """Each part, then their differences: all of them or, of many, the clearest."""
    means = ["mean"] * ("mean" in parts.table.columns)
    yield Table(
        [parts.column, "Items", "Raters", *map(str.capitalize, means), "Alpha", "Pair agreement"],
        [
            [
                row["part"],
                whole(row["items"]),
                whole(row["raters"] or None),
                *(fixed(row[name]) for name in means),
                Cell.of(estimate_in(row, "alpha")),
                share(row["pair_agreement"]),
            ]
            for row in parts.table.to_dicts()
        ],
    )
    gaps: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    kinds = {"level": parts.levels, "alpha": parts.differences}
    found = {kind: table.to_dicts() for kind, table in kinds.items() if table is not None and table.height}
    for kind, rows in found.items():
        for row in rows:
            gaps[f"{row['second']} less {row['first']}"][kind] = row

    def clear(name: str) -> list[str]:
        return [kind for kind, row in gaps[name].items() if row["beyond_chance"]]

    def verdict(name: str) -> str:
        return ", ".join(clear(name)) or (
            "too few raters" if any(row["too_few"] for row in gaps[name].values()) else "no"
        )

    def size(name: str) -> tuple[int, float]:
        return len(clear(name)), abs(next(iter(gaps[name].values()))["difference"])

    def cell(row: dict[str, Any] | None) -> Cell:
        gap = Cell.of(estimate_in(row, "difference") if row else None, signed)
        return replace(gap, text=f"{gap.text} {clip(row['level'], 20)}") if row and "level" in row else gap

    names = sorted(gaps, key=size, reverse=True)[:_MOST_ROWS] if len(gaps) > _MOST_ROWS else list(gaps)
    titles = {"level": "Level, in steps" if scale.ordered else "Share of a category", "alpha": "Alpha"}
    yield Table(
        ["Difference", *(titles[kind] for kind in found), "Beyond chance"],
        [[name, *(cell(gaps[name].get(kind)) for kind in found), verdict(name)] for name in names],
        more=len(gaps) - len(names),
    )


def criteria_table(comparison: pl.DataFrame) -> Table:
    """Most raters agree that a label does not apply, so labels go by agreement on ticks alone."""
    has_ticks = "tick_agreement" in comparison.columns
    title, raw = ("Agreement on ticks", "tick_agreement") if has_ticks else (TITLES["pair"], "pair_agreement")
    return Table(
        ["Criterion", "Items", "Ratings", "Alpha", title, "Unanimous", "Raters to look at"],
        [
            [
                row["criterion"] + " (nominal)" * (row["kind"] == "nominal"),
                whole(row["items"]),
                whole(row["ratings"]),
                Cell(fixed(row["alpha"]), "too rare") if row["rare"] else Cell.of(estimate_in(row, "alpha")),
                share(row[raw]),
                share(row["unanimous"]),
                whole(row["concerns"]),
            ]
            for row in comparison.to_dicts()
        ],
    )


def correlations_table(correlations: pl.DataFrame) -> Table:
    """The strongest first."""
    measures = ("mean", "disagreement")
    known = correlations.filter(pl.any_horizontal(pl.col(measures).is_not_null()))
    ranked = known.sort(pl.col(measures).abs(), descending=True, nulls_last=True, maintain_order=True)
    rows: list[list[str | Cell]] = [
        [
            f"{row['first']} and {row['second']}",
            whole(row["items"]),
            *(Cell.of(estimate_in(row, name, f"{name}_")) for name in measures),
        ]
        for row in ranked.head(_MOST_ROWS).to_dicts()
    ]
    headers = ["Rank correlation", "Items in both", "Of mean ratings", "Of disagreement"]
    return Table(headers, rows, more=ranked.height - len(rows))
