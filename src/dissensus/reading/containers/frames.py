"""Typed columns as strings: frames, Arrow tables, Hugging Face data sets, matrices and Parquet files."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading.containers.files import File
from dissensus.reading.containers.table import Table, as_cell, as_column
from dissensus.reading.containers.vectors import Features, spread, with_vectors


def from_frame(frame: Any, name: str, features: Features) -> Table:
    orders = {}
    is_matrix = isinstance(frame, np.ndarray) and frame.ndim == 2
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        typed, orders = _from_pandas(frame, features), _orders(frame)
    else:
        typed = _as_polars(frame)
    if not typed.width:
        raise DissensusError("The frame has no columns.")
    table = Table(name, typed, np.arange(typed.height), "position", orders=orders, is_matrix=is_matrix)
    return _with_strings(table, features)


def read_parquet(file: File, rows: int | None, features: Features) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(file.path_or_bytes(), glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        # A slice decodes its whole row group, so small ones would decode each group many times.
        step = max(height, 1) if rows is None else max(rows, 32_768)
        for start in range(0, max(height, 1), step):
            part = scan.slice(start, step).collect()
            numbers = np.arange(start + 1, start + part.height + 1)
            yield _with_strings(Table(str(file), part, numbers), features)
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DissensusError(f"{file} is not a readable Parquet file ({cause}). Export it again.") from None


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    if isinstance(frame, np.ndarray):
        return _from_numpy(frame)
    if hasattr(frame, "with_format"):
        if isinstance(frame, dict) or not hasattr(frame, "__len__"):
            raise DissensusError("Give one split of the data set, loaded whole, as in dataset['train'].")
        # A Hugging Face data set's own table ignores any filter or shuffle.
        frame = frame.with_format("arrow")[:]
    if hasattr(frame, "__arrow_c_stream__") and hasattr(frame, "schema"):
        return pl.DataFrame(frame)
    raise DissensusError(
        f"Cannot read a {type(frame).__name__}. Give a path, several, a pandas or Polars frame, an Arrow "
        "table, a Hugging Face Dataset, or a numpy matrix of items by raters."
    )


def _from_numpy(array: np.ndarray) -> pl.DataFrame:
    if array.ndim == 1 and array.dtype.kind in "OU":
        return as_column("text", array.tolist()).to_frame()
    if array.ndim != 2:
        raise DissensusError(
            f"An array of ratings has a row for each item and a column for each rater, not the shape "
            f"{array.shape}. Put NaN where a rater gave none."
        )
    is_plain = array.dtype.kind in "biuf" and not np.ma.isMaskedArray(array)
    return pl.DataFrame(
        [
            pl.Series(str(number), cells) if is_plain else as_column(str(number), cells.tolist())
            for number, cells in enumerate(array.T, 1)
        ]
    )


def _from_pandas(frame: Any, features: Features) -> pl.DataFrame:
    """Column by column, since Polars' own conversion needs pyarrow and refuses a column of mixed types."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = [str(name).strip() for name in frame.columns]
    if len(set(names)) < len(names):
        raise DissensusError("The frame has two columns with one name. Rename one.")
    wanted = {name for columns in features(names).values() for name in columns}
    columns = []
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            columns.append(pl.Series(name, cells.to_numpy()))
            continue
        values = cells.astype(object).where(cells.notna(), None).tolist()
        lists = _as_lists(name, values) if name in wanted else None
        columns.append(as_column(name, values) if lists is None else lists)
    return pl.DataFrame(columns)


def _as_lists(name: str, values: list[Any]) -> pl.Series | None:
    """None unless each cell is missing or a vector, all of one length."""
    present = np.array([value is not None for value in values], dtype=bool)
    if not isinstance(next((value for value in values if value is not None), None), list | np.ndarray):
        return None
    try:
        matrix = np.array([value for value in values if value is not None], dtype=np.float32)
    except (TypeError, ValueError):
        return None
    if matrix.ndim != 2:
        return None
    return spread(pl.Series(name, matrix), present)


def _orders(frame: Any) -> dict[str, tuple[str, ...]]:
    return {
        str(name).strip(): tuple(as_cell(level) or "" for level in kind.categories.tolist())
        for name, kind in frame.dtypes.items()
        if getattr(kind, "ordered", False)
    }


def _with_strings(typed: Table, features: Features) -> Table:
    table = with_vectors(typed, features)
    return replace(table, frame=pl.DataFrame([_as_strings(column) for column in table.frame]))


def _as_strings(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(kind, pl.List | pl.Array) and kind.inner.is_numeric():
        inner = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null")).list.join(",")
        return ("[" + inner + "]").alias(column.name)
    if kind == pl.Binary:
        return as_column(column.name, (cell and cell.decode(errors="replace") for cell in column))
    if kind.is_nested() or kind in (pl.Object, pl.Duration):
        return as_column(column.name, column.to_list())
    return column.cast(pl.String)
