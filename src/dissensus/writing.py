"""Tables to files. The format follows the extension, and a file appears whole or not at all."""

import gzip
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.formulas import guard
from dissensus.core.options import PathArg
from dissensus.core.outputs import atomic_file, check_file

Batches = Iterator[pl.DataFrame]

SHEET_ROWS = 1_048_576
CELL_CHARACTERS = 32_767
_PARQUET_GROUP_ROWS = 32_768


def check_table(path: PathArg, inputs: Iterable[PathArg] = ()) -> Path:
    """Refuse an output of an unknown format, or one that is an input. Call it before the work."""
    target = check_file(path, inputs)
    _writer_for(target)
    return target


def write_table(frame: pl.DataFrame, path: PathArg) -> None:
    write_batches([frame], path)


def write_batches(frames: Iterable[pl.DataFrame], path: PathArg) -> int:
    """Write frames with the same columns as one table, holding one at a time. Returns the number of rows."""
    write = _writer_for(Path(path))
    rows = 0

    def counted() -> Batches:
        nonlocal rows
        for frame in frames:
            rows += frame.height
            yield frame

    with atomic_file(path) as draft:
        write(counted(), draft)
    return rows


def _writer_for(path: Path) -> Callable[[Batches, Path], None]:
    zipped = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if zipped else path).suffix.lower()

    def write_lines(frames: Batches, draft: Path) -> None:
        with draft.open("wb") as file, gzip.GzipFile("", "wb", 6, file, 0) if zipped else file as stream:
            for number, frame in enumerate(frames):
                _LINES[suffix](frame, cast("IO[bytes]", stream), number == 0)

    if suffix in _LINES:
        return write_lines
    if suffix in _BINARY and not zipped:
        return _BINARY[suffix]
    raise DissensusError(
        f"The extension of {path} names no format that can be written. "
        "End it with .csv, .tsv, .jsonl, .parquet or .xlsx."
    )


def _delimited(separator: str) -> Callable[[pl.DataFrame, IO[bytes], bool], None]:
    def write(frame: pl.DataFrame, stream: IO[bytes], first: bool) -> None:
        safe = frame.with_columns(guard(pl.col(pl.String)))
        safe.columns = (
            pl.select(guard(pl.lit(pl.Series(frame.columns, dtype=pl.String)))).to_series().to_list()
        )
        stream.write(safe.write_csv(separator=separator, include_header=first).encode())

    return write


def _json_lines(frame: pl.DataFrame, stream: IO[bytes], first: bool) -> None:
    stream.write(frame.write_ndjson().encode())


def _parquet(frames: Batches, draft: Path) -> None:
    # Polars cannot append to a Parquet file, so the batches wait on disk and are then streamed into one.
    with tempfile.TemporaryDirectory(dir=draft.parent, prefix=draft.name) as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, f"{number}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        table = pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()
        table.sink_parquet(draft, row_group_size=_PARQUET_GROUP_ROWS)


def _workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    # The rows wait in a file of their own, which must not outlive a failure: texts are sensitive.
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=path.name) as scratch,
        xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": scratch}) as book,
    ):
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        row = 0
        for frame in frames:
            if max(row, 1) + frame.height > SHEET_ROWS:
                raise DissensusError(
                    f"An xlsx sheet holds {SHEET_ROWS - 1:,} rows. Write .csv, .jsonl or .parquet instead."
                )
            if row == 0:
                _write_row(sheet, 0, frame.columns)
                if "text" in frame.columns:
                    sheet.set_column(frame.columns.index("text"), frame.columns.index("text"), 60)
                row = 1
            for values in frame.iter_rows():
                _write_row(sheet, row, values)
                row += 1


def _write_row(sheet: Any, row: int, values: Sequence[object]) -> None:
    for column, value in enumerate(values):
        if isinstance(value, bool):
            sheet.write_boolean(row, column, value)
        elif isinstance(value, int | float):
            if math.isfinite(value):
                sheet.write_number(row, column, value)
        elif value is not None:
            _write_text(sheet, row, column, str(value))


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > CELL_CHARACTERS:
        raise DissensusError(
            f"Row {row + 1} has a text of {len(text):,} characters, and an xlsx cell holds "
            f"{CELL_CHARACTERS:,}. Write .csv, .jsonl or .parquet instead."
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a text into the sheet as XML. In pieces, it is escaped like any other.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


_LINES = {".csv": _delimited(","), ".tsv": _delimited("\t"), ".jsonl": _json_lines, ".ndjson": _json_lines}
_BINARY: dict[str, Callable[[Batches, Path], None]] = {".parquet": _parquet, ".xlsx": _workbook}
