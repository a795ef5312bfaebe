"""The raters and columns that `--judge` names, taken out from among the people."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.items import Items
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.sheet import Sheet
from dissensus.reading.verdicts.replies import Replies, naming_columns, split_replies


def votes_by(sheet: Sheet, patterns: Sequence[str]) -> tuple[Bools, set[str]]:
    """Which votes are by the raters that these names or globs mean, and which of them mean any."""
    raters = sheet.votes.raters
    if raters is None or not patterns:
        return np.zeros(len(sheet.votes.rows), dtype=bool), set()
    names = tidy(raters.names)
    matched = {pattern: matching(pattern, names.drop_nulls()) for pattern in patterns}
    # Ids that differ only in letter case are one rater.
    chosen = [name.lower() for each in matched.values() for name in each]
    is_chosen = names.str.to_lowercase().is_in(chosen).fill_null(False).to_numpy()
    return is_chosen[raters.codes], {pattern for pattern, each in matched.items() if each}


def replies_of_raters(sheet: Sheet, by_machines: Bools, items: Items, codes: Ints) -> Iterator[Replies]:
    """`codes` has the position in `items` for each row of the sheet, or -1."""
    votes = sheet.votes
    wanted = by_machines & (codes[votes.rows] >= 0)
    if votes.raters is None or not wanted.any():
        return
    rows = votes.rows[wanted]
    labels = votes.labels.names.gather(votes.labels.codes[wanted]).set(
        pl.Series(~sheet.has_label[wanted]), None
    )
    judges = tidy(votes.raters.names).gather(votes.raters.codes[wanted])
    criteria = _criteria(sheet).gather(rows)
    yield from split_replies(
        judges, criteria, _naming(items, codes[rows]), labels.to_frame("rating"), sheet.table
    )


def replies_of_columns(sheet: Sheet, items: Items, codes: Ints) -> Iterator[Replies]:
    criteria = sheet.table.get(*filter(None, [sheet.roles.criterion]))
    for column in sheet.roles.judges:
        cells = pl.DataFrame({"code": codes, "criterion": tidy(criteria), "rating": sheet.table[column]})
        if sheet.roles.criterion:
            cells = cells.filter(pl.col("criterion").is_not_null() | tidy(cells["rating"]).is_not_null())
        yield from replies_in(column, cells, items, sheet.table)


def replies_in(judge: str, cells: pl.DataFrame, items: Items, table: Table) -> Iterator[Replies]:
    """`cells` has `code`, `criterion` and `rating`. An answer that each of an item's rows repeats is one."""
    cells = (
        cells.with_columns(rating=tidy(cells["rating"]))
        .filter(pl.col("code") >= 0)
        .unique(maintain_order=True)
    )
    cells = cells.filter(pl.col("rating").is_not_null() | (pl.len().over("code", "criterion") == 1))
    judges = pl.repeat(judge, cells.height, eager=True)
    naming = _naming(items, cells["code"].to_numpy())
    return split_replies(judges, cells["criterion"], naming, cells.select("rating"), table)


def _criteria(sheet: Sheet) -> pl.Series:
    column = sheet.roles.criterion
    return sheet.table[column] if column else pl.repeat(sheet.criterion, len(sheet.table), eager=True)


def _naming(items: Items, positions: Ints) -> dict[str, pl.Series]:
    return {role: cells.gather(positions) for role, cells in naming_columns(items, ("item", "part")).items()}
