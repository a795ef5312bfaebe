"""Lists and objects within cells."""

import ast
import json
from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.reading.containers.json_records import parse_json
from dissensus.reading.containers.table import Table, as_column

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_QUOTED_ENTRY = rf"(?:^|,)\s*(?:{_QUOTED})\s*(?:$|[,\"'])"
_NUMBERS_AND_SPACES = r"^\s*(?:[-+]?[0-9.]+|nan|None)(?:\s+(?:[-+]?[0-9.]+|nan|None))+\s*$"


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
