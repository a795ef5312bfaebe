"""An audit's small tables, as text."""

from typing import TYPE_CHECKING

import polars as pl

from dissensus.jobs.audit.sentences import TextTable, between, with_interval
from dissensus.stats.raters.agreement import KINDS, OTHERS, Agreement
from dissensus.stats.raters.parts import Parts

if TYPE_CHECKING:
    from dissensus.jobs.audit.criteria import Audits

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


def alpha_table(agreement: Agreement) -> TextTable:
    return _coefficients("Agreement", agreement, [*KINDS, "pair"])


def others_table(agreement: Agreement) -> TextTable:
    return _coefficients(
        "Other coefficients", agreement, [name for name in OTHERS if agreement.coefficients[name]]
    )


def parts_table(parts: Parts) -> TextTable:
    rows = [
        [
            row["part"],
            f"{row['items']:,}",
            f"{row['raters']:,}" if row["raters"] else "",
            with_interval(row["alpha"], row["low"], row["high"]),
            _percent(row["pair_agreement"]),
        ]
        for row in parts.table.iter_rows(named=True)
    ]
    return TextTable([parts.column, "Items", "Raters", "Alpha", "Pair agreement"], rows)


def differences_table(parts: Parts) -> TextTable:
    """All of them or, of many, the clearest."""
    differences = parts.differences
    if many := differences.height > _MOST_ROWS:
        clearest = differences.sort("beyond_chance", pl.col("difference").abs(), descending=True)
        differences = clearest.head(_MOST_ROWS)
    rows = [
        [
            f"{row['second']} less {row['first']}",
            with_interval(row["difference"], row["low"], row["high"]),
            "yes" if row["beyond_chance"] else "no",
            f"{row['shared_items']:,}",
            "items, raters" if row["of_raters"] else "items",
        ]
        for row in differences.iter_rows(named=True)
    ]
    title = f"Largest {_MOST_ROWS} of {parts.differences.height:,}" if many else "Parts"
    return TextTable(
        [title, "Difference in alpha", "Beyond chance", "Items in both", "Allows for other"], rows
    )


def criteria_table(audits: "Audits") -> TextTable:
    rows = [
        [
            row["criterion"],
            f"{row['items']:,}",
            f"{row['ratings']:,}",
            with_interval(row["alpha"], row["low"], row["high"]) + ", nominal" * (row["kind"] == "nominal"),
            _percent(row["pair_agreement"]),
            _percent(row["unanimous"]),
            f"{row['concerns']:,}",
        ]
        for row in audits.comparison.iter_rows(named=True)
    ]
    headers = ["Criterion", "Items", "Ratings", "Alpha", "Pair agreement", "Unanimous", "Raters to look at"]
    return TextTable(headers, rows)


def correlations_table(audits: "Audits") -> TextTable:
    """The strongest first."""
    measures, every = ("mean", "disagreement"), audits.correlations
    strongest = every.sort(pl.col(measures).abs(), descending=True, nulls_last=True, maintain_order=True)
    rows = [
        [f"{row['first']} and {row['second']}", f"{row['items']:,}"]
        + [with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in measures]
        for row in strongest.head(_MOST_ROWS).iter_rows(named=True)
    ]
    title = f"Strongest {_MOST_ROWS} of {every.height:,}" if every.height > _MOST_ROWS else "Rank correlation"
    return TextTable([title, "Items in both", "Of mean ratings", "Of disagreement"], rows)


def _coefficients(title: str, agreement: Agreement, names: list[str]) -> TextTable:
    def row(name: str) -> list[str]:
        found, style = agreement.coefficients[name], ".1%" if name == "pair" else ".3f"
        if found is None:
            return [TITLES[name], "undefined", ""]
        return [TITLES[name], f"{found.value:z{style}}", between(found.low, found.high, style)]

    return TextTable([title, "Value", "95% interval"], list(map(row, names)))


def _percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
