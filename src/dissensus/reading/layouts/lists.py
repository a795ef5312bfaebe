"""All of an item's ratings in one cell: a list, a mapping from raters, or a list of objects."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from dissensus.core.errors import DissensusError
from dissensus.core.messages import listed, option
from dissensus.core.scale import Scale
from dissensus.reading.cells.nested import decoded, split_lists
from dissensus.reading.containers.table import Table, as_cell, as_frame, name_key
from dissensus.reading.layouts.votes import FRACTION, Coded, RatingCells, one_answer, one_each

_NUMBERS = r"^\s*[-+]?[0-9.]+(?:\s*[,;|]\s*[-+]?[0-9.]*){2}|^\s*[-+]?[0-9.]+(?:\s*[;|]\s*|, )[-+]?[0-9]"
_INNER_LIST = r"""^\s*\[(?:[^"'\[]|"[^"]*"|'[^']*')*\["""
_OBJECTS = r"^\s*\[?\s*\{"


def holds_lists(table: Table, column: str, raters: Sequence[str], scale: Scale | None) -> bool:
    cells = table[column]
    sample = cells.gather_every(1 + len(cells) // 2_000).drop_nulls().unique()
    sample = (
        sample.filter([not scale or scale.find(cell) is None for cell in sample]) if len(sample) else sample
    )
    if sample.str.contains(_OBJECTS).any():
        return True
    if raters and not holds_several(table[raters[0]]):
        return False
    if sample.str.contains(r"^\s*\[").any():
        return True
    if name_key(column) == "ratings":
        with_commas = sample.filter(sample.str.contains(","))
        if table.has_decimal_commas and len(with_commas) and with_commas.str.contains(FRACTION).all():
            raise DissensusError(
                f"In {table.name}, {with_commas[0]!r} may be one rating with a decimal comma, or two. "
                f"Pass {option(layout='long')} or {option(layout='list')}."
            )
        return bool(cells.str.contains(r"[,;|]|[0-9] +-?[0-9]").any()) and len(sample) > 0
    return bool(sample.str.contains(_NUMBERS).any())


def holds_several(raters: pl.Series) -> bool:
    return bool(raters.head(2_000).str.contains(r"^\[|[,;|]|^[0-9]+ [0-9 ]+$").any())


def read_lists(
    table: Table, column: str, rater: str | None, scale: Scale | None, *, multiple: bool
) -> RatingCells:
    cells, names = table[column], None
    sample = cells.gather_every(1 + len(cells) // 20_000)
    if sample.str.contains(_OBJECTS).any():
        lists, names = _from_objects(table, column, as_cell if multiple else one_answer)
    elif "[" in sample.str.slice(1).str.join("").item() and sample.str.contains(_INNER_LIST).any():
        lists = _from_inner_lists(table, column, multiple=multiple)
    else:
        lists = split_lists(cells)
    lengths = lists.list.len().fill_null(0).to_numpy().astype(np.int32)
    rows = np.repeat(np.arange(len(table), dtype=np.int32), lengths)
    slots = np.arange(len(rows), dtype=np.int32) - (np.cumsum(lengths, dtype=np.int32) - lengths)[rows]
    votes = RatingCells(rows, Coded.of(_flat(lists)), slots=slots)
    people = _flat(names) if names is not None else beside(table, votes, rater) if rater else None
    votes = votes if people is None else replace(votes, raters=Coded.of(people))
    return votes if names is None or multiple else one_each(votes, table, scale)


def spread(table: Table, column: str, scale: Scale | None) -> Table:
    """Counts within a cell, by level or in the scale's order, as a column for each level."""
    records = []
    for position, value in enumerate(decoded(table, column)):
        if isinstance(value, list) and scale and len(value) == len(scale):
            value = dict(zip(scale.levels, value, strict=True))
        if value and not isinstance(value, dict):
            raise DissensusError(
                f"{table.place(position)}: the counts in {column!r} must be an object from levels to votes, "
                f"or a list with an entry for each level of {option('scale')}. Or give {option('rating')} a "
                "column for each level."
            )
        records.append({str(level): votes for level, votes in (value or {}).items()})
    if not any(records):
        raise DissensusError(f"{table.name} has no counts in {column!r}. Check {option('rating')}.")
    return replace(table, frame=as_frame(records, table.name))


def beside(table: Table, votes: RatingCells, column: str) -> pl.Series:
    """For each vote, its entry in a list of the same length in another column."""
    lists = split_lists(table[column])
    lengths = lists.list.len().fill_null(0).to_numpy()
    wanted = np.bincount(votes.rows, minlength=len(table))
    rated = np.bincount(votes.rows, weights=_is_filled(votes.labels), minlength=len(table)) > 0
    if (wrong := rated & (lengths != wanted)).any():
        row = int(wrong.argmax())
        raise DissensusError(
            f"{table.place(row)} has {wanted[row]} ratings, and {lengths[row]} in {column!r}. "
            "The two lists must be of one length."
        )
    slots = pl.Series(votes.slots)
    return (
        lists.gather(votes.rows).list.get(slots, null_on_oob=True)
        if len(slots)
        else pl.Series([], dtype=pl.String)
    )


def _is_filled(labels: Coded) -> np.ndarray:
    return labels.names.str.contains(r"\S").fill_null(False).to_numpy()[labels.codes]


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _from_inner_lists(table: Table, column: str, *, multiple: bool) -> pl.Series:
    """Each inner list is one rater's labels, unless it looks like an item's ratings."""
    rows = [value if isinstance(value, list) else [] for value in decoded(table, column)]
    inner = [each for row in rows for each in row if isinstance(each, list) and each]
    are_long = not multiple and all(len(each) > 1 for each in inner)
    if are_long or any(len(set(map(str, each))) < len(each) for each in inner):
        raise DissensusError(
            f"In {table.name}, {column!r} holds lists within lists. If each inner one has the ratings of "
            f"one item, name the list of those items' texts with {option('text')}, or of their ids with "
            f"{option('item')}. If each has the labels that one rater ticked, pass {option(multiple=True)}."
        )
    return pl.Series(
        [list(map(as_cell if multiple else one_answer, row)) for row in rows], dtype=pl.List(pl.String)
    )


def _from_objects(
    table: Table, column: str, answer: Callable[[object], str | None]
) -> tuple[pl.Series, pl.Series]:
    labels: list[list[str | None]] = []
    raters: list[list[str | None]] = []
    for position, value in enumerate(decoded(table, column)):
        if isinstance(value, dict):
            pairs = list(value.items())
        elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
            if unnamed := [each for each in value if "rating" not in each]:
                paths = [f"{column}.{key}" for key in unnamed[0]]
                raise DissensusError(
                    f"{table.place(position)}: the objects in {column!r} have the fields "
                    f"{listed(paths, 30)}. Name the ratings' one with {option('rating')}, and the raters' "
                    f"with {option('rater')}."
                )
            pairs = [(each.get("rater"), each["rating"]) for each in value]
        elif value:
            raise DissensusError(
                f"{table.place(position)}: the cell in {column!r} is not a JSON object or a list of them, "
                "as other rows' are. Mend it."
            )
        else:
            pairs = []
        raters.append([one_answer(name) for name, _ in pairs])
        labels.append([answer(label) for _, label in pairs])
    return pl.Series(labels, dtype=pl.List(pl.String)), pl.Series(raters, dtype=pl.List(pl.String))
