"""A row a rating, a column a rater or slot, and a row a respondent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed
from dissensus.reading.cells.strings import distinct
from dissensus.reading.containers.table import Table, filled
from dissensus.reading.layouts.votes import Coded, Votes


def read_long(labels: pl.Series, raters: pl.Series | None) -> Votes:
    people = None if raters is None else Coded(*distinct(raters))
    return Votes(np.arange(len(labels), dtype=np.int32), Coded(*distinct(labels)), people, blanks_count=True)


def read_wide(table: Table, ratings: Sequence[str], raters: Sequence[str], *, anonymous: bool) -> Votes:
    if raters and len(raters) != len(ratings):
        raise DissensusError(
            f"The ratings in {listed(ratings)} need a rater column each, or none, and not {listed(raters)}. "
            "If a row is one rater's and a column is an item, pass --layout respondents."
        )
    # Rows come first, so that an item's ratings stand together.
    present = np.column_stack([table[name].is_not_null().to_numpy() for name in ratings])
    rows, slots = (each.astype(np.int32) for each in np.nonzero(present))

    def gather(names: Sequence[str]) -> Coded:
        codes, values = distinct(pl.concat([table[name] for name in names]))
        return Coded(codes.reshape(len(names), len(table)).T[present], values)

    labels = gather(ratings)
    answered = np.bincount(slots[filled(labels.names).to_numpy()[labels.codes]], minlength=len(ratings))
    notes = []
    if unused := [name for name, count in zip(ratings, answered, strict=True) if not count]:
        notes.append(f"Ignored {listed(unused)}, with no ratings.")
    if raters:
        people = gather(raters)
    elif anonymous:
        people = None
        notes.append("Each column is an anonymous slot. If each is one person, pass --layout wide.")
    else:
        people = Coded(slots, pl.Series(ratings, dtype=pl.String))
        notes.append("Each column is one person. If they are anonymous slots, pass --layout slots.")
    return Votes(rows, labels, people, slots, notes=tuple(notes))


def by_row(table: Table) -> pl.Series:
    """Names for respondents who have none."""
    return f"{PurePath(table.name).stem}:" + pl.Series(table.numbers).cast(pl.String)


def turn_respondents(
    table: Table, texts: Mapping[str, str], raters: pl.Series, keep: Sequence[str], ids: Sequence[str] = ()
) -> Table:
    """A row a respondent to a row a rating. `texts` maps each item's column to its text."""
    columns = list(texts)
    cells = pl.concat([table[name] for name in columns], rechunk=True)
    answered = filled(cells).to_numpy(writable=True).reshape(len(columns), len(table))
    # An item that nobody rated still needs a row.
    answered[~answered.any(axis=1), :1] = True
    items, rows = np.nonzero(answered)
    turned = {
        "item": pl.Series(ids or columns, dtype=pl.String).gather(items),
        "text": pl.Series(list(texts.values()), dtype=pl.String).gather(items),
        "rater": raters.gather(rows),
        "rating": cells.filter(answered.ravel()),
    }
    kept = {name: table[name].gather(rows) for name in keep if table.has(name)}
    return replace(
        table, frame=pl.DataFrame(kept | turned), numbers=table.numbers[rows], twins=frozenset(), vectors={}
    )
