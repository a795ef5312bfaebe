"""CSV, TSV and plain text.

Polars reads a regular file whole. The standard library's reader takes what people type (a stray quote, a
space after the comma, short rows), streams, and can say which row is at fault.
"""

import codecs
import csv
import io
import mmap
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.formulas import unguard
from dissensus.reading import limits
from dissensus.reading.containers.files import File
from dissensus.reading.containers.grid import (
    SAMPLE_ROWS,
    Header,
    find_header,
    is_data,
    under_header,
    without_trimmings,
)
from dissensus.reading.containers.table import Table, filled, stack
from dissensus.reading.containers.vectors import SEPARATE_COLUMNS, Features

_BATCH_ROWS = 16_384
_BATCH_CELLS = 4_000_000
_BLOCK_BYTES = 2**18
_SEPARATORS = ",;\t| "
_ESCAPED = re.compile(r'\\([\\"])')


@dataclass(frozen=True)
class Dialect:
    """A space as the separator stands for any run of spaces and tabs.

    Attributes:
        is_padded: A space follows the separator.
        is_header_apart: The header has another separator than the rows.
        has_escapes: A quote within a cell has a backslash before it.
    """

    separator: str
    header: Header
    is_padded: bool
    is_header_apart: bool = False
    has_quotes: bool = True
    has_escapes: bool = False


def read(file: File, names: Sequence[str], rows: int | None, features: Features) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
    head = list(islice(io.StringIO(next(file.blocks(""), ""), newline=""), 20 * SAMPLE_ROWS))
    dialect = _sniff(file, head, names)
    if dialect is None:
        raise DissensusError(f"{file} is empty. Check the export.")
    is_table = dialect.header.known >= (1 if dialect.separator == "\t" else 2) or (
        dialect.header.is_refused and dialect.header.filled > 1
    )
    if file.suffix == ".txt" and not is_table:
        yield from _lines(file)
    elif any(len(columns) > SEPARATE_COLUMNS for columns in features(dialect.header.cells).values()):
        yield from (_finish(batch, dialect) for batch in _wide_batches(file, dialect, head))
    elif rows is None:
        whole = _with_polars(file, dialect, head)
        if whole is None:
            whole = stack(list(_with_csv(file, dialect, _BATCH_ROWS)))
        yield _finish(without_trimmings(whole), dialect)
    else:
        yield from (_finish(batch, dialect) for batch in _with_csv(file, dialect, rows))


def _sniff(file: File, head: list[str], names: Sequence[str]) -> Dialect | None:
    """The separator that gives the most known names, then the earliest header, then the most regular rows."""
    best, best_score = None, (-1, False, 0, 0, 0)
    for separator in "\t,;| " if file.suffix in (".tsv", ".tab") else _SEPARATORS:
        sample = _sample(head, separator)
        apart = _header_apart(head, sample, names)
        header = find_header([apart, *sample[1:]] if apart else sample, names)
        if header is None:
            continue
        below = [len(row) == len(header.cells) > 1 for row in sample[header.position + 1 :] if row]
        # Any prose has spaces, so they separate columns only where nothing else does and all rows agree.
        if separator == " " and not (below and all(below) and _is_spaced(header, best)):
            continue
        if file.suffix == ".txt" and header.filled == 1:
            header = replace(header, known=0)
        score = (header.known, header.filled > 1, -header.position, sum(below), header.filled)
        if score > best_score:
            typed = next(islice(csv.reader(head, delimiter=separator), header.position, None), [])
            is_padded = separator == " " or any(cell.startswith(" ") for cell in typed[1:])
            best, best_score = Dialect(separator, header, is_padded, bool(apart)), score
            if header.known == header.filled > 1 and not header.position and all(below):
                break
    return best


def _is_spaced(header: Header, best: Dialect | None) -> bool:
    """Whether the first line, split at its spaces, has the columns that are asked for by name or number."""
    if best is None or header.position:
        return False
    is_one_column = best.header.filled == 1 and not best.header.known
    return header.known > max(best.header.known, 1) or (header.is_refused and is_one_column)


def _sample(head: Iterable[str], separator: str) -> list[list[str]]:
    lines = _spaced(head) if separator == " " else head
    return list(islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), SAMPLE_ROWS))


