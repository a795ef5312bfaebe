"""Typed columns as strings: Polars and pandas frames, and Parquet files."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading.cells.nested import as_column
from dissensus.reading.containers.files import File
from dissensus.reading.containers.table import Table


def from_frame(frame: Any, name: str) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, pl.DataFrame):
        columns = [_as_strings(column) for column in frame]
    elif hasattr(frame, "iloc") and hasattr(frame, "columns"):
        columns = _from_pandas(frame)
    else:
        raise DissensusError(
            f"Cannot read a {type(frame).__name__}. Give a path, several, or a pandas or Polars frame."
        )
    if not columns:
        raise DissensusError("The frame has no columns.")
    return Table(name, pl.DataFrame(columns), np.arange(len(frame)), "position")


def read_parquet(file: File, rows: int | None) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(file.path_or_bytes(), glob=False, hive_partitioning=False)
        height = scan.select(pl.len()).collect().item()
        # A slice decodes its whole row group, so small ones would decode each group many times.
        step = max(height, 1) if rows is None else max(rows, 32_768)
        for start in range(0, max(height, 1), step):
            part = scan.slice(start, step).collect()
            strings = pl.DataFrame([_as_strings(column) for column in part])
            yield Table(str(file), strings, np.arange(start + 1, start + part.height + 1))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise DissensusError(f"{file} is not a readable Parquet file ({cause}). Export it again.") from None


def _from_pandas(frame: Any) -> list[pl.Series]:
    """Column by column, since Polars' own conversion needs pyarrow and refuses a column of mixed types."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    names = [str(name).strip() for name in frame.columns]
    if len(set(names)) < len(names):
        raise DissensusError("The frame has two columns with one name. Rename one.")
    columns = []
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            columns.append(_as_strings(pl.Series(name, cells.to_numpy())))
        else:
            columns.append(as_column(name, cells.astype(object).where(cells.notna(), None).tolist()))
    return columns


def _as_strings(column: pl.Series) -> pl.Series:
    kind = column.dtype
    if kind.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(kind, pl.List) and kind.inner.is_numeric():
        inner = column.cast(pl.List(pl.String)).list.eval(pl.element().fill_null("null")).list.join(",")
        return ("[" + inner + "]").alias(column.name)
    if kind == pl.Binary:
        return as_column(column.name, (cell and cell.decode(errors="replace") for cell in column))
    if kind.is_nested() or kind in (pl.Object, pl.Duration):
        return as_column(column.name, column.to_list())
    return column.cast(pl.String)
