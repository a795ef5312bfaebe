"""Features: columns, or a Python caller's arrays, as one typed value for each item."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from dissensus.core.arrays import Bools, Ints
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.schema import FeatureKind, Input
from dissensus.reading.cells.strings import tidy
from dissensus.reading.containers.table import Table, as_column, matching
from dissensus.reading.containers.vectors import NO_VALUE, as_numbers, as_vectors, spread
from dissensus.reading.entries import Entries
from dissensus.reading.request import Request
from dissensus.reading.roles import Roles

# With more different numbers than this, a word in a column is a slip, and not one more category.
_FEW_NUMBERS = 20
_ROWS_COMPARED = 4096


@dataclass(frozen=True, eq=False)
class Grouping:
    """Rows gathered into items: each row's item or -1, how many there are, and where a row stands."""

    codes: Ints
    count: int
    place: Callable[[int], str]


def read_features(
    files: Sequence[tuple[Table, Roles, Entries]],
    grouping: Grouping,
    request: Request,
    known: Iterable[Input],
) -> dict[str, pl.Series]:
    """The files' rows are laid end to end. A feature that is `known` keeps its kind."""
    expected = {each.name: each for each in known if not each.is_judge}
    features = {}
    for name in {name: None for _, roles, _ in files for name in roles.features}:
        sources, pointers = _sources(files, name)
        wanted = expected.get(name) or _infer(name, sources, request)
        pool = pl.concat([_typed(table, column, wanted, request) for table, column in sources.items()])
        features[name] = one_per_item(name, pool, grouping, pointers)
    return features


def read_arrays(request: Request, grouping: Grouping) -> dict[str, pl.Series]:
    """An array has an entry for each row of the source, or for each item."""
    features = {}
    for name, given in request.arrays.items():
        values = _as_series(name, given)
        if len(values) not in (len(grouping.codes), grouping.count):
            raise DissensusError(
                f"The feature {name!r} has {len(values):,} rows. It needs one for each of the "
                f"{grouping.count:,} items, in order, or for each of the {len(grouping.codes):,} rows."
            )
        features[name] = values if len(values) == grouping.count else one_per_item(name, values, grouping)
    return as_trained(features, request)


def as_trained(features: Mapping[str, pl.Series], request: Request) -> dict[str, pl.Series]:
    """Features that have a type already, in the kinds that a model expects."""
    conformed = dict(features)
    for wanted in request.inputs:
        values = None if wanted.is_judge else features.get(wanted.name)
        if values is not None and Input.of(wanted.name, values) != wanted:
            is_vector = values.dtype == pl.Array
            cells = as_column(wanted.name, [None] * len(values) if is_vector else values)
            vectors = {wanted.name: values} if is_vector else {}
            table = Table("the input", cells.to_frame(), np.arange(len(cells)), "position", vectors=vectors)
            conformed[wanted.name] = _typed(table, table.columns[0], wanted, request)
    return conformed


def check_found(request: Request, tables: Sequence[Table]) -> None:
    for pattern in request.features:
        if not any(matching(pattern, table.columns) for table in tables):
            raise tables[0].lacks(pattern, option("feature"))


def one_per_item(name: str, values: pl.Series, grouping: Grouping, pointers: Ints | None = None) -> pl.Series:
    """People write a value once, or on each of an item's rows. `pointers` has each row's, or -1."""
    pointers = np.arange(len(values)) if pointers is None else pointers
    has_value = np.append(values.is_not_null().to_numpy(), False)[pointers]
    rows = np.flatnonzero(has_value & (grouping.codes >= 0))
    first = np.full(grouping.count, -1)
    first[grouping.codes[rows[::-1]]] = rows[::-1]
    later = rows[pointers[rows] != pointers[first[grouping.codes[rows]]]]
    for start in range(0, len(later), _ROWS_COMPARED):
        some = later[start : start + _ROWS_COMPARED]
        heads = first[grouping.codes[some]]
        if not (same := _agree(values[pointers[some]], values[pointers[heads]])).all():
            at = int(same.argmin())
            raise DissensusError(
                f"One item has two values of the feature {name!r}: see {grouping.place(int(heads[at]))} and "
                f"{grouping.place(int(some[at]))}. A feature describes an item. If these are two items, tell "
                f"them apart with {option('item')}; if it is a score for each criterion, give it in a file "
                "of verdicts."
            )
    if np.array_equal(chosen := pointers[first[first >= 0]], np.arange(len(values))):
        return spread(values, first >= 0).alias(name)
    return spread(values[chosen], first >= 0).alias(name)


