"""What every layout yields."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl

from dissensus.core.arrays import Ints
from dissensus.reading.containers.table import as_cell

# A label that starts with this noncharacter is no rating, and goes on to say why.
VOID = "\ufdd0"
AMBIGUOUS = VOID + "ambiguous"


@dataclass(frozen=True, eq=False)
class Coded:
    """A long column of few different strings: each cell's position in `names`."""

    codes: Ints
    names: pl.Series


@dataclass(frozen=True, eq=False)
class Votes:
    """The cells that should each hold a rating, in the file's order.

    Attributes:
        rows: The position of each one's row in the table.
        slots: Each one's place among its row's.
        offered: Labels that the columns show to exist, even if nobody chose them.
        blanks_count: A blank is a dropped row here, and not just a gap in a row.
    """

    rows: Ints
    labels: Coded
    raters: Coded | None = None
    slots: Ints | None = None
    offered: tuple[str, ...] = ()
    blanks_count: bool = False
    notes: tuple[str, ...] = ()


def several(labels: Iterable[str]) -> str:
    """The label of an answer that chose all of these. It is ambiguous, unless the question allows that."""
    return VOID.join([AMBIGUOUS, *labels])


def one_answer(value: Any) -> str | None:
    """The label in an answer that may be a list of choices."""
    if not isinstance(value, list):
        return as_cell(value)
    if len(value) > 1:
        return several(filter(None, map(as_cell, value)))
    return one_answer(value[0]) if value else None
