"""Texts that await ratings, read beside files that have some."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import polars as pl

from dissensus.core.ratings import Ratings
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table
from dissensus.reading.sheet import Sheet


def with_ids(sheets: Sequence[Sheet]) -> list[Sheet]:
    """Beside files with ids, a bare text takes the id of the item with that text, or one like `new.txt:3`."""
    bare = [sheet for sheet in sheets if sheet.entries.by == "text" and not sheet.answers.columns]
    named = [sheet for sheet in sheets if sheet.entries.by == "id"]
    if not bare or not named:
        return list(sheets)
    keys = [sheet.entries.key for sheet in named] + [
        f"{PurePath(sheet.table.name).name}:" + pl.Series(sheet.table.numbers).cast(pl.String)
        for sheet in bare
    ]
    known = pl.concat(
        _words(sheet).with_columns(key=key) for sheet, key in zip(named + bare, keys, strict=True)
    )
    known = known.drop_nulls().unique(["text", "context"], keep="first")

    def renamed(sheet: Sheet) -> Sheet:
        key = _words(sheet).join(known, on=["text", "context"], how="left", maintain_order="left")["key"]
        return replace(sheet, entries=replace(sheet.entries, by="id", key=key))

    return [renamed(sheet) if sheet in bare else sheet for sheet in sheets]


def noting_unused_texts(ratings: Ratings, texts: Table) -> Ratings:
    """`--texts` only supplies the words of items that the other files name."""
    if len(texts) <= len(ratings):
        return ratings
    note = (
        f"{texts.name} has {len(texts):,} rows for {len(ratings):,} items. To include its other texts as "
        "unrated items, give it as an input too."
    )
    return replace(ratings, receipt=replace(ratings.receipt, notes=(*ratings.receipt.notes, note)))


def _words(sheet: Sheet) -> pl.DataFrame:
    return pl.DataFrame(
        {"text": tidy(sheet.entries.text), "context": tidy(sheet.entries.context).fill_null("")}
    )
