"""The data of the audit's two live tables, kept within a size that can be sent by mail."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from dissensus.jobs.audit.measures import Measures
from dissensus.render.numbers import clip

_ITEM_BYTES = 3_400_000
_RATER_BYTES = 900_000
_MOST_ROWS = 60_000
# A text's share of the page, in bytes, before whole items are left out instead.
_SHORTEST_TEXT = 240
_LONGEST_TEXT = 20_000
_OPENING, _LEAD_IN = 60, 30


@dataclass(frozen=True)
class Column:
    """A `wide` column is left out on a narrow screen, and with it the words `about` it."""

    title: str
    field: str
    kind: str = "number"
    about: str = ""
    wide: bool = False

    @property
    def ends(self) -> list[str]:
        stem = self.field.removesuffix("_estimate")
        return [f"{stem}_low", f"{stem}_high"] if self.kind in ("estimate", "share", "offset") else []


_OFFSET = "Steps above or below the typical rater. Marked where the gap is large and beyond chance."
_NOISE = "The scatter, in steps, left once the rater's steady relation to the others is taken out."
_OTHERS = "How often a co-rater picked the same level. A steady minority view scores low, and is no error."
_AGAIN = "How often the rater repeated their own answer when shown an item again."
_HABITS = (
    Column("Higher or lower", "offset", "offset", _OFFSET),
    Column("Right on gold", "gold_accuracy", "share", "How often the rater gave the known right answer."),
    Column("Noise", "noise", "estimate", _NOISE, wide=True),
    Column("Correlation", "correlation", about="With the mean of the co-raters' answers.", wide=True),
    Column("Same as others", "agreement", "share", _OTHERS),
    Column("Same as self", "consistency", "share", _AGAIN, wide=True),
)


@dataclass(frozen=True)
class LiveTable:
    """`data` is JSON for audit.js. `unsearched` says what of the whole table it lacks, if anything."""

    data: Markup
    columns: Sequence[Column]
    unsearched: str


def item_table(result: Measures, room: float) -> LiveTable:
    """Items with equal counts have equal figures, which the page holds once."""
    items, scale, budget = result.items, result.ratings.scale, int(room * _ITEM_BYTES)
    split, spread = result.split, result.spread
    columns = [
        Column("Item", "item", "item"),
        Column("Ratings", "n", "counts"),
        *[Column("Mean", "mean", wide=True)] * scale.ordered,
        *[Column("Variance, observed", "variance", wide=True)] * scale.ordered,
        *[Column("Variance, estimated", "variance_estimate", "estimate", wide=True)] * scale.ordered,
        *[Column("Outside the majority", "minority_share", "percent", wide=True)] * (not scale.ordered),
        Column(f"{split.capitalize()}, observed", split, wide=True),
        Column(f"{split.capitalize()}, estimated", f"{split}_estimate", "estimate"),
    ]
    # Where not all fit, nine of the most polarising come in for each of the most agreed.
    chosen = items[_by_turns(items, -pl.col(f"{split}_estimate"), pl.col(f"{spread}_estimate"), 9)]
    counts = pl.concat_list([pl.nth(items.get_column_index(f"n_{level}")) for level in scale.levels])
    figures = _lines(chosen.select(counts.alias("counts"), *_fields(columns[1:])))
    words = chosen.select(
        name for name in ("text", "context", "item", "part", "first", "second") if name in items.columns
    )
    around = sum(map(len, set(figures))) + (4 * words.width + 8) * words.height
    limit = _longest(words, budget - around)
    cells = [shortened(values.fill_null("").to_list(), limit) for values in words]

    rows, number, cut = [], dict[str, int](), 0
    for row, own in zip(zip(*cells, strict=True), figures, strict=True):
        line = _json([*row, number.get(own, len(number))])
        if (budget := budget - len(line.encode()) - 1 - len(own) * (own not in number)) < 0:
            break
        number.setdefault(own, len(number))
        rows.append(line)
        cut += any(isinstance(cell, list) for cell in row)
    lacks = [f"{items.height - len(rows):,} of the {items.height:,} items"] * (len(rows) < items.height)
    lacks += [f"part of {cut:,} long text{'s' * (cut > 1)}"] * bool(cut)
    head = {
        "fields": words.columns,
        "figureFields": ["counts", *_fields(columns[1:])],
        "scale": {"levels": [clip(level, 60) for level in scale.levels], "ordered": scale.ordered},
        "order": f"{split}_estimate",
        "numbered": result.ratings.units.numbered,
    }
    return _table(columns, head, rows, number, " and ".join(lacks))


def rater_table(result: Measures, room: float) -> LiveTable:
    raters, budget = result.raters, room * _RATER_BYTES
    groups = [name for name in raters.columns if name == "group" or name.startswith("group_")]
    known = [each for each in _HABITS if each.field in raters.columns and raters[each.field].count()]
    # A phone has room for two figures.
    narrow = [each for each in known if not each.wide][:2]
    columns = [
        Column("Rater", "rater", "rater"),
        *(Column(title, name, "name", wide=True) for title, name in zip(result.groups, groups, strict=False)),
        *[Column("Pool", "pool", "whole", "Raters linked by shared items. Compare only within one.", True)]
        * (raters["pool"].drop_nulls().n_unique() > 1),
        Column("Ratings", "n", "whole", wide=len(narrow) > 1),
        *(replace(each, wide=each not in narrow) for each in known),
    ]
    table = (
        raters.sort(pl.col("concern").is_not_null(), "n", descending=True, maintain_order=True)
        .head(_MOST_ROWS)
        .select(*_fields(columns), pl.col("^leaning$"), "concern")
        .with_columns(pl.col("rater", *groups).str.head(200))
    )
    lines = _lines(table)
    rows = lines[: np.searchsorted(np.cumsum([len(line.encode()) + 1 for line in lines]), budget)]
    lacks = f"the {raters.height - len(rows):,} least busy of the {raters.height:,} raters"
    head = {"fields": table.columns, "order": "offset" if "offset" in table.columns else "n"}
    return _table(columns, head, rows, (), lacks * (len(rows) < raters.height))


def _fields(columns: Iterable[Column]) -> list[str]:
    return [name for column in columns for name in (column.field, *column.ends)]


def _by_turns(items: pl.DataFrame, first: pl.Expr, second: pl.Expr, turns: int) -> list[int]:
    place = pl.min_horizontal(first.rank("ordinal"), second.rank("ordinal") * turns).fill_null(0)
    return np.argsort(items.select(place).to_numpy().ravel(), kind="stable")[:_MOST_ROWS].tolist()


def _longest(words: pl.DataFrame, room: int) -> int:
    """The most bytes that a cell may keep, for all of them to fit."""
    sizes = words.select(pl.all().str.len_bytes().fill_null(0)).to_numpy()
    limits = np.geomspace(_LONGEST_TEXT, _SHORTEST_TEXT, 30).astype(int)
    # Quotes and line breaks take two bytes in JSON.
    return next(
        (int(most) for most in limits if 1.03 * np.minimum(sizes, most).sum() <= room), _SHORTEST_TEXT
    )


def shortened(texts: list[str], limit: int) -> list[str | list[str]]:
    """A long text becomes the pieces that are kept: its opening, and on from where it departs from others."""
    long = sorted({text for text in texts if len(text.encode()) > limit})
    shared = dict.fromkeys(long, 0)
    for one, other in pairwise(long):
        shared[other] = _alike_for(one, other)
        shared[one] = max(shared[one], shared[other])

    def pieces(text: str) -> list[str]:
        keep, start = len(text.encode()[:limit].decode(errors="ignore")), shared[text] - _LEAD_IN
        if shared[text] < keep / 2 or start <= _OPENING:
            return [text[:keep], ""]
        end = start + max(keep - _OPENING, 2 * _LEAD_IN)
        return [text[:_OPENING], text[start:end], *[""] * (end < len(text))]

    return [pieces(text) if text in shared else text for text in texts]


def _alike_for(one: str, other: str) -> int:
    """The length of the opening that two texts share."""
    return bisect_left(range(1, len(one) + 1), True, key=lambda end: one[:end] != other[:end])


def _lines(table: pl.DataFrame) -> list[str]:
    return [_json(row) for row in table.with_columns(pl.col(pl.Float64).round(4)).iter_rows()]


def _table(
    columns: Sequence[Column],
    head: dict[str, Any],
    rows: Iterable[str],
    figures: Iterable[str],
    unsearched: str,
) -> LiveTable:
    described = [asdict(column) | {"ends": column.ends} for column in columns]
    opening = _json(head | {"columns": described, "unsearched": unsearched})[:-1]
    return LiveTable(
        Markup(f'{opening},"figures":[{",".join(figures)}],"rows":[{",".join(rows)}]}}'), columns, unsearched
    )


def _json(value: object) -> str:
    # Without a "<", no text can close the script element that holds it.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