def _agree(one: pl.Series, other: pl.Series) -> Bools:
    if one.dtype == pl.String:
        return (one == other).to_numpy()
    # One text's embedding differs in its last digits from batch to batch.
    tolerance = 1e-4 if one.dtype == pl.Array else 0
    close = np.isclose(one.to_numpy(), other.to_numpy(), rtol=1e-6 + 10 * tolerance, atol=tolerance)
    return np.asarray(close.reshape(len(one), -1).all(axis=1))


def _sources(files: Sequence[tuple[Table, Roles, Entries]], name: str) -> tuple[dict[Table, str], Ints]:
    """The tables that have the feature, with its column; and each row's position in them, end to end."""
    sources: dict[Table, str] = {}
    starts: dict[Table, int] = {}
    pointers = []
    for table, roles, entries in files:
        column = roles.features.get(name)
        holder, own = table, np.arange(len(table))
        if column is None:
            pointers.append(np.full(len(table), -1))
            continue
        if roles.texts is not None and entries.text_rows is not None and not table.has(column):
            holder, own = roles.texts, entries.text_rows.cast(pl.Int64).fill_null(-1).to_numpy()
        starts.setdefault(holder, sum(map(len, sources)))
        sources[holder] = column
        pointers.append(np.where(own < 0, -1, own + starts[holder]))
    return sources, np.concatenate(pointers)


def _vectors(table: Table, column: str) -> pl.Series | None:
    vectors = table.vectors.get(column.strip(), table.vectors.get(column))
    return vectors if vectors is not None and vectors.count() else None


def _infer(name: str, sources: Mapping[Table, str], request: Request) -> Input:
    for table, column in sources.items():
        if (vectors := _vectors(table, column)) is not None:
            return Input.of(name, vectors)
    kind: FeatureKind = "number"
    for table, column in sources.items():
        numbers, words = _numbers(table, column, request)
        if len(words) and (len(words) >= numbers.count() or numbers.n_unique() <= _FEW_NUMBERS):
            kind = "category"
    return Input(name, kind)


def _numbers(table: Table, column: str, request: Request) -> tuple[pl.Series, pl.Series]:
    """A word of `--missing` is no value here either. A number is: 0 may mean no rating, and yet a length."""
    numbers, words = as_numbers(table[column], table.has_decimal_commas)
    missing = [value.strip().lower() for value in request.missing]
    words = words.filter(~table[column].gather(words).str.strip_chars().str.to_lowercase().is_in(missing))
    return numbers.set(~numbers.is_finite().fill_null(True), None), words


def _typed(table: Table, column: str, wanted: Input, request: Request) -> pl.Series:
    vectors = _vectors(table, column)
    if vectors is not None:
        width = Input.of(wanted.name, vectors).width
        if wanted.kind != "vector" or wanted.width not in (0, width):
            expected = f"{wanted.width:,}" if wanted.kind == "vector" else f"a {wanted.kind}"
            raise DissensusError(
                f"In {table.name}, the feature {wanted.name!r} is a vector of {width:,} numbers, where "
                f"{expected} was expected. Make it in the same way for every file."
            )
        return vectors
    if wanted.kind == "category":
        return tidy(table[column])
    numbers, words = _numbers(table, column, request)
    if wanted.kind == "vector":
        words = (~table[column].str.strip_chars("[] ").str.to_lowercase().is_in(NO_VALUE)).arg_true()
        numbers = pl.Series(dtype=pl.Array(pl.Float32, wanted.width or 1)).clear(len(table))
    if len(words):
        raise DissensusError(
            f"{table.place(words[0])}: {table[column][words[0]][:60]!r} is not a {wanted.kind}, as the "
            f"feature {wanted.name!r} is elsewhere. Mend it, or leave it blank."
        )
    return numbers


def _as_series(name: str, given: Any) -> pl.Series:
    try:
        array = given.to_numpy() if hasattr(given, "to_numpy") else given
        array = np.asarray(array.toarray() if hasattr(array, "toarray") else array)
        if array.dtype == object and array.ndim == 1 and all(np.ndim(each) for each in array):
            array = np.stack(list(array))
        if array.ndim == 2:
            return as_vectors(array.astype(np.float32, copy=False))
    except (TypeError, ValueError):
        array = np.empty(())
    if array.ndim != 1:
        raise DissensusError(
            f"The feature {name!r} must be numbers or categories in one dimension, or a matrix of numbers."
        )
    cells = pl.Series(array) if array.dtype.kind in "iuf" else as_column(name, array.tolist())
    numbers, words = as_numbers(cells)
    return tidy(cells) if len(words) else numbers.set(~numbers.is_finite().fill_null(True), None)
