"""Nested answers as rows of a table, with a column for each question."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dissensus.reading.cells.nested import as_frame
from dissensus.reading.containers.table import Table
from dissensus.reading.formats.export import Question

# Keeps a question's column apart from a field of the same name.
ANSWER = "answer to "


def with_records(table: Table, records: Sequence[Mapping[str, Any]]) -> Table:
    """Add the fields of one record for each row."""
    return table.adding({cells.name: cells for cells in as_frame(records, table.name)})


def expanded(table: Table, records: Sequence[Sequence[Mapping[str, Any]]], drop: Sequence[str]) -> Table:
    """Repeat each row for each of its records. One that has none stays, as an item with no rating."""
    rows = np.repeat(np.arange(len(table)), [max(len(each), 1) for each in records])
    slim = replace(table, frame=table.frame.select(name for name in table.frame if name.name not in drop))
    return with_records(slim.take(rows), [record for each in records for record in each or [{}]])


def questions_of(table: Table) -> dict[str, Question]:
    return {name.removeprefix(ANSWER): Question(name) for name in table.columns if name.startswith(ANSWER)}
