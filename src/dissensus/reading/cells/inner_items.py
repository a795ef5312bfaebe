"""Records that hold a list of items, each with its own ratings, as a row for each item."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_column


def with_inner_items(
    table: Table, items: Sequence[str], ratings: Sequence[str], others: Iterable[str]
) -> Table:
    """`items` name the texts and ids. Those that are lists are taken apart, if the ratings go with them.

    They do if both are paths into one list, or if the ratings are a list of lists of the same length.
    """
    while lists := [name for name in _present(table, items) if _starts_with(table, name, "[")]:
        values = {name: decoded(table, name) for name in _present(table, [*lists, *ratings, *others])}
        lengths = [_length(value) for value in values[lists[0]]]
        root = _root(lists[0])
        parallel = {
            name: own
            for name, own in values.items()
            if all(
                value is None or _length(value) == length for value, length in zip(own, lengths, strict=True)
            )
            and (name in lists or _root(name) == root or _starts_with(table, name, "[["))
        }
        shares_a_list = "." in lists[0] and any(_root(name) == root for name in ratings)
        if not any(lengths) or not (shares_a_list or parallel.keys() & _present(table, ratings)):
            break
        rows = np.repeat(np.arange(len(table)), lengths)
        inner = {
            name: as_column(
                name, (x for value, n in zip(own, lengths, strict=True) for x in value or [None] * n)
            )
            for name, own in parallel.items()
        }
        table = table.take(rows).adding(inner)
    return table


def _present(table: Table, names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(found for name in names if (found := table.find(name))))


def _starts_with(table: Table, column: str, mark: str) -> bool:
    """Whether the column's first cells are all lists."""
    cells = table[column].head(100).drop_nulls()
    return bool(cells.str.starts_with(mark).any() and cells.str.ends_with("]").all())


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list) else 0


def _root(name: str) -> str:
    return name.partition(".")[0]
