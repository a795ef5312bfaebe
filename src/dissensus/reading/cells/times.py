"""When each rating was given, however the file spells it. Only the order of the times is used."""

import re
from datetime import UTC

import polars as pl

from dissensus.core.arrays import Ints
from dissensus.reading.containers.table import Table

STAMP_COLUMNS = ("updated_at", "created_at", "timestamp", "submitted_at")
TIME_COLUMNS = (*STAMP_COLUMNS, "time", "datetime", "date")

_ISO_DATE = r"^\d{4}-\d\d-\d\d"
_DAY_AND_MONTH = r"^(?<first>\d\d?)(?<mark>[/.-])(?<second>\d\d?)[/.-]\d\d"
# dateutil would read a duration, or a time of day, as a moment of today.
_HAS_DATE = re.compile(r"\d[/.-]\d+[/.-]\d|[a-z]{3}.*\d\d|\d\d.*[a-z]{3}", re.IGNORECASE)
# A spreadsheet counts days from 1899-12-30.
_SERIAL_1970, _SERIAL_2100, _SECONDS_A_DAY = 25_569, 73_051, 86_400
_EARLIEST_UNIX = 1e8


def read_times(table: Table, rows: Ints) -> dict[str, pl.Series]:
    """Seconds for these rows, or null. `time` and `other_time` differ where day and month could swap."""
    whole_column = table.get(*TIME_COLUMNS).str.strip_chars()
    cells = whole_column.gather(rows)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() < len(numbers):
        readings = [_from_numbers(numbers, may_be_duration=table.find(*TIME_COLUMNS) == table.find("time"))]
    elif (iso := _from_iso(cells)) is not None:
        readings = [iso]
    else:
        readings = [_from_words(cells, day_first) for day_first in _day_orders(whole_column)]
    return {"time": readings[0], "other_time": readings[-1]}


def iso_seconds(cells: pl.Series) -> pl.Series:
    """Null for a time that is not spelled as ISO 8601 has it."""
    try:
        return cells.str.to_datetime(strict=False, time_zone="UTC").dt.epoch("us") / 1e6
    except pl.exceptions.PolarsError:
        return pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)


def _from_numbers(numbers: pl.Series, *, may_be_duration: bool) -> pl.Series:
    if not may_be_duration and numbers.is_between(_SERIAL_1970, _SERIAL_2100).all():
        return (numbers - _SERIAL_1970) * _SECONDS_A_DAY
    # A small number is more likely the time that the rating took.
    return numbers.set((numbers < _EARLIEST_UNIX).fill_null(False), None)


def _from_iso(cells: pl.Series) -> pl.Series | None:
    """The usual spelling, which Polars reads far faster than dateutil."""
    if not cells.str.contains(_ISO_DATE).all():
        return None
    seconds = iso_seconds(cells)
    return None if seconds.has_nulls() else seconds


def _day_orders(cells: pl.Series) -> list[bool]:
    """Whether the day comes first: one answer if any date in the column settles it, and otherwise both."""
    dates = cells.str.extract_groups(_DAY_AND_MONTH).struct.unnest().drop_nulls()
    if dates.is_empty() or (dates["second"].cast(int) > 12).any():
        return [False]
    if (dates["first"].cast(int) > 12).any() or (dates["mark"] == ".").all():
        return [True]
    return [True, False]


def _from_words(cells: pl.Series, day_first: bool) -> pl.Series:
    from dateutil import parser

    def seconds(cell: str) -> float | None:
        try:
            moment = parser.parse(cell, dayfirst=day_first and not cell[:4].isdecimal(), tzinfos=_offset)
        except (ValueError, OverflowError):
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    known = {cell: seconds(cell) for cell in cells.drop_nulls().unique() if _HAS_DATE.search(cell)}
    return pl.Series([known.get(cell) for cell in cells], dtype=pl.Float64)


def _offset(zone_name: str | None, offset: int | None) -> int:
    """A zone that is only named counts as UTC: one file's times are in one zone."""
    return offset or 0
