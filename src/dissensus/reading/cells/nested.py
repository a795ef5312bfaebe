"""Lists and objects within cells."""

import ast
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading import limits
from dissensus.reading.containers.table import Table, matching

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_QUOTED_ENTRY = rf"(?:^|,)\s*(?:{_QUOTED})\s*(?:$|[,\"'])"
_NUMBERS_AND_SPACES = r"^\s*(?:[-+]?[0-9.]+|nan|None)(?:\s+(?:[-+]?[0-9.]+|nan|None))+\s*$"


def as_cell(value: object) -> str | None:
    """Any value as a table holds it. A whole number is spelled `4`, whatever its type."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=_plain)
    return as_cell(value.tolist()) if hasattr(value, "tolist") else str(value)


def as_column(name: str, values: Iterable[object]) -> pl.Series:
    cells = [value if type(value) is str else as_cell(value) for value in values]
    try:
        return pl.Series(name, cells, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        # Half an emoji, left where a text was cut to length, has no UTF-8 form.
        mended = [cell and _LONE_SURROGATE.sub("\ufffd", cell) for cell in cells]
        return pl.Series(_LONE_SURROGATE.sub("\ufffd", name), mended, dtype=pl.String)


def as_frame(records: Sequence[Mapping[str, Any]], source: str) -> pl.DataFrame:
    names = {name: None for record in records for name in record}
    if len(names) > limits.COLUMNS or len(names) * len(records) > limits.CELLS:
        raise DissensusError(
            f"{source} has {len(names):,} different fields in {len(records):,} records; the limits are "
            f"{limits.COLUMNS:,} fields and {limits.CELLS:,} cells. Give each rating a record of its own."
        )
    return pl.DataFrame([as_column(name, (record.get(name) for record in records)) for name in names])


def parse_json(text: str, place: Callable[[], str]) -> Any:
    """`json.loads` within the nesting limit."""
    try:
        value = json.loads(text, strict=False)
        if text.count("[") + text.count("{") <= limits.NESTING or _depth(value) <= limits.NESTING:
            return value
    except RecursionError:
        pass
    raise DissensusError(f"{place()} is nested more than {limits.NESTING} levels deep. Flatten it.")


def decoded(table: Table, column: str) -> list[Any]:
    """A column's cells, with those that hold a list or an object parsed."""
    return [parse_cell(cell, partial(table.place, position)) for position, cell in enumerate(table[column])]


def parse_cell(cell: str | None, place: Callable[[], str]) -> Any:
    if not cell or cell[0] not in "[{":
        return cell
    try:
        return parse_json(cell, place)
    except DissensusError:
        raise
    except ValueError:
        return _python_literal(cell)


def reach(table: Table, names: Iterable[str]) -> Table:
    """Add a column for each name such as `ratings.score` that is a path into a column of objects."""
    parsed: dict[str, list[Any]] = {}
    for name in names:
        column, dot, path = name.partition(".")
        if not dot or not table.has(column) or table.get(name).count():
            continue
        if column not in parsed:
            parsed[column] = decoded(table, column)
        values = [_follow(value, path) for value in parsed[column]]
        if any(value is not None for value in values):
            table = table.adding({name: as_column(name, values)})
    return table


def split_lists(cells: pl.Series) -> pl.Series:
    """Lists as people write them: `[1, 2]`, `1;2`, `1|2`, `[1 2]`, `['a', 'b']`. A gap keeps its place."""
    # One search through all the cells is quicker than a search of each.
    everything = cells.str.join("\n").item()
    inner = cells.str.strip_chars()
    bracketed = inner.str.starts_with("[")
    inner = inner.str.strip_prefix("[").str.strip_suffix("]").zip_with(bracketed, inner)
    if "(" in everything:
        inner = inner.str.replace(r"^\(([^()]*?),?\)$", "$1")
    if any(quote in everything for quote in "\"'") and inner.str.contains(_QUOTED_ENTRY).any():
        return _split_quoted(inner)
    separator = next((mark for mark in ";|" if mark in everything), ",")
    if separator not in everything:
        spaced = inner.str.strip_chars().str.replace_all(r"\s+", ",")
        inner = spaced.zip_with(inner.str.contains(_NUMBERS_AND_SPACES), inner)
    return inner.str.split(separator)


def _split_quoted(inner: pl.Series) -> pl.Series:
    tokens = inner.str.extract_all(rf"{_QUOTED}|None\b|[^,\s](?:[^,]*[^,\s])?")
    spellings = tokens.explode().drop_nulls().unique()
    meanings = as_column("", map(_unquote, spellings))
    return tokens.list.eval(pl.element().replace_strict(spellings, meanings, return_dtype=pl.String))


def _unquote(token: str) -> object:
    if token in ("null", "None", "nan", "NaN"):
        return None
    if token[0] not in "\"'":
        return token
    try:
        return json.loads(token)
    except ValueError:
        return _python_literal(token)


def _python_literal(cell: str) -> Any:
    """pandas saves lists and objects to CSV as Python writes them."""
    try:
        return ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell


def _follow(value: Any, path: str) -> Any:
    if isinstance(value, list):
        found = [_follow(element, path) for element in value]
        return found if any(element is not None for element in found) else None
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    for key, inner in value.items():
        if path.startswith(f"{key}."):
            return _follow(inner, path[len(str(key)) + 1 :])
    return next((value[key] for key in matching(path, filter(lambda key: isinstance(key, str), value))), None)


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, list | dict)]:
        depth += 1
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
    return depth


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)
