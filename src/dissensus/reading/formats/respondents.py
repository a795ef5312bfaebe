"""A plain table with a row for each rater, or a mapping from raters to items to ratings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed, option
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_frame, filled, matching
from dissensus.reading.formats.export import Asked, Export, choose, mapping


def open_respondents(table: Table, asked: Asked) -> Export:
    flags, remembered = asked.flags, asked.remembered
    if table.index and not table.has(flags.rater or "rater"):
        if table.index != tuple(map(str, range(len(table)))):
            table = _transposed(table)
        else:
            warn(
                "A file's inner keys count from 0, as a saved frame's rows do, and were read as raters.",
                f"If the raters are {listed(table.columns, 3)}, pass {option(layout='wide')}.",
            )
    rater = (
        table.require(flags.rater, option("rater"))
        if flags.rater
        else table.find(remembered.rater or "rater", "rater", *(["item"] if table.is_keyed else []))
    )
    kept = [found for name in asked.carried if (found := table.find(name))]
    free = [name for name in table.columns if name != rater and name not in kept]
    named = flags.rating or tuple(name for name in remembered.rating if matching(name, free))
    columns = choose("column", "rating", free, named or ["*"], table.name)
    raters = table[rater] if rater else by_row(table)
    if len(columns) == 1 and table[columns[0]].str.starts_with("{").any():
        answers = as_frame([mapping(cell) for cell in decoded(table, columns[0])], table.name)
        table, columns = table.adding({cells.name: cells for cells in answers}), answers.columns
    elif not named and not table.is_keyed:
        likely = set(hints.ratings(table, free))
        if doubtful := [name for name in free if name not in likely]:
            raise DissensusError(
                f"In {table.name}, {listed(doubtful)} may not be an item's column. Name the items' columns "
                f"with {option('rating')} and a glob, or the respondents' with {option('rater')}."
            )
    turned = turn_respondents(table, dict(zip(columns, columns, strict=True)), raters, kept)
    return Export(turned, turned_from=Columns(rating=named or ("*",), rater=rater, layout="respondents"))


def _transposed(table: Table) -> Table:
    frame = table.frame.transpose(column_names=table.index).insert_column(0, pl.Series("item", table.columns))
    return replace(table, frame=frame, numbers=np.arange(1, frame.height + 1), is_keyed=True, vectors={})


def by_row(table: Table) -> pl.Series:
    """Names for respondents who have none."""
    return f"{table.stem}:" + pl.Series(table.numbers).cast(pl.String)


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
