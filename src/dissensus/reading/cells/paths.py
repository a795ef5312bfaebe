"""Names that are paths into nested cells, such as `ratings.score` and `outputs.*.reviews.mark`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dissensus.core.errors import DissensusError
from dissensus.reading import limits
from dissensus.reading.cells.nested import decoded
from dissensus.reading.containers.table import Table, as_column, matching

_HOLDS_OBJECTS = r"^[\s\[]*\{"
# Beside the list of what a glob's keys hold, the list of those keys.
_KEYS = "\0"


def globs_along(table: Table, name: str) -> list[str]:
    """A path into the table's objects, up to each of its globs: `a.*` and `a.*.b.c*` for `a.*.b.c*.d`."""
    if "." not in name or matching(name, table.columns) or not _roots(table, name):
        return []
    steps = name.split(".")
    return [".".join(steps[: depth + 1]) for depth, step in enumerate(steps) if _is_glob(step)]


def reach(table: Table, names: Iterable[str], listed: Mapping[str, str] = {}) -> Table:
    """Add a column for each path, and one for each match of a glob in it.

    Args:
        listed: Globs, as `globs_along` gives them, whose matches become the entries of a list instead. Each
            comes with the name for a column of its keys.
    """
    paths = [name for name in dict.fromkeys(names) if "." in name and not _is_column(table, name)]
    roots = {root: column for path in paths for root, column in _roots(table, path).items()}
    if not roots:
        return table
    cells = zip(*(decoded(table, column) for column in roots.values()), strict=True)
    records = [dict(zip(roots, row, strict=True)) for row in cells]
    for glob in sorted(listed, key=len):
        above, _, step = glob.rpartition(".")
        for parent in _objects([_follow(record, above) for record in records] if above else records):
            keys = [key for key in _keys(parent, step) if parent[key] is not None]
            parent |= {step: [parent[key] for key in keys], step + _KEYS: keys}
    found = {each: each for path in paths if _roots(table, path) for each in _expand(records, path)}
    found |= {name: glob + _KEYS for glob, name in listed.items()}
    if len(found) > limits.COLUMNS or len(found) * len(table) > limits.CELLS:
        raise DissensusError(
            f"The globs match {len(found):,} fields in the {len(table):,} records of {table.name}; the "
            f"limits are {limits.COLUMNS:,} fields and {limits.CELLS:,} cells. Narrow them."
        )
    columns = (as_column(name, (_follow(record, path) for record in records)) for name, path in found.items())
    return table.adding({cells.name: cells for cells in columns if cells.count()})


def with_inner_rows(
    table: Table, items: Sequence[str], splits: Sequence[str], ratings: Sequence[str], others: Iterable[str]
) -> Table:
    """A row for each entry of the lists in these columns, where the ratings go with them.

    They do if both are paths into one list, or if the ratings are a list of lists of the same length.

    Args:
        items: The texts and ids.
        splits: Other paths that tell a record's ratings apart, such as their criterion.
    """
    items, splits, ratings, others = (_present(table, each) for each in (items, splits, ratings, others))
    splits = [name for name in splits if any(_root(name) == _root(each) != each for each in ratings + items)]
    while lists := [name for name in (*splits, *items) if _starts_with(table, name, "[")]:
        values = {name: decoded(table, name) for name in dict.fromkeys([*lists, *ratings, *others])}
        root = _root(lists[0])
        beside = [name for name in ratings if _root(name) == root and _root(name) != name]
        lengths = [
            _length(next((value for value in row if value is not None), None))
            for row in zip(*(values[name] for name in (lists[0], *beside)), strict=True)
        ]
        parallel = {
            name: own
            for name, own in values.items()
            if all(value is None or _length(value) == n for value, n in zip(own, lengths, strict=True))
            and (name in lists or _root(name) == root or _starts_with(table, name, "[["))
        }
        if not any(lengths) or not (beside or lists[0] in splits or parallel.keys() & ratings):
            break
        # A record with an empty list is still an item, unless its items were to be in the list.
        lengths = [max(length, parallel.keys().isdisjoint(items)) for length in lengths]
        inner = {
            name: as_column(
                name, (x for cell, n in zip(own, lengths, strict=True) for x in cell or [None] * n)
            )
            for name, own in parallel.items()
        }
        table = table.take(np.repeat(np.arange(len(table)), lengths)).adding(inner)
    return table


def _is_glob(step: str) -> bool:
    return any(mark in step for mark in "*?[")


def _is_column(table: Table, name: str) -> bool:
    return bool(matching(name, table.columns) if _is_glob(name) else table.get(name).count())


def _root(name: str) -> str:
    return name.partition(".")[0].strip()


def _roots(table: Table, path: str) -> dict[str, str]:
    """The columns that a path starts in, by the keys that it finds them under."""
    root = _root(path)
    if table.has(root):
        return {root: table.require(root)}
    columns = matching(root, table.columns)
    return {name: name for name in columns if table[name].str.contains(_HOLDS_OBJECTS).any()}


def _objects(value: Any) -> Iterator[dict[Any, Any]]:
    if isinstance(value, dict):
        yield value
    elif isinstance(value, list):
        for element in value:
            yield from _objects(element)


def _keys(value: dict[Any, Any], pattern: str) -> list[Any]:
    """Python's own spelling of an object may have numbers for keys."""
    spelled = {str(key): key for key in value}
    return [spelled[key] for key in matching(pattern, spelled) if not key.endswith(_KEYS)]


def _expand(records: list[Any], path: str) -> list[str]:
    """The paths that a glob matches in any record."""
    steps = path.split(".")
    level: dict[str, list[Any]] = {"": records}
    last = max((depth for depth, step in enumerate(steps) if _is_glob(step)), default=-1)
    for step in steps[: last + 1]:
        below: dict[str, list[Any]] = {}
        for above, values in level.items():
            for parent in _objects(values):
                for key in _keys(parent, step):
                    below.setdefault(f"{above}{key if _is_glob(step) else step}.", []).append(parent[key])
        level = below
    return [(above + ".".join(steps[last + 1 :])).removesuffix(".") for above in level]


def _follow(value: Any, path: str) -> Any:
    if isinstance(value, list):
        found = [each[path] if type(each) is dict and path in each else _follow(each, path) for each in value]
        return found if found.count(None) < len(found) else None
    if not isinstance(value, dict):
        return None
    if path in value:
        return value[path]
    step, _, rest = path.partition(".")
    if rest and step in value:
        return _follow(value[step], rest)
    for key, inner in value.items():
        if path.startswith(f"{key}."):
            return _follow(inner, path[len(str(key)) + 1 :])
    if _is_glob(step) or not (keys := _keys(value, step)):
        return None
    return _follow(value[keys[0]], rest) if rest else value[keys[0]]


def _present(table: Table, names: Iterable[str]) -> list[str]:
    found = (each for name in names if table.has(name) for each in matching(name, table.columns))
    return list(dict.fromkeys(found))


def _starts_with(table: Table, column: str, mark: str) -> bool:
    """Whether the column's first cells are all lists."""
    cells = table[column].drop_nulls().head(100)
    return bool(cells.str.starts_with(mark).any() and cells.str.ends_with("]").all())


def _length(value: Any) -> int:
    return len(value) if isinstance(value, list) else 0
