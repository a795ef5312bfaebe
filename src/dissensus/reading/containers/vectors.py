"""Features that are vectors, taken out of each batch as it is read: as strings they would fill the memory."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.reading.containers.table import Table

# Given a table's columns: by each name or glob of `--feature`, the columns that it means.
Features: TypeAlias = Callable[[Sequence[str]], Mapping[str, Sequence[str]]]

# A glob over more columns of numbers than this is one vector.
SEPARATE_COLUMNS = 32
NO_VALUE = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", ".")
_CELLS_AT_ONCE = 2_000_000


def no_features(_: Sequence[str]) -> dict[str, Sequence[str]]:
    return {}


def with_vectors(table: Table, features: Features) -> Table:
    """Move vectors to `table.vectors`, leaving an empty column of that name. The columns may be typed."""
    vectors: dict[str, pl.Series] = {}
    used: set[str] = set()
    for pattern, columns in features(table.columns).items():
        if len(columns) > SEPARATE_COLUMNS and sum(_is_numeric(table[name]) for name in columns[:9]) > 4:
            vectors[pattern] = _from_columns(table, sorted(columns, key=_natural_order))
            used.update(columns)
        else:
            vectors |= {name: _from_lists(table, name) for name in columns if _holds_lists(table[name])}
    if not vectors:
        return table
    kept = [cells for cells in table.frame if cells.name not in used and cells.name not in vectors]
    frame = pl.DataFrame([*kept, *(table.get().alias(name) for name in vectors)])
    return replace(table, frame=frame, vectors={**table.vectors, **vectors})


def as_vectors(matrix: np.ndarray) -> pl.Series:
    """A row with a gap in it is no vector."""
    with np.errstate(invalid="ignore"):
        is_whole = np.isfinite(matrix.sum(axis=1, dtype=np.float64))
    whole = matrix if is_whole.all() else matrix[is_whole]
    return spread(pl.Series(np.ascontiguousarray(whole, dtype=np.float32)), is_whole)


def spread(values: pl.Series, present: Bools) -> pl.Series:
    """The values at the rows that have one, and nulls between."""
    if present.all():
        return values
    return values.gather(pl.Series(np.cumsum(present) - 1).set(pl.Series(~present), None))


def as_numbers(cells: pl.Series, has_decimal_commas: bool = False) -> tuple[pl.Series, pl.Series]:
    """The numbers, with null for any other cell, and the positions of the cells that hold words."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64), pl.Series([], dtype=pl.UInt32)
    cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    odd = (numbers.is_null() & cells.is_not_null()).arg_true()
    if not len(odd):
        return numbers, odd
    typed = cells.gather(odd).str.strip_chars().str.replace("\u2212", "-", literal=True)
    mended = (typed.str.replace(",", ".") if has_decimal_commas else typed).cast(pl.Float64, strict=False)
    is_word = mended.is_null() & ~typed.str.to_lowercase().is_in(NO_VALUE)
    return numbers.scatter(odd, mended), odd.filter(is_word)


def _is_numeric(cells: pl.Series) -> bool:
    return not cells.dtype.is_nested() and len(as_numbers(cells.head(20), True)[1]) <= len(cells.head(20)) / 2


def _holds_lists(cells: pl.Series) -> bool:
    if isinstance(cells.dtype, pl.List | pl.Array):
        return cells.dtype.inner.is_numeric()
    if cells.dtype != pl.String:
        return False
    return bool(cells.drop_nulls().head(200).str.contains(r"^\s*\[\s*[-+]?\.?\d").any())


def _from_columns(table: Table, columns: Sequence[str]) -> pl.Series:
    matrix = np.empty((len(table), len(columns)), dtype=np.float32)
    # Many columns in one cast, since each call has its cost; but not all, to spare the memory.
    step = max(1, _CELLS_AT_ONCE // max(len(table), 1))
    for start in range(0, len(columns), step):
        names = columns[start : start + step]
        block = [table.frame.get_column(name) for name in names]
        if len({cells.dtype for cells in block}) > 1:
            kind = pl.Float64 if all(cells.dtype.is_numeric() for cells in block) else pl.String
            block = [cells.cast(kind) for cells in block]
        cells = pl.concat(block, rechunk=True)
        numbers, words = as_numbers(cells, table.has_decimal_commas)
        if len(words):
            column, row = divmod(words[0], len(table))
            raise DissensusError(
                f"{table.place(row)}: {cells[words[0]][:60]!r} in {names[column]!r} is not a number, as the "
                f"rest of its vector is. Mend it, or narrow the glob of {option('feature')}."
            )
        matrix[:, start : start + step] = numbers.to_numpy().reshape(len(names), len(table)).T
    return as_vectors(matrix)


def _from_lists(table: Table, column: str) -> pl.Series:
    lists = _parsed(table, column) if table[column].dtype == pl.String else table[column]
    if isinstance(lists.dtype, pl.Array):
        lists = lists.arr.to_list()
    lengths = lists.list.len().fill_null(0).to_numpy()
    present = lengths > 0
    width = int(lengths[present.argmax()]) if present.any() else 1
    if (wrong := present & (lengths != width)).any():
        row = int(wrong.argmax())
        raise DissensusError(
            f"{table.place(row)}: the vector in {column!r} has {lengths[row]:,} numbers, and the first has "
            f"{width:,}. They must be of one length."
        )
    numbers = lists.explode(empty_as_null=False, keep_nulls=False).cast(pl.Float32).to_numpy()
    return spread(as_vectors(numbers.reshape(-1, width)), present)


def _parsed(table: Table, column: str) -> pl.Series:
    cells = table[column]
    try:
        return cells.str.json_decode(pl.List(pl.Float32))
    except pl.exceptions.PolarsError:
        # numpy writes a vector with spaces, and pandas a gap as `nan`.
        parts = cells.str.extract_all(r"[^\s,;\[\]]+")
    is_gap = pl.element().str.to_lowercase().is_in(NO_VALUE)
    is_word = parts.list.eval(pl.element().cast(pl.Float32, strict=False).is_null() & ~is_gap).list.any()
    if len(wrong := is_word.arg_true()):
        raise DissensusError(
            f"{table.place(wrong[0])}: {cells[wrong[0]][:60]!r} in {column!r} is not a list of numbers, as "
            "other rows' are. Mend it."
        )
    numbers = parts.cast(pl.List(pl.Float32), strict=False)
    return pl.select(pl.when(parts.list.eval(~is_gap).list.any()).then(numbers)).to_series()


def _natural_order(name: str) -> list[str | int]:
    """`e2` comes before `e10`, wherever a file has them."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"([0-9]+)", name))]
