"""xlsx: the sheets that hold a table."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

import fastexcel
import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.reading import limits
from dissensus.reading.containers.files import File, check_unpacked
from dissensus.reading.containers.grid import (
    SAMPLE_ROWS,
    Header,
    find_header,
    is_data,
    under_header,
    without_trimmings,
)
from dissensus.reading.containers.table import Table, matching, name_key

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_CELL_WITH_CONTENT = r'<(?:\w+:)?c [^>]*?r="[A-Z]+[0-9]+"(?:[^>]*[^/>])?>'


@dataclass(frozen=True, eq=False)
class _Tab:
    """A sheet with content."""

    cells: pl.DataFrame
    header: Header

    @property
    def fit(self) -> tuple[int, bool]:
        return self.header.known, self.header.filled > 1

    @property
    def keys(self) -> set[str]:
        return set(map(name_key, filter(None, self.header.cells)))


def read(file: File, names: Sequence[str], sheets: Sequence[str]) -> list[Table]:
    """The sheets with these names or globs, or else the one that holds the table."""
    with file.open() as stream:
        data = stream.read()
    _check_size(file, data)
    try:
        book = fastexcel.read_excel(data)
        loaded = (book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in book.sheet_names)
        shown = {
            each.name: pl.DataFrame(each)
            for each in loaded
            if each.visible == "visible" or each.name in sheets
        }
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise DissensusError(f"{file} is not a readable xlsx file ({cause}). Save it again.") from None
    headers = {name: find_header(cells.head(SAMPLE_ROWS).rows(), names) for name, cells in shown.items()}
    tabs = {name: _Tab(shown[name], header) for name, header in headers.items() if header}
    if not tabs:
        raise DissensusError(f"{file} is empty. Check the export.")
    chosen = _named(file, tabs, sheets) if sheets else [_only(file, tabs)]
    others = [name for name in tabs if name not in chosen]
    tables = []
    for name in chosen:
        table = _table(tabs[name], f"{file}, sheet {name!r}" if len(tabs) > 1 else str(file), data, name)
        table = replace(table, sheet=name if len(tabs) > 1 else "", has_siblings=len(chosen) > 1)
        tables.append(table.noting(f"Sheets of {file} not read: {listed(others)}.") if others else table)
    return tables


def _like_the_best(tabs: dict[str, _Tab]) -> list[str]:
    """The sheets that may hold ratings, and not instructions or a key."""
    best = max(tabs.values(), key=lambda tab: tab.fit)
    return [
        name
        for name, tab in tabs.items()
        if tab.fit == best.fit
        or (len(tab.keys & best.keys) > 1 and 2 * tab.header.known > best.header.known)
        # The table may go on, with no header, in the next sheet.
        or (tab.header.is_like_data and not tab.header.known and tab.header.filled == best.header.filled)
    ]


def _only(file: File, tabs: dict[str, _Tab]) -> str:
    found = _like_the_best(tabs)
    if len(found) > 1:
        sizes = ", ".join(
            f"{name!r} ({tabs[name].cells.height - tabs[name].header.position - 1:,} rows)"
            for name in found[:12]
        )
        raise DissensusError(
            f"{file} has more than one sheet that may hold the table: {sizes}. Pool them with "
            f"{option(sheet='*')}, or choose as in {option(sheet=found[0])}."
        )
    return found[0]


def _named(file: File, tabs: dict[str, _Tab], patterns: Sequence[str]) -> list[str]:
    """The patterns serve all of a command's workbooks, so one may be another's, if nothing is lost by it."""
    found = {pattern: matching(pattern, tabs) for pattern in patterns}
    chosen = [name for own in found.values() if own for name in _like_the_best({n: tabs[n] for n in own})]
    unknown = [pattern for pattern, own in found.items() if not own]
    if unknown and len(tabs) > 1 and not set(_like_the_best(tabs)) <= set(chosen):
        raise DissensusError(f"{file} has no sheet {unknown[0]!r} with content. It has {listed(tabs, 40)}.")
    return list(dict.fromkeys(chosen or tabs))


def _table(tab: _Tab, source: str, data: bytes, name: str) -> Table:
    start = tab.header.position + (not is_data(tab.header, source))
    body = _unmerged(tab.cells.slice(start), start, data, name)
    return without_trimmings(under_header(source, tab.header, body, start + 1))


def _unmerged(body: pl.DataFrame, first_row: int, data: bytes, name: str) -> pl.DataFrame:
    """The file holds a range's value only in its first cell, and it stands for all."""
    if not any(cells.has_nulls() for cells in body) or not _has_merged_cells(data):
        return body
    # fastexcel reads cells in half the time, and knows nothing of these.
    from python_calamine import CalamineWorkbook

    sheet = CalamineWorkbook.from_filelike(io.BytesIO(data)).get_sheet_by_name(name)
    first_column = sheet.start[1] if sheet.start else 0
    cells = body.to_numpy()
    contents = np.not_equal(cells, np.array(None)).sum(axis=1)
    room = cells.size
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        row, column = top - first_row, left - first_column
        if 0 <= row < body.height and 0 <= column < body.width:
            block = cells[row : bottom - first_row + 1, column : right - first_column + 1]
            is_heading = block.shape[1] > 1 and contents[row] == 1
            # Sound ranges never overlap, so together they are no larger than the sheet.
            if not is_heading and (room := room - block.size) >= 0:
                block[:] = block[0, 0]
    return pl.DataFrame(
        [pl.Series(each, cells[:, n].tolist(), pl.String) for n, each in enumerate(body.columns)]
    )


def _has_merged_cells(data: bytes) -> bool:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return any(
            b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name
        )


def _check_size(file: File, data: bytes) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would take all the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_unpacked(file.path, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            with archive.open(name) as sheet:
                head = sheet.read(4096)
                stated = _DIMENSION.search(head)
                if stated and 1 < _number(stated[1].decode()) * int(stated[2]) <= limits.CELLS:
                    continue
                # The stated size also counts cells that have only a style.
                xml = pl.Series([(head + sheet.read()).decode(errors="replace")])
            cells = xml.str.extract_all(_CELL_WITH_CONTENT).explode().str.extract(r'r="(\w+)"').drop_nulls()
            column = max(cells.str.strip_chars_end("0123456789").unique(), key=_number, default="A")
            row = max(cells.str.extract("([0-9]+)").cast(pl.Int64, strict=False).drop_nulls(), default=1)
            if _number(column) * row > limits.CELLS:
                raise DissensusError(
                    f"A sheet of {file} reaches column {column} and row {row:,}; the limit is "
                    f"{limits.CELLS:,} cells. Delete the stray cells beyond the table."
                )


def _number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))
