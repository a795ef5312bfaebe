"""The audit as one HTML file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from dissensus.core.ratings import Ratings
from dissensus.reading import receipt_lines
from dissensus.report import audit_charts
from dissensus.report.audit_tables import clip, item_table, rater_table
from dissensus.report.page import render_page
from dissensus.stats.scoring.metrics import HIGHER_IS_BETTER, TITLES
from dissensus.workflows.audit import findings as audit_findings
from dissensus.workflows.audit.result import Audit

_EXAMPLES = 6
_RECEIPT_LINES = 60


def audit_page(result: Audit, *, redact: bool = False) -> str:
    """With `redact`, the file holds no text, no id and no name of a file or column."""
    result = result.redacted() if redact else result
    ratings, scale = result.ratings, result.ratings.scale
    # The sender's folders are no business of the page's readers.
    files = tuple(Path(name).name for name in ratings.receipt.files)
    return render_page(
        "audit.html",
        audit=result,
        title=clip(", ".join(files), 90) if files else "Where raters disagree",
        size=_size(result),
        ordered=scale.ordered,
        levels=[clip(level, 40) for level in scale.levels],
        colours=audit_charts.level_colours(scale),
        findings=result.findings,
        agreement=audit_findings.agreement_rows(result.agreement),
        alpha_notes=audit_findings.alpha_notes(result.agreement, scale),
        charts=audit_charts.charts(result),
        polarising=_examples(result, result.most_polarising(_EXAMPLES), "opposition"),
        agreed=_examples(result, result.most_agreed(_EXAMPLES), "variance"),
        item_table=item_table(result),
        rater_table=rater_table(result),
        groups=result.groups and audit_charts.group_rows(result.groups),
        ceiling=[
            (TITLES[name], score, name in HIGHER_IS_BETTER) for name, score in result.ceiling.scores.items()
        ],
        receipt=_receipt(ratings, files),
    )


def _receipt(ratings: Ratings, files: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each line's label, which is its first word, and the rest."""
    lines = receipt_lines(replace(ratings, receipt=replace(ratings.receipt, files=files)))
    parts = [line.strip().partition(" ") for line in lines[:_RECEIPT_LINES]]
    cut = [("", f"And {len(lines) - len(parts):,} more lines.")] * (len(lines) > len(parts))
    return [(label.capitalize(), clip(rest.strip(), 1000)) for label, _, rest in parts] + cut


def _size(result: Audit) -> list[str]:
    fewest, most = result.items.select(pl.min("n"), most=pl.max("n")).row(0)
    raters = result.raters.height
    return [
        audit_findings.counted(result.ratings.table.height, "rating"),
        audit_findings.counted(result.items.height, "item"),
        audit_findings.counted(raters, "rater") if raters else "anonymous raters",
        f"{most:,} an item" if fewest == most else f"{fewest:,} to {most:,} an item",
    ]


def _examples(result: Audit, items: pl.DataFrame, ordered_measure: str) -> list[dict[str, Any]]:
    scale = result.ratings.scale
    measure = ordered_measure if scale.ordered else "entropy"
    return [
        {
            "item": clip(row["item"], 80),
            "text": clip(row["text"], 320),
            "context": clip(row.get("context", ""), 160),
            "counts": [row[f"n_{level}"] for level in scale.levels],
            "measure": measure,
            "observed": row[measure],
        }
        | {part: row[f"{measure}_{part}"] for part in ("estimate", "low", "high")}
        for row in items.iter_rows(named=True)
    ]