def _spaced(lines: Iterable[str]) -> Iterator[str]:
    return (line.replace("\t", " ").strip() + "\n" for line in lines)


def _header_apart(head: list[str], sample: list[list[str]], names: Sequence[str]) -> list[str] | None:
    """A header that was typed above the rows, with another separator than theirs."""
    widths = {len(row) for row in sample[1:] if row}
    if len(widths) != 1 or widths == {1} or len(sample[0]) != 1:
        return None
    for other in _SEPARATORS:
        (cells,) = _sample(head[:1], other)
        header = find_header([cells, *sample[1:]], names) if {len(cells)} == widths else None
        if header and header.known and header.position == 0:
            return cells
    return None


def _suits_polars(file: File, dialect: Dialect, head: list[str]) -> bool:
    above = "".join(head[: dialect.header.position])
    has_old_line_ends = any(line.endswith("\r") for line in head)
    is_irregular = dialect.is_padded or dialect.is_header_apart or has_old_line_ends or '"' in above
    return file.encoding.startswith("utf-8") and not is_irregular


def _as_strings(dialect: Dialect) -> dict[str, Any]:
    """Polars' arguments for every row from the header on."""
    layout = {"separator": dialect.separator, "skip_lines": dialect.header.position}
    return layout | {"has_header": False, "infer_schema": False, "glob": False}


def _with_polars(file: File, dialect: Dialect, head: list[str]) -> Table | None:
    """None if the file is not regular enough."""
    header = dialect.header
    if not _suits_polars(file, dialect, head):
        return None
    try:
        cells = pl.read_csv(source := file.path_or_bytes(), **_as_strings(dialect))
    except pl.exceptions.PolarsError:
        return None
    # Polars pairs up quotes even in the middle of a cell, where they may be the text's own.
    if dialect.separator == "\t" and any(column.str.contains('["\t]').any() for column in cells):
        return None
    if not _is_quoted_soundly(source, dialect.separator, header.position + cells.height):
        return None
    skip = 0 if is_data(header, str(file)) else 1
    return under_header(str(file), header, cells.slice(skip), header.position + 1 + skip)


def _is_quoted_soundly(source: Path | bytes, separator: str, rows: int) -> bool:
    """Polars takes any two quotes for a pair, so that a stray one is lost, or takes in the rows below."""
    data = source if isinstance(source, bytes) else _mapped(source)
    if data.find(b'"') < 0:
        return True
    codes = np.frombuffer(data, np.uint8, offset=3 * (data[:3] == codecs.BOM_UTF8))
    blocks = {start: codes[start : start + _BLOCK_BYTES] for start in range(0, len(codes), _BLOCK_BYTES)}
    # A large file with a row on each line and no backslash is spared the closer look.
    lines = (np.count_nonzero(block == ord("\n")) for block in blocks.values())
    if len(blocks) > 16 and data.find(b"\\") < 0 and sum(lines) <= rows:
        return True
    may_adjoin = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    is_open = 0
    for start, block in blocks.items():
        quotes = np.flatnonzero(block == ord('"')) + start
        for outside in (quotes[is_open::2] - 1, quotes[1 - is_open :: 2] + 1):
            if not may_adjoin.take(codes.take(outside, mode="clip")).all():
                return False
        is_open = (is_open + len(quotes)) % 2
    return True


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


