"""The audit's page."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dissensus.core.messages import counted
from dissensus.core.ratings import Ratings
from dissensus.jobs.audit import bars as audit_bars
from dissensus.jobs.audit import tables
from dissensus.jobs.audit.findings import alpha_notes, why_others_differ
from dissensus.jobs.audit.live_tables import item_table, rater_table
from dissensus.jobs.audit.rater_findings import reason, significance
from dissensus.jobs.audit.result import Audit
from dissensus.jobs.audit.sentences import variance_unit
from dissensus.reading import receipt_lines
from dissensus.render.blocks import Cell
from dissensus.render.frame import Page
from dissensus.render.numbers import clip, data_facts, fixed
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES

if TYPE_CHECKING:
    from dissensus.render.blocks import Chart

_EXAMPLES = 6
_RECEIPT_LINES = 60


def page(result: Audit, *, redact: bool = False) -> Page:
    """With `redact`, it holds no text, no id and no name of a file or column."""
    result = result.redacted() if redact else result
    ratings, scale, agreement = result.ratings, result.ratings.scale, result.agreement
    answer, *findings = result.findings
    polarising, agreed = _examples(result)
    absent = [topic for topic, cards in (("polarising", polarising), ("agreed", agreed)) if not cards]
    context = {
        "audit": result,
        "scale": scale,
        "worded": "worded" * (max(map(len, scale.levels)) > 4 or len(scale) > 14),
        "opening": answer.detail,
        "findings": [replace(each, topic="items") if each.topic in absent else each for each in findings],
        "totals": ratings.counts.sum(axis=0).tolist(),
        "histograms": audit_bars.histograms(result),
        "variance_unit": variance_unit(scale),
        "polarising": polarising,
        "agreed": agreed,
        "out_of_order": _out_of_order(result),
        "item_table": item_table,
        "rater_table": rater_table,
        "room": 1.0,
        "tables": tables,
        "alpha_notes": alpha_notes(agreement, scale),
        "why_others_differ": why_others_differ(agreement, scale),
        "concerns": [(each.rater, reason(each)) for each in result.concerns],
        "significance": significance(result),
        "group_rows": audit_bars.group_rows,
        "ceiling": _ceiling(result),
        "receipt": _receipt(ratings),
    }
    facts = data_facts(ratings) | {"Raters": _raters(result)}
    assets = ("levels.js", "audit.css", "audit.js")
    return Page("Rating audit", answer.headline, facts, "audit.html", context, assets)


def charts(result: Audit) -> "list[Chart]":
    from dissensus.jobs.audit.charts import audit_charts

    return audit_charts(result)


def _raters(result: Audit) -> str:
    fewest, most = result.items.select(pl.min("n"), most=pl.max("n")).row(0)
    panel = f"{most:,} an item" if fewest == most else f"{fewest:,} to {most:,} an item"
    return f"{counted(result.raters.height, 'rater') if result.raters.height else 'Anonymous'}, {panel}"


def _ceiling(result: Audit) -> list[list[str | Cell]]:
    ranges = {
        name: " to ".join(fixed(end, 3) for end in ends) for name, ends in result.ceiling.ranges.items()
    }
    return [
        [
            TITLES[name],
            Cell(fixed(score, 3), ranges.get(name, "")),
            "higher" if name in HIGHER_IS_BETTER else "lower",
        ]
        for name, score in result.ceiling.scores.items()
    ]


def _receipt(ratings: Ratings) -> list[tuple[str, str]]:
    """Each line's label, which is its first word, and the rest."""
    # The sender's folders are no business of the page's readers.
    files = tuple(Path(name).name for name in ratings.receipt.files)
    lines = receipt_lines(replace(ratings, receipt=replace(ratings.receipt, files=files)))
    parts = [line.strip().partition(" ") for line in lines[:_RECEIPT_LINES]]
    cut = [("", f"And {len(lines) - len(parts):,} more lines.")] * (len(lines) > len(parts))
    return [(label.capitalize(), clip(rest.strip(), 1000)) for label, _, rest in parts] + cut


def _measures(result: Audit) -> tuple[str, str]:
    """What makes an item polarising, and what makes it agreed."""
    return ("opposition", "variance") if result.ratings.scale.ordered else ("entropy", "entropy")


def _examples(result: Audit) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The most polarising and the most agreed items. Their ratings must bear that out, so none is both."""
    split, spread = _measures(result)
    paired = pl.col(spread).filter(pl.col("n") > 1)
    average, low = paired.mean(), pl.max_horizontal(paired.quantile(0.1), paired.bottom_k(_EXAMPLES).max())
    divided = (pl.col(split) > 0) & (pl.col(spread) >= average - 1e-9)
    calm = (pl.col(spread) == 0) | ((pl.col(spread) < average - 1e-9) & (pl.col(spread) <= low))
    polarising = replace(result, items=result.items.filter(divided)).most_polarising(_EXAMPLES)
    agreed = replace(result, items=result.items.filter(calm)).most_agreed(_EXAMPLES)
    return _cards(result, polarising, split), _cards(result, agreed, spread)


def _cards(result: Audit, items: pl.DataFrame, measure: str) -> list[dict[str, Any]]:
    return [
        {
            "item": clip(row["item"], 80),
            "part": clip(row.get("part") or "", 80),
            "text": clip(row["text"], 320),
            "context": clip(row.get("context", ""), 160),
            "counts": [row[f"n_{level}"] for level in result.ratings.scale.levels],
            "measure": measure,
            "observed": row[measure],
        }
        | {part: row[f"{measure}_{part}"] for part in ("estimate", "low", "high")}
        for row in items.iter_rows(named=True)
    ]


def _out_of_order(result: Audit) -> bool:
    """Does the first item outrank one whose panel is as large, and more evenly split?"""
    split, _ = _measures(result)
    if (first := result.most_polarising(1)).is_empty():
        return False
    rivals = result.items.filter(pl.col("n") >= first["n"][0], pl.col(split) > first[split][0] + 1e-9)
    return not rivals.is_empty()
