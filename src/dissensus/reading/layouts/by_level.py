"""A column a level: vote counts, and one-hot ticks."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from dissensus.core.distinct import distinct
from dissensus.core.errors import DissensusError
from dissensus.core.messages import option
from dissensus.core.scale import Scale, level_key
from dissensus.reading import limits
from dissensus.reading.cells.strings import shared_start
from dissensus.reading.containers.table import Table
from dissensus.reading.layouts.votes import Coded, RatingCells, several

_TICKED = {"1", "true", "yes", "y", "x", "on", "checked", "✓", "✔"}
_UNTICKED = {"", "0", "false", "no", "n", "off", "unchecked", "nan", "null"}


def level_names(columns: Sequence[str], scale: Scale | None = None) -> list[str]:
    """What is left of each name without the words that all share: `n_low`, `n_high` are `low`, `high`."""
    if len(columns) < 2 or (scale and all(scale.find(name) is not None for name in columns)):
        return list(columns)
    beginning = shared_start(columns)
    ending = shared_start([name[::-1] for name in columns])[::-1]
    if all(re.fullmatch(r"-?[0-9.]+", name) for name in columns):
        return list(columns)
    start = re.match(r"[^0-9]*[_.:= ]|.*[_:= ]|", beginning)
    numbered = all(re.fullmatch(r"[0-9]+", name[len(beginning) :]) for name in columns)
    cut = len(beginning.rstrip("0123456789")) if numbered else start.end() if start else 0
    end = re.search(r"[_.: ][^0-9].*", ending)
    names = [name[cut:].removesuffix(end[0] if end else "") for name in columns]
    return names if all(names) else list(columns)


def are_levels(columns: Sequence[str], scale: Scale) -> bool:
    return all(scale.find(name) is not None for name in level_names(columns, scale))


def read_counts(table: Table, columns: Sequence[str], scale: Scale | None) -> RatingCells:
    counts = np.column_stack([_counts(table, name) for name in columns])
    if counts.sum() > limits.COUNTED_RATINGS:
        raise DissensusError(
            f"The counts in {table.name} add up to {counts.sum():,.0f} ratings; the limit is "
            f"{limits.COUNTED_RATINGS:,}. Check that {option('rating')} names only columns of vote counts."
        )
    levels, notes = _levels(columns, scale)
    whole = counts.astype(np.int64)
    rows = np.repeat(np.arange(len(table), dtype=np.int32), whole.sum(axis=1))
    codes = np.repeat(np.tile(np.arange(len(columns), dtype=np.int32), len(table)), whole.ravel())
    return RatingCells(rows, Coded(codes, pl.Series(levels, dtype=pl.String)), offered=levels, notes=notes)


def read_one_hot(table: Table, columns: Sequence[str], rater: str | None, scale: Scale | None) -> RatingCells:
    levels, notes = _levels(columns, scale)
    people = Coded.of(table[rater]) if rater else None
    rows = np.arange(len(table), dtype=np.int32)
    return RatingCells(
        rows, ticked(table, columns, levels), people, offered=levels, blanks_count=True, notes=notes
    )


def ticked(table: Table, columns: Sequence[str], levels: Sequence[str]) -> Coded:
    """Each row's one ticked level; null where there is none, and `several` where there are more."""
    ticks = np.column_stack([_ticks(table, name, level) for name, level in zip(columns, levels, strict=True)])
    chosen = ticks.sum(axis=1)
    codes = np.where(chosen == 1, ticks.argmax(axis=1), len(levels) + (chosen > 1))
    sets, numbers = np.unique(ticks[chosen > 1], axis=0, return_inverse=True)
    codes[chosen > 1] += numbers.ravel()
    combined = [several(compress(levels, each)) for each in sets]
    return Coded(codes, pl.Series([*levels, None, *combined], dtype=pl.String))


def is_ticked(cell: str) -> bool | None:
    """None if the cell is no way to write a tick or its absence."""
    key = level_key(cell)
    return True if key in _TICKED else False if key in _UNTICKED else None


def are_ticks(table: Table, columns: Sequence[str]) -> bool:
    """Whether each column holds only ticks, which may be written as its own label."""
    return all(
        is_ticked(cell) is not None or level_key(cell) == level_key(level)
        for name, level in zip(columns, level_names(columns), strict=True)
        for cell in table[name].head(2_000).drop_nulls().unique()
    )


def _levels(columns: Sequence[str], scale: Scale | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns' levels, and a note if only their order could tell."""
    names = level_names(columns, scale)
    if scale and len(scale) == len(columns) and all(scale.find(name) is None for name in names):
        pairs = ", ".join(f"{name} is {level}" for name, level in zip(columns, scale.levels, strict=True))
        return scale.levels, (f"The columns were matched to the scale in order: {pairs}.",)
    return tuple(names), ()


def _counts(table: Table, column: str) -> np.ndarray:
    cells = table[column].str.strip_chars().fill_null("").replace("", "0")
    numbers = cells.cast(pl.Float64, strict=False).to_numpy()
    wrong = ~(np.isfinite(numbers) & (numbers >= 0) & (numbers == np.floor(numbers)))
    if wrong.any():
        row = int(wrong.argmax())
        raise DissensusError(
            f"{table.place(row)}: {cells[row][:60]!r} in {column!r} is not a count of votes. Counts are "
            "whole numbers; multiply shares by the number of raters."
        )
    return numbers


def _ticks(table: Table, column: str, level: str) -> np.ndarray:
    codes, cells = distinct(table[column])
    meanings = []
    for code, cell in enumerate(cells):
        key = level_key(cell or "")
        if is_ticked(key) is None and key != level_key(level):
            raise DissensusError(
                f"{table.place(int((codes == code).argmax()))}: {cell[:60]!r} in {column!r} is not a tick "
                "(1 or 0, true or false). Several columns of ratings beside a rater's are one-hot levels: "
                f"if they are different questions, name them with {option('criteria')}; if they are items, "
                f"pass {option(layout='respondents')}."
            )
        meanings.append(key not in _UNTICKED)
    return np.array(meanings, dtype=bool)[codes]