def _wide_batches(file: File, dialect: Dialect, head: list[str]) -> Iterator[Table]:
    """A file with a column for each number of a vector is too large to hold as strings."""
    header = dialect.header
    rows = max(1, _BATCH_CELLS // len(header.cells))
    next_row = header.position + 1
    if _suits_polars(file, dialect, head) and dialect.separator != "\t" and not file.is_packed:
        scan = pl.scan_csv(file.path_or_bytes(), **_as_strings(dialect))
        with suppress(pl.exceptions.PolarsError):
            for cells in scan.collect_batches(chunk_size=rows):
                skip = next_row == header.position + 1
                yield under_header(str(file), header, cells.slice(skip), next_row + skip)
                next_row += cells.height
            return
    yield from (batch.take(batch.numbers >= next_row) for batch in _with_csv(file, dialect, rows))


def _with_csv(file: File, dialect: Dialect, rows: int) -> Iterator[Table]:
    dialect = (_settle_quoting if dialect.separator == "\t" else _settle_escapes)(file, dialect)
    header, width = dialect.header, len(dialect.header.cells)
    start = header.position + (not is_data(header, str(file)))
    records = islice(_records(file, dialect), start, None)
    while True:
        batch = list(islice(records, rows))
        for position, row in enumerate(batch if max(map(len, batch), default=0) > width else ()):
            if len(row) > width and any(cell.strip() for cell in row[width:]):
                raise DissensusError(
                    f"{file}, row {start + position + 1} has {len(row)} cells, and the header has {width}. "
                    f"Put double quotes around a text that holds {dialect.separator!r}."
                )
        columns = islice(zip_longest([""] * width, *batch), width)
        body = pl.DataFrame([pl.Series(str(n), cells[1:], pl.String) for n, cells in enumerate(columns)])
        yield under_header(str(file), header, body, start + 1)
        start += len(batch)
        if len(batch) < rows:
            return


def _records(file: File, dialect: Dialect) -> Iterator[list[str]]:
    try:
        yield from _reader(file, dialect)
    except csv.Error:
        # Counting the rows as they pass would slow every sound file down.
        done = 0
        with suppress(csv.Error):
            for _ in _reader(file, dialect):
                done += 1
        raise _BadQuotes(
            f"{file}, row {done + 1} has a cell that opens with a double quote and does not end with one. "
            'Put the whole cell in double quotes, and write each quote within it twice ("").'
        ) from None


def _reader(file: File, dialect: Dialect) -> Iterator[list[str]]:
    lines: Iterable[str] = chain.from_iterable(io.StringIO(block, newline="") for block in file.blocks(""))
    if dialect.has_escapes:
        lines = (_ESCAPED.sub(lambda mark: '""' if mark[1] == '"' else mark[1], line) for line in lines)
    return csv.reader(
        _spaced(lines) if dialect.separator == " " else lines,
        delimiter=dialect.separator,
        skipinitialspace=dialect.is_padded,
        quoting=csv.QUOTE_MINIMAL if dialect.has_quotes else csv.QUOTE_NONE,
        strict=True,
    )


class _BadQuotes(DissensusError):
    pass


def _settle_escapes(file: File, dialect: Dialect) -> Dialect:
    """Backslashes escape quotes only in a file that cannot be read without that."""

    def is_sound(tried: Dialect) -> bool:
        try:
            return all(not any(row[len(dialect.header.cells) :]) for row in _records(file, tried))
        except _BadQuotes:
            return False

    if not any("\\" in block and '\\"' in block for block in file.blocks("")) or is_sound(dialect):
        return dialect
    return escaped if is_sound(escaped := replace(dialect, has_escapes=True)) else dialect


def _settle_quoting(file: File, dialect: Dialect) -> Dialect:
    """Many programs write TSV with no quoting at all, so that a text may start with a quote of its own."""
    width, unquoted = len(dialect.header.cells), replace(dialect, has_quotes=False)
    try:
        # One text's opening quote may pair up with a later one's inch mark, and take in the rows between.
        spanning = [
            row for row in _records(file, dialect) if any("\t" in cell and "\n" in cell for cell in row)
        ]
    except _BadQuotes:
        return escaped if (escaped := _settle_escapes(file, dialect)).has_escapes else unquoted
    lines = [line for row in spanning for line in "\t".join(row).split("\n") if line.strip()]
    return unquoted if lines and all(line.count("\t") == width - 1 for line in lines) else dialect


def _lines(file: File) -> Iterator[Table]:
    start = 1
    for block in file.blocks():
        lines = pl.Series("text", block.removesuffix("\n").split("\n"), dtype=pl.String)
        table = Table(
            str(file), lines.to_frame(), np.arange(start, start + len(lines)), "line", is_lines=True
        )
        start += len(lines)
        yield table.take(filled(lines).to_numpy())


def _finish(table: Table, dialect: Dialect) -> Table:
    # Every table that dissensus writes starts with one of these, and has its formulas guarded.
    if table.columns[:1] in (["item"], ["rater"]):
        table = replace(table, frame=pl.DataFrame([unguard(cells) for cells in table.frame]))
    return replace(table, separator=dialect.separator, has_decimal_commas=dialect.separator == ";")
