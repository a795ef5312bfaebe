"""A plain table with a row for each rater, or a mapping from raters to items to ratings."""

from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError, warn
from dissensus.core.messages import listed
from dissensus.core.schema import Columns
from dissensus.reading import hints
from dissensus.reading.cells.nested import as_frame, decoded
from dissensus.reading.containers.table import Table, matching
from dissensus.reading.formats.export import Export, choose, mapping
from dissensus.reading.layouts.by_rater import by_row, turn_respondents
from dissensus.reading.request import Request


def open_respondents(table: Table, request: Request) -> Export:
    flags, remembered = request.flags, request.remembered
    if table.index and not table.has(flags.rater or "rater"):
        if table.index != tuple(map(str, range(len(table)))):
            table = _transposed(table)
        else:
            warn(
                f"The inner keys of {table.name} count from 0, as a saved frame's rows do, and were read as "
                f"raters. If the raters are {listed(table.columns, 3)}, pass --layout wide."
            )
    rater = (
        table.require(flags.rater, "--rater")
        if flags.rater
        else table.find(remembered.rater or "rater", "rater", *(["item"] if table.is_keyed else []))
    )
    kept = [table.require(name) for name in request.carried]
    free = [name for name in table.columns if name != rater and name not in kept]
    asked = flags.rating or tuple(name for name in remembered.rating if matching(name, free))
    columns = choose("column", "--rating", free, asked or ["*"], table.name)
    raters = table[rater] if rater else by_row(table)
    if len(columns) == 1 and table[columns[0]].str.starts_with("{").any():
        answers = as_frame([mapping(cell) for cell in decoded(table, columns[0])], table.name)
        table, columns = table.adding({cells.name: cells for cells in answers}), answers.columns
    elif not asked and not table.is_keyed:
        likely = set(hints.ratings(table, free))
        if doubtful := [name for name in free if name not in likely]:
            raise DissensusError(
                f"In {table.name}, {listed(doubtful)} may not be an item's column. Name the items' columns "
                "with --rating and a glob, or the respondents' with --rater."
            )
    turned = turn_respondents(table, dict(zip(columns, columns, strict=True)), raters, kept)
    return Export(turned, turned_from=Columns(rating=asked or ("*",), rater=rater, layout="respondents"))


def _transposed(table: Table) -> Table:
    frame = table.frame.transpose(column_names=table.index).insert_column(0, pl.Series("item", table.columns))
    return replace(table, frame=frame, numbers=np.arange(1, frame.height + 1), is_keyed=True, vectors={})
