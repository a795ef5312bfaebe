"""The data of the audit's two live tables, kept within a size that can be sent by mail."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from dissensus.workflows.audit.result import Audit

_ITEM_BYTES = 3_400_000
_RATER_BYTES = 900_000
_MOST_ROWS = 60_000
_WHOLE_TEXT, _SHORT_TEXT = 2000, 240


@dataclass(frozen=True)
class Table:
    """`data` is JSON for audit.js: `columns` say which `fields` of the `rows` to show, and how."""

    data: Markup
    shown: int
    total: int


def clip(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def item_table(result: Audit) -> Table:
    items, scale = result.items, result.ratings.scale
    split, spread = ("opposition", "variance") if scale.ordered else ("entropy", "entropy")
    columns = [
        _column("Item", "item", "item"),
        _column("Ratings", "n", "counts"),
        *[_column("Mean", "mean", wide=True)] * scale.ordered,
        *[_column("Variance, observed", "variance", wide=True)] * scale.ordered,
        *[_column("Variance, estimated", "variance_estimate", "estimate", wide=True)] * scale.ordered,
        *[_column("Outside the majority", "minority_share", "percent", wide=True)] * (not scale.ordered),
        _column(f"{split.capitalize()}, observed", split, wide=True),
        _column(f"{split.capitalize()}, estimated", f"{split}_estimate", "estimate"),
    ]
    # Where not all fit, nine of the most polarising come in for each of the most agreed.
    chosen = items[_by_turns(items, -pl.col(f"{split}_estimate"), pl.col(f"{spread}_estimate"), 9)]
    texts = [name for name in ("text", "context") if name in items.columns]
    text_bytes = items.select(pl.col(texts).str.len_bytes().cast(pl.Int64).sum()).sum_horizontal().item()
    length = _WHOLE_TEXT if text_bytes + 100 * items.height < _ITEM_BYTES else _SHORT_TEXT
    rows = chosen.select(
        *(_clipped(name, length) for name in texts),
        _clipped("item", 80),
        pl.concat_list([pl.nth(items.get_column_index(f"n_{level}")) for level in scale.levels]).alias(
            "counts"
        ),
        *_fields(columns[1:]),
    )
    return _table(columns, rows, f"{split}_estimate", _ITEM_BYTES, items.height)


def rater_table(result: Audit) -> Table | None:
    raters, ordered = result.raters, result.ratings.scale.ordered
    if raters.is_empty():
        return None
    columns = [
        _column("Rater", "rater", "name"),
        *[_column("Group", "group", "name", wide=True)] * ("group" in raters.columns),
        *[_column("Pool", "pool", "whole", wide=True)] * (raters["pool"].drop_nulls().n_unique() > 1),
        _column("Ratings", "n", "whole", wide=ordered),
        *[_column("Strictness", "strictness", "strictness")] * ordered,
        *[_column("Noise", "noise", "estimate")] * ordered,
        *[_column("Correlation with others", "correlation", wide=True)] * ordered,
        _column("Same as others", "agreement", "share", wide=ordered),
        *[_column("Same as self", "consistency", "share")] * (result.consistency is not None),
    ]
    rows = (
        raters.sort("n", descending=True, maintain_order=True)
        .head(_MOST_ROWS)
        .select(*_fields(columns), *["leaning"] * ordered)
        .with_columns(_clipped(name, 80) for name in ("rater", "group") if name in raters.columns)
    )
    return _table(columns, rows, "strictness" if ordered else "n", _RATER_BYTES, raters.height)


def _column(title: str, field: str, kind: str = "number", *, wide: bool = False) -> dict[str, Any]:
    """A `wide` column is left out on a narrow screen."""
    stem = field.removesuffix("_estimate")
    ends = [f"{stem}_low", f"{stem}_high"] if kind in ("estimate", "share", "strictness") else []
    return {"title": title, "field": field, "kind": kind, "wide": wide, "ends": ends}


def _fields(columns: Iterable[dict[str, Any]]) -> list[str]:
    return [name for column in columns for name in (column["field"], *column["ends"])]


def _clipped(name: str, characters: int) -> pl.Expr:
    text = pl.col(name)
    return (
        pl.when(text.str.len_chars() > characters).then(text.str.head(characters - 1) + "…").otherwise(text)
    )


def _by_turns(items: pl.DataFrame, first: pl.Expr, second: pl.Expr, turns: int) -> list[int]:
    place = pl.min_horizontal(first.rank("ordinal"), second.rank("ordinal") * turns).fill_null(0)
    return np.argsort(items.select(place).to_numpy().ravel(), kind="stable")[:_MOST_ROWS].tolist()


def _table(columns: list[dict[str, Any]], rows: pl.DataFrame, order: str, room: int, total: int) -> Table:
    kept = []
    for row in rows.with_columns(pl.col(pl.Float64).round(4)).iter_rows():
        line = _json(row)
        if (room := room - len(line.encode()) - 1) < 0:
            break
        kept.append(line)
    head = _json({"columns": columns, "fields": rows.columns, "order": order})
    return Table(Markup(f'{head[:-1]},"rows":[{",".join(kept)}]}}'), len(kept), total)


def _json(value: object) -> str:
    # Without a "<", no text can close the script element that holds it.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
