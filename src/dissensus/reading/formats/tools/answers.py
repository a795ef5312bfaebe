"""Nested answers as rows of a table, with a column for each question."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Ints
from dissensus.reading.cells.nested import as_frame
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import Question

# Keeps a question's column apart from a field of the same name.
ANSWER = "answer to "
SECONDS = "seconds per rating"


def with_records(table: Table, records: Sequence[Mapping[str, Any]]) -> Table:
    """Add the fields of one record for each row."""
    return table.adding({cells.name: cells for cells in as_frame(records, table.name)})


def expanded(table: Table, records: Sequence[Sequence[Mapping[str, Any]]], drop: Sequence[str]) -> Table:
    """Repeat each row for each of its records. One that has none stays, as an item with no rating."""
    rows = np.repeat(np.arange(len(table)), [max(len(each), 1) for each in records])
    return with_records(
        table.dropping(drop).take(rows), [record for each in records for record in each or [{}]]
    )


def questions_of(table: Table, minor: Container[str] = ()) -> dict[str, Question]:
    """The `minor` ones are read only when they are named."""
    names = [name.removeprefix(ANSWER) for name in table.columns if name.startswith(ANSWER)]
    return {name: Question(f"{ANSWER}{name}", is_main=name not in minor) for name in names}


def per_rating(seconds: pl.Series, ratings: Ints | int) -> pl.Series:
    """A page's time, shared equally among the ratings on it."""
    return (seconds.cast(pl.Float64, strict=False) / np.maximum(ratings, 1)).cast(pl.String)
