"""xlsx: the sheets that hold a table."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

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
from dissensus.reading.containers.table import Table, as_cell, as_column, matching, name_key

_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_CELL_WITH_CONTENT = r'<(?:\w+:)?c [^>]*?r="[A-Z]+[0-9]+"(?:[^>]*[^/>])?>'


@dataclass(frozen=True, eq=False)
class _Tab:
    """A sheet with content. Its header's position counts from the sheet's first row."""

    cells: CalamineSheet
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
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = {
            each.name: book.get_sheet_by_name(each.name)
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet
            and (each.visible == SheetVisibleEnum.Visible or each.name in sheets)
        }
    except CalamineError as error:
        raise DissensusError(f"{file} is not a readable xlsx file ({error}). Save it again.") from None
    tabs = {name: _Tab(cells, header) for name, cells in shown.items() if (header := _header(cells, names))}
    if not tabs:
        raise DissensusError(f"{file} is empty. Check the export.")
    chosen = _named(file, tabs, sheets) if sheets else [_only(file, tabs)]
    others = [name for name in tabs if name not in chosen]
    tables = []
    for name in chosen:
        table = _table(tabs[name], f"{file}, sheet {name!r}" if len(tabs) > 1 else str(file))
        table = replace(table, sheet=name if len(tabs) > 1 else "", has_siblings=len(chosen) > 1)
        tables.append(table.noting(f"Sheets of {file} not read: {listed(others)}.") if others else table)
    return tables


def _like_the_best(tabs: dict[str, _Tab]) -> list[str]:
    """The sheets that may hold ratings, and not instructions or a key."""
    best = max(tabs.values(), key=lambda tab: tab.fit)
    return [
        name
        for name, tab in tabs.items()
        if tab.fit == best.fit or (len(tab.keys & best.keys) > 1 and 2 * tab.header.known > best.header.known)
    ]


def _only(file: File, tabs: dict[str, _Tab]) -> str:
    found = _like_the_best(tabs)
    if len(found) > 1:
        sizes = ", ".join(f"{name!r} ({tabs[name].cells.height - 1:,} rows)" for name in found[:12])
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


def _header(sheet: CalamineSheet, names: Sequence[str]) -> Header | None:
    if sheet.start is None:
        return None
    header = find_header([list(map(_cell, row)) for row in sheet.to_python(nrows=SAMPLE_ROWS)], names)
    return header and replace(header, position=header.position + sheet.start[0])


def _table(tab: _Tab, source: str) -> Table:
    top, left = tab.cells.start or (0, 0)
    start = tab.header.position + (not is_data(tab.header, source))
    rows: list[list[Any]] = tab.cells.to_python()[start - top :]
    ranges = tab.cells.merged_cell_ranges or ()
    _unmerge(rows, [(a - start, b - left, c - start, d - left) for (a, b), (c, d) in ranges])
    columns = [_column(str(n), [row[n] for row in rows]) for n in range(tab.cells.width)]
    return without_trimmings(under_header(source, tab.header, pl.DataFrame(columns), start + 1))


def _unmerge(rows: list[list[Any]], ranges: Sequence[tuple[int, int, int, int]]) -> None:
    """The file holds a range's value only in its first cell, and it stands for all."""
    width = len(rows[0]) if rows else 0
    contents = [width - row.count("") for row in rows] if ranges else []
    room = width * len(rows)
    for top, left, bottom, right in ranges:
        if not (0 <= top < len(rows) and 0 <= left < width):
            continue
        block, span = rows[top : bottom + 1], min(right + 1, width) - left
        is_heading = span > 1 and contents[top] == 1
        # Sound ranges never overlap, so together they are no larger than the sheet.
        if not is_heading and (room := room - span * len(block)) >= 0:
            for row in block:
                row[left : left + span] = [rows[top][left]] * span


def _column(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values))
    if kinds == {str}:
        return pl.Series(name, values, pl.String).replace("", None)
    # True equals 1, and would share its entry.
    if bool in kinds:
        return as_column(name, map(_cell, values))
    spelled = {value: _cell(value) for value in set(values)}
    return pl.Series(name, list(map(spelled.get, values)), pl.String)


def _cell(value: Any) -> str | None:
    """A sheet shows 15 digits, so that 0.1 + 0.2 is 0.3."""
    is_fraction = isinstance(value, float) and not value.is_integer()
    return as_cell(float(f"{value:.15g}") if is_fraction else value) or None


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
